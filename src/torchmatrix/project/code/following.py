"""Follow values through the project, to find the methods and attributes used on packages' types.

It is simple on purpose. A variable may be anything that was assigned to it, passed for it or
named in its annotation, and an item may be anything that was put in its container.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torchmatrix.project.code import containers, library_types
from torchmatrix.project.code.distributions import STANDARD
from torchmatrix.project.code.linking import Linker
from torchmatrix.project.code.model import INSTANCE, Guard, Lookup, Reference, Use, Works
from torchmatrix.project.code.recorder import Tests, as_called, negated
from torchmatrix.project.code.statements import FileReader
from torchmatrix.project.code.values import (
    EACH,
    ITERATOR,
    PART,
    SLICE,
    SUPER,
    Class,
    Function,
    Imported,
    Items,
    Mention,
    Trail,
    Value,
    Variable,
    is_a_name,
    then,
)

_MOST_TYPES, _DEEPEST = 8, 60
# A value that is passed on may show which function another call means, and so on.
_ROUNDS = 3
# How many attributes are followed from an instance of another package's class.
_MOST_ATTRIBUTES = 3
_ADDS_NOTHING = ("abc", "typing")
_HOLD_NUMBERS = (library_types.TENSOR, library_types.ARRAY)


class Foreign(NamedTuple):
    """A name in another package, or an instance of one."""

    lookup: Lookup
    tests: Tests = ()
    # For an instance, its other base classes: it has an attribute if any of them does.
    mixins: tuple[Lookup, ...] = ()


@dataclass(frozen=True)
class Instance:
    """An instance of one of the project's classes, or what `super()` gives inside it."""

    of: Class
    is_super: bool = False


@dataclass(frozen=True)
class Method:
    """A function whose first parameter is bound."""

    function: Function


@dataclass(frozen=True)
class Returning:
    """An inherited method that returns this instance, as `from_pretrained` and `cuda` do."""

    instance: Instance


Thing = Foreign | Imported | Function | Method | Class | Instance | Returning | Items


