"""Record which of the project's lines run, and which library names they use. An observer.

Each process appends JSON lines to a file of its own, at once, so that a crash loses nothing. Only
names are written, and never a value other than the name of a keyword or an attribute.
"""

from __future__ import annotations

import ast
import json
import os
import sys
import threading
import time
import weakref
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, Sequence

from torchmatrix_probe.scripts.live_names import Line, steps_by_line

# How often a line is read, since its variables may hold other classes the next time.
_MOST_READINGS = 8
# Before Python 3.12 each call and line costs a little, so tracing ends after this many events in
# which no new line has run.
_MOST_IDLE_EVENTS = 10_000_000
# Reading a frame's variables refreshes the dict that these return.
_READ_THE_LOCALS = frozenset(["locals", "vars", "exec", "eval"])
_PUT_TO_WORK = frozenset(["forward", "__call__", "__iter__", "step", "train"])
# A model's own code, and a DataLoader's, in which whatever a line computes goes on to be compared.
_COMPARED = frozenset(["forward", "fetch"])
_TOOL = 4


class File:
    """One of the project's files."""

    def __init__(self, path: str, name: str) -> None:
        self.name = name
        self.readings: dict[int, int] = {}
        with open(path, "rb") as file:
            self.steps, self.partial = steps_by_line(ast.parse(file.read()))


