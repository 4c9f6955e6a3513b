"""Look names up in a set of releases, as Python would once they were installed."""

import ast
import builtins
import re
from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from inspect import Parameter, Signature
from types import ModuleType
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from torchmatrix.releases.names.model import FUNCTIONS, ITSELF, Entry
from torchmatrix.releases.names.store import Store
from torchmatrix_probe.scripts import function_facts as facts
from torchmatrix_probe.scripts.function_facts import INSTANCE, STAR

State = Literal["found", "missing", "unknown"]
# A base class from one of these is asked directly.
_STANDARD = ("builtins", "abc", "collections", "collections.abc", "enum", "typing", "contextlib")
# Its `__getattr__` finds only what was assigned or registered, which is indexed.
_TORCH_MODULE = "torch.nn.modules.module.Module"
# transformers 5 makes these modules at run time, with the names of another.
_COPY_OF = {
    "transformers.tokenization_utils": "transformers.tokenization_utils_sentencepiece",
    "transformers.tokenization_utils_fast": "transformers.tokenization_utils_tokenizers",
}
_OPAQUE = Entry("value", is_open=True)
_MADE_BY_TYPING = {"NamedTuple": namedtuple("NamedTuple", ()), "TypedDict": dict}
_LONGEST_CHAIN = 40


class Release(NamedTuple):
    """The indexed release that answers for a version."""

    store: Store
    version: str
    is_exact: bool = True


class Place(NamedTuple):
    """An entry, and where it is defined."""

    module: str
    name: str
    entry: Entry

    @property
    def dotted(self) -> str:
        """Its module and its name, joined."""
        return ".".join(it for it in (self.module, self.name) if it).removeprefix("builtins.")


class Found(Struct, frozen=True, gc=False):
    """What became of looking up one name."""

    state: State
    # The index of the step that failed, or else of the last one that was followed.
    at: int = 0
    place: Place = Place("", "", _OPAQUE)
    # Missing from an instance, which may get it later.
    is_tentative: bool = False
    # False when another patch of the same minor release answered.
    is_exact: bool = True
    # False when the last steps are on an object of which nothing is known.
    is_followed: bool = True
    # A submodule on the way that importing its package does not load.
    unloaded: str = ""
    is_on_instance: bool = False
    # For each step that warns, its index and the warning.
    deprecations: tuple[tuple[int, str], ...] = ()

    @property
    def entry(self) -> Entry:
        """The name's entry. For a missing name, one whose `raises` may give advice."""
        return self.place.entry

    @property
    def defined_as(self) -> str:
        """The dotted name after following re-exports and base classes."""
        return self.place.dotted


