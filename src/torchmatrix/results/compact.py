"""The published form of a stack, which says once, in `case_defaults`, what its cells share."""

import shlex
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from torchmatrix.results.model import Cell, Run, StackResult
from torchmatrix_probe.records.case_id import CaseId

KEY = "case_defaults"

_Value = TypeVar("_Value", str, bool)
_DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(Cell)}
# The same ids come again on every stack.
_quoted = lru_cache(maxsize=4096)(shlex.quote)
_parsed = lru_cache(maxsize=4096)(CaseId.parse)


class _Shared(Struct):
    """None stands for a key that the file leaves out."""

    repeat: str | None = None
    measured: str | None = None
    forked: bool | None = None


class _Stack(Struct):
    cases: list[_Shared]
    case_defaults: _Shared | None = None


class Omissions(Struct):
    """A run's file, read only for what its cells leave to their stack."""

    stacks: list[_Stack]

    def fill_in(self, run: Run) -> Run:
        """Give each cell of `run` the values that its file left to the stack."""
        for stack, stored in zip(run.stacks, self.stacks, strict=False):
            if not (shared := stored.case_defaults):
                continue
            for cell, own in zip(stack.cases, stored.cases, strict=False):
                if own.repeat is None:
                    cell.repeat = repeat_of(shared.repeat or "", stack.name, cell.id)
                if own.measured is None:
                    cell.measured = shared.measured or ""
                if own.forked is None:
                    cell.forked = bool(shared.forked)
        return run


def compact(stack: StackResult) -> dict[str, Any]:
    """A stack's fields as published, with what its cells share moved to `case_defaults`."""
    command = usual_command(stack)
    shared = {
        "repeat": command,
        "measured": _commonest((cell.measured for cell in stack.cases), ""),
        "forked": _commonest((cell.forked for cell in stack.cases), False),
    }
    implied = _DEFAULTS | shared
    cells = []
    for cell in stack.cases:
        implied["repeat"] = repeat_of(command, stack.name, cell.id)
        cells.append(_differences(cell, implied))
    # `selects_writers` is part of the published format, and is always true.
    first = {"name": stack.name, KEY: shared | {"selects_writers": True}}
    return first | msgspec.structs.asdict(stack) | {"cases": cells}


def usual_command(stack: StackResult) -> str:
    """What most of its cells' commands have before `--case`."""
    return _commonest((cell.repeat.rpartition(" --case ")[0] for cell in stack.cases), "")


def repeat_of(command: str, stack: str, case_id: str) -> str:
    """The command that repeats one cell. It also selects the stack whose file the case reads."""
    if not command:
        return ""
    writer = _parsed(case_id).writer
    also = f" {shlex.quote(writer)}" if writer and writer != stack else ""
    return f"{command}{also} --case {_quoted(case_id)}"


def _differences(cell: Cell, implied: dict[str, Any]) -> dict[str, Any]:
    fields = msgspec.structs.asdict(cell)
    return {key: value for key, value in fields.items() if value != implied[key]}


def _commonest(values: Iterable[_Value], otherwise: _Value) -> _Value:
    return next((value for value, _ in Counter(values).most_common(1)), otherwise)
