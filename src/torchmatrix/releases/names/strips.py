"""Which releases have each of a package's names, worked out once for the page's search.

A strip lists the releases at which a name's state changes, by position: `3+ 17~ 20-`. The states
are `+` present, `~` deprecated, `-` absent and `?` not known. A name starts out absent.
"""

import re
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import msgspec

from torchmatrix.releases.names.history import _works, keyword_history, move_within
from torchmatrix.releases.names.model import Entry
from torchmatrix.releases.names.packages import BUNDLED, PACKAGES
from torchmatrix.releases.names.store import Store
from torchmatrix.releases.names.view import Release, View
from torchmatrix.versions import minor
from torchmatrix_probe.run_files import write_whole

_Answer = TypeVar("_Answer")
_SIGNS = {True: "+", False: "-", None: "?"}
_TESTS = re.compile(r"\.(tests?|_vendor|testing\._internal)(\.|$)")
# The modules that code usually imports from. Of others, only the names that were removed are kept.
_USUAL = re.compile(r"\w+(\.\w+)?|torch(vision|audio)?(\.[a-z]\w*){2,3}")
_WITH_KEYWORDS = re.compile(r"\w+\.[A-Za-z]\w*|torch(vision|audio)?(\.[A-Za-z]\w*){2,3}")
# torch.IntTensor and the like only repeat torch.Tensor.
_WITH_MEMBERS = re.compile(r"(?!torch\.\w+(Tensor|Storage)$)\w+\.\w+|torch\.nn\.Module")
_LEFT_OUT = re.compile(
    r"\.(_inductor|_dynamo|_export|_functorch|_internal)\."
    r"|\.(dummy|modular|convert)_|[._](tf|flax)_"
)
_OF_A_MODEL = re.compile(
    r"\.(models|pipelines)\.\w+\.|\.dummy_"
    r"|\.(modeling|tokenization|configuration)_(?!utils|auto)\w+\."  # Before transformers 4.
)


def strips_file(package: str, names: Path = BUNDLED) -> Path:
    """Where a package's strips are kept: deflated JSON, beside the folder of names."""
    return names.parent / "strips" / f"{package}.json.z"


def write_strips(package: str, names: Path = BUNDLED) -> None:
    """Write a package's releases, and by parent and name, each strip and where the name went."""
    timeline = _Timeline(package, names)
    parents: dict[str, dict[str, str]] = {}
    for name, strip in sorted(dict(timeline.strips()).items()):
        if re.search("[+~]", strip):
            parent, _, bare = name.rpartition(".")
            parents.setdefault(parent, {})[bare] = strip
    whole = msgspec.json.encode({"releases": timeline.store.releases, "names": parents})
    (file := strips_file(package, names)).parent.mkdir(exist_ok=True)
    write_whole(file, zlib.compress(whole, 9))


def listed_names(package: str, version: str, names: Path = BUNDLED) -> set[str] | None:
    """The names that a release's strips show it to have. None if they do not cover it."""
    file = strips_file(package, names)
    whole = msgspec.json.decode(zlib.decompress(file.read_bytes())) if file.exists() else {}
    if version not in whole.get("releases", ()):
        return None
    position = whole["releases"].index(version)

    @cache
    def is_present(strip: str) -> bool:
        states = [it for at, it in re.findall(r"(\d+)([-+~?])", strip) if int(at) <= position]
        return states[-1:] in (["+"], ["~"])

    return {
        f"{parent}.{bare}".lstrip(".")
        for parent, strips in whole["names"].items()
        for bare, strip in strips.items()
        if "(" not in bare and is_present(strip)
    }


