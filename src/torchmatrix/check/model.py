"""What a check or a suggestion found. These are the JSON documents too."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from torchmatrix import errors

ASKED = "asked for"
DRIFTED = "not pinned exactly, so it follows"
NOT_RULED_OUT = "not ruled out"
NOT_BUILT = "candidate-stack"
UNINSTALLABLE = "uninstallable"

Kind = Literal["known failure", "use", "test", "command", "install", "deprecation"]


class Finding(Struct):
    id: str
    kind: Kind
    message: str
    evidence: str
    file: str | None = None
    line: int | None = None
    # False for a known failure: the project uses what triggers it, perhaps in a harmless way.
    certain: bool = True
    # Where a known failure's trigger is: project, dependency or possible.
    trigger: str | None = None
    why: str = ""
    advice: list[str] = []
    accepted: bool = False


class Move(Struct):
    name: str
    before: str | None
    after: str | None
    reason: str

    def __str__(self) -> str:
        return f"{self.name} {self.before or 'none'} -> {self.after or 'none'} ({self.reason})"


class Unchecked(Struct):
    id: str
    message: str
    file: str | None = None
    line: int | None = None
    accepted: bool = False


class Unpinned(Struct):
    """A module that the project imports, and that none of its files asks for."""

    module: str
    package: str
    file: str
    line: int


class Check(Struct):
    current: dict[str, str]
    candidate: dict[str, str]
    ran: bool
    moves: list[Move] = []
    breaks: list[Finding] = []
    fixes: list[Finding] = []
    unchecked: list[Unchecked] = []
    deprecations: list[Finding] = []
    # What fails on both sides.
    existing: list[Finding] = []
    # Known failures that the move brings, and that nothing in the project triggers.
    folded: list[Finding] = []
    unpinned: list[Unpinned] = []
    assumptions: list[str] = []
    # What was done, in words: an answer is worth as much as this.
    examined: list[str] = []
    # Without a run: the versions that were taken for what the candidate leaves open.
    assumed: dict[str, str] = field(default_factory=dict)
    exit_code: int = errors.COULD_NOT_TELL

    @property
    def open_breaks(self) -> list[Finding]:
        return [each for each in self.breaks if not each.accepted]

    @property
    def open_unchecked(self) -> list[Unchecked]:
        return [each for each in self.unchecked if not each.accepted]

    def settle(self, accepted: Sequence[str]) -> None:
        """A break is an answer, whatever else went unchecked."""
        is_let_pass = any(is_named(UNINSTALLABLE, pattern) for pattern in accepted)
        unbuilt = Unchecked(NOT_BUILT, "the candidate does not install")
        if is_let_pass and any(each.id == UNINSTALLABLE for each in self.breaks):
            self.unchecked += [unbuilt] * (unbuilt not in self.unchecked)
        every: list[Finding | Unchecked] = [*self.breaks, *self.unchecked]
        for each in every:
            is_accepted = any(is_named(each.id, pattern) for pattern in accepted)
            each.accepted = is_accepted and each.id != NOT_BUILT  # Then nothing was examined.
        self.breaks.sort(key=lambda each: (each.accepted, not each.certain, each.trigger or ""))
        could_tell = errors.COULD_NOT_TELL if self.open_unchecked else errors.NOTHING_TO_ACT_ON
        self.exit_code = errors.FINDING if self.open_breaks else could_tell


class Change(Struct):
    """One line of the project's files. With `line` 0, `new` is added."""

    file: str
    line: int
    old: str
    new: str
    note: str = ""


class Suggested(Struct):
    role: Literal["newest", "oldest", "fix"]
    # What to pin so as to get this stack.
    pins: dict[str, str]
    changes: list[Change]
    check: Check
    # The next release beyond it, and what breaks there.
    next: str | None = None
    held_back_by: list[Finding] = []


class Suggestion(Struct):
    package: str | None
    current: dict[str, str]
    stacks: list[Suggested] = []
    # The project's own lower bound, and whether it stays green there.
    floor: str | None = None
    floor_holds: bool | None = None
    floor_breaks: list[Finding] = []
    # Each release that was tried, and whether it was green, red or could not tell.
    tried: dict[str, str] = field(default_factory=dict)
    notes: list[str] = []
    exit_code: int = errors.COULD_NOT_TELL


def is_named(finding: str, pattern: str) -> bool:
    """An id stands for its variants too. Only `*` is special, since ids hold brackets."""
    first, *middle = pattern.split("*")
    if not middle:
        return pattern in (finding, finding.partition("[")[0])
    last, rest = middle.pop(), finding[len(first) :]
    for part in middle:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return finding.startswith(first) and rest.endswith(last)
