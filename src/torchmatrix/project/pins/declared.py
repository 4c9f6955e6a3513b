"""What a project's own metadata promises to those who install it."""

from pathlib import Path
from typing import NamedTuple

from torchmatrix.matrix.requirements import Role
from torchmatrix.project.pins.loading import read_manifests
from torchmatrix.project.pins.model import Syntax, Wanted


class Metadata(NamedTuple):
    """A project's name, or its folder's, and its ranges. Python's is among them."""

    name: str
    ranges: list[Wanted]


def read_metadata(root: Path) -> Metadata:
    """Read the files that pip builds from, and those that they include. A lock promises nothing."""
    every = read_manifests(root)
    mentions = [m for found in every for m in found.mentions if m.syntax is not Syntax.CONDA]
    required = [m.wanted for m in mentions if m.role is Role.REQUIRED]
    named = {wanted.name for wanted in required}
    extras = {m.wanted.name: m.wanted for m in reversed(mentions) if m.role is Role.OPTIONAL}
    ranges = [*required, *(wanted for name, wanted in extras.items() if name not in named)]
    ranges += [wanted for found in every for wanted in found.python_ranges]
    names = sorted(name for found in every for name in found.own_names if name)
    return Metadata(names[0] if names else root.name, list(dict.fromkeys(ranges)))