class View:
    """The names of one release of each of several packages."""

    def __init__(
        self,
        release_of: Callable[[str], Release | None],
        newest_of: Callable[[str], Release | None],
    ) -> None:
        """Both take a top-level module. The newest release answers for an unpinned base class."""
        self._release_of = cache(release_of)
        self._any_release_of = cache(lambda top: self._release_of(top) or newest_of(top))
        self._ancestors: dict[str, list[Place]] = {}
        self._found: dict[tuple[tuple[str, ...], int | None], Found] = {}
        self._entries: dict[tuple[str, str], Entry | None] = {}
        self._imports: dict[str, tuple[list[str], list[str]]] = {}

    def has(self, top_level: str) -> bool:
        """Whether the index can answer for this top-level module."""
        return self._release_of(top_level) is not None

    def find(self, name: str | Sequence[str], modules: int | None = None) -> Found:
        """Follow a dotted name, or a route. `modules` leading steps must be modules."""
        key = tuple(name.split(".") if isinstance(name, str) else name), modules
        if key not in self._found:
            self._found[key] = self._find(*key)
        return self._found[key]

    def _find(self, route: tuple[str, ...], modules: int | None) -> Found:
        release = self._release_of(route[0])
        if not release:
            return Found("unknown")
        found = self._walk(route, modules or 1)
        if modules is None and (found.state != "found" or not found.is_followed):
            # A function may hide the module of the same name, which can still be imported from.
            depth = max(n for n in range(len(route)) if not n or self._module(".".join(route[:n])))
            found = self._walk(route, depth) if depth > 1 else found
        return replace(found, is_exact=release.is_exact)

    def examine(
        self, found: Found, positional: int, keywords: Sequence[str], is_complete: bool
    ) -> dict[str, Any]:
        """Say whether a call would be refused or is deprecated, as fields of a lookup's answer."""
        chain = self.receivers(found)
        if error := self.removal(found):
            return facts.failure("stub", error)
        warned = [found.entry.deprecated] if found.entry.deprecated else []
        if not chain:
            return {"deprecations": warned}
        entry = chain[0].entry
        if entry.is_compiled:  # Its stub does not show all that it takes.
            named = self.defaults(found, required="")
            absorbed = [it for it in keywords if it not in named]
            return {"has_signature": True, "absorbed": absorbed, "deprecations": warned}
        is_method = found.is_on_instance and entry.kind == "function" and "." in chain[0].name
        is_bound = is_method or entry.kind == "class method" or found.entry.kind == "class"
        receivers = [self._as_receiver(it) for it in chain]
        told = facts.judge_call(receivers, is_bound, positional, keywords, is_complete)
        return {**told, "deprecations": list(dict.fromkeys([*warned, *told["deprecations"]]))}

    def removal(self, found: Found) -> str:
        """The error of a name that is there only to say that it was removed."""
        for first in self.receivers(found)[:1]:
            target = first.entry.forwards_to
            if target.startswith("."):
                level = len(target) - len(target.lstrip("."))
                target = f"{first.module.rsplit('.', level)[0]}.{target[level:]}"
            return (self._resolve(target, first.module) if target else first).entry.raises
        return found.entry.raises

    def warnings(self, found: Found) -> list[str]:
        """The deprecation warnings of a name itself, and of the function that calling it runs."""
        entries = [found.entry, *(it.entry for it in self.receivers(found)[:1])]
        return [it.deprecated for it in entries if it.deprecated]

    def receivers(self, found: Found) -> list[Place]:
        """The function that a call runs, and each `__init__` that its `**kwargs` go on to."""
        if found.state != "found" or not found.is_followed:
            return []
        if found.entry.kind in FUNCTIONS:
            return [found.place] if found.entry.signatures else []
        ancestors = self._ancestry(found.place) if found.entry.kind == "class" else []
        chain: list[Place] = []
        for each in ancestors:
            if self._makes_instances_itself(each) or (each.entry.is_open and not chain):
                return []
        for each in ancestors:
            init = self._own(each, "__init__")
            if each.entry is _OPAQUE or (init and not init.entry.signatures):
                break
            if init:
                is_rewritten = init.entry.is_generated and any(
                    map(self._is_meddled_with, ancestors)
                )
                chain += [] if is_rewritten else [init]
                if is_rewritten or not init.entry.passes_on:
                    break
        return chain

    def defaults(self, found: Found, required: str | None = None) -> dict[str, str]:
        """Each parameter's default, as it is written. With `required`, those with none get that."""
        defaults: dict[str, str] = {}
        for each in self.receivers(found):
            for signature in map(_parsed, each.entry.signatures):
                for name, it in signature.parameters.items():
                    default = required if it.default is it.empty else it.default
                    is_named = it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)
                    if default is not None and is_named and name not in ("self", "cls"):
                        defaults.setdefault(name, default)
        return defaults

    def parameters(self, found: Found) -> list[str]:
        """The parameters that may be given by position, in order, without `self`."""
        signatures = [it for each in self.receivers(found)[:1] for it in each.entry.signatures]
        return [
            name
            for name, it in (_parsed(signatures[0]).parameters.items() if signatures else ())
            if it.kind <= it.POSITIONAL_OR_KEYWORD and name not in ("self", "cls")
        ]

    def bases(self, found: Found) -> list[str]:
        """The dotted names of a class and its ancestors, as they are defined."""
        is_class = found.state == "found" and found.entry.kind == "class"
        return [it.dotted for it in self._ancestry(found.place)] if is_class else []

    def needs(self, name: str) -> dict[str, str]:
        """The names of other packages that importing this needs, each with the module that asks.

        Imports under an `if` or a `try` are left out. `name` is a module, or a name in one.
        """
        top = name.partition(".")[0]
        release = self._release_of(top)
        needed: dict[str, str] = {}
        modules: dict[str, None] = {}
        pending = [f"{name}:" if self._module(name) else ":".join(name.rsplit(".", 1))]
        while release and pending:
            module, _, inside = pending.pop().partition(":")
            lazy = self._entry(module, inside) if inside else None
            if lazy and lazy.kind == "alias" and lazy.when == "lazily":
                pending += [lazy.target] if lazy.target.startswith(top) else []
            elif inside and not lazy and self._module(f"{module}.{inside}"):
                pending.append(f"{module}.{inside}:")
            if module in modules or not self._entry(module, ITSELF):
                continue
            modules[module] = None
            own, foreign = self._imported_by(module, release.store)
            pending += own
            for each in foreign:
                needed.setdefault(each, module)
        return needed

    def members(self, found: Found) -> list[str]:
        """The names in a module, or in a class and its bases."""
        owners = self._ancestry(found.place) if found.entry.kind == "class" else [found.place]
        members = []
        for owner in owners if found.state == "found" else ():
            release = self._any_release_of(owner.module.partition(".")[0])
            for key in release.store.names_in(owner.module) if release else ():
                inside, _, name = key.rpartition(".")
                entry = self._entry(owner.module, key) if name and inside == owner.name else None
                members += [name] if entry and entry.when != "for types" else []
        return members

    def _imported_by(self, module: str, store: Store) -> tuple[list[str], list[str]]:
        """References into its own package, and dotted names of others."""
        if module not in self._imports:
            names = [it for it in store.names_in(module) if "." not in it]
            entries = list(filter(None, (self._entry(module, it) for it in names)))
            aliases = [it.target for it in entries if it.kind == "alias" and it.when == "always"]
            imports = [each for it in entries for each in it.imports]
            own, foreign = self._imports[module] = [], []
            for reference in (f"{module.rpartition('.')[0]}:", *imports, *aliases):
                if re.split(r"[.:]", reference)[0] == module.partition(".")[0] and ":" in reference:
                    own.append(reference)
                elif ":" in reference[1:]:
                    foreign.append(reference.replace(":", ".").strip("."))
        return self._imports[module]

    def places_of(self, top_level: str, name: str) -> list[str]:
        """The modules that define a name in this release. `name.` asks for modules called that."""
        release = self._any_release_of(top_level)
        own = ITSELF if name.endswith(".") else name
        return [
            module
            for module in (release.store.places_of(name) if release else ())
            if (entry := self._entry(module, own))
            and entry.kind not in ("alias", "gone")
            and entry.when != "for types"
            and self.find(module, module.count(".") + 1).state == "found"
        ]

    def _walk(self, route: Sequence[str], modules: int) -> Found:
        found = Found("found")
        is_certain = True
        for at, step in enumerate(route):
            place, is_on_instance = found.place, found.is_on_instance
            if step == STAR:
                continue
            if at and at >= modules and place.entry.kind != "module":
                is_call = step == INSTANCE
                is_value = place.entry.kind in ("value", "instance attribute")
                is_instance = place.entry.kind == "class" and route[at - 1] == INSTANCE
                if place.entry.kind != "class" or (is_call and is_instance):
                    kind = (
                        self._class_of(place) if is_call != is_value and not is_instance else None
                    )
                    if not kind:
                        return replace(found, is_followed=False)
                    place, is_certain = kind, False
                is_on_instance = is_call or is_value or is_instance
                if is_call:
                    found = replace(found, at=at, place=place, is_on_instance=True)
                    continue
            elif step == INSTANCE:
                return replace(found, is_followed=False)
            if at < modules:
                step_to = self._import(".".join(route[: at + 1]), place)
            else:
                step_to = self._attribute(place, step, is_on_instance)
            if isinstance(step_to, str) or step_to.entry.kind == "gone":
                state = step_to if isinstance(step_to, str) else "missing"
                place = step_to if isinstance(step_to, Place) else Place("", "", _OPAQUE)
                is_tentative = is_on_instance or not is_certain
                return replace(found, state=state, at=at, place=place, is_tentative=is_tentative)
            found = self._after(found, at, step_to, is_attribute=at >= modules)
            found = replace(found, is_on_instance=is_on_instance)
        return found

    def _after(self, found: Found, at: int, step: Place, *, is_attribute: bool) -> Found:
        place = self._defined(step)
        is_by_itself = step.entry.kind == "module"
        warned = (
            step.entry.deprecated if is_by_itself or step.entry.kind in ("alias", "value") else ""
        )
        if warned:
            found = replace(found, deprecations=(*found.deprecations, (at, warned)))
            entry = replace(place.entry, deprecations=step.entry.deprecations)
            place = place._replace(entry=entry)
        if is_by_itself and is_attribute and step.entry.is_unloaded and not found.unloaded:
            found = replace(found, unloaded=step.module)
        return replace(found, at=at, place=place)

    def _import(self, module: str, above: Place) -> Place | State:
        found = self._module(module) or self._module(f"{above.module}.{module.rpartition('.')[2]}")
        if found and found.entry.when == "always":
            return found
        return "unknown" if above.entry.is_open and above.entry.is_compiled else "missing"

    def _attribute(self, owner: Place, name: str, is_on_instance: bool) -> Place | State:
        if owner.entry.kind == "module":
            entry, submodule = self._entry(owner.module, name), f"{owner.module}.{name}"
            if entry and (entry.when != "for types" or self._may_hand_out(owner, entry)):
                return Place(owner.module, name, entry)
            if module := self._module(submodule):
                return module
            if owner.entry.is_open and (other := self._module(_COPY_OF.get(owner.module, ""))):
                return self._attribute(other, name, is_on_instance)
            kinds = [self._resolve(it, owner.module) for it in owner.entry.bases]
            is_its_own = any(self._own(kind, name) for kind in kinds)
            if is_its_own or hasattr(ModuleType(""), name) or name in ("__file__", "__path__"):
                return Place(owner.module, name, _OPAQUE)
            top = self._entry(owner.module.partition(".")[0], ITSELF)
            return "unknown" if owner.entry.is_open or (top and name in top.takes) else "missing"
        is_open = False
        for each in self._ancestry(owner):
            if member := self._own(each, name):
                return member
            if standard := _standard(each):
                if hasattr(standard, name):
                    return Place(each.module, f"{each.name}.{name}", _OPAQUE)
                continue
            hook = (
                is_on_instance and each.dotted != _TORCH_MODULE and self._own(each, "__getattr__")
            )
            metaclass = self._class_of(each)
            is_open |= bool(each.entry.is_open or hook)
            if metaclass and not is_on_instance:
                on_it = self._attribute(metaclass, name, is_on_instance=True)
                if isinstance(on_it, Place) and on_it.module != "builtins":
                    return on_it._replace(entry=_OPAQUE)
                is_open |= on_it != "missing"
        if hasattr(object if is_on_instance else type, name):
            return Place("builtins", f"object.{name}", _OPAQUE)
        return "unknown" if is_open else "missing"

    def _may_hand_out(self, module: Place, for_types: Entry) -> bool:
        """A `__getattr__` may give another package's module that is imported only for types."""
        top = module.module.partition(".")[0]
        is_foreign = for_types.target.endswith(":") and not for_types.target.startswith(top)
        has_hook = is_foreign and self._entry(module.module, "__getattr__")
        return module.entry.is_open or bool(has_hook)

    def _own(self, owner: Place, name: str) -> Place | None:
        entry = self._entry(owner.module, f"{owner.name}.{name}")
        return Place(owner.module, f"{owner.name}.{name}", entry) if entry else None

    def _ancestry(self, kind: Place) -> list[Place]:
        """A class and its bases, in nearly Python's order: a shared base follows all its heirs."""
        if kind.dotted not in self._ancestors:
            self._ancestors[kind.dotted] = [kind]  # What a circle of bases sees.
            bases = [self._resolve(it, kind.module) for it in kind.entry.bases]
            bases = [it if it.entry.kind == "class" else it._replace(entry=_OPAQUE) for it in bases]
            line = [kind, *(it for base in bases for it in self._ancestry(base))]
            last = {it.dotted: position for position, it in enumerate(line)}
            last[kind.dotted] = 0
            self._ancestors[kind.dotted] = [line[position] for position in sorted(last.values())]
        return self._ancestors[kind.dotted]

    def _class_of(self, place: Place) -> Place | None:
        """The class of a value, of what a function returns, or of a class."""
        kind = self._resolve(place.entry.target, place.module) if place.entry.target else None
        return kind if kind and kind.entry.kind == "class" else None

    def _makes_instances_itself(self, kind: Place) -> bool:
        metaclass = self._class_of(kind)
        makers = [self._own(kind, "__new__"), metaclass and self._own(metaclass, "__call__")]
        return any(it and it.entry.kind in FUNCTIONS and not it.entry.is_compiled for it in makers)

    def _is_meddled_with(self, kind: Place) -> bool:
        return bool(kind.entry.decorators or self._own(kind, "__init_subclass__"))

    def _as_receiver(self, place: Place) -> facts.Receiver:
        entry = place.entry
        wrappers = [self._resolve(it, place.module).entry for it in entry.decorators]
        return facts.Receiver(
            label=place.name,
            signature=_parsed(entry.signatures[-1]),
            takes=entry.takes,
            rescues={*entry.rescues, *(word for it in wrappers for word in it.takes)},
            is_wrapped=bool(wrappers),
            deprecations=dict(entry.deprecations),
        )

    def _defined(self, place: Place, depth: int = 0) -> Place:
        """Follow an alias, or a module that stands for another, to the definition."""
        is_alias = place.entry.kind == "alias" or (
            place.entry.kind == "module" and place.entry.target
        )
        return self._resolve(place.entry.target, place.module, depth + 1) if is_alias else place

    def _resolve(self, reference: str, scope: str, depth: int = 0) -> Place:
        """What a reference stands for. Of one that leads out of the index, nothing is known."""
        module, colon, name = reference.partition(":")
        module, name = (module, name) if colon else (scope, module)
        steps = name.split(".") if name else []
        if not colon and not self._entry(scope, steps[0]) and hasattr(builtins, steps[0]):
            module = "builtins"
        place = self._module(module) if depth < _LONGEST_CHAIN else None
        place = place and self._defined(place, depth)
        for at, step in enumerate(steps):
            if not place or place.entry.kind not in ("module", "class"):
                where = (
                    Place(place.module, place.name, _OPAQUE)
                    if place
                    else Place(module, "", _OPAQUE)
                )
                return where._replace(name=".".join(filter(None, [where.name, *steps[at:]])))
            entry = self._entry(place.module, step) if place.entry.kind == "module" else None
            member = (
                Place(place.module, step, entry) if entry else self._attribute(place, step, False)
            )
            if isinstance(member, str):
                return Place(module, name, _OPAQUE)
            place = self._defined(member, depth)
        return place or Place(module, "", _OPAQUE)

    def _module(self, name: str) -> Place | None:
        entry = self._entry(name, ITSELF)
        return Place(name, ITSELF, entry) if entry else None

    def _entry(self, module: str, name: str) -> Entry | None:
        key = module, name
        if key not in self._entries:
            release = self._any_release_of(module.partition(".")[0]) if module else None
            self._entries[key] = release.store.entry(*key, release.version) if release else None
        return self._entries[key]


