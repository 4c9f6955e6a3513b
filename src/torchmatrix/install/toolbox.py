"""Everything that resolving and installing need, set up once for a command."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from torchmatrix.errors import Unfinished
from torchmatrix.install.cache import budget
from torchmatrix.install.cache.entries import Cache
from torchmatrix.matrix.indexes import check_all_were_read
from torchmatrix.matrix.model import ProjectIndex
from torchmatrix.matrix.requirements import expanded
from torchmatrix.releases.index_settings import Settings, without_login

if TYPE_CHECKING:
    from torchmatrix.install.tools.conda import Conda
    from torchmatrix.install.tools.router import Guard, Router
    from torchmatrix.install.tools.uv import Uv
    from torchmatrix.releases.builds import Release
    from torchmatrix.releases.names import NameIndex
    from torchmatrix.releases.package_index import Index


@dataclass(frozen=True)
class Toolbox:
    """Each tool is imported on first use, so that listing stacks stays quick."""

    settings: Settings
    cache: Cache
    tell: Callable[[str], None]
    disk_budget: int | None = None
    # Takes what is happening at this moment, which is not worth a line in a log.
    status: Callable[[str], None] = lambda text: None
    # A project's own. `uv` and `index` ask them first; `settings` stays the user's.
    indexes: tuple[ProjectIndex, ...] = ()
    _others: dict[tuple[ProjectIndex, ...], "Toolbox"] = field(default_factory=dict, compare=False)

    def with_indexes(self, indexes: tuple[ProjectIndex, ...]) -> "Toolbox":
        """The tools for a stack that has these indexes. With none, those of the user alone."""
        if indexes == self.indexes:
            return self
        check_all_were_read(indexes)
        self._others.setdefault(self.indexes, self)
        return self._others.setdefault(indexes, replace(self, indexes=indexes))

    @cached_property
    def uv(self) -> "Uv":
        return self.uv_within(None)

    def uv_within(self, public: Collection[str] | None, guard: "Guard | None" = None) -> "Uv":
        """A uv that asks the user's indexes only for `public`, and the project's for the rest.

        It gets the files that `guard` covers only through it.
        """
        from torchmatrix.install.tools.uv import Uv

        if not (self.indexes or guard):
            return Uv(self.settings, self.cache)
        settings = self._trusting.only(self._router.url(public, guard))
        return Uv(settings, self.cache, is_routed=True)

    def uv_on(self, key: str | None) -> "Uv":
        """A uv that asks only the project's index with this key, or with None the user's."""
        from torchmatrix.install.tools.uv import Uv

        if key is None:
            return self.with_indexes(()).uv
        for index in (index for index in self.indexes if index.key == key):
            url = self.index.location_of(index)
            return Uv(self._trusting.only(url, is_flat=index.is_flat), self.cache)
        raise Unfinished(
            "the lock names an index that the project does not; run 'torchmatrix lock --upgrade'"
        )

    @cached_property
    def _router(self) -> "Router":
        from torchmatrix.install.tools.router import Router

        return Router(self.index)

    @cached_property
    def _trusting(self) -> Settings:
        urls = [expanded(index.location) for index in self.indexes if index.is_insecure]
        hosts = [without_login(url).split("/")[2] for url in urls if "://" in url]
        return replace(self.settings, insecure_hosts=(*self.settings.insecure_hosts, *hosts))

    @cached_property
    def index(self) -> "Index":
        from torchmatrix.releases.package_index import Index

        # Since Python 3.12, two threads may both get here.
        first: Index = vars(self).setdefault("index", Index(self._trusting, self.indexes))
        return first

    def release_of(self, name: str, version: str) -> "Release | None":
        """What a release requires. One that is not bundled is read from its wheel, and kept."""
        from torchmatrix.releases import builds

        if found := builds.release(name, version):
            return found
        with self.cache.shared("builds") as folder:
            index = None if self.settings.offline else self.index
            return builds.BuildIndex(folder, index).release(name, version)

    @cached_property
    def names(self) -> "NameIndex":
        """The index of names, which reads the releases that it lacks from the package index."""
        from torchmatrix.releases.names import NameIndex

        def index() -> "Index":
            with self.cache.shared("names"):  # Made only now, so that a lookup writes nothing.
                return self.index

        # One name may be another package on a project's own index.
        folder = self.cache.names_from(*(index.key for index in self.indexes))
        return NameIndex(folder, None if self.settings.offline else index, self.tell)

    @cached_property
    def conda(self) -> "Conda":
        from torchmatrix.install.tools.conda import Conda

        return Conda(self.settings, self.cache)

    def make_room(self, needed: int) -> None:
        """Evict from the cache until `needed` more bytes fit, or raise NoRoom."""
        # These are small and dear: an offline run starts from the locks.
        with self.cache.shared("locks"), self.cache.shared("results"):
            budget.make_room(self.cache, needed, self.disk_budget, self.tell)
