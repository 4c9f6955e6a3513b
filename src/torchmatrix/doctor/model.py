"""What doctor answers with."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from torchmatrix.errors import COULD_NOT_TELL, FINDING, NOTHING_TO_ACT_ON, HostLacks
from torchmatrix_probe.redaction import without_secrets

# A problem is wrong whatever the code does. The other two matter only to code that goes there.
Kind = Literal["problem", "note", "known failure"]


@dataclass(frozen=True)
class Finding:
    id: str
    message: str
    fix: str
    kind: Kind = "problem"
    # A traceback, a stack or a list of files.
    detail: str = ""
    # For a known failure: measured, inferred or reported.
    evidence: str | None = None
    # Under --distributed, the ranks to blame.
    ranks: Sequence[int] = ()

    def __post_init__(self) -> None:
        _clean(self, "message", "fix", "detail")


@dataclass(frozen=True)
class Unchecked:
    what: str
    why: str

    def __post_init__(self) -> None:
        _clean(self, "what", "why")


@dataclass(frozen=True)
class Rank:
    """The last that was heard of one rank."""

    rank: int
    state: Literal["waiting", "done", "failed", "died", "silent", "absent"] = "absent"
    # import, ready, rendezvous, barrier, all-reduce or done.
    stage: str = "import"
    host: str = ""
    # The innermost Python frame, once the check has given up on it.
    waiting_in: str = ""
    # The error, or how the process ended.
    error: str = ""
    detail: str = ""
    torch: str = ""
    gpus: int = 0
    gpus_asked_for: int = 0
    device: int | None = None
    gpu_id: str | None = None
    has_nccl: bool = False

    def __post_init__(self) -> None:
        _clean(self, "host", "waiting_in", "error", "detail", "torch")


@dataclass(frozen=True)
class Diagnosis:
    python: str
    findings: Sequence[Finding]
    unchecked: Sequence[Unchecked] = ()
    # Of Python, CUDA and the packages that were examined.
    versions: Mapping[str, str] = field(default_factory=dict)
    # These two are filled by the distributed check.
    backend: str | None = None
    ranks: Sequence[Rank] = ()

    def __post_init__(self) -> None:
        _clean(self, "python")

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind == "problem"]

    @property
    def exit_code(self) -> int:
        return FINDING if self.problems else COULD_NOT_TELL if self.unchecked else NOTHING_TO_ACT_ON

    @property
    def healthy(self) -> bool:
        """No problem was found, and nothing was left unchecked."""
        return self.exit_code == NOTHING_TO_ACT_ON


Result = Finding | Unchecked


def check_platform() -> None:
    if sys.platform == "win32":
        raise HostLacks("doctor runs on Linux and macOS; on Windows, run it inside WSL")


def some(names: Sequence[object], most: int = 3) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest


def _clean(made: object, *names: str) -> None:
    """These texts come from other programs, and get pasted into bug reports."""
    for name in names:
        if text := getattr(made, name):
            object.__setattr__(made, name, without_secrets(text))
