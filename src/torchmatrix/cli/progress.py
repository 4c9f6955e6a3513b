"""Progress on stderr: a line for each step and each stack, and on a terminal a spinner too."""

import argparse
import os
import threading
from contextlib import closing
from dataclasses import replace

from rich.console import Console
from rich.text import Text

from torchmatrix.cli.shared import toolbox
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.report.terminal import plain, stack_totals, verdict_text
from torchmatrix.results.model import Cell
from torchmatrix.run.column import Column
from torchmatrix_probe.records import verdicts


def console(*, stderr: bool = False) -> Console:
    """A console that honours NO_COLOR, and that is wide in a pipe."""
    unstyled = bool(os.environ.get("NO_COLOR"))
    made = Console(stderr=stderr, color_system=None if unstyled else "auto", highlight=False)
    if not made.is_terminal:
        made.width = 200
    return made


class TerminalProgress:
    """Prints a run's progress. With `verbose`, each case gets a line as it ends."""

    def __init__(self, shown_on: Console, verbose: bool = False) -> None:
        self._console, self._verbose = shown_on, verbose
        has_spinner = shown_on.is_terminal and not os.environ.get("NO_COLOR")
        self._spinner = shown_on.status("") if has_spinner else None
        self._printing = threading.Lock()
        self._count, self._is_one_at_a_time = 0, True
        # For each stack that has had its heading, how many of its cells have been printed.
        self._shown: dict[str, int] = {}

    def toolbox(self, arguments: argparse.Namespace) -> Toolbox:
        """The tools for a command, which report their steps here."""
        return replace(toolbox(arguments, self.tell), status=self.status)

    def status(self, text: str) -> None:
        """Show the text beside the spinner, if there is one."""
        if self._spinner:
            self._spinner.update(plain(text))
            # Not sooner: it starts a thread, and a process with two cannot mount an overlay.
            self._spinner.start()

    def tell(self, text: str) -> None:
        """Print a step that is starting, and show it beside the spinner."""
        self.status(text)
        self.say(f"  {text}", "dim")

    def say(self, text: str, style: str = "") -> None:
        """Print a line."""
        self._console.print(plain(text, style), soft_wrap=True)

    def expect(self, stacks: int, jobs: int) -> None:
        """Note how many stacks will run, and how many may run at once."""
        self._count, self._is_one_at_a_time = stacks, 1 in (stacks, jobs)

    def show_cell(self, column: Column, cell: Cell) -> None:
        """Print a case that has ended, unless its line would be mixed with another stack's."""
        if self._verbose and self._is_one_at_a_time:
            with self._printing:
                self._print_cases(column)

    def end_stack(self, column: Column) -> None:
        """Print the totals of a stack that has ended, with its notes and its problem."""
        result = column.result
        with self._printing:
            if self._verbose:
                self._print_cases(column)
                self.say(f"  {stack_totals(result)}")
            else:
                self.say(f"{self._heading(column)}: {stack_totals(result)}")
            for note in result.notes:
                self.say(f"  note: {note}")
            if result.problem:
                self.say(f"  {result.problem.verdict}: {result.problem.message}")

    def close(self) -> None:
        """Remove the spinner."""
        if self._spinner:
            self._spinner.stop()

    def _heading(self, column: Column) -> str:
        self._shown[column.stack.name] = 0
        return f"[{len(self._shown)}/{self._count}] {column.stack.name}"

    def _print_cases(self, column: Column) -> None:
        name, cells = column.stack.name, column.result.cases
        if name not in self._shown:
            self.say(self._heading(column), "bold")
        unprinted = cells[self._shown[name] :]
        self._shown[name] = len(cells)
        if unprinted and not column.result.problem:
            self._console.print(Text("\n").join(map(_line, unprinted)), soft_wrap=True)


def _line(cell: Cell) -> Text:
    verdict = verdict_text(cell)
    verdict.pad_right(max(0, 13 - len(verdict)))
    why = f"  ({cell.message})" if cell.verdict == verdicts.NOT_RUN else ""
    cached = "  (from cache)" if cell.measured else ""
    return Text.assemble("  ", verdict, "  ", plain(cell.id), plain(why + cached, "dim"))


def terminal_progress(*, verbose: bool = False) -> "closing[TerminalProgress]":
    """Progress on stderr, for the length of a `with` block."""
    return closing(TerminalProgress(console(stderr=True), verbose))
