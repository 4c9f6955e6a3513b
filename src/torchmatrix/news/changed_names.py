"""The names that a release removed and the defaults that it changed, from the index of names."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from torchmatrix.check.uses.changed_defaults import changes_of
from torchmatrix.errors import Unfinished
from torchmatrix.project.code.model import Lookup
from torchmatrix.releases.names import NameIndex, View
from torchmatrix.releases.names.history import history_of, keyword_history
from torchmatrix.releases.names.moves import move_of, new_keyword
from torchmatrix.releases.names.strips import listed_names
from torchmatrix.results.release_notes import NewDefault, Removal

# What users write: a public name near the top of its package, or a member of such a class.
_NEAR_THE_TOP = re.compile(
    r"torch(vision|audio)?(?!\.(testing|ops|ao|fx|onnx)\.\w+\.)(\.[A-Za-z]\w*){1,3}"
    r"|\w+(\.utils)?\.[A-Za-z]\w*|\w+\.[A-Z]\w*\.[A-Za-z]\w*"
)
# transformers has thousands of these at its top, and as many for TensorFlow and Flax.
_OF_ONE_MODEL = re.compile(r"^transformers\.models\.(?!auto\.)|[._](tf|flax)(_|\.)|\.dummy_")


@dataclass(frozen=True)
class ChangedNames:
    """How the names of a package differ between two of its indexed releases."""

    package: str
    previous: str
    version: str
    names: NameIndex

    def removed(self) -> tuple[list[Removal], list[Removal]]:
        """The well-known ones and the rest. What went with its module or class is not listed."""
        # The strips do not cover a pre-release, so there each name is looked up.
        still = listed_names(self.package, self.version, self.names.folder) or set()
        gone = set(filter(self._lacks, self._had - still))
        outermost = [name for name in gone if gone.isdisjoint(_parents(name))]
        keywords = [it for name in self._with_new_parameters for it in self._lost_keywords(name)]
        removals = [self._removal(name) for name in self._once_each([*outermost, *keywords])]
        known = {it for it in removals if self._is_well_known(it.name.partition("(")[0])}
        return [it for it in removals if it in known], [it for it in removals if it not in known]

    def defaults(self) -> list[NewDefault]:
        """Those that `check` would ask a caller to review. A single model's come last."""
        functions = self._once_each(self._with_new_parameters)
        return [
            NewDefault(name, *change)
            for name in sorted(functions, key=self._is_well_known, reverse=True)
            for change in changes_of(Lookup(tuple(name.split(".")), 1, 1, 0), *self._views)
        ]

    @cached_property
    def _had(self) -> set[str]:
        had = listed_names(self.package, self.previous, self.names.folder)
        if had is None:
            raise Unfinished(f"the names of {self.package} {self.previous} are not listed yet")
        return had

    @cached_property
    def _with_new_parameters(self) -> list[str]:
        """The functions and classes near the top whose parameters changed."""

        def differs(name: str) -> bool:
            was, now = ([it.entry for it in v.receivers(v.find(name))] for v in self._views)
            return bool(was and now) and was != now

        return [name for name in self._had if _NEAR_THE_TOP.fullmatch(name) and differs(name)]

    def _is_well_known(self, name: str) -> bool:
        home = self._views[0].find(name).defined_as
        return bool(_NEAR_THE_TOP.fullmatch(name)) and not _OF_ONE_MODEL.search(home)

    def _lacks(self, name: str) -> bool:
        views = {self.version: self._views[1]}
        return history_of(name, self.package, views).presence[self.version] is False

    def _lost_keywords(self, name: str) -> Iterator[str]:
        """Those that a call is now refused for. One that goes into `**kwargs` may still work."""
        was, now = (view.defaults(view.find(name), required="") for view in self._views)
        views = dict(zip((self.previous, self.version), self._views, strict=True))
        for keyword in was.keys() - now.keys():
            presence = keyword_history(name, keyword, self.package, views).presence
            if presence[self.previous] and presence[self.version] is False:
                yield f"{name}({keyword}=)"

    @cached_property
    def _views(self) -> tuple[View, View]:
        before, after = (self.names.at({self.package: it}) for it in (self.previous, self.version))
        return before, after

    def _once_each(self, names: Iterable[str]) -> list[str]:
        """The shortest of the spellings of each definition, such as an inherited method's."""
        firsts: dict[tuple[str, str], str] = {}
        for name in sorted(names, key=lambda it: ("._" in it, it.count("."), len(it), it)):
            dotted, _, keyword = name.partition("(")
            found = self._views[0].find(dotted)
            # A keyword belongs to the function that takes it, which may be a base's `__init__`.
            takers = self._views[0].receivers(found) if keyword else []
            home = takers[0].dotted if takers else found.defined_as or dotted
            firsts.setdefault((home, keyword), name)
        return sorted(firsts.values())

    def _removal(self, name: str) -> Removal:
        before, after = self._views
        function, _, keyword = name.removesuffix("=)").partition("(")
        if keyword:
            renamed = new_keyword(keyword, function, before, before, after)
            return Removal(name, f"{renamed}=" if renamed else "")
        return Removal(name, *(move_of(name, before, after) or ()))


def _parents(name: str) -> Iterator[str]:
    return (name[: found.start()] for found in re.finditer(r"[.(]", name))
