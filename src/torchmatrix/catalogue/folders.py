"""Folders of cases, read without running them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.digests import Digests
from torchmatrix.catalogue.loading import load_cases
from torchmatrix.errors import InputError
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.runner import discovery


@dataclass(frozen=True)
class CaseFolder:
    root: Path
    cases: Sequence[Case]

    @property
    def is_bundled(self) -> bool:
        """Whether it is the catalogue, whose cases use nothing from outside their environment."""
        return self.root == bundled.CASES

    @property
    def blockers(self) -> list[Case]:
        """The cases whose failure can block others."""
        named = {name for case in self.cases for name in case.blocked_by}
        named |= {case.failure.id for case in self.cases if case.failure and case.failure.blocks}
        return [case for case in self.cases if case.id in named]

    @cached_property
    def digests(self) -> Digests:
        return Digests(self.root)

    @cached_property
    def may_have_conftest(self) -> bool:
        return discovery.may_have_conftest(self.root)

    @cached_property
    def evident_collection(self) -> discovery.Collection | None:
        return discovery.evident_collection(self.root, self.cases)


def read_folder(path: Path) -> CaseFolder:
    """Read a folder's cases from their source, or raise InputError."""
    return CaseFolder(path.resolve(), load_cases(path))


def check_ids_differ(folders: Sequence[CaseFolder]) -> None:
    """Raise InputError if two cases of these folders have one id."""
    seen: dict[str, Case] = {}
    for case in (case for folder in folders for case in folder.cases):
        if (twin := seen.setdefault(case.id, case)) is not case:
            raise InputError(f"{case.node}: the id '{case.id}' is taken by {twin.node}; rename one")
