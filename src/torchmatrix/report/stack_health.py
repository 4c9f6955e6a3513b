"""What a stack's column amounts to, and which stack to pin."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Literal

from packaging.version import InvalidVersion, Version

from torchmatrix.families import CORE
from torchmatrix.report.table import Column, Table
from torchmatrix.results.model import SET_UP, Row, StackResult
from torchmatrix_probe.records import verdicts

# Failures of these kinds need no particular code: installing the stack is enough.
KINDS_OF_THE_STACK = ("install", "binary-mismatch")
_NEIGHBOURS = ("numpy", "pillow", "setuptools", "protobuf", "huggingface-hub", "tokenizers")


@dataclass(frozen=True)
class Health:
    """A healthy stack may still have known failures, which need code that uses what changed."""

    state: Literal["healthy", "broken", "unknown"]
    # The ids of the rows that make it so, the one that blocks most first.
    because: Sequence[str] = ()
    # Whether a case that needs a GPU had a verdict on it.
    ran_on_gpu: bool = False

    @property
    def in_words(self) -> str:
        return self.state + " on CPU" * (self.state == "healthy" and not self.ran_on_gpu)


def health_of(table: Table, untold: Set[str]) -> list[Health]:
    """`untold` names the stacks of which their run could not tell."""
    rows = {row.id: row for row in table.rows}
    of_the_stack = {
        group.failure.id
        for group in table.groups
        if group.failure and group.failure.kind in KINDS_OF_THE_STACK
    }
    return [_health(column, rows, of_the_stack, untold) for column in table.columns]


def _health(
    column: Column, rows: dict[str, Row], of_the_stack: Set[str], untold: Set[str]
) -> Health:
    stack = column.stack
    if stack.problem:
        return Health("broken" if stack.problem.verdict == verdicts.UNINSTALLABLE else "unknown")
    faults: dict[str, int] = {}
    doubts: list[str] = []
    has_proof = ran_on_gpu = False
    for cell in stack.cases:
        row = rows[cell.id]
        if row.gpus and (cell.verdict == verdicts.PASS or cell.verdict in verdicts.FAILURES):
            ran_on_gpu = True
        if cell.verdict == verdicts.PASS:
            has_proof = has_proof or not (row.failure or cell.id == SET_UP)
        elif cell.verdict == verdicts.BLOCKED:
            cause = cell.blocked_by or cell.id
            faults[cause] = faults.get(cause, 0) + 1
        elif cell.verdict in verdicts.FAILURES and row.failure in of_the_stack:
            faults.setdefault(cell.id, 0)
        elif cell.accepted and (row.failure or cell.verdict != verdicts.OTHER_FAILURE):
            continue  # Only now, since accepting a broken package does not mend it.
        elif cell.lost or cell.verdict in (verdicts.ERROR, verdicts.FLAKY):
            doubts.append(cell.id)
        elif cell.verdict != verdicts.NOT_RUN and (
            cell.verdict != verdicts.KNOWN_FAILURE or cell.surprise or stack.required
        ):
            faults.setdefault(cell.id, 0)
    if faults:
        return Health("broken", sorted(faults, key=lambda row_id: -faults[row_id]), ran_on_gpu)
    is_whole = not doubts and stack.name not in untold
    return Health("healthy" if has_proof and is_whole else "unknown", doubts, ran_on_gpu)


def newest_healthy(table: Table, found: Sequence[Health]) -> int | None:
    """The position of the column to pin. A stand-in is never one, nor is a disputed stack."""
    pairs = list(zip(table.columns, found, strict=True))
    in_doubt = {column.stack.name for column, health in pairs if health.state != "healthy"}
    candidates = [
        position
        for position, column in enumerate(table.columns)
        if column.stack.name not in in_doubt and not column.stack.stand_in and pins_of(column.stack)
    ]
    return max(candidates, key=lambda at: _newness(table.columns[at].stack), default=None)


def pins_of(stack: StackResult) -> dict[str, str]:
    """What it asked for, and the neighbours that are known to break things, as installed."""
    names = (*CORE, *stack.pins, *_NEIGHBOURS)
    return {name: stack.packages[name] for name in names if name in stack.packages}


def _newness(stack: StackResult) -> list[Version]:
    return [_version(stack.packages.get(name, "0")) for name in (*CORE, *_NEIGHBOURS)]


def _version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        return Version("0")
