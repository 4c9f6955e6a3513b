"""Copy a test out of its file, with each name replaced by what it stands for there."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from torchmatrix.project.code.model import Lookup, Reference
from torchmatrix.project.code.scopes import Binding

# A name that the project binds to something else. It is not the built-in of that name.
OWN = "own "


def quote(
    node: ast.expr,
    bindings_of: Callable[[str], list[Binding]],
    imports_of: Callable[[str], Sequence[tuple[Lookup, object]]],
    refer: Callable[[Lookup], Reference],
) -> ast.expr:
    """A copy of the expression, with imports and flags in place of the names bound to them."""
    looped = {
        name.id
        for loop in ast.walk(node)
        if isinstance(loop, ast.comprehension)
        for name in ast.walk(loop.target)
        if isinstance(name, ast.Name)
    }

    def copy(part: Any) -> Any:
        if isinstance(part, list):
            return [copy(item) for item in part]
        if not isinstance(part, ast.AST) or not part._fields:
            return part
        steps: list[str] = []
        root = part
        while isinstance(root, ast.Attribute):
            steps.insert(0, root.attr)
            root = root.value
        if isinstance(root, ast.Name) and root.id not in looped:
            bindings = bindings_of(root.id)
            if not steps and is_flag_or_version(bindings):
                return value_of(bindings, root.id)
            if not is_flag_or_version(bindings) and (found := imports_of(root.id)):
                return refer(found[0][0].then(*steps))
            if not steps and bindings:
                return ast.Name(OWN + root.id)
        return type(part)(**{name: copy(value) for name, value in ast.iter_fields(part)})

    quoted: ast.expr = copy(node)
    return quoted


def is_flag_or_version(bindings: Sequence[Binding]) -> bool:
    """Whether a name holds a test of the environment. True or False does if a guard chose it."""
    values = [it.value for it in bindings if it.value]
    if all(isinstance(it, ast.Constant) for it in values):
        return bool(values) and len({it.tests for it in bindings}) > 1
    return True


def value_of(bindings: Sequence[Binding], name: str) -> ast.expr:
    """The last binding whose tests hold. One made in an ordinary branch may or may not have run."""
    value: ast.expr = ast.Name(OWN + name)
    for binding in bindings:
        given = binding.value or ast.Name(OWN + name)
        if binding is bindings[0]:
            value = given
        else:
            tests = [it for it in binding.tests if it not in bindings[0].tests]
            if sum(it not in bindings[0].block for it in binding.block) > len(tests) or not tests:
                tests.append(ast.Name(OWN + "branch"))
            value = ast.IfExp(ast.BoolOp(ast.And(), tests), given, value)
    return value
