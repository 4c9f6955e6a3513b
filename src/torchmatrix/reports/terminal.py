"""The table, in a terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from torchmatrix.reports.table import LOOKS, Column, Table, arrange, remark
from torchmatrix.runs.model import Cell, Run
from torchmatrix.runs.outcome import concerns
from torchmatrix_probe.redaction import printable

_STYLES = {"good": "green", "bad": "red", "unsure": "yellow", "absent": "dim"}
_MOST_CONCERNS = 30


def plain(text: str, style: str = "") -> Text:
    """Users' text is never markup, and never an escape sequence."""
    return Text(printable(text), style)


def verdict_text(cell: Cell, separator: str = " ") -> Text:
    text = Text(cell.verdict, _STYLES[LOOKS[cell.verdict][1]])
    return text.append(f"{separator}({remark(cell)})", "bold") if remark(cell) else text


def print_runs(runs: Sequence[Run], console: Console) -> None:
    table = arrange(runs)
    if table.groups:
        for columns in _pages(table, console.width if console.is_terminal else 160):
            console.print(_drawn(table, columns), width=console.width)
        console.print(plain(table.totals), soft_wrap=True)
    lines = [f"Dropped {each.name}: {each.reason}" for run in runs for each in run.dropped]
    found = [concern for run in runs for concern in concerns(run)]
    lines += ["To act on:" if found else "Nothing to act on: no surprise and no error."]
    lines += [f"  {concern}" for concern in found[:_MOST_CONCERNS]]
    if found[_MOST_CONCERNS:]:
        lines.append(f"  and {len(found) - _MOST_CONCERNS} more, in the report")
    console.print(plain("\n".join(lines)), soft_wrap=True)


def _pages(table: Table, width: int) -> Iterator[list[Column]]:
    """As many stacks side by side as fit."""
    room = width - min(48, max(len(row.id) for group in table.groups for row in group.rows))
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
    stand_in = [f"STAND-IN: {column.stack.stand_in}"] if column.stack.stand_in else []
    return [column.stack.name, *stand_in, *(line[:40] for line in column.versions[:8])]


def _drawn(table: Table, columns: Sequence[Column]) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, header_style="", show_edge=False, padding=(0, 1, 0, 0))
    drawn.add_column("case", overflow="fold")
    for column in columns:
        name, *rest = _heading(column)
        heading = Text("\n").join([plain(name, "bold"), *map(plain, rest)])
        drawn.add_column(heading, overflow="fold", min_width=13)
    for row in (row for group in table.groups for row in group.rows):
        cells = (column.cell(row.id) for column in columns)
        drawn.add_row(plain(row.id), *(verdict_text(cell, "\n") if cell else "-" for cell in cells))
    return drawn
