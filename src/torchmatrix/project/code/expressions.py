"""Find the uses in one expression."""

import ast
import re
from functools import lru_cache
from itertools import takewhile
from typing import Any

from torchmatrix.project.code.containers import of_any_length
from torchmatrix.project.code.distributions import STANDARD, WELL_KNOWN
from torchmatrix.project.code.library_types import ITEM, pipeline_of
from torchmatrix.project.code.model import Guard, Kind, Lookup
from torchmatrix.project.code.recorder import Found, Recorder, as_called, is_about_versions, negated
from torchmatrix.project.code.scopes import Scope
from torchmatrix.project.code.values import EACH, Imported, Mention, Trail, Value, Variable, then

_WITH_A_SCOPE = {ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp, ast.Lambda}
_LONGEST_ROUTE = 12
_NEVER_OWN = STANDARD | WELL_KNOWN
# To follow every subscript would be slow, and only transformers' caches have lost theirs.
_MAY_BE_A_CACHE = re.compile(r"past|key_values|kv|cache")
_PATCHING_FIXTURES = ("mocker", "monkeypatch")


class ExpressionReader(Recorder):
    """Walks expressions, and records the uses in them."""

    def read(self, node: Any) -> Found:
        """Record its uses, and return the imported names that it may stand for."""
        kind = type(node)  # This runs for every node, so the commonest come first.
        if kind is ast.Name:
            if type(node.ctx) is not ast.Load:
                self.bind(node.id)
            elif found := self.named(node.id):
                self.use(found, node, "attribute")
                return found
        elif kind is ast.Constant:
            pass
        elif kind is ast.Call:
            return self._call(node)
        elif kind is ast.Attribute:
            how: Kind = "attribute" if type(node.ctx) is ast.Load else "assignment"
            if found := self.resolve(node):
                self.use(found, node, how)
            if how == "attribute" or not self.member_of_self(node):
                self.mention(node, found, how)
            return found
        elif kind is ast.Subscript:
            self._item_of_a_cache(node)
            self.read(node.value)
            self.read(node.slice)
        elif kind is ast.BinOp:
            if type(node.op) is ast.FloorDiv:
                self.floor_division(node.left, node)
            self.read(node.left)
            self.read(node.right)
        elif kind is ast.Tuple or kind is ast.List:
            for item in node.elts:
                self.read(item)
        elif kind is ast.BoolOp:
            self._short_circuit(node)
        elif kind is ast.IfExp:
            test = self.condition(node.test)
            return self._under(test, node.body) + self._under(test and negated(test), node.orelse)
        elif kind in _WITH_A_SCOPE:
            self._inner_scope(node)
        elif kind is ast.NamedExpr:
            self.read(node.value)
            self.store(node.target, self.held(node.value))
        elif kind is ast.Yield and node.value:
            self.read(node.value)
            if self.scope.function:
                self.scope.function.result.given += of_any_length(self.held(node.value))
        else:
            for field in node._fields:  # Twice as fast as ast.iter_child_nodes.
                value = getattr(node, field)
                for child in value if type(value) is list else (value,):
                    if isinstance(child, ast.expr):
                        self.read(child)
        return []

    def store(self, target: ast.expr, held: Value) -> None:
        """Assign a value to a name, an attribute, an item or several of them."""
        raise NotImplementedError

    def resolve(self, node: ast.expr) -> Found:
        """The imported names that a dotted name may stand for, without recording a use."""
        if type(node) is ast.Name:
            return self.named(node.id)
        steps: tuple[str, ...] = ()
        while type(node) is ast.Attribute:
            steps, node = (node.attr, *steps), node.value
        found = self.named(node.id) if type(node) is ast.Name else self.read(node)
        if not steps or not found:
            return found
        self.hints += _may_tell_the_environment(steps)
        if len(found) == 1 and len(found[0][0].route) < _LONGEST_ROUTE:
            return [(_then(found[0][0], steps), found[0][1])]
        return [(_then(it, steps), tests) for it, tests in found if len(it.route) < _LONGEST_ROUTE]

    def member_of_self(self, target: ast.expr) -> Variable | None:
        """The attribute that `self.name = ...` gives the class."""
        match target:
            case ast.Attribute(ast.Name("self"), name) if self.scope.owner:
                return self.scope.owner.member(name)
        return None

    def floor_division(self, left: ast.expr, node: ast.expr) -> None:
        """Record `//` as the method that it is for a tensor."""
        self._operator("floor_divide", left, node)

    def _item_of_a_cache(self, node: ast.Subscript) -> None:
        """Code that tests the value's class may index only the tuples that it gets."""
        name = getattr(node.value, "id", None) or getattr(node.value, "attr", "")
        is_read = _MAY_BE_A_CACHE.search(name) and type(node.ctx) is ast.Load
        if is_read and not re.search(rf"(isinstance|type|hasattr)\([\w.]*{name}\b", self.text):
            self._operator(ITEM, node.value, node)

    def _operator(self, method: str, left: ast.expr, node: ast.expr) -> None:
        if value := self.held(left):
            self.mentions.append(Mention(value, (method,), node, "attribute", self.place()))

    def mention(
        self, node: ast.expr, found: Found, kind: Kind, call: ast.Call | None = None
    ) -> None:
        """Record attributes or a call whose meaning depends on a type, for following later."""
        names: tuple[str, ...] = ()
        if found:
            own = [it for it, _ in found if it.route[0] not in _NEVER_OWN]
            receiver = tuple(Trail(Imported(self.file, it)) for it in own)
        else:
            start = node
            while type(start) is ast.Attribute:
                names, start = (start.attr, *names), start.value
            receiver = self.held(start)
        if receiver:
            arguments = self._arguments(call) if call else ()
            place, unpacked = self.place(call), self.unpacked_in(call)
            made = Mention(receiver, names, node, kind, place, arguments, bool(found), unpacked)
            self.mentions.append(made)
        if call and call.keywords and self.scope.function and self._gets_all_keywords(call):
            whole = Mention(self.held(node), (), node, kind, self.place(call))
            self.scope.function.hands_on.append(whole)

    def _gets_all_keywords(self, call: ast.Call) -> bool:
        """Whether it unpacks the `**kwargs` of the function around it, which has no other use."""
        function: Any = self.scope.around[-1]
        name = function.args.kwarg and function.args.kwarg.arg
        if not any(not it.arg and getattr(it.value, "id", "") == name for it in call.keywords):
            return False
        nodes = list(ast.walk(function))
        unpacked = {it.value for it in nodes if type(it) is ast.keyword and not it.arg}
        return all(it in unpacked for it in nodes if type(it) is ast.Name and it.id == name)

    def _arguments(self, call: ast.Call) -> tuple[tuple[int | str, Value], ...]:
        plain = takewhile(lambda it: type(it) is not ast.Starred, call.args)
        given: list[tuple[int | str, ast.expr]] = [*enumerate(plain)]
        given += [(it.arg, it.value) for it in call.keywords if it.arg]
        return tuple((key, value) for key, node in given if (value := self.held(node)))

    def _call(self, node: ast.Call) -> Found:
        function = node.func
        found = self.resolve(function)
        if found:
            unpacked = self.unpacked_in(node)
            calls = [(as_called(it, node, unpacked), on) for it, on in found]
            self.use(calls, function, "call", node)
        elif type(function) is ast.Name and function.id in ("hasattr", "getattr"):
            return self._by_text(node, is_optional=function.id == "hasattr" or len(node.args) > 2)
        given = [*map(self.read, node.args)]
        for keyword in node.keywords:
            self.read(keyword.value)
        self.mention(function, found, "call", node)
        if not found:
            if type(function) is ast.Attribute and function.attr in ("patch", "setattr"):
                if getattr(function.value, "id", "") in _PATCHING_FIXTURES:
                    self._patch_by_text(node)
            elif type(function) is ast.Name and function.id == "__import__":
                imported = self._import_by_text(node)
                if len(node.args) == 1 and not node.keywords:  # It then returns the top package.
                    return [(Lookup(it.route[:1], 1, 1), on) for it, on in imported]
            return found
        route = found[0][0].route
        if route == ("functools", "partial") and given and node.keywords:
            keywords = tuple(it.arg for it in node.keywords if it.arg)
            calls = [(Lookup(*it[:3], 0, keywords, False), on) for it, on in given[0]]
            self.use(calls, node, "call", node)
        elif route == ("importlib", "import_module"):
            return self._import_by_text(node)
        elif route[-2:] == ("mock", "patch"):
            self._patch_by_text(node)
        elif route[-3:] == ("mock", "patch", "object") and given and not _may_create(node):
            name = self.text_of(node.args[1:])
            self.use([(it.then(name), on) for it, on in given[0] if name], node, "attribute")
        elif route[0] == "transformers" and route[-1] == "pipeline":
            task = self.text_of(node.args or [it.value for it in node.keywords if it.arg == "task"])
            self.use([(it, found[0][1]) for it in pipeline_of(task)], node, "attribute")
        return []

    def _patch_by_text(self, node: ast.Call) -> None:
        """Patching a dotted name fails if the name is not there."""
        route = tuple(self.text_of(node.args).split("."))
        if route[0] in WELL_KNOWN and all(map(str.isidentifier, route)) and not _may_create(node):
            self.use([(Lookup(route, 1, 1), ())], node, "attribute")

    def _import_by_text(self, node: ast.Call) -> Found:
        route = tuple(self.text_of(node.args).split("."))
        found: Found = [(Lookup(route, len(route), len(route)), ())] if all(route) else []
        self.use(found, node, "import")
        return found

    def _by_text(self, node: ast.Call, is_optional: bool) -> Found:
        owners, name = self.read(node.args[0]) if node.args else [], self.text_of(node.args[1:])
        for argument in node.args[1:]:
            self.read(argument)
        if is_optional:
            self.probed.add(name)
        found = [(it.then(name), tests) for it, tests in owners if name.isidentifier()]
        self.hints += is_optional and bool(found)
        self.use(found, node, "test" if is_optional else "attribute")
        return [] if is_optional else found

    def _short_circuit(self, node: ast.BoolOp) -> None:
        outer = self.guard
        for value in node.values:
            if test := self.condition(value):
                self.assume(test if isinstance(node.op, ast.And) else negated(test))
        self.guard = outer

    def _under(self, test: ast.expr | None, node: ast.expr) -> Found:
        outer = self.guard
        self.assume(test)
        found = self.read(node)
        self.guard = outer
        return [(it, (*tests, test)) for it, tests in found] if test else found

    def _inner_scope(self, node: Any) -> None:
        outer, guard, in_function = self.scope, self.guard, self.in_function
        self.scope = Scope(outer)
        self.scope.parent = outer
        if isinstance(node, ast.Lambda):
            for default in filter(None, [*node.args.defaults, *node.args.kw_defaults]):
                self.read(default)
            for parameter in parameters(node.args):
                self.bind(parameter.arg)
            self.guard, self.in_function = Guard(guard.tests), True  # It runs later.
        for generator in getattr(node, "generators", ()):
            self.read(generator.iter)
            self.store(generator.target, then(self.held(generator.iter), EACH))
            for test in generator.ifs:
                self.assume(self.condition(test))
        for part in ("body", "elt", "key", "value"):
            if hasattr(node, part):
                self.read(getattr(node, part))
        if not isinstance(node, ast.Lambda):
            is_dict = isinstance(node, ast.DictComp)
            item = self.held(node.value if is_dict else node.elt)
            self.comprehensions[node] = of_any_length(item, is_dict)
        self.scope, self.guard, self.in_function = outer, guard, in_function

    def condition(self, node: ast.expr, raises: str = "") -> ast.expr | None:
        """Read a test. If it may be about the environment, return a form to evaluate later."""
        before = self.hints + self.constants
        self.read(node)
        return self.gate(node, raises) if self.hints + self.constants > before else None


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    """Every parameter of a function, of whatever kind."""
    rest = filter(None, [arguments.vararg, arguments.kwarg])
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *rest]


def _may_create(patch: ast.Call) -> bool:
    """Whether a patch is told what to do about a name that does not exist."""
    return any(it.arg in ("create", "raising") for it in patch.keywords)


# A project spells the same few names again and again.
@lru_cache(maxsize=8192)
def _may_tell_the_environment(steps: tuple[str, ...]) -> bool:
    return any(map(is_about_versions, steps)) or steps == ("name",)  # os.name


@lru_cache(maxsize=8192)
def _then(lookup: Lookup, steps: tuple[str, ...]) -> Lookup:
    return lookup.then(*steps)
