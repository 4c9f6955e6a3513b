"""Failures that no case expects, grouped by what they said, with what `explain` makes of them."""

import re
from dataclasses import dataclass, field, replace
from functools import cache

from torchmatrix.explain.explain_log import explain_failure
from torchmatrix.explain.model import Match
from torchmatrix.report.table import Table
from torchmatrix.results.model import Cell, StackResult
from torchmatrix_probe.records import verdicts

_MOST_EXPLAINED = 50
_UNEXPLAINED = (verdicts.OTHER_FAILURE, verdicts.HANG, verdicts.CRASH)
# Digits within a name stay: float16 is not float32.
_INCIDENTAL = (
    (re.compile(r"(?<![\w.>/-])(?:<\w+>|~|\.\.?)?(?:/[\w.@+=-]+)+/?"), "<path>"),
    (re.compile(r"(?<![\w./-])(?:[\w.-]+/)+[\w-]+\.\w+"), "<path>"),
    (re.compile(r"\b0x[0-9a-fA-F]+\b"), "<address>"),
    (re.compile(r"\b\d+(?:\.\d+)*(?:e[-+]?\d+)?"), "<n>"),
    (re.compile(r"\s+"), " "),
)


@dataclass(frozen=True)
class Breakage:
    verdict: str
    message: str
    # The position of a column, and the id of a case.
    cells: list[tuple[int, str]] = field(default_factory=list)
    # Of the first of the cells, if it is one of the user's own tests.
    explanation: Match | None = None


def breakages(table: Table) -> list[Breakage]:
    """The failures that no case expects, grouped by message, largest first."""
    groups: dict[tuple[str, str], Breakage] = {}
    normalised = cache(_normalised)
    for position, column in enumerate(table.columns):
        for cell in column.stack.cases:
            if cell.verdict in _UNEXPLAINED:
                key = (cell.verdict, normalised(cell.message))
                groups.setdefault(key, Breakage(*key)).cells.append((position, cell.id))
    ordered = sorted(groups.values(), key=lambda group: -len(group.cells))
    return [*(_explained(g, table) for g in ordered[:_MOST_EXPLAINED]), *ordered[_MOST_EXPLAINED:]]


def _explained(group: Breakage, table: Table) -> Breakage:
    own = {row.id for row in table.rows if row.suite}
    for position, case_id in (each for each in group.cells if each[1] in own):
        column = table.columns[position]
        return replace(group, explanation=explanation_of(column.cells[case_id], column.stack))
    return group


def explanation_of(cell: Cell, stack: StackResult) -> Match | None:
    """What `explain` makes of a failed test of the user's."""
    return explain_failure(cell.message, cell.detail, _versions(stack))


def _versions(stack: StackResult) -> dict[str, str]:
    given = {**stack.packages, "python": stack.python, "cuda": stack.torch and stack.torch.cuda}
    return {name: version for name, version in given.items() if isinstance(version, str)}


def _normalised(message: str) -> str:
    for pattern, label in _INCIDENTAL:
        message = pattern.sub(label, message)
    return message.strip()