class Follower:
    """Works out what the values of a whole project may be."""

    def __init__(self, readers: Mapping[str, FileReader], linker: Linker) -> None:
        self._linker, self._depth = linker, 0
        self._known: dict[object, Sequence[Thing]] = {}
        self._lineages: dict[Class, list[Class | Foreign | None]] = {}
        # A base class may call what only its subclasses define.
        self._below: dict[Class, set[str]] = {}
        # A Trainer's `args` may be of the project's subclass, which has these.
        self._own_arguments: set[str] = set()
        for cls in (cls for reader in readers.values() for cls in reader.classes):
            for ancestor in self._lineage(cls)[1:]:
                if isinstance(ancestor, Class):
                    self._below.setdefault(ancestor, set()).update(cls.members)
                elif ancestor and ancestor.lookup.name.endswith("TrainingArguments"):
                    self._own_arguments.update(cls.members)
                elif ancestor and ancestor.lookup.route[0] == "transformers":
                    _give_training_arguments(cls)
        self._mentions = {file: [*self._linked(it.mentions)] for file, it in readers.items()}
        self._filled: set[tuple[Variable, int]] = set()
        calls = [it for mentions in self._mentions.values() for it in mentions if it.arguments]
        for _ in range(_ROUNDS):
            before = len(self._filled)
            calls = [mention for mention in calls if not self._pass_arguments(mention)]
            for stored in (it for reader in readers.values() for it in reader.stored):
                self._store(*stored)
            if len(self._filled) == before:
                break
            self._known.clear()  # It was worked out before the variables had their values.

    def uses_in(self, reader: FileReader) -> Iterator[Use]:
        """The file's uses of other packages through variables, attributes and results."""
        for mention in self._mentions[reader.file]:
            if reader.probed.isdisjoint(mention.names):
                for found, known, is_whole in dict.fromkeys(self._reached_by(mention)):
                    yield from _uses(reader, mention, found, known, is_whole)
                yield from self._keywords_handed_on(reader, mention)

    def _keywords_handed_on(self, reader: FileReader, mention: Mention) -> Iterator[Use]:
        """The keywords that reach another package through the project's own `**kwargs`."""
        guard, in_function, around, call = mention.place
        if not (call and call.keywords):
            return
        given = (*(it.arg for it in call.keywords if it.arg), *mention.unpacked)
        for found, keywords in dict.fromkeys(self._handed_to(mention, given, _ROUNDS)):
            lookup = Lookup(*found.lookup[:3], 0, keywords, False)
            place = Guard((*guard.tests, *found.tests), guard.catches), in_function, around, call
            yield Use(lookup, reader.locate(mention.node), "call", *place, len(lookup.route))

    def _handed_to(
        self, mention: Mention, keywords: tuple[str, ...], depth: int
    ) -> Iterator[tuple[Foreign, tuple[str, ...]]]:
        for function, _ in self._functions_among(self._called_by(mention)) if depth else ():
            left = tuple(it for it in keywords if it not in function.parameters)
            for inner in function.hands_on if left else ():
                yield from self._handed_to(inner, left, depth - 1)
                for found in self._foreign_callees(self._all(inner.receiver)):
                    *owner, last = found.lookup.route
                    route = tuple(owner[:-1]) if last == "__init__" else (*owner, last)
                    yield found._replace(lookup=found.lookup._replace(route=route)), left

    def _reached_by(self, mention: Mention) -> Iterator[tuple[Foreign, int, bool]]:
        """Each name, how many of its steps are written elsewhere, and whether it is the last."""
        things = self._all(mention.receiver)
        for index, name in enumerate(mention.names, 1):
            onward: list[Thing] = []
            for thing in things:
                if owner := self._foreign_owner(thing, name):
                    is_nested = INSTANCE in owner.lookup.route[:-1]
                    mixins = () if is_nested else owner.mixins
                    found = Foreign(owner.lookup.then(name), owner.tests, mixins)
                    yield found, len(owner.lookup.route), index == len(mention.names)
                if not (owner and index == len(mention.names)):
                    onward += self._step(thing, name)
            things = onward
        for thing in things if mention.kind == "base" else ():
            for base in self._lineage(thing) if isinstance(thing, Class) else ():
                if isinstance(base, Foreign):
                    yield base, len(base.lookup.route), True
        for called in self._foreign_callees(things) if mention.kind == "call" else ():
            yield called, len(called.lookup.route), True

    def _foreign_callees(self, things: Sequence[Thing]) -> Iterator[Foreign]:
        """The classes, functions and methods of other packages that a call of these runs."""
        for thing in things:
            called = self._constructor(thing) if isinstance(thing, Class) else thing
            if isinstance(thing, Instance):
                called = self._foreign_owner(thing, "forward")
            if isinstance(called, Foreign) and called.lookup.route[-1] != INSTANCE:
                yield called
            elif isinstance(called, Foreign) and (
                method := library_types.method_called_on(called.lookup)
            ):
                yield Foreign(called.lookup.then(method), called.tests)

    def _linked(self, mentions: Sequence[Mention]) -> Iterator[Mention]:
        """Of those that start at an import, only the ones that lead to a value of the project."""
        for mention in mentions:
            if not mention.is_imported:
                yield mention
                continue
            for start, *_ in mention.receiver:
                for it in self._linker.link(*start) if isinstance(start, Imported) else ():
                    if it.held:
                        yield mention._replace(receiver=it.held, names=it.rest)

    def _pass_arguments(self, mention: Mention) -> bool:
        """False if nothing is known yet of what is called."""
        called = self._called_by(mention)
        for function, is_bound in self._functions_among(called):
            names = dict(enumerate(function.positional[is_bound:]))
            for key, value in mention.arguments:
                name = key if isinstance(key, str) else names.get(key, "")
                if name in function.parameters:
                    self._fill(function.parameters[name], value)
        return bool(called)

    def _store(self, owner: Value, step: str, value: Value) -> None:
        for thing in self._all(owner):
            if isinstance(thing, Items) and step == PART:
                self._fill(thing.added, value)
            elif isinstance(thing, Instance) and step != PART:
                self._fill(self._own_member(thing, step) or thing.of.member(step), value)

    def _fill(self, variable: Variable, value: Value) -> None:
        if (variable, id(value)) not in self._filled:
            self._filled.add((variable, id(value)))
            variable.given += value

    def _called_by(self, mention: Mention) -> Sequence[Thing]:
        things = self._all(mention.receiver)
        for name in mention.names:
            things = [found for thing in things for found in self._step(thing, name)]
        return things

    def _functions_among(self, things: Sequence[Thing]) -> Iterator[tuple[Function, bool]]:
        """The project's functions that a call runs, and whether their first parameter is bound."""
        for thing in things:
            for called in self._run_by(thing):
                if isinstance(called, Method):
                    yield called.function, True
                elif isinstance(called, Function):
                    yield called, False

    def _run_by(self, called: Thing) -> Sequence[Thing]:
        if isinstance(called, Instance):
            names = [it for it in ("__call__", "forward") if self._own_member(called, it)]
            return self._member(called, names[0]) if names else ()
        if not isinstance(called, Class):
            return [called]
        if called.is_decorated and "__init__" not in called.members:  # It is a dataclass.
            order = [*called.members] if len(self._lineage(called)) == 1 else []
            return [Function(called.members, order, set(), Variable())]
        return self._member(Instance(called), "__init__")

    def _all(self, value: Sequence[Trail]) -> Sequence[Thing]:
        if len(value) == 1 and not value[0].tests:
            return self._along(value[0].start, value[0].steps)
        things: dict[Thing, None] = {}
        for start, steps, tests in value:
            for thing in self._along(start, steps):
                if tests and isinstance(thing, Foreign):
                    things[thing._replace(tests=(*dict.fromkeys(thing.tests + tests),))] = None
                else:
                    things[thing] = None
        return list(things)[:_MOST_TYPES]

    def _along(self, start: object, steps: tuple[str | int, ...]) -> Sequence[Thing]:
        key = (start, steps)
        if key not in self._known:
            if self._depth > _DEEPEST:
                return ()
            self._known[key] = ()  # A value that is made from itself ends here.
            self._depth += 1
            if steps:
                before = self._along(start, steps[:-1])
                found = [it for thing in before for it in self._step(thing, steps[-1])]
                self._known[key] = list(dict.fromkeys(found))[:_MOST_TYPES]
            else:
                self._known[key] = self._started(start)
            self._depth -= 1
        return self._known[key]

    def _started(self, start: object) -> Sequence[Thing]:
        if isinstance(start, Variable):
            return self._all(start.declared) or self._all(start.given)
        if isinstance(start, Imported):
            linked = self._linker.link(*start)
            foreign = [Foreign(it.lookup, it.tests) for it in linked if it.lookup]
            held = self._all([trail for it in linked for trail in then(it.held, *it.rest)])
            return [*foreign, *held] if linked else [start]
        assert isinstance(start, Function | Class | Items)
        return [start]

    def _step(self, thing: Thing, step: str | int) -> Sequence[Thing]:
        if isinstance(thing, Foreign):
            return _foreign_step(thing, step)
        if isinstance(thing, Items):
            return self._in_container(thing, step)
        if step == INSTANCE:
            return self._result(thing)
        if isinstance(thing, Class) and step == SUPER:
            return [Instance(thing, is_super=True)]
        if not is_a_name(step):
            return ()
        if isinstance(thing, Imported):
            return self._along(Imported(thing.file, thing.lookup.then(step)), ())
        return self._member(thing, step) if isinstance(thing, Class | Instance) else ()

    def _in_container(self, items: Items, step: str | int) -> Sequence[Thing]:
        if is_a_name(step):
            return [*filter(None, [containers.method_of(items, step)])]
        if step == SLICE:  # Its places are others now.
            return self._all(containers.of_any_length(items.at(PART)))
        if step == INSTANCE:
            return ()
        return [items] if step == ITERATOR else self._all(items.at(step))

    def _result(self, called: Thing) -> Sequence[Thing]:
        if isinstance(called, Class):
            return [Instance(called)]
        if isinstance(called, Returning):
            return [called.instance]
        functions = (it.function if isinstance(it, Method) else it for it in self._run_by(called))
        results = (it.result for it in functions if isinstance(it, Function))
        return [thing for result in results for thing in self._along(result, ())]

    def _member(self, owner: Class | Instance, name: str) -> Sequence[Thing]:
        if variable := self._own_member(owner, name):
            own = [it for each in self._along(variable, ()) for it in self._bound(each, owner)]
            return own or self._known_from_a_base(owner, name)
        if isinstance(owner, Class) and name in library_types.CONSTRUCTORS:
            return [Returning(Instance(owner))]
        if isinstance(owner, Instance) and name in library_types.RETURN_SELF:
            return [Returning(owner)]
        foreign = self._foreign_owner(owner, name)
        return _foreign_step(foreign, name) if foreign else ()

    def _known_from_a_base(self, owner: Class | Instance, name: str) -> Sequence[Foreign]:
        """`self.config = config` in a model keeps the class that the attribute has in its base."""
        bases = [it for it in self._ancestors(owner) if isinstance(it, Foreign)]
        known = (library_types.attribute_of(it.lookup.then(INSTANCE), name) for it in bases)
        return [Foreign(it[0], (), it[1:]) for it in known if it]

    def _bound(self, member: Thing, owner: Class | Instance) -> Sequence[Thing]:
        if not isinstance(member, Function) or "staticmethod" in member.decorators:
            return [member]
        if member.decorators & {"property", "cached_property"}:
            return self._result(member)
        is_bound = isinstance(owner, Instance) or "classmethod" in member.decorators
        return [Method(member) if is_bound else member]

    def _ancestors(self, owner: Class | Instance) -> Sequence[Class | Foreign | None]:
        if isinstance(owner, Class):
            return self._lineage(owner)
        return self._lineage(owner.of)[owner.is_super :]

    def _own_member(self, owner: Class | Instance, name: str) -> Variable | None:
        own = (it for it in self._ancestors(owner) if isinstance(it, Class))
        return next((it.members[name] for it in own if name in it.members), None)

    def _foreign_owner(self, thing: Thing, name: str) -> Foreign | None:
        """The object of another package in which this attribute is looked for."""
        if name == library_types.ITEM and getattr(thing, "lookup", None) != library_types.CACHE:
            return None
        if isinstance(thing, Foreign):
            if name in self._own_arguments and thing.lookup == library_types.TRAINING_ARGUMENTS:
                return None
            return thing if _may_be_looked_into(thing.lookup) else None
        if not isinstance(thing, Class | Instance) or self._own_member(thing, name):
            return None
        if type(thing) is Instance and not thing.is_super and name in self._below.get(thing.of, ()):
            return None
        ancestors = self._ancestors(thing)
        bases = [it for it in ancestors if isinstance(it, Foreign)]
        if not bases or None in ancestors or (name == "__init__" and bases[1:]):
            return None
        first, *others = (
            it.lookup.then(INSTANCE) if isinstance(thing, Instance) else it.lookup for it in bases
        )
        return Foreign(first, bases[0].tests, tuple(others))

    def _constructor(self, cls: Class) -> Foreign | None:
        """The base class whose constructor it has."""
        is_plain = not any(it.is_decorated for it in self._lineage(cls) if isinstance(it, Class))
        return self._foreign_owner(cls, "__init__") if is_plain else None

    def _lineage(self, cls: Class) -> list[Class | Foreign | None]:
        """The class and its ancestors. None stands for one that is not known."""
        if cls not in self._lineages:
            self._lineages[cls] = [cls]
            found: list[Class | Foreign | None] = [cls]
            for base in cls.bases:
                match self._all(base):
                    case [Class() as own]:
                        found += self._lineage(own)
                    case [Foreign(lookup) as foreign] if INSTANCE not in lookup.route:
                        found += [] if lookup.route[0] in _ADDS_NOTHING else [foreign]
                    case _:
                        found.append(None)
            self._lineages[cls] = list(dict.fromkeys(found))
        return self._lineages[cls]


