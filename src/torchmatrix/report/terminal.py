"""Runs in a terminal: the totals, what needs attention, and the table if it is small."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from torchmatrix.report.breakage import Breakage, breakages
from torchmatrix.report.facts import disputes
from torchmatrix.report.project_answer import Answer, answer_of
from torchmatrix.report.table import LOOKS, Column, Table, arrange, count_verdicts, remark
from torchmatrix.results.model import Cell, Run, StackResult
from torchmatrix.results.outcome import Concern, concerns, first_few
from torchmatrix_probe.redaction import without_secrets

_STYLES = {"good": "green", "bad": "red", "unsure": "yellow", "absent": "dim"}
# A table within these limits fits on a screen.
_MOST_ROWS, _MOST_CELLS = 20, 100
_MOST_CONCERNS, _MOST_GROUPS, _MOST_ALIKE = 30, 10, 3
_LONGEST_MESSAGE = 200


def plain(text: str, style: str = "") -> Text:
    """Text to print as it is: never as markup or an escape sequence, and without secrets."""
    return Text(without_secrets(text), style)


def verdict_text(cell: Cell, separator: str = " ") -> Text:
    """A cell's verdict in its colour, with a remark such as `(surprise)`."""
    text = Text(cell.verdict, _STYLES[LOOKS[cell.verdict].tone])
    return text.append(f"{separator}({remark(cell)})", "bold") if remark(cell) else text


def print_runs(
    runs: Sequence[Run], console: Console, *, whole_table: bool = False, list_stacks: bool = True
) -> None:
    """Print a project's answer, a small table or a line for each stack; then what to act on."""
    table = arrange(runs)
    rows = len(table.rows)
    answer = answer_of(runs)
    lines = [*(_project_lines(answer) if answer else ()), *_closing_lines(runs, table)]
    is_small = rows <= _MOST_ROWS and rows * len(table.columns) <= _MOST_CELLS
    if rows and (whole_table or (is_small and not answer)):
        for columns in _pages(table, console.width if console.is_terminal else 160):
            console.print(_drawn(table, columns), width=console.width)
    elif rows and list_stacks and not answer:
        stacks = [column.stack for column in table.columns]
        width = min(40, max(len(stack.name) for stack in stacks))
        lines = [*(f"{stack.name:{width}}  {stack_totals(stack)}" for stack in stacks), "", *lines]
    console.print(plain("\n".join(lines)), soft_wrap=True)


def stack_totals(stack: StackResult) -> str:
    """A stack's verdicts in one line, such as `3 pass, 1 hang (1 surprise, 2 from cache)`."""
    remarks = Counter(filter(None, map(remark, stack.cases)))
    notes = [f"{count} {text}" for text, count in remarks.items()]
    if cached := sum(bool(cell.measured) for cell in stack.cases):
        notes.append(f"{cached} from cache")
    notes += _labels(stack)
    counts = count_verdicts(stack.cases) or "no case"
    return f"{counts} ({', '.join(notes)})" if notes else counts


def _labels(stack: StackResult) -> list[str]:
    labels = {"STAND-IN": stack.stand_in, "NO-DEPS": " ".join(stack.no_deps)}
    return [f"{label}: {text}" for label, text in labels.items() if text]


def _project_lines(answer: Answer) -> Iterator[str]:
    yield from filter(None, [f"{answer.name} {answer.headline}.", answer.scope])
    yield ""
    labels = [
        (line.name, f"{answer.package} {line.version or '?'}", f"Python {line.python or '?'}")
        for line in answer.stacks
    ]
    widths = [min(40, max(map(len, column))) for column in zip(*labels, strict=True)]
    for line, label in zip(answer.stacks, labels, strict=True):
        state = ": ".join(filter(None, [line.state, line.tests]))
        remark = f" ({line.remark})" if line.remark else ""
        yield "  ".join(["", *map(str.ljust, label, widths), state + remark])
        if line.why and (line.case or line.tests):
            yield f"    {line.case}: {line.why}"
    yield ""
    for note in (notes := [*answer.on_the_tests, *answer.on_the_range]):
        yield from filter(None, ["".join(note.said), note.line and f"  {note.line}"])
    yield from [""] if notes else []
    if answer.failures:
        yield "Known failures that its code can meet:"
        for each in answer.failures:
            yield f"  {first_few(each.places)}: {each.title}"
            fails = "always fails" if each.is_a_break else "may fail"
            yield f"    {fails} on {answer.package} {', '.join(each.versions)} [{each.id}]"
            yield from [f"    fix: {each.fix}"] if each.fix else []
        yield ""


