"""The table, in a terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from torchmatrix.report.summary import closing_lines, stack_lines
from torchmatrix.report.table import LOOKS, Column, Table, arrange, remark
from torchmatrix.results.model import Cell, Run
from torchmatrix_probe.redaction import without_secrets

_STYLES = {"good": "green", "bad": "red", "unsure": "yellow", "absent": "dim"}
# Beyond these a table cannot be taken in, and a line for each stack stands for it.
_MOST_ROWS, _MOST_CELLS = 60, 300


def plain(text: str, style: str = "") -> Text:
    """Users' text is never markup, an escape sequence or a secret."""
    return Text(without_secrets(text), style)


def verdict_text(cell: Cell, separator: str = " ") -> Text:
    text = Text(cell.verdict, _STYLES[LOOKS[cell.verdict].tone])
    return text.append(f"{separator}({remark(cell)})", "bold") if remark(cell) else text


def print_runs(runs: Sequence[Run], console: Console) -> None:
    table = arrange(runs)
    rows = len(table.rows)
    if rows > _MOST_ROWS or rows * len(table.columns) > _MOST_CELLS:
        console.print(plain("\n".join(stack_lines(table))), soft_wrap=True)
    elif rows:
        for columns in _pages(table, console.width if console.is_terminal else 160):
            console.print(_drawn(table, columns), width=console.width)
    console.print(plain("\n".join(closing_lines(runs, table))), soft_wrap=True)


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
    stand_in = [f"STAND-IN: {column.stack.stand_in}"] if column.stack.stand_in else []
    return [column.stack.name, *stand_in, *(line[:40] for line in column.versions[:8])]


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
