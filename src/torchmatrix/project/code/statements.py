"""Find the uses in one file, with the guards around each."""

import ast
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from torchmatrix.project.code import handlers
from torchmatrix.project.code.assignments import AssignmentReader
from torchmatrix.project.code.expressions import parameters
from torchmatrix.project.code.model import LEFT_NONE, UNBOUND, Guard, Lookup, Works
from torchmatrix.project.code.recorder import Locate, negated
from torchmatrix.project.code.scopes import Binding, Block, Scope

Function = ast.FunctionDef | ast.AsyncFunctionDef


class FileReader(AssignmentReader):
    """Walks the statements of one file."""

    def __init__(self, locate: Locate, defined: frozenset[str]) -> None:
        super().__init__(locate, defined)
        self._blocks = itertools.count()
        self._functions: deque[tuple[Function, Scope, Block, Guard]] = deque()

    def read_file(self, body: Sequence[ast.stmt]) -> None:
        """Read a module. Functions come last, as they run once the names around them are bound."""
        self._body(body)
        self.in_function = True
        while self._functions:
            function, self.scope, self.block, self.guard = self._functions.popleft()
            for parameter in parameters(function.args):
                self.bind(parameter.arg)
            self._body(function.body)

    def _body(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            _READERS.get(type(node), FileReader._other)(self, node)

    def _branch(self, body: Sequence[ast.stmt], test: ast.expr | None = None) -> None:
        if not body:
            return
        block, guard = self.block, self.guard
        self.block = (*block, next(self._blocks))
        self.assume(test)
        self._body(body)
        self.block, self.guard = block, guard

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

    def _For(self, node: ast.For) -> None:
        self.read(node.iter)
        self.read(node.target)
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
        self._branch(node.body, test)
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
                self.read(item.optional_vars)
        known = set(self.scope.names) if self.guard.catches != outer else None
        self._body(node.body)
        if known is not None:
            self._mark_unreplaced(self.scope.names.keys() - known, [])
        self.guard = Guard(self.guard.tests, outer)

    def _FunctionDef(self, node: Function) -> None:
        evaluated = [*node.decorator_list, *node.args.defaults, *node.args.kw_defaults]
        if self._reads_annotations:
            evaluated += [node.returns, *(it.annotation for it in parameters(node.args))]
        for part in filter(None, evaluated):
            self.read(part)
        self._give(node.name, [], self._answer_of(node))
        self._functions.append((node, Scope(self.scope), self.block, Guard(self.guard.tests)))

    _AsyncFunctionDef = _FunctionDef

    def _answer_of(self, node: Function) -> ast.expr | None:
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
        for base, found in zip(node.bases, bases, strict=True):  # It is called, in some way.
            self.use([(Lookup(*it[:3], 0, (), False), tests) for it, tests in found], base, "base")
        outer, inner = self.scope, Scope(self.scope, is_class=True)
        inner.base = inner.ancestor = bases[0][0][0] if list(map(len, bases)) == [1] else None
        match node.bases:
            case [ast.Name(name)] if not inner.base:
                inner.ancestor = next((it.ancestor for it in outer.find(name, self.block)), None)
        self.scope = inner
        self._body(node.body)
        self.scope = outer
        outer.bind(node.name, [Binding(self.block, self.guard.tests, ancestor=inner.ancestor)])


_READERS: dict[type, Callable[..., None]] = {
    kind: getattr(FileReader, f"_{kind.__name__}", FileReader._other)
    for kind in ast.stmt.__subclasses__()
}
