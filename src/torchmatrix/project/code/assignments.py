"""The statements that give a name its meaning: imports and assignments."""

import ast
from collections.abc import Sequence

from torchmatrix.project.code.expressions import ExpressionReader
from torchmatrix.project.code.model import INSTANCE, Lookup, Works
from torchmatrix.project.code.recorder import Found, Locate
from torchmatrix.project.code.scopes import Binding
from torchmatrix.project.code.values import PART, Function, Value, then


class AssignmentReader(ExpressionReader):
    """Adds imports and assignments to what the expression reader knows."""

    def __init__(self, file: str, text: str, locate: Locate) -> None:
        super().__init__(file, text, locate)
        self.top = self.scope
        self._reads_annotations = True
        # For each enclosing `try` that has a fallback, the test that its body works.
        self._tries: tuple[ast.expr, ...] = ()

    def _give(
        self, name: str, found: Found, value: ast.expr | None = None, held: Value = ()
    ) -> None:
        if not found and not value and not held and not self._tries:
            self.bind(name)
            return
        tests = self.guard.tests
        bindings = [
            Binding(self.block, (*tests, *more, *self._if_found(it)), it) for it, more in found
        ]
        plain = Binding(self.block, tests + self._tries, value=value, held=held)
        self.scope.bind(name, bindings or [plain])

    def _if_found(self, lookup: Lookup) -> tuple[ast.expr, ...]:
        """What fails inside a `try` is never bound. A failed import is told apart later."""
        is_alias = len(lookup.route) > lookup.imported
        return (Works([self.refer(lookup)]),) if self._tries and is_alias else ()

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            route = tuple(alias.name.split("."))
            self.use([(Lookup(route, len(route), len(route)), ())], alias, "import")
            bound = route if alias.asname else route[:1]
            self._give(alias.asname or route[0], [(Lookup(bound, len(bound), len(bound)), ())])

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        module = tuple(filter(None, ["." * node.level, *(node.module or "").split(".")]))
        for alias in node.names:
            route = module if alias.name == "*" else (*module, alias.name)
            lookup = Lookup(route, len(module), len(route))
            if route == ("__future__", "annotations"):
                self._reads_annotations = False
            self.use([(lookup, ())], alias, "import")
            if alias.name == "*":
                self.stars.append((lookup, self.guard.tests))
            else:
                self._give(alias.asname or alias.name, [(lookup, ())])

    def _AugAssign(self, node: ast.AugAssign) -> None:
        if type(node.op) is ast.FloorDiv:
            self.floor_division(node.target, node.target)
        self.read(node.target)
        self.read(node.value)

    def _Global(self, node: ast.Global) -> None:
        self.scope.globals.update(node.names)

    def _Assign(self, node: ast.Assign) -> None:
        self._assign(node.targets, node.value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if self._reads_annotations and (self.scope.is_class or self.scope is self.top):
            self.read(node.annotation)
        declared = self.declared(node.annotation)
        if node.value:
            self._assign([node.target], node.value, declared)
        elif self.scope.is_class and self.scope.owner and isinstance(node.target, ast.Name):
            self.scope.owner.member(node.target.id).declared = declared

    def _assign(self, targets: Sequence[ast.expr], source: ast.expr, declared: Value = ()) -> None:
        if type(source) is ast.Tuple and len(targets) == 1:
            names = getattr(targets[0], "elts", ())
            if len(names) == len(source.elts) and all(type(it) is ast.Name for it in names):
                given = [(*self._given_by(it), self.held(it)) for it in source.elts]
                for name, each in zip(names, given, strict=True):
                    self._give(name.id, *each)
                return
        found, value = self._given_by(source)
        held = self.held(source) or declared
        keys = self.keys_of(source) if type(source) in (ast.Dict, ast.Call) else ()
        text = self.text_of([source]) if type(source) is ast.Constant and not self._tries else ""
        for target in targets:
            if isinstance(target, ast.Name) and (keys or text):
                written = Binding(self.block, self.guard.tests, held=held, keys=keys, text=text)
                self.scope.bind(target.id, [written])
            elif isinstance(target, ast.Name):
                self._give(target.id, found, value, held)
            elif value and isinstance(target, ast.Tuple):
                items = ast.Call(ast.Name("tuple"), [value], [])
                for index, item in enumerate(target.elts):
                    if isinstance(item, ast.Name):
                        self._give(item.id, [], ast.Subscript(items, ast.Constant(index)))
                    else:
                        self.read(item)
            else:
                self.store(target, held)

    def store(self, target: ast.expr, held: Value) -> None:
        """Assign a value to a name, an attribute, an item or several of them."""
        if isinstance(target, ast.Name):
            self._give(target.id, [], held=held)
        elif member := self.member_of_self(target):
            member.given += held
        elif isinstance(target, ast.Tuple | ast.List):
            after = 0  # Behind a star, places count from the end.
            for index, item in enumerate(target.elts):
                is_starred = isinstance(item, ast.Starred)
                after = len(target.elts) if is_starred else after
                self.store(item, () if is_starred else then(held, index - after))
        else:
            self.read(target)
            if isinstance(target, ast.Attribute):
                self._make_a_method(held, target.value)
            if held and isinstance(target, ast.Attribute | ast.Subscript):
                self.stored.append((self.held(target.value), getattr(target, "attr", PART), held))

    def _make_a_method(self, held: Value, cls: ast.expr) -> None:
        """After `Layer.forward = own_function`, that function's `self` is a Layer."""
        for start, steps, _ in held:
            if isinstance(start, Function) and not steps and start.positional[:1] == ["self"]:
                start.parameters["self"].given += then(self.held(cls), INSTANCE)

    def _given_by(self, source: ast.expr) -> tuple[Found, ast.expr | None]:
        before = self.hints
        found = self.read(source)
        value = self.gate(source) if self.hints > before else None
        if type(source) is ast.Constant and type(source.value) is bool:
            value = source
        if value and type(source) is ast.IfExp:
            found = []
        return found, value