def _give_training_arguments(cls: Class) -> None:
    """Trainer passes them as `args` to its training loop and to its callbacks."""
    made = Trail(Imported("", library_types.TRAINING_ARGUMENTS))
    for name in filter(library_types.GETS_TRAINING_ARGUMENTS.fullmatch, cls.members):
        for method, *_ in cls.members[name].given:
            if isinstance(method, Function) and "args" in method.parameters:
                method.parameters["args"].given.append(made)


def _foreign_step(thing: Foreign, step: str | int) -> Sequence[Foreign]:
    lookup = thing.lookup
    if step == INSTANCE:
        classes = library_types.result_of(lookup)
        if classes and classes[0].route == lookup.route[:-1]:
            return [thing._replace(lookup=classes[0])]
    elif step == ITERATOR:
        classes = library_types.iterator_of(lookup)
    elif not is_a_name(step):
        is_generic = step != EACH and lookup.route[-1].istitle()  # As in Sampler[int].
        return [thing] if is_generic or lookup in _HOLD_NUMBERS else ()
    elif not _may_be_looked_into(lookup):
        return ()
    elif not (classes := library_types.attribute_of(lookup, step)):
        return [thing._replace(lookup=lookup.then(step))]
    return [Foreign(classes[0], thing.tests, classes[1:])] if classes else ()


