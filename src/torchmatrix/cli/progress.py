"""Progress on stderr: a live line on a terminal, plain lines in a pipe."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.status import Status
from rich.text import Text

from torchmatrix.reports.terminal import plain, verdict_text
from torchmatrix.runs.model import Cell, StackResult
from torchmatrix.stacks.model import Stack
from torchmatrix_probe import verdicts
from torchmatrix_probe.redaction import without_credentials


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

    def tell(self, text: str) -> None:
        """What is happening now. A case's own line follows, so a log has no need of it."""
        if self._status:
            self._status.update(plain(text))
        if not text.startswith("running "):
            self.say(f"  {text}", "dim")

    def say(self, text: str, style: str = "") -> None:
        self._console.print(plain(without_credentials(text), style), soft_wrap=True)

    def start_stack(self, stack: Stack, position: int, count: int) -> None:
        stand_in = f" (with the stand-in {stack.stand_in})" if stack.stand_in else ""
        self.say(f"[{position}/{count}] {stack.name}{stand_in}", "bold")

    def show_cell(self, cell: Cell) -> None:
        verdict = verdict_text(cell)
        verdict.pad_right(max(0, 13 - len(verdict)))
        why = f"  ({cell.message})" if cell.verdict == verdicts.NOT_RUN else ""
        line = Text.assemble("  ", verdict, "  ", plain(cell.id), plain(why, "dim"))
        self._console.print(line, soft_wrap=True)

    def end_stack(self, result: StackResult) -> None:
        for note in result.notes:
            self.say(f"  note: {note}")
        if result.problem:
            self.say(f"  {result.problem.verdict}: {result.problem.message}")


@contextmanager
def terminal_progress() -> Iterator[TerminalProgress]:
    shown_on = console(stderr=True)
    if shown_on.is_terminal and not os.environ.get("NO_COLOR"):
        with shown_on.status("") as status:
            yield TerminalProgress(shown_on, status)
    else:
        yield TerminalProgress(shown_on, None)