class _WatchedStore(Store):
    """Notes the next release that changes any entry that was read."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.next_change, self.watches_signatures = 0, False
        self._changes = cache(self._changes_of)

    def entry(self, module: str, name: str, version: str) -> Entry | None:
        positions = self._changes(module, name, self.watches_signatures)
        if (after := bisect_right(positions, self._positions[version])) < len(positions):
            self.next_change = min(self.next_change, positions[after])
        return super().entry(module, name, version)

    def _changes_of(self, module: str, name: str, with_signatures: bool) -> list[int]:
        def gist(change: tuple[str, Entry | None]) -> Entry | None:
            if not (entry := change[1]):
                return None
            signatures = entry.signatures if with_signatures else ("",)[: len(entry.signatures)]
            return msgspec.structs.replace(entry, imports=(), signatures=signatures)

        runs = groupby(self.timeline(module, name), key=gist)
        return [self._positions[next(run)[0]] for _, run in runs]


class _Timeline:
    def __init__(self, package: str, folder: Path) -> None:
        self.package, self.store = package, _WatchedStore(folder / f"{package}.zip")
        self._views = [self._view(version) for version in self.store.releases]

    def strips(self) -> Iterator[tuple[str, str]]:
        modules = [it for it in self.store.modules() if not _TESTS.search(it)]
        packages = {it.rpartition(".")[0] for it in modules}
        for module in (it for it in modules if not _LEFT_OUT.search(it)):
            yield module, self._strip(module)
            for bare in self.store.names_in(module):
                if self._is_wanted(module, bare, is_package=module in packages):
                    yield from self._strips_of(f"{module}.{bare}")

    def _is_wanted(self, module: str, bare: str, *, is_package: bool) -> bool:
        if not bare.isidentifier() or bare.startswith("__"):
            return False
        entries = [entry for _, entry in self.store.timeline(module, bare)]
        if all(entries) and not _USUAL.fullmatch(module):
            return False
        # What a module only imports counts where people import it from.
        is_a_front = is_package or module.count(".") < 2
        top = module.partition(".")[0]
        return any(
            it.kind != "alias" or (is_a_front and (it.target.startswith(top) or top == module))
            for it in entries
            if it
        )

    def _strips_of(self, name: str) -> Iterator[tuple[str, str]]:
        """A name; and of a short, public one also its members and the keywords that changed."""
        yield name, (strip := self._strip(name))
        if not _WITH_KEYWORDS.fullmatch(name):
            return
        firsts = [self._views[int(at)].find(name) for at in re.findall(r"(\d+)[+~]", strip)]
        if not firsts or _OF_A_MODEL.search(firsts[0].defined_as):
            return
        yield from self._keywords(name)
        if firsts[0].entry.kind == "class" and _WITH_MEMBERS.fullmatch(name):
            for member in self._members(name):
                yield f"{name}.{member}", self._strip(f"{name}.{member}")

    def _strip(self, name: str) -> str:
        def state(view: View) -> str:
            found = view.find(name)
            # Following the base classes of thousands of models would take most of the time.
            if (
                found.state == "found"
                and found.is_followed
                and _OF_A_MODEL.search(found.defined_as)
            ):
                return "+"
            has = _works(found, view)
            return "~" if has and view.warnings(found) else _SIGNS[has]

        strip = _written(self._answers(state))
        if not strip.endswith("-") or _OF_A_MODEL.search(name):
            return strip
        # Before its removal, only the last release that had it counts.
        move = move_within(name, self._views[max(0, int(strip.split()[-1][:-1]) - 1) :])
        return f"{strip} >{move.to}" if move else strip

    def _members(self, name: str) -> set[str]:
        """Without what it inherits from another package, which hundreds of classes would repeat."""

        def own(view: View) -> Iterator[str]:
            for member in {*view.members(view.find(name))} - seen:
                seen.add(member)
                home = view.find(f"{name}.{member}").place.module
                if home.partition(".")[0] == name.partition(".")[0] and member[:2] != "__":
                    yield member

        seen: set[str] = set()
        # A member that came and went between two minor releases is missed.
        minors = dict(zip(map(minor, self.store.releases), self._views, strict=True))
        return {member for view in minors.values() for member in own(view)}

    def _keywords(self, name: str) -> Iterator[tuple[str, str]]:
        def named(view: View) -> set[str]:
            return set(view.defaults(view.find(name), required=""))

        def states(view: View) -> list[str]:
            asked = (keyword_history(name, it, self.package, {"": view}) for it in changed)
            return [_SIGNS[each.presence[""]] for each in asked]

        self.store.watches_signatures = True
        seen = [each for _, each in self._answers(named) if each]
        changed = sorted(set.union(*seen) - set.intersection(*seen)) if seen else []
        answers = list(self._answers(states)) if changed else []
        self.store.watches_signatures = False
        for place, keyword in enumerate(changed):
            yield f"{name}({keyword}=)", _written((at, each[place]) for at, each in answers)

    def _answers(self, ask: Callable[[View], _Answer]) -> Iterator[tuple[int, _Answer]]:
        """The answer in each release where it can differ from the one before."""
        at, releases = 0, self.store.releases
        while at < len(releases):
            self.store.next_change = len(releases)
            answer = ask(self._view(releases[at]))  # A view that was used would not read again.
            following = self.store.next_change
            yield at, answer
            at = following

    def _view(self, version: str) -> View:
        own = Release(self.store, version)
        return View(lambda top: own if top in own.store.top_levels else _newest(top), _newest)


def _written(states: Iterable[tuple[int, str]]) -> str:
    runs = groupby([(0, "-"), *states], key=lambda each: each[1])
    return " ".join([f"{next(run)[0]}{state}" for state, run in runs][1:])


@cache
def _newest(top_level: str) -> Release | None:
    for package in (it for it in PACKAGES.values() if it.top_level == top_level):
        if (store := Store(BUNDLED / f"{package.name}.zip")).path.exists():
            return Release(store, store.releases[-1], is_exact=False)
    return None