def _closing_lines(runs: Sequence[Run], table: Table) -> Iterator[str]:
    if table.totals:
        yield f"Total: {table.totals}"
    if table.from_cache:
        yield f"{table.from_cache} 'run --fresh' measures them again."
    yield from (f"Dropped {each.name}: {each.reason}" for run in runs for each in run.dropped)
    yield from _breakage_lines(table)
    disputed = [f"Hosts disagree: {': '.join(each)}" for each in disputes(table)]
    yield from disputed[:_MOST_CONCERNS]
    found = [concern for run in runs for concern in _folded(concerns(run))]
    yield "To act on:" if found else "Nothing to act on: no surprise and no error."
    yield from (f"  {concern}" for concern in found[:_MOST_CONCERNS])
    if found[_MOST_CONCERNS:]:
        yield f"  and {len(found) - _MOST_CONCERNS} more, in the report"


def _folded(found: Sequence[Concern]) -> Iterator[Concern]:
    """One line for the many cases of a stack that fail alike, so that they hide no other."""
    alike: dict[tuple[str, str], list[Concern]] = {}
    for concern in found:
        alike.setdefault((concern.stack, concern.text), []).append(concern)
    for first, *rest in alike.values():
        if len(rest) < _MOST_ALIKE:
            yield from (first, *rest)
        else:
            yield replace(first, case=f"{first.case} and {len(rest)} more")


def _breakage_lines(table: Table) -> Iterator[str]:
    every = breakages(table)
    for heading, groups in (
        ("Failures whose cause is known", [each for each in every if each.explanation]),
        ("Failures that are not in the catalogue", [g for g in every if not g.explanation]),
    ):
        if groups:
            yield f"{heading}, by message:"
            yield from _group_lines(groups, table)


def _group_lines(groups: Sequence[Breakage], table: Table) -> Iterator[str]:
    for group in groups[:_MOST_GROUPS]:
        cut = "..." if group.message[_LONGEST_MESSAGE:] else ""
        yield f"  {len(group.cells)} x {group.verdict}: {group.message[:_LONGEST_MESSAGE]}{cut}"
        yield f"    cases: {first_few(case_id for _, case_id in group.cells)}"
        yield f"    stacks: {first_few(table.columns[at].stack.name for at, _ in group.cells)}"
        if match := group.explanation:
            yield f"    {match.summary}"
            yield f"    fix: {match.fix}"
    if groups[_MOST_GROUPS:]:
        yield f"  and {len(groups) - _MOST_GROUPS} more, in the report"


def _pages(table: Table, width: int) -> Iterator[list[Column]]:
    """As many stacks side by side as fit."""
    room = width - min(48, max(len(row.id) for row in table.rows))
    page: list[Column] = []
    for column in table.columns:
        if page and sum(_width(each) + 2 for each in (*page, column)) > room:
            yield page
            page = []
        page.append(column)
    yield page


def _width(column: Column) -> int:
    return max(13, *(len(line) for line in _heading(column)))


def _heading(column: Column) -> list[str]:
    return [column.stack.name, *_labels(column.stack), *(line[:40] for line in column.versions[:8])]


def _drawn(table: Table, columns: Sequence[Column]) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, header_style="", show_edge=False, padding=(0, 1, 0, 0))
    drawn.add_column("case", overflow="fold")
    for column in columns:
        name, *rest = _heading(column)
        heading = Text("\n").join([plain(name, "bold"), *map(plain, rest)])
        drawn.add_column(heading, overflow="fold", min_width=13)
    for row in table.rows:
        cells = (column.cell(row.id) for column in columns)
        drawn.add_row(plain(row.id), *(verdict_text(cell, "\n") if cell else "-" for cell in cells))
    return drawn
