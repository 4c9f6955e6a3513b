"""What a check or a suggestion found."""

import glob
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct, field

from torchmatrix import errors
from torchmatrix.findings import Finding, Location, Unchecked
from torchmatrix_probe.records.case_id import CaseId

NOT_BUILT = "candidate-stack"
UNINSTALLABLE = "uninstallable"
BEYOND_THE_MAP = "beyond-the-map"

Role = Literal["newest", "oldest", "fix"]
Verdict = Literal["breaks", "safe", "could not tell"]

_EXIT_CODES: dict[Verdict, int] = {
    "breaks": errors.FINDING,
    "safe": errors.NOTHING_TO_ACT_ON,
    "could not tell": errors.COULD_NOT_TELL,
}


class Move(Struct):
    """A pin that differs between the two stacks."""

    name: str
    before: str | None
    after: str | None
    # `drifted`: nothing pins it exactly, so the candidate gets a newer one.
    cause: Literal["asked", "forced", "drifted"]
    forced_by: str = ""

    @property
    def reason(self) -> str:
        """The cause, in words."""
        if self.cause == "forced":
            return f"must move: {self.forced_by}"
        return "asked for" if self.cause == "asked" else "not pinned exactly, so it follows"

    def __str__(self) -> str:
        return f"{self.name} {self.before or 'none'} -> {self.after or 'none'} ({self.reason})"


class Unpinned(Struct):
    """A module that the project imports, and that none of its files asks for."""

    module: str
    package: str
    file: str
    line: int


class Change(Struct):
    """One line of the project's files. With `line` 0, `new` is added."""

    file: str
    line: int
    old: str
    new: str
    note: str = ""


class Mending(Struct):
    """What --fix changed, or what --diff would."""

    written: bool
    code: list[Finding] = []
    pins: list[Change] = []
    # What it could not do to the project's files, as sentences.
    by_hand: list[str] = []
    # The arguments of --from that stand for the pins as they were.
    old_pins: list[str] = []

    @property
    def files(self) -> set[str]:
        """The files that change."""
        rewrites = [each for finding in self.code for each in finding.rewrites]
        return {each.location.file for each in rewrites} | {each.file for each in self.pins}


class LayerDifference(Struct):
    """The relative difference in one layer's output, and what its dtype allows."""

    path: str
    size: float
    tolerance: float


class Plots(Struct):
    """What a comparison of numbers has to show."""

    # The class of the model that `layers` belong to.
    model: str = ""
    layers: list[LayerDifference] = []
    # The current stack's curve and the candidate's.
    losses: list[list[float]] = []


class Check(Struct):
    """What an upgrade breaks and fixes, and what could not be checked."""

    current: dict[str, str]
    candidate: dict[str, str]
    ran: bool
    verdict: Verdict = "could not tell"
    # Whether the numbers that the project computes were compared.
    compared: bool = False
    plots: Plots = field(default_factory=Plots)
    moves: list[Move] = []
    # Those that are not `certain` are the items to review.
    breaks: list[Finding] = []
    fixes: list[Finding] = []
    unchecked: list[Unchecked] = []
    deprecations: list[Finding] = []
    # Items to review whose lines ran on both sides, with equal numbers.
    cleared: list[Finding] = []
    # What fails on both sides.
    existing: list[Finding] = []
    # Known failures that the move brings, and that nothing in the project triggers.
    folded: list[Finding] = []
    unpinned: list[Unpinned] = []
    assumptions: list[str] = []
    # The assumptions that the verdict cannot be understood without, as sentences.
    notes: list[str] = []
    # Phrases for the closing line. Unlike `unchecked`, the second does not bear on the verdict.
    checked: list[str] = []
    not_checked: list[str] = []
    # What was done, in more detail.
    examined: list[str] = []
    # Without a run: the versions that were taken for what the candidate leaves open.
    assumed: dict[str, str] = field(default_factory=dict)
    # By measure and then by stack, the seconds or bytes of each timed run.
    performance: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    mending: Mending | None = None
    exit_code: int = errors.COULD_NOT_TELL

    @property
    def open_breaks(self) -> list[Finding]:
        """The breaks that are not accepted."""
        return [each for each in self.breaks if not each.accepted]

    @property
    def sure_breaks(self) -> list[Finding]:
        """The open breaks for which there is evidence about this project."""
        return [each for each in self.open_breaks if each.certain]

    @property
    def to_review(self) -> list[Finding]:
        """The changes that apply to the code, and that only its owner can judge."""
        return [each for each in self.open_breaks if not each.certain]

    @property
    def open_unchecked(self) -> list[Unchecked]:
        """The unchecked entries that are not accepted."""
        return [each for each in self.unchecked if not each.accepted]

    def settle(self, accepted: Collection[str]) -> None:
        """Mark what is accepted and give the verdict. A break wins over any doubt."""
        if is_accepted(UNINSTALLABLE, accepted) and any(e.id == UNINSTALLABLE for e in self.breaks):
            unbuilt = Unchecked(NOT_BUILT, "the candidate does not install")
            self.unchecked += [] if unbuilt in self.unchecked else [unbuilt]
        self.breaks = [replace(e, accepted=is_accepted(e.id, accepted)) for e in self.breaks]
        self.unchecked = [
            # With no candidate nothing was examined, which cannot be accepted.
            replace(each, accepted=each.what != NOT_BUILT and is_accepted(each.what, accepted))
            for each in self.unchecked
        ]
        self.breaks.sort(key=lambda each: (each.accepted, not each.certain, each.trigger or ""))
        is_in_doubt = self.to_review or self.open_unchecked
        self.verdict = "breaks" if self.sure_breaks else "could not tell" if is_in_doubt else "safe"
        self.exit_code = _EXIT_CODES[self.verdict]


class Suggested(Struct):
    """One suggested stack, and how to get it."""

    role: Role
    # What to pin so as to get this stack.
    pins: dict[str, str]
    changes: list[Change]
    check: Check
    # The next release beyond it, and what breaks there.
    next: str | None = None
    held_back_by: list[Finding] = []


class Suggestion(Struct):
    """What `suggest` found."""

    package: str | None
    current: dict[str, str]
    stacks: list[Suggested] = []
    # When no release works: what breaks on the newest.
    held_back_by: list[Finding] = []
    # The project's own lower bound, and whether it stays green there.
    floor: str | None = None
    floor_holds: bool | None = None
    floor_breaks: list[Finding] = []
    # Each release that was tried, and whether it was green, red or could not tell.
    tried: dict[str, str] = field(default_factory=dict)
    notes: list[str] = []
    exit_code: int = errors.COULD_NOT_TELL


def at_use(
    location: Location, name: str, message: str, fix: str, evidence: str = "measured"
) -> Finding:
    """A finding about one place in the project's code. In a notebook it names the cell."""
    return Finding(
        name, message, fix, kind="use", detail=location.cell, evidence=evidence, location=location
    )


def counted(count: int, noun: str) -> str:
    """A count and its noun, such as `1 file` or `1,015 uses`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_accepted(finding: str, patterns: Collection[str]) -> bool:
    """Whether any pattern of --accept names this id."""
    return any(is_named(finding, pattern) for pattern in patterns)


def is_named(finding: str, pattern: str) -> bool:
    """Whether the pattern names this id, or the id of which it is a variant. `*` is any text."""
    escaped = "*".join(map(glob.escape, pattern.split("*")))
    return fnmatchcase(finding, escaped) or pattern == CaseId.parse(finding).failure
