"""Whether the code shows that a file which it loads holds only tensors and plain values."""

import ast
import re
from collections.abc import Iterator
from functools import cache, cached_property

from torchmatrix.project.code import sources
from torchmatrix.project.code.model import Scan, Use

_ONLY_TENSORS_HAVE = {"shape", "size", "dtype", "numpy", "unsqueeze", "squeeze", "permute", "view"}
_KEEP_A_TENSOR = {"to", "cuda", "cpu", "float", "half", "detach", "clone"}
_COUNTER = re.compile(r"(\w+_)?(epoch|step|iter|iteration)s?(_num)?")
_MAKES_A_TENSOR = re.compile(r"torch\.(cat|stack|tensor|from_numpy|zeros|ones|(un)?squeeze)")
# A rate that is worked out with numpy goes into the optimizer's state as a numpy scalar.
_SETS_A_RATE = re.compile(r"""\[["'](lr|weight_decay)["']\]\s*=[^=]""")

_MAY_SAVE_A_STATE = re.compile(r"""["']\s*:\s*[^\n]*state_dict""")


class LoadedFiles:
    """Reads the code around calls of `torch.load`, and what the project gives to `torch.save`."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._module, self._parents = cache(self._parsed), cache(_parents_in)

    def is_plain(self, use: Use) -> bool:
        """Whether the result is used as a tensor or a state dict, or is a plain one of its own."""
        found = list(self._calls(use))
        return bool(found) and all(self._is_loaded_plain(*it, use.file) for it in found)

    def _is_loaded_plain(self, call: ast.Call, scope: ast.AST, file: str, depth: int = 1) -> bool:
        parents = self._parents(scope)
        places, name = [_past_conversions(call, parents)], ""
        match parents[places[0]]:
            case ast.Assign([ast.Name(name) as target]):
                places = [_past_conversions(it, parents) for it in _reads_after(target, scope)]
        if isinstance(scope, ast.FunctionDef) and ast.Return in {
            type(parents[it]) for it in places
        }:
            is_whole = all(isinstance(parents[it], ast.Return) for it in places)
            callers = list(self._calls_of(scope.name)) if is_whole and depth else []
            return bool(callers) and all(self._is_loaded_plain(*it, depth - 1) for it in callers)
        keys = set()
        for place in places:
            match parents[place]:
                case ast.Subscript(whole, ast.Constant(key)) if whole is place:
                    keys.add(key)
                case ast.Compare(ast.Constant(key), [ast.In() | ast.NotIn()]):
                    keys.add(key)
                case ast.Attribute(_, "get" | "pop" | "state_dict"):
                    return False
                case ast.Subscript(whole, ast.Name() | ast.Attribute()) if whole is place:
                    return False  # The state dict may be one part of it.
                case ast.Call() as taker if name in _targets_of(parents.get(taker)):
                    if not _is_a_tensor(taker):
                        return False
        if keys:
            fitting = [it for it in self._saved_dicts if keys <= it.keys()]
            return bool(fitting) and all(all(it.values()) for it in fitting)
        if any(_takes_only_tensors(parents[it], it) for it in places):
            return True
        is_cached = name and f"torch.save({name}," in self._scan.texts[file]
        return bool(is_cached) and any(_is_a_tensor(it) for it in _assigned_to(name, scope))

    @cached_property
    def _saved_dicts(self) -> list[dict[object, bool]]:
        """For each dict that is written out with a `state_dict()` in it, which values are plain."""
        texts = self._scan.texts
        sets_a_rate = any(map(_SETS_A_RATE.search, texts.values()))
        found = []
        for file in (it for it, text in texts.items() if _MAY_SAVE_A_STATE.search(text)):
            nodes = list(ast.walk(self._module(file)))
            assigned = [it for it in nodes if isinstance(it, ast.Assign)]
            for node in (it for it in nodes if isinstance(it, ast.Dict)):
                values = dict(zip(map(_constant, node.keys), node.values, strict=True))
                names = {ast.unparse(it.targets[0]) for it in assigned if it.value is node}
                for each in assigned if names else ():
                    match each.targets:
                        case [ast.Subscript(whole, key)] if ast.unparse(whole) in names:
                            values[_constant(key)] = each.value
                if any(re.search(r"state_dict", ast.unparse(it)) for it in values.values()):
                    is_closed = not any(f"{it}.update(" in texts[file] for it in names)
                    found.append(
                        {
                            key: is_closed and _is_plain(it, sets_a_rate)
                            for key, it in values.items()
                        }
                    )
        return found

    def _calls(self, use: Use) -> Iterator[tuple[ast.Call, ast.AST]]:
        """The call with its function. Outside any, each call of the file that is written alike."""
        if use.call and use.around:
            yield use.call, use.around[-1]
        elif use.call:
            module, written = self._module(use.file), ast.dump(use.call)
            for node in ast.walk(module):
                is_alike = isinstance(node, ast.Call) and node.col_offset == use.call.col_offset
                if is_alike and isinstance(node, ast.Call) and ast.dump(node) == written:
                    yield node, module

    def _calls_of(self, function: str) -> Iterator[tuple[ast.Call, ast.AST, str]]:
        """Each call of that name, with its function and file. A module's own method is left out."""
        for file in (it for it, text in self._scan.texts.items() if f"{function}(" in text):
            parents = self._parents(self._module(file))
            for node in (it for it in parents if isinstance(it, ast.Call)):
                name = getattr(node.func, "id", getattr(node.func, "attr", ""))
                is_a_method = name == "load_state_dict" and isinstance(parents[node], ast.Expr)
                if name == function and not is_a_method:
                    scope: ast.AST = node
                    while not isinstance(scope, ast.FunctionDef | ast.Module):
                        scope = parents[scope]
                    yield node, scope, file

    def _parsed(self, file: str) -> ast.Module:
        try:
            return ast.Module(sources.parse(self._scan.texts[file]), [])
        except SyntaxError:  # A notebook with magics.
            return ast.Module([], [])


