"""How a case's process tells its supervisor what happened: one JSON object to a line.

A bare case loads this module, so it imports little until the case is over.
"""

from __future__ import annotations

import os
import threading

# Bound now: tests often patch `open` and `os`, and a report must get through all the same.
from os import close, getpid, write
from os import open as open_descriptor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LONGEST_TEXT = 32_000


class ProcessDied(Exception):
    """A process of the case was ended by a signal, which makes the verdict a crash."""


class Channel:
    def __init__(self) -> None:
        # Taken out of the variables, so that a pytest started by the case cannot write here.
        self._path = os.environ.pop("TORCHMATRIX_EVENTS")
        self._pid = getpid()
        self.node = ""
        self._report_exceptions_in_threads()

    def send(self, event: str, **fields: object) -> None:
        """Append one event about the current node."""
        if getpid() != self._pid:  # A fork that ran past the end of its case.
            return
        from json import JSONEncoder

        line = JSONEncoder().encode({"event": event, "node": self.node, **fields})
        descriptor = open_descriptor(self._path, os.O_WRONLY | os.O_APPEND)
        write(descriptor, f"{line}\n".encode())
        close(descriptor)

    def send_failure(self, error: BaseException, detail: str = "") -> None:
        """Report an exception, with its causes and its traceback."""
        import traceback

        chain: list[BaseException] = []
        link: BaseException | None = error
        while link is not None and link not in chain:
            chain.append(link)
            link = link.__cause__  # Not the context: that error was handled, and this is a new one.
        texts = [_describe(link) for link in chain]
        if not detail:
            detail = "".join(traceback.format_exception(type(error), error, error.__traceback__))
        self.send(
            "died" if isinstance(error, ProcessDied) else "failed",
            message=headline(texts[0]),
            errors=shorten("\n".join(texts)),
            detail=shorten(detail),
        )

    def _report_exceptions_in_threads(self) -> None:
        # threading.excepthook is missing from Python 3.7, and pytest replaces it.
        start = threading.Thread.start

        def start_watched(thread: threading.Thread) -> None:
            run = thread.run

            def watched() -> None:
                try:
                    run()
                except Exception as error:
                    self.send_failure(error)
                    raise

            thread.run = watched  # type: ignore[method-assign]
            start(thread)

        threading.Thread.start = start_watched  # type: ignore[method-assign,assignment]


def read(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """Return the complete events in a file."""
    import json

    with open(path) as file:
        return [json.loads(line) for line in file if line.endswith("\n")]


def headline(text: str) -> str:
    """The first line that says something: TorchScript's errors start with an empty one."""
    lines = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    return _cut(" ".join(lines[: 2 if lines[0].endswith(":") else 1]), 500)


def shorten(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Leave out the middle of a long text."""
    if len(text) <= longest:
        return text
    half = longest // 2
    start, end = _cut(text, half), _cut(text[::-1], half)[::-1]
    return f"{start}\n[{len(text) - len(start) - len(end)} characters left out]\n{end}"


def _cut(text: str, length: int) -> str:
    """Between lines, or else words, since half of a token would not be recognised as a secret."""
    if len(text) <= length:
        return text
    ends = (text.rfind(gap, max(length // 2, length - 300), length + 1) for gap in "\n ")
    return text[: next((end for end in ends if end > 0), length)]


def _describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}".rstrip(": ")
    except Exception:
        return type(error).__name__
