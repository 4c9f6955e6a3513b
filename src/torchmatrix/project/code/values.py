"""Where a variable's value comes from, as far as one file shows. following.py finds its type."""

import ast
from dataclasses import dataclass, field
from typing import NamedTuple, TypeGuard

from torchmatrix.project.code.model import Kind, Lookup, Place

# Steps of a trail, beside names and calls. PART is a subscript, and a key that is written out
# follows it, as in `[]name`. SLICE is also an arithmetic operation. EACH is what a loop gets.
SUPER, PART, SLICE, EACH, ITERATOR = "super()", "[]", "[:]", "[for]", "[iter]"
_MOST_TRAILS, _LONGEST_TRAIL = 8, 24


class Imported(NamedTuple):
    """A name that a file imports, which may turn out to be the project's own."""

    file: str
    lookup: Lookup


class Trail(NamedTuple):
    """A start, and the attributes, calls and items that lead on from it."""

    start: "Imported | Function | Class | Variable | Items"
    # A number is a place in a tuple or a list.
    steps: tuple[str | int, ...] = ()
    tests: tuple[ast.expr, ...] = ()


# Each of the things that an expression may be. It is empty when nothing is known.
Value = tuple[Trail, ...]


@dataclass(eq=False)
class Variable:
    """A parameter, an attribute or a function's result: whatever the project puts there."""

    given: list[Trail] = field(default_factory=list)
    # An annotation, which takes the place of what is given.
    declared: Value = ()


@dataclass(eq=False)
class Items:
    """A tuple, a list, a dict or an iterator."""

    # Those that are written out, and for a dict their keys.
    values: list[Value]
    keys: list[object] | None = None
    # What is in it at a place that is not known.
    added: Variable = field(default_factory=Variable)

    def at(self, step: str | int) -> Value:
        """What a subscript or a loop may get. Nothing is known of a dict's keys."""
        chosen = self.values
        if step == EACH and self.keys is not None:
            return ()
        if isinstance(step, int) and self.keys is None:
            chosen = self.values[step:][:1]
        elif self.keys is not None and step != PART:
            key = step.removeprefix(PART) if isinstance(step, str) else step
            chosen = [
                it for it, own in zip(self.values, self.keys, strict=True) if own in (key, None)
            ]
        return (*(trail for value in chosen for trail in value), Trail(self.added))


@dataclass(eq=False)
class Function:
    """One of the project's functions or methods."""

    parameters: dict[str, Variable]
    positional: list[str]
    decorators: set[str]
    result: Variable
    # The calls to which it hands all of its `**kwargs`.
    hands_on: list["Mention"] = field(default_factory=list)


@dataclass(eq=False)
class Class:
    """One of the project's classes."""

    bases: list[Value]
    # A decorator, such as dataclass, may give it a constructor that is not written out.
    is_decorated: bool
    members: dict[str, Variable] = field(default_factory=dict)

    def member(self, name: str) -> Variable:
        """The attribute of this name, which the class has from now on."""
        return self.members.setdefault(name, Variable())


class Mention(NamedTuple):
    """Attributes that are read from a value, or a call of it."""

    receiver: Value
    names: tuple[str, ...]
    node: ast.expr
    kind: Kind
    place: Place
    # For a call, by position or keyword.
    arguments: tuple[tuple[int | str, Value], ...] = ()
    # It is spelled with an imported name, so a package's name is recorded as a use already.
    is_imported: bool = False
    # The keywords that the call is known to pass with `**`.
    unpacked: tuple[str, ...] = ()


def is_a_name(step: str | int) -> TypeGuard[str]:
    """Whether a step is an attribute."""
    return isinstance(step, str) and step.isidentifier()


def then(value: Value, *steps: str | int) -> Value:
    """The value that these steps lead to."""
    return tuple(
        Trail(start, before + steps, tests)
        for start, before, tests in value[:_MOST_TRAILS]
        if len(before) < _LONGEST_TRAIL
    )
