"""setup.py, which is parsed and never run."""

import ast
import re
import warnings

from packaging.utils import canonicalize_name

from torchmatrix.errors import InputError
from torchmatrix.matrix.requirements import logical_lines
from torchmatrix.project.pins.formats.requirements import add_requirement, include
from torchmatrix.project.pins.formats.setup_cfg import add_python_requires
from torchmatrix.project.pins.reader import Reader

_FILE_NAME = re.compile(r"[\w./-]+\.(txt|in|pip)")
_MOST_STEPS = 20_000


def read_setup_py(reader: Reader) -> None:
    """Read the arguments of each `setup()` call in a setup.py."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(reader.text)
    except (SyntaxError, ValueError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        raise InputError(f"{reader.file}:{line}: not Python 3 that can be parsed") from None
    reader.note_format("setup-py")
    script = _Script(tree)
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and _name_of(call.func) == "setup":
            script.read_call(reader, call)


class _Script:
    """Follows names to the literals that they were given, in whichever branch."""

    def __init__(self, tree: ast.Module) -> None:
        self._steps = 0
        self._given: dict[str, list[ast.expr]] = {}
        self._functions: dict[str, ast.FunctionDef] = {}
        self._items: dict[str, list[tuple[ast.expr | None, ast.expr]]] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                self._functions[node.name] = node
            elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    if isinstance(target, ast.Subscript):
                        items = self._items.setdefault(_name_of(target.value), [])
                        items.append((target.slice, node.value))
                    else:
                        self._given.setdefault(_name_of(target), []).append(node.value)
            elif isinstance(node, ast.With):
                for item in node.items:
                    if item.optional_vars:
                        name = _name_of(item.optional_vars)
                        self._given.setdefault(name, []).append(item.context_expr)
            elif isinstance(node, ast.Call) and _name_of(node.func) in ("append", "extend"):
                name = _name_of(getattr(node.func, "value", node.func))
                self._given.setdefault(name, []).extend(node.args)
        self._given.pop("", None)

    def read_call(self, reader: Reader, call: ast.Call) -> None:
        arguments = self._entries(reader, call, ())
        for name in self._texts(arguments.get("name")):
            reader.found.own_names.add(canonicalize_name(name))
        if python := arguments.get("python_requires"):
            texts = self._texts(python) or [ast.unparse(python)]
            add_python_requires(reader, texts[0], python.lineno)
        if required := arguments.get("install_requires"):
            self._add(reader, required, ())
        if extras := arguments.get("extras_require"):
            for name, value in self._entries(reader.in_group("?"), extras, ()).items():
                self._add(reader.in_group(name), value, ())

    def _texts(self, node: ast.expr | None) -> list[str]:
        nodes = self._given.get(node.id, []) if isinstance(node, ast.Name) else [node]
        return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]

    def _entries(
        self, reader: Reader, node: ast.expr, seen: tuple[str, ...]
    ) -> dict[str, ast.expr]:
        entries: dict[str, ast.expr] = {}
        pairs: list[tuple[ast.expr | None, ast.expr]] = []
        if isinstance(node, ast.Dict):
            pairs = list(zip(node.keys, node.values, strict=True))
        elif isinstance(node, ast.Call) and _name_of(node.func) in ("setup", "dict"):
            pairs = [(ast.Constant(k.arg) if k.arg else None, k.value) for k in node.keywords]
        elif isinstance(node, ast.Name) and node.id in self._given and self._may_follow(node, seen):
            pairs = [*((None, v) for v in self._given[node.id]), *self._items.get(node.id, [])]
            seen = (*seen, node.id)
        else:
            _cannot_follow(reader, node)
        for key, value in pairs:
            if key is None:
                entries |= self._entries(reader, value, seen)
            else:
                entries[next(iter(self._texts(key)), "?")] = value
        return entries

    def _add(self, reader: Reader, node: ast.expr, seen: tuple[str, ...]) -> None:
        parts: list[ast.expr] = []
        name = _name_of(node.func if isinstance(node, ast.Call) else node)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            is_spread = node.end_lineno != node.lineno and "\n" in node.value
            for number, text in logical_lines(node.value):
                add_requirement(reader, text, node.lineno + (number - 1) * is_spread)
        elif isinstance(node, ast.List | ast.Tuple | ast.Set):
            parts = node.elts
        elif isinstance(node, ast.Starred):
            parts = [node.value]
        elif isinstance(node, ast.IfExp):
            parts = [node.body, node.orelse]
        elif (
            isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and not self._is_text(node)
        ):
            parts = [node.left, node.right]
        elif isinstance(node, ast.Name) and name in self._given and self._may_follow(node, seen):
            parts, seen = self._given[name], (*seen, name)
        elif isinstance(node, ast.Name) and name in seen:
            pass  # As in `needs = needs + [...]`.
        elif files := self._files_named(node):
            for file in files:
                include(reader, file, node.lineno)
        elif (found := self._looked_up(node)) and self._may_follow(node, ()):
            parts = found
        elif name in self._functions and name not in seen and self._may_follow(node, seen):
            body = ast.walk(self._functions[name])
            parts = [n.value for n in body if isinstance(n, ast.Return) and n.value]
            seen = (*seen, name)
        else:
            _cannot_follow(reader, node)
        for part in parts:
            self._add(reader, part, seen)

    def _is_text(self, node: ast.BinOp) -> bool:
        return bool(self._texts(node.left) or self._texts(node.right))

    def _may_follow(self, node: ast.expr, seen: tuple[str, ...]) -> bool:
        self._steps += 1
        return self._steps < _MOST_STEPS and _name_of(node) not in seen

    def _files_named(self, node: ast.expr) -> list[str]:
        """In the expression, else in what its names were given or its functions do."""
        nodes: list[ast.AST] = [node]
        for _ in range(3):
            inner = [each for outer in nodes for each in ast.walk(outer)][:_MOST_STEPS]
            texts = [t for n in inner if isinstance(n, ast.Constant) for t in self._texts(n)]
            if files := [text for text in texts if _FILE_NAME.fullmatch(text)]:
                return list(dict.fromkeys(files))
            names = dict.fromkeys(n.id for n in inner if isinstance(n, ast.Name))
            nodes = [value for name in names for value in self._given.get(name, [])]
            nodes += [self._functions[name] for name in names if name in self._functions]
        return []

    def _looked_up(self, node: ast.expr) -> list[ast.expr]:
        """`extras["test"]`, and Hugging Face's `deps["torch"]` and `deps_list("torch")`."""
        if isinstance(node, ast.Call) and _name_of(node.func) == "deps_list":
            keys = node.args
        elif isinstance(node, ast.Subscript):
            keys, name = [node.slice], _name_of(node.value)
            items = [*self._items.get(name, [])]
            for table in self._given.get(name, []):
                items += (
                    zip(table.keys, table.values, strict=True)
                    if isinstance(table, ast.Dict)
                    else []
                )
            same = [value for key, value in items if self._texts(key) == self._texts(node.slice)]
            if values := [value for value in same if node not in ast.walk(value)]:
                return values
        else:
            return []
        lists = [each for each in self._given.get("_deps", []) if isinstance(each, ast.List)]
        pins = {
            re.split("[<>=!~ ]", text)[0]: pin
            for each in lists
            for pin in each.elts
            for text in self._texts(pin)
        }
        names = [name for key in keys for name in self._texts(key) or [""]]
        return [pins[name] for name in names] if set(names) <= set(pins) else []


def _name_of(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _cannot_follow(reader: Reader, node: ast.expr) -> None:
    if reader.group:
        reader.leave_out(reader.group, "left out, as setup.py computes these extras when it runs")
    else:
        reader.cannot_read(node.lineno, ast.unparse(node), "setup.py computes this when it runs")
