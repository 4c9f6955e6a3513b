"""The published form of a stack, which says once, in `case_defaults`, what its cells share."""

import shlex
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from torchmatrix.results.model import Cell, Run, StackResult

KEY = "case_defaults"

_Value = TypeVar("_Value", str, bool)
_DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(Cell)}
# The same ids come again on every stack.
_quoted = lru_cache(maxsize=4096)(shlex.quote)


class _Shared(Struct):
    """None stands for a key that the file leaves out."""

    repeat: str | None = None
    measured: str | None = None
    forked: bool | None = None


class _Defaults(_Shared):
    # Files from before this key spell out the command of a cell that reads another stack's file.
    selects_writers: bool = False


class _Stack(Struct):
    cases: list[_Shared]
    case_defaults: _Defaults | None = None


class Omissions(Struct):
    """A run's file, read only for what its cells leave to their stack."""

    stacks: list[_Stack]

    def fill_in(self, run: Run) -> Run:
        for stack, stored in zip(run.stacks, self.stacks, strict=False):
            if not (shared := stored.case_defaults):
                continue
            name = stack.name if shared.selects_writers else ""
            for cell, own in zip(stack.cases, stored.cases, strict=False):
                if own.repeat is None:
                    cell.repeat = repeat_of(shared.repeat or "", name, cell.id)
                if own.measured is None:
                    cell.measured = shared.measured or ""
                if own.forked is None:
                    cell.forked = bool(shared.forked)
        return run


def compact(stack: StackResult) -> dict[str, Any]:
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
    first = {"name": stack.name, KEY: shared | {"selects_writers": True}}
    return first | msgspec.structs.asdict(stack) | {"cases": cells}


def usual_command(stack: StackResult) -> str:
    """What most of its cells' commands have before `--case`."""
    return _commonest((cell.repeat.rpartition(" --case ")[0] for cell in stack.cases), "")


def repeat_of(command: str, stack: str, case_id: str) -> str:
    """A case that reads needs its writer selected too."""
    _, at, writer = case_id.rpartition("@")
    if at and command and stack and writer != stack:
        command = f"{command} {shlex.quote(writer)}"
    return derived_repeat(command, case_id)


def derived_repeat(command: str, case_id: str) -> str:
    return f"{command} --case {_quoted(case_id)}" if command else ""


def _differences(cell: Cell, implied: dict[str, Any]) -> dict[str, Any]:
    fields = msgspec.structs.asdict(cell)
    return {key: value for key, value in fields.items() if value != implied[key]}


def _commonest(values: Iterable[_Value], otherwise: _Value) -> _Value:
    return next((value for value, _ in Counter(values).most_common(1)), otherwise)
