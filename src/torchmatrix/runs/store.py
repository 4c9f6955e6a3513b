"""Read runs, and find what earlier ones say of today's."""

import json
from pathlib import Path

import msgspec

from torchmatrix.documents import read_json
from torchmatrix.errors import InputError
from torchmatrix.runs.model import Cell, Run, StackResult
from torchmatrix_probe import run_files, verdicts

_RUNS_LOOKED_BACK = 200
_COULD_NOT_RUN = (verdicts.ERROR, verdicts.UNINSTALLABLE)


def read_run(path: Path) -> Run:
    file = path / run_files.LATEST if path.is_dir() else path
    if not file.exists():
        raise InputError(f"{file} does not exist; 'torchmatrix run' writes one")
    return read_json(file, Run, "a torchmatrix run", run_files.FORMAT)


def schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | msgspec.json.schema(Run), indent=1) + "\n"


class History:
    """Each cell's last verdict on this host, for a stack that still asks for the same."""

    def __init__(self, out: Path, host_id: str) -> None:
        self._last: dict[tuple[str, str], dict[str, bool]] = {}
        for file in sorted((out / run_files.HISTORY).glob("*.json"))[-_RUNS_LOOKED_BACK:]:
            try:
                run = read_run(file)
            except InputError:
                continue
            for stack in run.stacks if run.host.id == host_id else ():
                self._last.setdefault((stack.name, stack.fingerprint), {}).update(
                    (cell.id, cell.verdict == verdicts.PASS or cell.lost)
                    for cell in stack.cases
                    if cell.verdict not in _COULD_NOT_RUN
                )

    def is_lost(self, stack: StackResult, cell: Cell) -> bool:
        passed = self._last.get((stack.name, stack.fingerprint), {})
        # A file or folder that skips itself is one row, in place of the cases that it held.
        inside: tuple[str, ...] = ("",) if cell.id == "." else (f"{cell.id}::", f"{cell.id}/")
        if cell.id.endswith("[NOTSET]"):  # pytest's id for an empty list of parameters.
            inside = (cell.id.removesuffix("NOTSET]"),)
        held = (was for case, was in passed.items() if case.startswith(inside))
        return cell.verdict == verdicts.NOT_RUN and (passed.get(cell.id, False) or any(held))
