"""Ask the index of releases about each use, where there is no environment to ask."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from torchmatrix.families import TORCH_FAMILY
from torchmatrix.install.cache.entries import Cache
from torchmatrix.project.code.model import INSTANCE, STAR, Lookup, dotted
from torchmatrix.releases import builds
from torchmatrix.releases.names import Found, NameIndex, View, bundled_names
from torchmatrix.uses import python_itself
from torchmatrix.uses.lookups import Answer, EnvironmentFacts, raising

# They need no other package, or one whose version their own requirements fix.
_NEED_NOTHING = (*TORCH_FAMILY, "numpy", "PIL", "tokenizers")


def known_names() -> NameIndex:
    """The bundled index, with the releases that `lookup` has read since."""
    folder = Cache.of_this_user().names_from()
    return _kept_in(folder) if folder.is_dir() else bundled_names()


@cache
def _kept_in(folder: Path) -> NameIndex:
    return NameIndex(folder)


@dataclass(frozen=True)
class Releases:
    """A stack of which only the versions are known."""

    versions: Mapping[str, str]
    # The packages whose versions nothing states. No other package is blamed for their sake.
    guessed: Collection[str] = ()
    names: NameIndex = field(default_factory=known_names)
    # Following imports is slow, so on a current stack it is done only where they fail on this one.
    candidate: "Releases | None" = None

    @cached_property
    def view(self) -> View:
        """The names of these releases."""
        return self.names.at(self.versions)

    def look_up(self, lookups: Iterable[Lookup], project: Path, limit: float) -> EnvironmentFacts:
        """Answer each lookup as an environment with these versions would."""
        lookups, broken = list(lookups), cache(self.import_failure)
        imports = {it.route[: it.imported] for it in lookups}
        loaded = {dotted(route[:end]) for route in imports for end in range(len(route) + 1)}
        python = {"python": self._oldest_python()}

        def answer(lookup: Lookup) -> Answer:
            route = lookup.route
            if not self.view.has(route[0]):
                return python_itself.answer(lookup, python)
            found = self.view.find(route, lookup.modules)
            # A lazy package loads a name's module when the name is first read.
            for end in range(1, min(max(lookup.imported, 2), len(route), found.at + 1) + 1):
                if route[end - 1] not in (STAR, INSTANCE) and (failure := broken(route[:end])):
                    return failure
            if found.state != "found":
                return _not_found(lookup, found)
            is_loaded = found.unloaded in loaded or self._is_in_a_lazy_module(found.unloaded)
            return self._examined(lookup, found, "" if is_loaded else found.unloaded)

        return EnvironmentFacts(self.versions, {}, {it: answer(it) for it in lookups}, "inferred")

    def answer(self, lookup: Lookup) -> Answer:
        """Answer for one name, whether or not its package imports."""
        if not self.view.has(lookup.route[0]):
            return Answer("unindexed")
        found = self.view.find(lookup.route, lookup.modules)
        is_found = found.state == "found"
        return self._examined(lookup, found, "") if is_found else _not_found(lookup, found)

    def import_failure(self, route: tuple[str, ...]) -> Answer | None:
        """The error of importing a name whose module needs what another package lacks here."""
        if route[0] in _NEED_NOTHING:
            return None
        if self.candidate and not self.candidate.import_failure(route):
            return None
        for name, module in self.view.needs(dotted(route)).items():
            if lacking := self._lacking(name):
                top = name.partition(".")[0]
                package = self.names.package_of(top) or top
                error = f"{module} needs {lacking}, which {package} {self.versions[package]} lacks"
                through = [route[0], top]
                errors = ["ImportError", "Exception", "BaseException"]
                return Answer("broken", len(route) - 1, error, errors, through, lacks=lacking)
        return None

    def _oldest_python(self) -> str:
        """What it lacks is lacking on any Python that this stack may have."""
        if "python" in self.guessed:
            return next(iter(builds.pythons_of(self.versions.get("torch", ""))), "")
        return self.versions.get("python", "")

    def _is_in_a_lazy_module(self, module: str) -> bool:
        """The index shows what importing the package loads, and not what numpy.random then does."""
        top = module.partition(".")[0]
        return module.count(".") > 1 and self.view.find(f"{top}.__getattr__").state == "found"

    def _lacking(self, name: str) -> str:
        """The name up to the step that is missing, if one surely is."""
        if name not in self._lacked:
            steps = name.split(".")
            is_stated = steps[0] == "torch" or self.names.package_of(steps[0]) not in self.guessed
            found = self.view.find(name) if is_stated else Found("unknown")
            is_missing = found.state == "missing" and not found.is_tentative
            self._lacked[name] = dotted(steps[: found.at + 1]) if is_missing else ""
        return self._lacked[name]

    @cached_property
    def _lacked(self) -> dict[str, str]:
        return {}

    def _examined(self, lookup: Lookup, found: Found, unloaded: str) -> Answer:
        told = {}
        if lookup.positional is not None and found.is_followed:
            told = self.view.examine(found, lookup.positional, lookup.keywords, lookup.is_complete)
        elif found.entry.kind == "module" and found.entry.raises:
            return raising("broken", found.at, found.entry.raises)
        if found.entry.is_compiled and lookup.route[0] != "torch":
            told.pop("absorbed", None)  # Others' stubs and docstrings leave out keywords that work.
        warned = [(len(lookup.route), text) for text in told.pop("deprecations", ())]
        return Answer(
            **{"state": "found", **told},
            at=found.at,
            deprecations=[*found.deprecations, *warned],
            unloaded=unloaded,
            is_followed=found.is_followed,
        )


def _not_found(lookup: Lookup, found: Found) -> Answer:
    """In Python's own words, which is how the records know an error."""
    at, route = found.at, lookup.route
    parent, name = dotted(route[:at]), route[at]
    if found.state == "unknown":
        doubt = f"{parent} no longer defines it, but makes some names on request"
        return Answer("unknown", at, doubt, is_tentative=True)
    if at < lookup.modules:
        error = f"ModuleNotFoundError: No module named '{parent}.{name}'"
    elif at < lookup.imported:
        error = f"ImportError: cannot import name '{name}' from '{parent}'"
    elif STAR in route[at - 1 : at]:
        error = f"NameError: name '{name}' is not defined"
    else:
        error = f"AttributeError: module '{parent}' has no attribute '{name}'"
    return raising("gone", at, f"{error}\n{found.entry.raises}".strip(), found.is_tentative)