class Tracer:
    """Reads each of the project's lines the first few times that it runs."""

    def __init__(self, folder: str, project: str, watched: Sequence[Sequence[Any]]) -> None:
        self._folder, self._project = folder, os.path.join(os.path.realpath(project), "")
        self._watched = set(map(tuple, watched))
        self._files: dict[str, File | None] = {}
        self._written: set[str] = set()
        # The objects that watched lines made, by id, until they are first put to work.
        self._made: dict[int, tuple[Any, str, int]] = {}
        self._idle = 0
        self._has_run_a_model = False

    def file_of(self, code: CodeType) -> File | None:
        """The project's file that this code is from, if it is from one."""
        name = code.co_filename
        if name not in self._files:
            self._files[name], path = None, os.path.realpath(name)
            if path.startswith(self._project) and "-packages/" not in path:
                with suppress(Exception):
                    self._files[name] = File(path, path[len(self._project) :])
        return self._files[name]

    def on_start(self, frame: FrameType) -> None:
        """Note when a watched line makes an object, and when that object is put to work."""
        code, caller = frame.f_code, frame.f_back
        if not code.co_argcount:
            return
        if code.co_name == "__init__":
            file = caller and self.file_of(caller.f_code)
            if caller and file and (file.name, caller.f_lineno) in self._watched:
                made = frame.f_locals[code.co_varnames[0]]
                with suppress(TypeError):
                    self._made[id(made)] = weakref.ref(made), file.name, caller.f_lineno
        elif self._made and _READ_THE_LOCALS.isdisjoint(code.co_names):
            used = frame.f_locals.get(code.co_varnames[0])
            reference, name, line = self._made.pop(id(used), (None, "", 0))
            if reference and reference() is used:
                self._write(type="worked", file=name, line=line)

    def on_line(self, frame: FrameType, file: File, number: int) -> bool:
        """Read a line that is about to run. Returns whether it is to be read again."""
        count = file.readings[number] = file.readings.get(number, 0) + 1
        steps = file.steps.get(number, ())
        place = {"file": file.name, "line": number}
        if count == 1:
            self._idle = 0
        if count == 1 and steps:
            test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
            how = {"is_whole": number not in file.partial, "follows_a_model": self._follows(frame)}
            self._write(type="ran", time=time.time(), test=test, **how, **place)
        if steps and _READ_THE_LOCALS.isdisjoint(frame.f_code.co_names):
            # torch.compile would take the reading for a part of the user's function.
            compiler = sys.modules.get("torch._C._dynamo.eval_frame")
            earlier = compiler and compiler.set_eval_frame(None)
            try:
                line = Line(frame)
                for node in steps:
                    with suppress(Exception):  # An object that resists being inspected.
                        for use in line.uses(node):
                            self._write(type="used", **place, **use)
                line.close()
            finally:
                if compiler:
                    compiler.set_eval_frame(earlier)
        return bool(steps) and count < _MOST_READINGS

    def _note_a_model(self, code: CodeType) -> None:
        self._has_run_a_model |= "/transforms/" not in code.co_filename

    def _follows(self, frame: FrameType | None) -> bool:
        """Whether a model has run, and this frame is outside any, so it may use the output."""
        while frame and frame.f_code.co_name not in _COMPARED:
            frame = frame.f_back
        return self._has_run_a_model and not frame

    def _write(self, **record: Any) -> None:
        text = json.dumps(record)
        if text not in self._written:
            self._written.add(text)
            with suppress(OSError), open(f"{self._folder}/{os.getpid()}.jsonl", "a") as file:
                file.write(f"{text}\n")

    def monitor(self, monitoring: Any) -> None:
        """From Python 3.12. An event that is done with is switched off, and costs nothing."""

        def started(code: CodeType, offset: int) -> Any:
            if code.co_name == "forward":
                self._note_a_model(code)
            if self.file_of(code):
                monitoring.set_local_events(_TOOL, code, monitoring.events.LINE)
            elif self._watched and (code.co_name == "__init__" or code.co_name in _PUT_TO_WORK):
                return self.on_start(sys._getframe(1))
            return monitoring.DISABLE

        def reached(code: CodeType, number: int) -> Any:
            file = self.file_of(code)
            is_wanted = file and self.on_line(sys._getframe(1), file, number)
            return None if is_wanted else monitoring.DISABLE

        monitoring.use_tool_id(_TOOL, "torchmatrix")
        monitoring.register_callback(_TOOL, monitoring.events.PY_START, started)
        monitoring.register_callback(_TOOL, monitoring.events.LINE, reached)
        monitoring.set_events(_TOOL, monitoring.events.PY_START)

    def trace(self) -> None:
        """Before Python 3.12."""
        files = self._files
        starts = {"__init__", *_PUT_TO_WORK} if self._watched else set()

        def started(frame: FrameType, event: str, argument: Any) -> Any:
            self._idle += 1
            code = frame.f_code
            if code.co_name == "forward":
                self._note_a_model(code)
            if self._idle > _MOST_IDLE_EVENTS:
                stop()
            elif files.get(code.co_filename, True) and self.file_of(code):
                is_readable = _READ_THE_LOCALS.isdisjoint(code.co_names)
                return _leaving(frame, reached) if is_readable else None
            elif code.co_name in starts:
                self.on_start(frame)
                return _leaving(frame, None)
            return None

        def reached(frame: FrameType, event: str, argument: Any) -> Any:
            self._idle += 1
            file = files[frame.f_code.co_filename]
            if self._idle > _MOST_IDLE_EVENTS:
                stop()
            elif file and event == "line" and file.readings.get(frame.f_lineno, 0) < _MOST_READINGS:
                self.on_line(frame, file, frame.f_lineno)
            return _leaving(frame, reached)

        def stop() -> None:
            self._write(type="stopped")
            sys.settrace(None)

        threading.settrace(started)
        sys.settrace(started)


def _leaving(frame: FrameType, result: Any) -> Any:
    """Renew the copy of a frame's variables, which Python writes back after a trace function.

    An old copy would undo what another thread has since assigned to a closure's variable.
    """
    if frame.f_code.co_cellvars or frame.f_code.co_freevars:
        frame.f_locals  # noqa: B018
    return result


def install(folder: str, project: str, watched: Sequence[Sequence[Any]] = ()) -> None:
    """Start to record. For the `watched` lines, also record whether their objects are used."""
    tracer = Tracer(folder, project, watched)
    if hasattr(sys, "monitoring"):
        tracer.monitor(sys.monitoring)
    else:
        tracer.trace()
