"""The releases whose names are known: those that ship with torchmatrix, and those read since."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name
from packaging.version import Version

from torchmatrix.errors import Unfinished
from torchmatrix.releases.names.history import (
    History,
    answering,
    history_of,
    keyword_history,
    move_within,
)
from torchmatrix.releases.names.moves import Move, is_for_users, shortest
from torchmatrix.releases.names.packages import BUNDLED, PACKAGES
from torchmatrix.releases.names.store import FORMAT, Store, Writer
from torchmatrix.releases.names.view import Release, View
from torchmatrix.versions import is_same, last_of_each_minor

if TYPE_CHECKING:
    from torchmatrix.releases.package_index import Index

_BY_TOP_LEVEL = {each.top_level: each.name for each in PACKAGES.values()}
_MOST_SPELLINGS = 8


class NameIndex:
    """With a cache folder it also knows the releases kept there, and with an index it adds them."""

    def __init__(
        self,
        cache: Path | None = None,
        index: "Callable[[], Index] | None" = None,
        tell: Callable[[str], None] = lambda text: None,
        bundled: Path = BUNDLED,
    ) -> None:
        self._cache = cache and cache / f"format-{FORMAT}"
        self._index, self._tell, self._bundled = index, tell, bundled
        self._stores: dict[str, dict[str, Store]] = {}
        self._views: dict[str, dict[str, View]] = {}
        self._stories: dict[tuple[str, str | None, str], History] = {}

    @property
    def is_online(self) -> bool:
        """Whether releases can be added on demand."""
        return bool(self._index and self._cache)

    @property
    def folder(self) -> Path:
        """Where the releases that were not added on demand are kept."""
        return self._bundled

    def package_of(self, top_level: str) -> str | None:
        """The indexed package that has this top-level module."""
        name = _package_for(top_level)
        return name if top_level in self._top_levels(name) else None

    def releases(self, package: str) -> list[str]:
        """The indexed versions of a package, oldest first."""
        return list(self._stores_of(package))

    def at(self, versions: Mapping[str, str]) -> View:
        """The names of these releases."""

        def release_of(top_level: str) -> Release | None:
            package = _package_for(top_level)
            found = self._release(package, versions[package]) if package in versions else None
            return found if found and top_level in found.store.top_levels else None

        return View(release_of, self._newest)

    def history(self, name: str, keyword: str | None = None, package: str = "") -> History | None:
        """Which releases have a name, or take this keyword of it. None if none is known to."""
        story = self.story(name, keyword, package)
        return story if story and story.ranges else None

    def story(self, name: str, keyword: str | None = None, package: str = "") -> History | None:
        """As `history`, also for a name that no release has. None if its package is not indexed."""
        package = package or self.package_of(name.partition(".")[0]) or ""
        views = self._views_of(package, name.partition(".")[0])
        if not views:
            return None
        key = name, keyword, package
        if key not in self._stories:
            self._stories[key] = (
                keyword_history(name, keyword, package, views)
                if keyword
                else history_of(name, package, views)
            )
        return self._stories[key]

    def move(self, name: str, version: str) -> Move | None:
        """Where a name is in a version that no longer has it."""
        top_level = name.partition(".")[0]
        package = self.package_of(top_level)
        indexed = package and self._release(package, version)
        if not (package and indexed):
            return None
        views = self._views_of(package, top_level)
        until = list(views).index(indexed.version) + 1
        return move_within(name, list(views.values())[:until])

    def owners(self, package: str, name: str) -> list[str]:
        """The dotted names of all that any release has defined under this bare name."""
        stores = dict.fromkeys(self._stores_of(package).values())
        return sorted({f"{module}.{name}" for store in stores for module in store.places_of(name)})

    def spellings_of(self, package: str, name: str) -> list[str]:
        """The shortest way to write each of `owners`, in the last release that had it."""
        spellings = []
        for dotted in list(filter(is_for_users, self.owners(package, name)))[:_MOST_SPELLINGS]:
            views = self._views_of(package, dotted.partition(".")[0])
            for view in reversed(views.values()):
                if (found := view.find(dotted)).state == "found":
                    spellings.append(shortest(dotted, found, view))
                    break
        return sorted(set(spellings), key=lambda it: ("._" in it, it.count("."), it))

    def unindexed(self, package: str, minors: int) -> list[str]:
        """The last patch of each of the newest minor releases, where it is not yet indexed.

        Raises Unfinished when the package has no wheels.
        """
        files = self._package_index().files(package)
        versions = sorted({it.version for it in files if it.is_for_linux and not it.yanked})
        final = [it.public for it in versions if not it.is_prerelease]
        if not final:
            raise Unfinished("it has no wheels for Linux" if files else "there is no such package")
        newest = last_of_each_minor(final)[-minors:]
        return [it for it in newest if it not in self._stores_of(package)]

    def add(self, package: str, version: str) -> None:
        """Read a release's names from its wheel, without running its code, and keep them."""
        from torchmatrix.releases.names.wheel_names import WheelReader
        from torchmatrix.releases.wheels import open_wheel, wheel_of

        index = self._package_index()
        assert self._cache
        file = wheel_of(index, package, version, oldest=True)
        if not file:
            raise Unfinished(f"{package} {version} has no wheel for Linux to read its names from")
        version = file.version.public
        self._tell(f"reading the names of {package} {version}")
        path = self._cache / package / f"{version}.zip"
        writer = Writer(path)
        if not writer.releases:  # Else another process has just done it.
            with open_wheel(index, file) as wheel:
                writer.add(version, WheelReader().read(wheel).modules)
            try:
                writer.save(level=3)
            except OSError as error:
                raise Unfinished(f"{path} cannot be written: {error.strerror}") from None
        self._stores.pop(package, None)
        self._views.pop(package, None)
        self._stories.clear()

    def _package_index(self) -> "Index":
        if not (self._index and self._cache):
            raise Unfinished("that takes the network, which --offline forbids")
        return self._index()

    def _release(self, package: str, version: str) -> Release | None:
        stores = self._stores_of(package)
        found = answering(package, version, stores)
        return Release(stores[found], found, is_same(package, found, version)) if found else None

    def _newest(self, top_level: str) -> Release | None:
        stores = self._stores_of(_BY_TOP_LEVEL[top_level]) if top_level in _BY_TOP_LEVEL else {}
        bundled = [it for it in stores if stores[it].path.parent == self._bundled]
        return Release(stores[bundled[-1]], bundled[-1], is_exact=False) if bundled else None

    def _views_of(self, package: str, top_level: str) -> dict[str, View]:
        def view(own: Release) -> View:
            return View(lambda top: own if top in tops else self._newest(top), self._newest)

        tops = self._top_levels(package)
        if top_level not in tops:
            return {}
        if package not in self._views:
            stores = self._stores_of(package)
            self._views[package] = {it: view(Release(stores[it], it)) for it in stores}
        return self._views[package]

    def _top_levels(self, package: str) -> set[str]:
        return {it for store in set(self._stores_of(package).values()) for it in store.top_levels}

    def _stores_of(self, package: str) -> dict[str, Store]:
        if package not in self._stores:
            kept = (self._cache / package).glob("*.zip") if self._cache and package else ()
            stores = {path.stem: Store(path) for path in kept}
            if (path := self._bundled / f"{package}.zip").is_file():
                bundled = Store(path)
                stores |= dict.fromkeys(bundled.releases, bundled)
            self._stores[package] = {it: stores[it] for it in sorted(stores, key=Version)}
        return self._stores[package]


def _package_for(top_level: str) -> str:
    return _BY_TOP_LEVEL.get(top_level) or canonicalize_name(top_level)


@cache
def bundled_names() -> NameIndex:
    """The index that ships with torchmatrix, which asks no network."""
    return NameIndex()
