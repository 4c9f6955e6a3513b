"""What the grid measures, as tests/grid/grid.toml says: packages, their checks, and extra pins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.loading import load_cases
from torchmatrix.errors import InputError, suggestion
from torchmatrix.files import digest, read_toml
from torchmatrix.versions import satisfies
from torchmatrix_probe.records.cases import Case

FILE = "grid.toml"


class Subject(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A package that is measured against torch."""

    # The ids of cases. If one of these fails, the cell is broken and the rest are not run.
    core: tuple[str, ...]
    # If only these fail, it works partly.
    other: tuple[str, ...] = ()
    # Every minor from this one on is measured. Without it, only the newest release.
    since: str | None = None
    torch: str = ">=2.0"
    # Packages that the checks need, each with the range of the subject for which they do.
    beside: dict[str, str] = {}
    # Which of transformers' other checks a release must pass, to be installed with this package.
    relies_on: tuple[str, ...] = ()
    # Whether its releases are compiled for a torch. The one for each torch is then measured too.
    is_tied: bool = False
    # Whether it is measured in an environment from conda-forge, with conda-forge's torch.
    is_from_conda_forge: bool = False
    # Packages of conda-forge with the shared libraries that it expects of the host.
    libraries: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_ranges(self.torch, *self.beside.values())


class Fit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A bound on a third package or Python, without which versions that go together would fail."""

    when: dict[str, str]
    pin: str
    why: str

    def __post_init__(self) -> None:
        _check_ranges(*self.when.values())
        try:
            Requirement(self.pin)
        except InvalidRequirement:
            raise ValueError(f"'{self.pin}' is not a pin such as 'numpy<2'") from None

    def applies(self, pins: Mapping[str, str]) -> bool:
        return all(name in pins and satisfies(it, pins[name]) for name, it in self.when.items())


class _File(msgspec.Struct, forbid_unknown_fields=True):
    subjects: dict[str, Subject]
    fits: list[Fit] = []


@dataclass(frozen=True)
class Task:
    """One cell to measure."""

    subject: str
    pins: dict[str, str]
    extra_pins: tuple[str, ...]
    beside: tuple[str, ...]
    core: Sequence[Case]
    other: Sequence[Case]
    key: str
    is_fresh: bool = False
    is_from_conda_forge: bool = False
    libraries: tuple[str, ...] = ()
    python_pins: tuple[str, ...] = ()

    @property
    def uses_transformers(self) -> bool:
        return self.subject != "transformers" and _need_transformers((*self.core, *self.other))

    @property
    def torch(self) -> str:
        return self.pins["torch"]

    def __str__(self) -> str:
        return ", ".join(f"{name} {version}" for name, version in self.pins.items())


class Subjects:
    def __init__(self, folder: Path) -> None:
        file = folder / FILE
        try:
            read = msgspec.convert(read_toml(file), _File)
        except msgspec.ValidationError as error:
            raise InputError(f"{file}: {error}") from None
        self.all, self._fits = read.subjects, read.fits
        cases = [*load_cases(bundled.CASES), *load_cases(folder)]
        self._cases = {case.id: case for case in cases}
        self._sources = {case.id: digest(case.file.read_bytes()) for case in cases}
        for name, subject in self.all.items():
            named = (*subject.core, *subject.other, *subject.relies_on)
            for id in (id for id in named if id not in self._cases):
                advice = suggestion(id, self._cases)
                raise InputError(
                    f"{file}: {name} names the case '{id}', which is not there; {advice}"
                )

    def task(self, name: str, pins: Mapping[str, str], also: Sequence[str] = ()) -> Task:
        """How to measure this subject on these versions. `also` holds further extra pins."""
        subject = self.all[name]
        needed = dict.fromkeys([*also, *(fit.pin for fit in self._fits if fit.applies(pins))])
        python_pins = tuple(pin for pin in needed if Requirement(pin).name == "python")
        extra = tuple(pin for pin in needed if pin not in python_pins)
        beside = tuple(each for each, it in subject.beside.items() if satisfies(it, pins[name]))
        core, other = (self._fitting(ids, pins) for ids in (subject.core, subject.other))
        checks = [[(case.id, self._sources[case.id]) for case in each] for each in (core, other)]
        if "transformers" not in pins and _need_transformers((*core, *other)):
            beside += ("transformers",)
        return Task(
            subject=name,
            pins=dict(pins),
            extra_pins=extra,
            beside=beside,
            core=core,
            other=other,
            key=digest(tuple(needed), (*beside, *subject.libraries), checks)[:8],
            is_from_conda_forge=subject.is_from_conda_forge,
            libraries=subject.libraries,
            python_pins=python_pins,
        )

    def _fitting(self, ids: Sequence[str], pins: Mapping[str, str]) -> list[Case]:
        """Without the cases that need a later release, such as Llama's on transformers 4.20."""
        return [
            case
            for case in (self._cases[id] for id in ids)
            if all(satisfies(it, pins[name]) for name, it in case.ranges.items() if name in pins)
        ]


def _check_ranges(*ranges: str) -> None:
    for text in ranges:
        try:
            SpecifierSet(text)
        except InvalidSpecifier:
            raise ValueError(f"'{text}' is not a range such as '>=2.1,<2.4'") from None


def _need_transformers(cases: Sequence[Case]) -> bool:
    return any("transformers" in case.needs for case in cases)