def _parents_in(scope: ast.AST) -> dict[ast.AST, ast.AST]:
    return {child: node for node in ast.walk(scope) for child in ast.iter_child_nodes(node)}


def _past_conversions(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> ast.AST:
    while getattr(parents[node], "attr", "") in _KEEP_A_TENSOR:
        node = parents[parents[node]]
    return node


def _targets_of(statement: ast.AST | None) -> list[str]:
    return [ast.unparse(it) for it in getattr(statement, "targets", ())]


def _reads_after(target: ast.Name, scope: ast.AST) -> list[ast.Name]:
    same = [it for it in ast.walk(scope) if isinstance(it, ast.Name) and it.id == target.id]
    return [it for it in same if isinstance(it.ctx, ast.Load) and it.lineno > target.lineno]


def _takes_only_tensors(parent: ast.AST, value: ast.AST) -> bool:
    match parent:
        case ast.Call(ast.Attribute(owner, "load_state_dict"), [first, *_]):
            # Other things than modules have that method, and their state may hold anything.
            return first is value and not re.search(r"(?i)opt|sched|trainer", ast.unparse(owner))
        case ast.Attribute(_, name):
            return name in _ONLY_TENSORS_HAVE
    return False


def _assigned_to(name: str, scope: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(scope):
        if isinstance(node, ast.Assign) and name in _targets_of(node):
            yield node.value


def _is_a_tensor(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and bool(_MAKES_A_TENSOR.fullmatch(ast.unparse(node.func)))


def _is_plain(node: ast.expr, sets_a_rate: bool) -> bool:
    match node:
        case ast.Constant():
            return True
        case ast.Name(name) | ast.Attribute(_, name):
            return bool(_COUNTER.fullmatch(name)) or name in ("state_dict", "learning_rate")
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return _is_plain(left, sets_a_rate) and _is_plain(right, sets_a_rate)
        case ast.Call(ast.Attribute(owner, "state_dict")):
            owned = ast.unparse(owner).lower()
            return "sched" not in owned and not (sets_a_rate and "opt" in owned)
        case ast.Call(ast.Name("int" | "float" | "str") | ast.Attribute(_, "item")):
            return True
    return _is_a_tensor(node)


def _constant(node: ast.expr | None) -> object:
    return node.value if isinstance(node, ast.Constant) else node
