"""Runs in a few lines of text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from torchmatrix.report.breakage import unexplained
from torchmatrix.report.facts import disputes
from torchmatrix.report.table import Table, count_verdicts, remark
from torchmatrix.results.model import Run, StackResult
from torchmatrix.results.outcome import concerns

_MOST_CONCERNS, _MOST_GROUPS, _MOST_NAMES = 30, 10, 5
_LONGEST_MESSAGE = 200


def stack_lines(table: Table) -> Iterator[str]:
    width = min(40, max((len(column.stack.name) for column in table.columns), default=0))
    for column in table.columns:
        yield f"{column.stack.name:{width}}  {_in_short(column.stack)}"
    yield ""


def closing_lines(runs: Sequence[Run], table: Table) -> Iterator[str]:
    yield from filter(None, [table.totals, table.from_cache])
    yield from (f"Dropped {each.name}: {each.reason}" for run in runs for each in run.dropped)
    yield from _breakage_lines(table)
    disputed = [f"Hosts disagree: {': '.join(each)}" for each in disputes(table)]
    yield from disputed[:_MOST_CONCERNS]
    found = [concern for run in runs for concern in concerns(run)]
    yield "To act on:" if found else "Nothing to act on: no surprise and no error."
    yield from (f"  {concern}" for concern in found[:_MOST_CONCERNS])
    if found[_MOST_CONCERNS:]:
        yield f"  and {len(found) - _MOST_CONCERNS} more, in the report"


def _in_short(stack: StackResult) -> str:
    remarks = Counter(filter(None, map(remark, stack.cases)))
    notes = [f"{count} {text}" for text, count in remarks.items()]
    if recalled := sum(bool(cell.measured) for cell in stack.cases):
        notes.append(f"{recalled} recalled")
    if stack.stand_in:
        notes.append(f"STAND-IN: {stack.stand_in}")
    counts = count_verdicts(stack.cases) or "no case"
    return f"{counts} ({', '.join(notes)})" if notes else counts


def _breakage_lines(table: Table) -> Iterator[str]:
    groups = unexplained(table)
    if groups:
        yield "Unexplained breakage, by message:"
    for group in groups[:_MOST_GROUPS]:
        cut = "..." if group.message[_LONGEST_MESSAGE:] else ""
        yield f"  {len(group.cells)} x {group.verdict}: {group.message[:_LONGEST_MESSAGE]}{cut}"
        yield f"    cases: {_some(case_id for _, case_id in group.cells)}"
        yield f"    stacks: {_some(table.columns[at].stack.name for at, _ in group.cells)}"
    if groups[_MOST_GROUPS:]:
        yield f"  and {len(groups) - _MOST_GROUPS} more, in the report"


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _MOST_NAMES} more" if distinct[_MOST_NAMES:] else ""
    return ", ".join(distinct[:_MOST_NAMES]) + more
