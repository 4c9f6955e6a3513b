"""Find the uses in one file, with the guards around each."""

import ast
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from torchmatrix.project.code import handlers
from torchmatrix.project.code.assignments import AssignmentReader
from torchmatrix.project.code.expressions import parameters
from torchmatrix.project.code.model import (
    INSTANCE,
    LEFT_NONE,
    UNBOUND,
    Branch,
    Guard,
    Lookup,
    Works,
)
from torchmatrix.project.code.recorder import Locate, negated
from torchmatrix.project.code.scopes import Binding, Block, Scope
from torchmatrix.project.code.values import EACH, Class, Function, Trail, Value, Variable, then

Def = ast.FunctionDef | ast.AsyncFunctionDef


class FileReader(AssignmentReader):
    """Walks the statements of one file."""

    def __init__(self, file: str, text: str, locate: Locate) -> None:
        super().__init__(file, text, locate)
        self._blocks = itertools.count()
        self._functions: deque[tuple[Def, Scope, Block, Guard]] = deque()

    def read_file(self, body: Sequence[ast.stmt]) -> None:
        """Read a module. Functions come last, as they run once the names around them are bound."""
        self._body(body)
        self.in_function = True
        while self._functions:
            function, self.scope, self.block, self.guard = self._functions.popleft()
            assert self.scope.function
            for name, variable in self.scope.function.parameters.items():
                self._give(name, [], held=(Trail(variable),))
            self._body(function.body)

    def _body(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            _READERS.get(type(node), FileReader._other)(self, node)

    def _branch(
        self,
        body: Sequence[ast.stmt],
        test: ast.expr | None = None,
        classes: Sequence[tuple[str, Value]] = (),
    ) -> None:
        if not body:
            return
        block, guard = self.block, self.guard
        self.block = (*block, next(self._blocks))
        self.assume(test)
        if test:
            lines = range(body[0].lineno, (body[-1].end_lineno or 0) + 1)
            self.branches.append(Branch(lines, self.guard))
        narrowed = {name: Binding(self.block, self.guard.tests, held=it) for name, it in classes}
        for name, binding in narrowed.items():
            self.scope.names[name] = [*self.scope.names[name], binding]
        self._body(body)
        for name, binding in narrowed.items():
            self.scope.names[name] = [it for it in self.scope.names[name] if it is not binding]
        self.block, self.guard = block, guard

    def _classes_shown_by(self, test: ast.expr) -> list[tuple[str, Value]]:
        """What a test of a local variable's type shows it to be."""
        match test:
            case ast.BoolOp(ast.And(), parts):
                return [it for part in parts for it in self._classes_shown_by(part)]
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), kinds]) | ast.Compare(
                ast.Call(ast.Name("type"), [ast.Name(name)]), [ast.Eq() | ast.Is()], [kinds]
            ) if name in self.scope.names and name not in self.scope.of_interest:
                return [(name, sum(map(self.declared, getattr(kinds, "elts", [kinds])), ()))]
        return []

    def _other(self, node: ast.AST) -> None:
        for name, value in ast.iter_fields(node):
            if name in ("body", "orelse"):
                self._branch(value)
            else:
                for child in value if isinstance(value, list) else [value]:
                    if isinstance(child, ast.expr):
                        self.read(child)
                    elif isinstance(child, ast.AST):
                        self._other(child)
                    elif name in ("name", "rest") and child:
                        self.bind(child)

    def _Expr(self, node: ast.Expr) -> None:
        self.read(node.value)

    def _Return(self, node: ast.Return) -> None:
        if type(node.value) is ast.Compare:
            self.condition(node.value)
        elif node.value:
            self.read(node.value)
            if self.scope.function:
                self.scope.function.result.given += self.held(node.value)

    def _For(self, node: ast.For) -> None:
        self.read(node.iter)
        self.store(node.target, then(self.held(node.iter), EACH))
        self._branch(node.body)
        self._branch(node.orelse)

    _AsyncFor = _For

    def _Assert(self, node: ast.Assert) -> None:
        test = self.condition(node.test, "AssertionError")
        if self.in_function:
            self.assume(test)

    def _If(self, node: ast.If) -> None:
        if raised := handlers.refusal_in(node.body):
            demand = self.condition(ast.copy_location(negated(node.test), node.test), raised)
            test = demand and negated(demand)
        else:
            test = self.condition(node.test, handlers.refusal_in(node.orelse))
        opposite = test and negated(test)
        self._branch(node.body, test, self._classes_shown_by(node.test))
        self._branch(node.orelse, opposite)
        # Once a module's demand is lifted, all the rest of it runs.
        if self.in_function and test and handlers.leaves(node.body) != handlers.leaves(node.orelse):
            self.assume(opposite if handlers.leaves(node.body) else test)

    def _Try(self, node: ast.Try) -> None:
        outer, pending, first = self.guard, self._tries, len(self.uses)
        kinds = [handlers.fallback_kind(handler, node.body) for handler in node.handlers]
        works = Works([], is_exact="inexact" not in kinds)
        self.guard = Guard(outer.tests, outer.catches | handlers.caught_by(node.handlers))
        self._tries += (works,) if any(kinds) else ()
        known = set(self.scope.names)
        self._branch(node.body)
        imported = self.scope.names.keys() - known
        self.guard, self._tries = outer, pending
        unconditional = {*outer.tests, UNBOUND, LEFT_NONE}
        tried = [use for use in self.uses[first:] if {*use.guard.tests} <= unconditional]
        works.references += [self.refer(use.lookup) for use in tried if use.kind != "test"]
        for handler, kind in zip(node.handlers, kinds, strict=True):
            if handler.type:
                self.read(handler.type)
            if handler.name:
                self.bind(handler.name)
            self._branch(handler.body, negated(works) if kind and tried else None)
        self._branch(node.orelse, works if any(kinds) else None)
        self._body(node.finalbody)
        going_on = [it.body for it in node.handlers if not handlers.leaves(it.body)]
        if going_on:
            self._mark_unreplaced(imported, going_on)
        elif any(kinds) and not any(handlers.raised_by(it.body) for it in node.handlers):
            self.assume(Works(works.references))

    def _mark_unreplaced(self, names: Iterable[str], fallbacks: list[list[ast.stmt]]) -> None:
        """Of the names that a `try` binds, the imports for which it has no substitute."""
        for name in names:
            first, *others = self.scope.names[name]
            is_none = len(others) == 1 and handlers.sets_to_none(fallbacks, name)
            if first.lookup and (is_none or not others):
                marked = first._replace(tests=(*first.tests, LEFT_NONE if is_none else UNBOUND))
                self.scope.names[name] = [marked, *others]

    _TryStar = _Try

    def _With(self, node: ast.With) -> None:
        outer = self.guard.catches
        for item in node.items:
            self.read(item.context_expr)
            self.guard = Guard(self.guard.tests, self.guard.catches | handlers.suppressed_by(item))
            if item.optional_vars:
                self.store(item.optional_vars, self.held(item.context_expr))
        known = set(self.scope.names) if self.guard.catches != outer else None
        self._body(node.body)
        if known is not None:
            self._mark_unreplaced(self.scope.names.keys() - known, [])
        self.guard = Guard(self.guard.tests, outer)

    def _FunctionDef(self, node: Def) -> None:
        evaluated = [*node.decorator_list, *node.args.defaults, *node.args.kw_defaults]
        if self._reads_annotations:
            evaluated += [node.returns, *(it.annotation for it in parameters(node.args))]
        for part in filter(None, evaluated):
            self.read(part)
        inner = Scope(self.scope)
        inner.function, inner.around = self._function(node), (*inner.around, node)
        self._give(node.name, [], self._answer_of(node), (Trail(inner.function),))
        self._functions.append((node, inner, self.block, Guard(self.guard.tests)))

    _AsyncFunctionDef = _FunctionDef

    def _function(self, node: Def) -> Function:
        arguments = node.args
        variables = {it.arg: Variable() for it in parameters(arguments)}
        positional = [*arguments.posonlyargs, *arguments.args]
        for it in (*positional, *arguments.kwonlyargs):
            variables[it.arg].declared = self.declared(it.annotation)
        defaults = [*zip(reversed(positional), reversed(arguments.defaults), strict=False)]
        for it, default in (
            *defaults,
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ):
            variables[it.arg].given += self.held(default) if default else ()
        decorators = {getattr(it, "id", getattr(it, "attr", "")) for it in node.decorator_list}
        owner = self.scope.owner if self.scope.is_class else None
        if owner and positional and "staticmethod" not in decorators:
            steps = () if "classmethod" in decorators else (INSTANCE,)
            variables[positional[0].arg].declared = (Trail(owner, steps),)
        result = Variable(declared=self.declared(node.returns))
        return Function(variables, [it.arg for it in positional], decorators, result)

    def _answer_of(self, node: Def) -> ast.expr | None:
        """A function that takes nothing and only returns a test is that test."""
        match node.body:
            case [ast.Return(ast.expr() as value)] | [ast.Expr(), ast.Return(ast.expr() as value)]:
                if not parameters(node.args) and (test := self.condition(value)):
                    return ast.Lambda(node.args, test)
        return None

    def _ClassDef(self, node: ast.ClassDef) -> None:
        for part in (*node.decorator_list, *(it.value for it in node.keywords)):
            self.read(part)
        bases = [self.resolve(base) for base in node.bases]
        named = [it for it in node.bases if getattr(it, "id", "") != "object"]
        cls = Class([*map(self.held, named)], bool(node.decorator_list))
        outer, self.scope = self.scope, Scope(self.scope, is_class=True)
        self.scope.owner, self.scope.around = cls, (*outer.around, node)
        for base, found in zip(node.bases, bases, strict=True):  # It is called, in some way.
            self.use([(Lookup(*it[:3], 0, (), False), tests) for it, tests in found], base, "base")
            self.mention(base, found, "base")
        self._body(node.body)
        for name, bindings in self.scope.names.items():
            cls.member(name).given += self.held_in(bindings)
        self.scope = outer
        self.classes.append(cls)
        outer.bind(node.name, [Binding(self.block, self.guard.tests, held=(Trail(cls),))])


_READERS: dict[type, Callable[..., None]] = {
    kind: getattr(FileReader, f"_{kind.__name__}", FileReader._other)
    for kind in ast.stmt.__subclasses__()
}