def _standard(kind: Place) -> object:
    if kind.module.startswith("typing") and kind.name in _MADE_BY_TYPING:
        return _MADE_BY_TYPING[kind.name]
    return (
        getattr(import_module(kind.module), kind.name, None) if kind.module in _STANDARD else None
    )


@cache
def _parsed(parameters: str) -> Signature:
    """A stored signature, whose defaults are their text."""
    [definition] = ast.parse(f"def f({parameters}): pass").body
    assert isinstance(definition, ast.FunctionDef)
    given = definition.args
    positional = [*given.posonlyargs, *given.args]
    defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults]
    kinds: list[Any] = [Parameter.POSITIONAL_ONLY] * len(given.posonlyargs)
    kinds += [Parameter.POSITIONAL_OR_KEYWORD] * len(given.args)
    rows = [
        *zip(positional, kinds, defaults, strict=True),
        (given.vararg, Parameter.VAR_POSITIONAL, None),
        *zip(given.kwonlyargs, [Parameter.KEYWORD_ONLY] * 999, given.kw_defaults, strict=False),
        (given.kwarg, Parameter.VAR_KEYWORD, None),
    ]
    once = {
        it.arg: Parameter(
            it.arg, kind, default=ast.unparse(default) if default else Parameter.empty
        )
        for it, kind, default in rows
        if it
    }
    return Signature(sorted(once.values(), key=lambda it: it.kind))
