"""Runs arranged as stacks against cases, for the page and the terminal alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torchmatrix.families import CORE
from torchmatrix.results.model import Cell, KnownFailure, Row, Run, StackResult
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.case_id import CaseId


class Look(NamedTuple):
    """Each verdict has a symbol of its own, so colour is never the only sign."""

    symbol: str
    tone: str
    meaning: str


LOOKS = {
    verdicts.PASS: Look("✓", "good", "It ran to the end, and its assertions held."),
    verdicts.KNOWN_FAILURE: Look("✗", "bad", "It failed with the error that is known for it."),
    verdicts.OTHER_FAILURE: Look("F", "bad", "It failed in any other way."),
    verdicts.HANG: Look("H", "bad", "It went past its time limit."),
    verdicts.CRASH: Look("C", "bad", "A signal or an abort ended it."),
    verdicts.UNINSTALLABLE: Look("U", "bad", "The pins cannot be satisfied."),
    verdicts.FLAKY: Look("~", "unsure", "It failed once and passed once."),
    verdicts.BLOCKED: Look("→", "unsure", "Something that it needs is broken on this stack."),
    verdicts.ERROR: Look(
        "?", "unsure", "The network, the disk or the host failed. It says nothing about the stack."
    ),
    verdicts.NOT_RUN: Look(
        "○",
        "absent",
        "The host lacks a GPU or a compiler, or a package is absent. It is not a pass.",
    ),
}


@dataclass(frozen=True)
class Column:
    run: Run
    stack: StackResult
    cells: dict[str, Cell]

    @property
    def versions(self) -> list[str]:
        """What was installed, or else what was asked for."""
        stack = self.stack
        if not stack.python or (stack.problem and stack.problem.verdict == verdicts.UNINSTALLABLE):
            return [f"{name} {text} (asked)" for name, text in stack.pins.items()]
        shown = [f"{name} {stack.packages[name]}" for name in CORE if name in stack.packages]
        cuda = [f"cuda {stack.torch.cuda}"] if stack.torch else []
        return [*shown, f"python {stack.python}", *cuda]

    def cell(self, case_id: str) -> Cell | None:
        """A case's cell. A stack that could not be built has its problem in every cell."""
        problem = self.stack.problem
        if case_id not in self.cells and problem:
            return Cell(case_id, problem.verdict, problem.message)
        return self.cells.get(case_id)


@dataclass(frozen=True)
class Group:
    failure: KnownFailure | None
    rows: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    groups: list[Group]

    @property
    def rows(self) -> list[Row]:
        """Every row, in the order shown."""
        return [row for group in self.groups for row in group.rows]

    @property
    def totals(self) -> str:
        """How many cells have each verdict, in words."""
        return count_verdicts(cell for column in self.columns for cell in column.stack.cases)

    @property
    def from_cache(self) -> str:
        """A sentence on how many results are from the cache, or nothing if none is."""
        dates = [cell.measured for column in self.columns for cell in column.stack.cases]
        earlier = list(filter(None, dates))
        if not earlier:
            return ""
        return (
            f"From cache: {len(earlier)} of {len(dates)} results, "
            f"the oldest measured {min(earlier)[:10]}."
        )


def count_verdicts(cells: Iterable[Cell]) -> str:
    """Such as `3 pass, 1 hang`, the commonest first."""
    counts = Counter(cell.verdict for cell in cells)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def arrange(runs: Sequence[Run]) -> Table:
    """Put the runs' stacks side by side, with the rows grouped by known failure."""
    columns = [
        Column(run, stack, {cell.id: cell for cell in stack.cases})
        for run in runs
        for stack in run.stacks
    ]
    failures = {failure.id: failure for run in runs for failure in run.failures}
    rows = {row.id: row for run in runs for row in run.cases}
    rows |= {case_id: Row(case_id) for c in columns for case_id in c.cells if case_id not in rows}
    groups: dict[tuple[bool, str | None], Group] = {}
    for row in rows.values():
        failure = failures.get(row.failure or "")
        key = row.own, failure.id if failure else None
        groups.setdefault(key, Group(failure)).rows.append(row)
    for group in filter(lambda group: group.failure, groups.values()):
        group.rows.sort(key=lambda row: (bool(row.workaround), bool(CaseId.parse(row.id).brackets)))

    def rank(group: Group) -> tuple[bool, bool, bool]:
        """The project's tests, then known failures, with those that no stack could run last."""
        cells = (column.cells.get(group.rows[0].id) for column in columns)
        is_unrun = all(not cell or cell.verdict == verdicts.NOT_RUN for cell in cells)
        return not group.rows[0].own, not group.failure, is_unrun

    return Table(columns, sorted(groups.values(), key=rank))


def remark(cell: Cell) -> str:
    """The one word shown beside a verdict, such as `surprise`, or nothing."""
    if cell.others:
        return "disputed"
    if cell.accepted:
        return "accepted"
    return "lost" if cell.lost else "surprise" if cell.surprise else ""
