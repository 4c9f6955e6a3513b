"""A project's pins, from all of its files together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchmatrix.families import CORE
from torchmatrix.matrix.model import Hashes, ProjectIndex, Stack
from torchmatrix.project.pins.findings import FilePins, Hint, Mention, Strength
from torchmatrix.project.pins.merging import merge
from torchmatrix.project.pins.model import PinFile, Unread, Wanted
from torchmatrix.project.pins.reader import listed
from torchmatrix.project.pins.to_stack import to_stack
from torchmatrix.project.pins.versions import PYTHONS, pythons_within
from torchmatrix.versions import minor


@dataclass
class ProjectPins:
    python: str | None = None
    cuda: str | None = None
    wanted: list[Wanted] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    files: list[PinFile] = field(default_factory=list)
    # The folder that each `file` is relative to. Pasted text has none.
    root: Path | None = None
    # `python` with its patch number, where a file gives one.
    python_release: str | None = None
    requires_python: str = ""
    # False when `cuda` is only the machine's, as from an nvidia/cuda base image.
    cuda_is_torchs: bool = True
    # Named only in extras and groups that are not installed.
    optional: list[Wanted] = field(default_factory=list)
    constraints: list[Wanted] = field(default_factory=list)
    # The other pins of packages in `wanted`, where markers make them depend on the Python.
    other_pythons: list[Wanted] = field(default_factory=list)
    indexes: tuple[ProjectIndex, ...] = ()
    hashes: tuple[Hashes, ...] = ()
    # These three hold credentials as they were written.
    mentions: list[Mention] = field(default_factory=list, repr=False, compare=False)
    hints: list[Hint] = field(default_factory=list, repr=False, compare=False)
    texts: dict[str, str] = field(default_factory=dict, repr=False, compare=False)

    def get(self, name: str) -> Wanted | None:
        return next((wanted for wanted in self.wanted if wanted.name == name), None)

    @property
    def versions(self) -> dict[str, str]:
        """Only what is known exactly, with python and cuda."""
        versions = {"python": self.python, "cuda": self.cuda}
        versions |= {wanted.name: wanted.version for wanted in self.wanted}
        return {name: version for name, version in versions.items() if version}

    def stack(self, name: str) -> Stack:
        empty = Stack(
            name,
            python=self.python,
            indexes=self.indexes,
            hashes=self.hashes,
            cuda=self.cuda if self.cuda_is_torchs else None,
            constraints=tuple(
                each.name + each.specifier + (f" ; {each.marker}" if each.marker else "")
                for each in self.constraints
                if each.specifier
            ),
        )
        locations = {m.wanted.url: m.location for m in reversed(self.mentions) if m.location}
        pythons = (self.python,) if self.python else pythons_within(self.requires_python)
        if not self.python and pythons != PYTHONS:
            empty = replace(empty, pythons=pythons)
        return to_stack(empty, [*self.wanted, *self.other_pythons], locations, pythons or PYTHONS)


def combine(every: Sequence[FilePins], root: Path | None) -> ProjectPins:
    """`every` is in order of precedence."""
    merged = merge(every)
    python, cuda = merged.python, merged.cuda
    pins = ProjectPins(
        python=minor(python.value) if python else None,
        cuda=cuda.value if cuda else None,
        wanted=merged.wanted,
        unread=list(dict.fromkeys(each for found in every for each in found.unread)),
        files=list(dict.fromkeys(file for found in every for file in found.files)),
        root=root,
        python_release=python.value if python else None,
        requires_python=merged.requires_python,
        cuda_is_torchs=not cuda or cuda.strength is not Strength.SYSTEM,
        optional=merged.optional,
        constraints=merged.constraints,
        other_pythons=merged.other_pythons,
        indexes=merged.indexes,
        hashes=merged.hashes,
        mentions=merged.mentions,
        hints=merged.hints,
        texts={file: text for found in every for file, text in found.texts.items()},
    )
    assumptions = [*merged.assumptions, *_about_loose_pins(pins)]
    if cuda and not pins.cuda_is_torchs:
        assumptions.append(
            f"{cuda.file}:{cuda.line}: CUDA {cuda.value} is not said of torch itself, so "
            "torch is taken in the build that plain pip gives"
        )
    for found in every:
        assumptions += found.assumptions
        for why, names in found.left_out.items():
            assumptions.append(f"{found.files[0].path}: {why}: {listed(names)}")
    pins.assumptions = list(dict.fromkeys([*assumptions, *pins.stack("").notes]))
    return pins


def _about_loose_pins(pins: ProjectPins) -> list[str]:
    loose = [wanted for wanted in pins.wanted if not (wanted.version or wanted.url)]
    lines = [
        f"{wanted.place}: {wanted.requirement()} is not one release; "
        "the newest that fits the other pins is assumed"
        for wanted in loose
        if wanted.name in CORE
    ]
    if others := [wanted.name for wanted in loose if wanted.name not in CORE]:
        lines.append(f"not pinned exactly, so the newest that fit are assumed: {listed(others)}")
    return lines
