"""Progress on stderr: a live line on a terminal, plain lines in a pipe."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.status import Status
from rich.text import Text

from torchmatrix.report.terminal import plain, verdict_text
from torchmatrix.results.model import Cell
from torchmatrix.run.column import Column
from torchmatrix_probe.records import verdicts


def console(*, stderr: bool = False) -> Console:
    unstyled = bool(os.environ.get("NO_COLOR"))
    made = Console(stderr=stderr, color_system=None if unstyled else "auto", highlight=False)
    if not made.is_terminal:
        made.width = 200
    return made


class TerminalProgress:
    def __init__(self, shown_on: Console, status: Status | None) -> None:
        self._console = shown_on
        self._status = status
        self._printing = threading.Lock()
        self._count, self._is_live = 0, True
        # How many of each stack's cells have had their line.
        self._shown: dict[str, int] = {}

    def tell(self, text: str) -> None:
        """What is happening now. A case's own line follows, so a log has no need of it."""
        if self._status:
            self._status.update(plain(text))
        if not text.startswith("running "):
            self.say(f"  {text}", "dim")

    def say(self, text: str, style: str = "") -> None:
        self._console.print(plain(text, style), soft_wrap=True)

    def expect(self, stacks: int, jobs: int) -> None:
        self._count, self._is_live = stacks, 1 in (stacks, jobs)

    def show_cell(self, column: Column, cell: Cell) -> None:
        """Stacks that run side by side are each shown whole, as they end."""
        with self._printing:
            if self._is_live:
                self._show(column)

    def end_stack(self, column: Column) -> None:
        result = column.result
        with self._printing:
            self._show(column)
            if recalled := sum(bool(cell.measured) for cell in result.cases):
                self.say(f"  {recalled} from the result cache; --fresh measures them again", "dim")
            for note in result.notes:
                self.say(f"  note: {note}")
            if result.problem:
                self.say(f"  {result.problem.verdict}: {result.problem.message}")

    def _show(self, column: Column) -> None:
        stack, result = column.stack, column.result
        if stack.name not in self._shown:
            self._shown[stack.name] = 0
            stand_in = f" (with the stand-in {stack.stand_in})" if stack.stand_in else ""
            self.say(f"[{len(self._shown)}/{self._count}] {stack.name}{stand_in}", "bold")
        news = result.cases[self._shown[stack.name] :]
        self._shown[stack.name] = len(result.cases)
        lines = [_line(cell) for cell in news if not cell.measured]
        if lines and not (column.is_recalled or result.problem):
            self._console.print(Text("\n").join(lines), soft_wrap=True)


def _line(cell: Cell) -> Text:
    verdict = verdict_text(cell)
    verdict.pad_right(max(0, 13 - len(verdict)))
    why = f"  ({cell.message})" if cell.verdict == verdicts.NOT_RUN else ""
    return Text.assemble("  ", verdict, "  ", plain(cell.id), plain(why, "dim"))


@contextmanager
def terminal_progress() -> Iterator[TerminalProgress]:
    shown_on = console(stderr=True)
    if shown_on.is_terminal and not os.environ.get("NO_COLOR"):
        with shown_on.status("") as status:
            yield TerminalProgress(shown_on, status)
    else:
        yield TerminalProgress(shown_on, None)
