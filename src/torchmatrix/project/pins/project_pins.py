"""A project's pins, from all of its files together."""

from dataclasses import dataclass, field, replace

from torchmatrix.matrix.markers import PYTHONS, pythons_within
from torchmatrix.matrix.model import Hashes, ProjectIndex, Stack
from torchmatrix.project.pins.model import Hint, Mention, PinFile, Unread, Wanted
from torchmatrix.project.pins.to_stack import to_stack


@dataclass
class ProjectPins:
    """What a project asks for, with what was assumed and what could not be read."""

    python: str | None = None
    cuda: str | None = None
    wanted: list[Wanted] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    files: list[PinFile] = field(default_factory=list)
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
        """The pin that counts for a package, if the project has one."""
        return next((wanted for wanted in self.wanted if wanted.name == name), None)

    @property
    def versions(self) -> dict[str, str]:
        """The versions that are known exactly, with python and cuda."""
        versions = {"python": self.python, "cuda": self.cuda}
        versions |= {wanted.name: wanted.version for wanted in self.wanted}
        return {name: version for name, version in versions.items() if version}

    def stack(self, name: str) -> Stack:
        """A stack that installs these pins, as far as they can be installed here."""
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
