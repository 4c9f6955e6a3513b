"""What a bisection saw, and where the verdict changes."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

from msgspec import Struct

from torchmatrix.files import read_json
from torchmatrix.results.model import Verdict

State = Literal["good", "bad", "skipped"]


class Probe(Struct, omit_defaults=True):
    """One release, as measured."""

    version: str
    state: State
    verdict: Verdict
    measured: str
    message: str = ""
    surprise: bool = False
    # The Python and the packages that the case is about, as they were installed.
    stack: dict[str, str] = {}


class Boundary(Struct):
    """The last release on one side and the first on the other."""

    case: str
    package: str
    change: Literal["began", "fixed"]
    before: Probe
    after: Probe
    # Releases between the two that could not tell.
    skipped: list[Probe] = []

    def __str__(self) -> str:
        sides = ("good", "bad") if self.change == "began" else ("bad", "good")
        return (
            f"{self.change}: last {sides[0]} {self.package} {self.before.version}, "
            f"first {sides[1]} {self.after.version}"
        )


class Bisection(Struct):
    case: str
    package: str
    releases: int
    probes: list[Probe]
    boundaries: list[Boundary]


class Boundaries(Struct):
    format: Literal[1]
    boundaries: list[Boundary]


def boundaries_among(case: str, package: str, probes: Sequence[Probe]) -> list[Boundary]:
    """Each place where the verdict changes along releases that were measured in order."""
    decided = [place for place, probe in enumerate(probes) if probe.state != "skipped"]
    return [
        Boundary(
            case,
            package,
            "began" if probes[low].state == "good" else "fixed",
            probes[low],
            probes[high],
            list(probes[low + 1 : high]),
        )
        for low, high in pairwise(decided)
        if probes[low].state != probes[high].state
    ]


def read_boundaries(path: Path) -> list[Boundary]:
    """Read a boundaries.json."""
    return read_json(path, Boundaries, "a list of boundaries", 1).boundaries
