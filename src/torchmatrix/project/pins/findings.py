"""What files were found to say: each on its own, and all together."""

from dataclasses import dataclass, field
from enum import Enum, IntEnum

from torchmatrix.matrix.indexes import Scope
from torchmatrix.matrix.model import Hashes, Pin, ProjectIndex, Source
from torchmatrix.matrix.requirements import Role
from torchmatrix.project.pins.model import PinFile, Unread, Wanted


class Syntax(Enum):
    """How a pin is written, and so how it is edited."""

    PIP = "pip"
    CONDA = "conda"
    POETRY = "poetry"
    GENERATED = "generated"


class Strength(IntEnum):
    """How directly a line tells the Python or the CUDA build. The lowest wins."""

    STATED = 0
    IMPLIED = 1
    # The machine's own, which torch's build need not match.
    SYSTEM = 2


@dataclass(frozen=True)
class Mention:
    wanted: Wanted
    role: Role
    syntax: Syntax
    # As it stands in its line.
    spelled: str = ""
    # A URL or a path, with its credentials.
    location: Pin | Source | None = field(default=None, repr=False)
    # The extra or group that an optional package is in.
    group: str = ""
    # Not by conda, and not in a base image.
    by_pip: bool = True


@dataclass(frozen=True)
class Hint:
    name: str  # python or cuda
    value: str
    strength: Strength
    file: str
    line: int
    # As it stands in its line, where that can be edited.
    spelled: str = ""
    by_pip: bool = True


@dataclass
class FilePins:
    files: list[PinFile] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    mentions: list[Mention] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
    python_ranges: list[Wanted] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    # Names that are not PyPI's, by the reason.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    # Those of the project itself that a line such as `-e .[train]` asks for.
    own_extras: set[str] = field(default_factory=set)
    own_names: set[str] = field(default_factory=set)
    # The specifiers that each package has had.
    ways: dict[str, set[str]] = field(default_factory=dict)
    opened: set[tuple[str, Role]] = field(default_factory=set)
    # Installed one after another, as in a Dockerfile.
    later_wins: bool = False
    # The file's own index settings, and then those of each command in it.
    scopes: list[Scope] = field(default_factory=lambda: [Scope()])
    # The indexes that it gives for single packages.
    ties: list[ProjectIndex] = field(default_factory=list)
    hashes: list[Hashes] = field(default_factory=list)


@dataclass
class Merged:
    wanted: list[Wanted] = field(default_factory=list)
    other_pythons: list[Wanted] = field(default_factory=list)
    optional: list[Wanted] = field(default_factory=list)
    constraints: list[Wanted] = field(default_factory=list)
    python: Hint | None = None
    cuda: Hint | None = None
    requires_python: str = ""
    assumptions: list[str] = field(default_factory=list)
    # Of the files that count.
    indexes: tuple[ProjectIndex, ...] = ()
    hashes: tuple[Hashes, ...] = ()
    mentions: list[Mention] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
