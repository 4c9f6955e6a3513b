"""Failures that no record explains, grouped by what they said."""

import re
from dataclasses import dataclass, field
from functools import cache

from torchmatrix.report.table import Table
from torchmatrix_probe.records import verdicts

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


def unexplained(table: Table) -> list[Breakage]:
    """The failures that the catalogue does not explain, grouped by message, largest first."""
    groups: dict[tuple[str, str], Breakage] = {}
    normalised = cache(_normalised)
    for position, column in enumerate(table.columns):
        for cell in column.stack.cases:
            if cell.verdict in _UNEXPLAINED:
                key = (cell.verdict, normalised(cell.message))
                groups.setdefault(key, Breakage(*key)).cells.append((position, cell.id))
    return sorted(groups.values(), key=lambda group: -len(group.cells))


def _normalised(message: str) -> str:
    for pattern, label in _INCIDENTAL:
        message = pattern.sub(label, message)
    return message.strip()
