"""What check and doctor report: a finding, something left unchecked, and where each is."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, NamedTuple

# Doctor's kinds are the first three. A problem is wrong whatever the code does, while a note and
# a known failure matter only to code that goes there. Check's kinds are all but the first two.
Kind = Literal[
    "problem",
    "note",
    "known failure",
    "use",
    "test",
    "command",
    "install",
    "deprecation",
    "numbers",
    "checkpoint",
    "performance",
]


class Location(NamedTuple):
    """A place in one of the project's files. Numbers start at 1, and 0 stands for not known."""

    # Relative to the project, with forward slashes.
    file: str
    line: int = 0
    # In a notebook, `line` is a line of its JSON, and this is "cell 3, line 2".
    cell: str = ""
    # Columns count characters, in a notebook those of the cell's line. The end is exclusive.
    column: int = 0
    end_line: int = 0
    end_column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def whole_line(self) -> "Location":
        """The same line, without columns."""
        return Location(self.file, self.line, self.cell)


Action = Literal[
    "rename",
    "rename keyword",
    "add keyword",
    "drop keyword",
    "add import",
    "drop import",
    "add option",
    "compare versions",
]


class Rewrite(NamedTuple):
    """One mechanical change to the code, which `check --fix` can make."""

    action: Action
    # Of a use, a version test, or the option's text in a call of add_argument.
    location: Location
    # Dotted names, keywords or options, as the action needs. An added keyword is `name=value`.
    old: str = ""
    new: str = ""
    # How it could change behaviour or safety. Empty for a safe change.
    risk: str = ""
    # For a change of keywords, the dotted name of what is called.
    function: str = ""


@dataclass(frozen=True, kw_only=True)
class Located:
    """Something that may have a place in the project."""

    location: Location | None = None

    @property
    def file(self) -> str | None:
        """The file, if it has one."""
        return self.location.file if self.location else None

    @property
    def line(self) -> int | None:
        """The line, if it is known."""
        return (self.location.line or None) if self.location else None


@dataclass(frozen=True)
class Finding(Located):
    """One thing that is wrong, or may be, and what to do about it."""

    # A known failure's id, a test's, or a kind and a name such as `name-gone[torch.foo]`.
    id: str
    message: str
    fix: str = ""
    kind: Kind = "problem"
    # What it rests on: the reasoning, a traceback, a stack or a list of files.
    detail: str = ""
    # Measured, inferred or reported. Doctor grades only known failures.
    evidence: str | None = None
    # Under `doctor --distributed`, the ranks to blame.
    ranks: Sequence[int] = ()
    _: KW_ONLY
    other_fixes: Sequence[str] = ()
    # False when the project uses what triggers a known failure, perhaps in a harmless way.
    certain: bool = True
    # `project` when the project's code has a known failure's trigger.
    trigger: str | None = None
    accepted: bool = False
    # Together they mend it. Empty when it takes a person.
    rewrites: tuple[Rewrite, ...] = ()
    # For an import that takes a person, the code that uses it and has no finding of its own.
    used_at: tuple[Location, ...] = ()
    # Lines that are always shown under it, such as the text that each stack generated.
    effects: tuple[str, ...] = ()

    @property
    def mended_by(self) -> Literal["--fix", "--unsafe-fixes"] | None:
        """The flag that it takes to mend this, if one can."""
        if not self.rewrites:
            return None
        return "--unsafe-fixes" if any(each.risk for each in self.rewrites) else "--fix"

    @property
    def advice(self) -> list[str]:
        """Every fix, the best first."""
        return [self.fix, *self.other_fixes] if self.fix else []


@dataclass(frozen=True)
class Unchecked(Located):
    """Something that could not be checked, so that finding nothing is no proof."""

    # For check, the id that --accept takes.
    what: str
    why: str
    _: KW_ONLY
    # What sets it apart from others that have the same `why`.
    detail: str = ""
    accepted: bool = False

    @property
    def message(self) -> str:
        """The reason and its detail, as one sentence."""
        return f"{self.why}: {self.detail}" if self.detail else self.why


def once_per_line(findings: Iterable[Finding]) -> list[Finding]:
    """Drop each finding that only repeats an earlier one at another column."""
    firsts: dict[Finding, Finding] = {}
    for each in findings:
        firsts.setdefault(replace(each, location=each.location and each.location.whole_line), each)
    return list(firsts.values())