def _may_be_looked_into(lookup: Lookup) -> bool:
    """The index has the classes of some attributes, but not those of a tensor or an array."""
    route = lookup.route
    if INSTANCE not in route[:-1]:
        return True
    end = route.index(INSTANCE) + 1
    is_plain = route[0] in STANDARD or any(route[:end] == it.route for it in _HOLD_NUMBERS)
    return not is_plain and len(route) - end < _MOST_ATTRIBUTES


def _uses(
    reader: FileReader, mention: Mention, found: Foreign, known: int, is_whole: bool
) -> Iterator[Use]:
    """The use, and one for each mixin that may have the attribute in its place."""
    guard, in_function, around, call = mention.place
    kind, call = (mention.kind, call) if is_whole else ("attribute", None)
    location = reader.locate(mention.node)
    in_mixins = [it.then(found.lookup.route[-1]) for it in found.mixins]
    for lookup in in_mixins:
        yield Use(lookup, location, "test", guard, in_function)
    lacking: list[ast.expr] = [negated(Works([Reference(it)])) for it in in_mixins]
    if found.tests or lacking:
        guard = Guard((*guard.tests, *found.tests, *lacking), guard.catches)
    lookup = as_called(found.lookup, call, mention.unpacked) if call else found.lookup
    yield Use(lookup, location, kind, guard, in_function, around, call, known)
