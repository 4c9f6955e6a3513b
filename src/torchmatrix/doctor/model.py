"""What doctor answers with."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

from torchmatrix.errors import COULD_NOT_TELL, FINDING, NOTHING_TO_ACT_ON, HostLacks
from torchmatrix.findings import Finding, Unchecked
from torchmatrix_probe.redaction import without_secrets

# The fields that doctor fills, which are the keys of its JSON.
_FINDING_KEYS = ("id", "message", "fix", "kind", "detail", "evidence", "ranks")
_UNCHECKED_KEYS = ("what", "why")

Result = Finding | Unchecked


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
    """All that one examination found."""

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
        for finding in self.findings:
            _clean(finding, "message", "fix", "detail")
        for each in self.unchecked:
            _clean(each, "what", "why")

    def to_json(self) -> dict[str, object]:
        """The document that --json prints."""
        return asdict(self) | {
            "findings": [{key: getattr(it, key) for key in _FINDING_KEYS} for it in self.findings],
            "unchecked": [
                {key: getattr(it, key) for key in _UNCHECKED_KEYS} for it in self.unchecked
            ],
        }

    @property
    def problems(self) -> list[Finding]:
        """The findings that are wrong whatever the code does."""
        return [finding for finding in self.findings if finding.kind == "problem"]

    @property
    def exit_code(self) -> int:
        """1 for a problem, else 3 if something was left unchecked, else 0."""
        return FINDING if self.problems else COULD_NOT_TELL if self.unchecked else NOTHING_TO_ACT_ON

    @property
    def healthy(self) -> bool:
        """No problem was found, and nothing was left unchecked."""
        return self.exit_code == NOTHING_TO_ACT_ON


def check_platform() -> None:
    """Refuse to go on where doctor cannot run."""
    if sys.platform == "win32":
        raise HostLacks("doctor runs on Linux and macOS; on Windows, run it inside WSL")


def some(names: Sequence[object], most: int = 3) -> str:
    """List the first few, and count the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest


def _clean(made: object, *names: str) -> None:
    """Hide secrets in these fields, which hold other programs' output and go into bug reports."""
    for name in names:
        if text := getattr(made, name):
            object.__setattr__(made, name, without_secrets(text))
