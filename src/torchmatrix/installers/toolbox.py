"""Everything that resolving and installing need, set up once for a command."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from torchmatrix.cache import budget
from torchmatrix.cache.entries import Cache
from torchmatrix.installers.settings import Settings

if TYPE_CHECKING:
    from torchmatrix.installers.conda import Conda
    from torchmatrix.installers.index import Index
    from torchmatrix.installers.uv import Uv


@dataclass(frozen=True)
class Toolbox:
    """Each tool is imported on first use, so that listing stacks stays quick."""

    settings: Settings
    cache: Cache
    tell: Callable[[str], None]
    disk_budget: int | None = None

    @cached_property
    def uv(self) -> "Uv":
        from torchmatrix.installers.uv import Uv

        return Uv(self.settings, self.cache)

    @cached_property
    def index(self) -> "Index":
        from torchmatrix.installers.index import Index

        # Since Python 3.12, two threads may both get here.
        first: Index = vars(self).setdefault("index", Index(self.settings))
        return first

    @cached_property
    def conda(self) -> "Conda":
        from torchmatrix.installers.conda import Conda

        return Conda(self.settings, self.cache)

    def make_room(self, needed: int) -> None:
        # These are small and dear: an offline run starts from the locks.
        with self.cache.shared("locks"), self.cache.shared("results"):
            budget.make_room(self.cache, needed, self.disk_budget, self.tell)
