"""The line of the project's own code that a call came from."""

from __future__ import annotations

import ast
import os
import sys
import warnings
from bisect import bisect_right
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


class Place(NamedTuple):
    """A statement of the project, or with no `file` a place outside it."""

    file: str = ""
    line: int = 0
    # How many statements precede it, other than imports. `check --fix` does not change that.
    number: int = 0

    def __str__(self) -> str:
        return f"{self.file}#{self.number}"


class Places:
    """Finds places in the project at `root`, for a process that began in the folder `start`."""

    def __init__(self, root: str, start: str) -> None:
        self._root, self._start = os.path.join(os.path.realpath(root), ""), start
        self._files: dict[str, tuple[str, list[int]] | None] = {}

    def here(self) -> Place:
        """The project's innermost statement. Pythons differ on which of its lines a call has."""
        frame: Any = sys._getframe(1)
        while frame:
            name = frame.f_code.co_filename
            if name not in self._files:
                self._files[name] = self._read(name)
            known = self._files[name]
            if known:
                file, starts = known
                number = bisect_right(starts, frame.f_lineno or 0) - 1
                return Place(file, starts[number], number)
            frame = frame.f_back
        return Place()

    def _read(self, name: str) -> tuple[str, list[int]] | None:
        path = os.path.realpath(os.path.join(self._start, name))
        file = path[len(self._root) :]
        if path.startswith(self._root) and "-packages/" not in file and "_probe/" not in file:
            with suppress(OSError, SyntaxError, ValueError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                nodes = ast.walk(ast.parse(Path(path).read_bytes()))
                statements = (it for it in nodes if isinstance(it, ast.stmt))
                imports = (ast.Import, ast.ImportFrom)
                lines = {it.lineno for it in statements if not isinstance(it, imports)}
                return file, sorted({0, *lines})
        return None
