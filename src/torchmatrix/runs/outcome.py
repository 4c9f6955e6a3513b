"""What a run amounts to: what there is to act on, and the exit code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from torchmatrix import errors
from torchmatrix.runs.model import SET_UP, Cell, Run, StackResult
from torchmatrix_probe import verdicts

_UNMEASURED = (verdicts.NOT_RUN, verdicts.ERROR)


@dataclass(frozen=True)
class Concern:
    exit_code: int
    stack: str
    case: str
    text: str

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.stack, self.case, self.text]))


def accepted_reason(cell: Cell, accepted: Mapping[str, str]) -> str | None:
    """Only `*` is special in a pattern, since ids hold brackets."""
    if cell.verdict == verdicts.ERROR or (cell.verdict == verdicts.PASS and not cell.surprise):
        return None
    for pattern, reason in accepted.items():
        if re.fullmatch(".*".join(map(re.escape, re.split(r"\*+", pattern))), cell.id):
            return reason
    return None


def concerns(run: Run) -> list[Concern]:
    found = [concern for stack in run.stacks for concern in _of_stack(stack)]
    if not found and not any(map(_measured_anything, run.stacks)):
        why = "no case could run" if any(s.cases for s in run.stacks) else "no case was selected"
        why = why if run.stacks else "every stack was dropped"
        found.append(Concern(errors.COULD_NOT_TELL, "", "", f"nothing was measured: {why}"))
    return found


def exit_code(run: Run) -> int:
    return max((concern.exit_code for concern in concerns(run)), default=errors.NOTHING_TO_ACT_ON)


def _of_stack(stack: StackResult) -> list[Concern]:
    if stack.problem:
        if stack.cases and stack.cases[-1].accepted:
            return _of_cells(stack)
        blamed = stack.problem.verdict == verdicts.UNINSTALLABLE
        text = f"{stack.problem.verdict}: {stack.problem.message}"
        return [Concern(errors.FINDING if blamed else errors.COULD_NOT_TELL, stack.name, "", text)]
    found = _of_cells(stack)
    if stack.required and not found and not _measured_anything(stack):
        text = "this stack is required, and no case ran on it"
        found.append(Concern(errors.COULD_NOT_TELL, stack.name, "", text))
    return found


def _of_cells(stack: StackResult) -> list[Concern]:
    by_id = {cell.id: cell for cell in stack.cases}
    return [
        Concern(concern[0], stack.name, cell.id, concern[1])
        for cell in stack.cases
        # Accepting a failure accepts what it blocks.
        if not by_id.get(cell.blocked_by or "", cell).accepted
        and (concern := _of_cell(cell, stack))
    ]


def _of_cell(cell: Cell, stack: StackResult) -> tuple[int, str] | None:
    said = f"{cell.verdict}: {cell.message}"
    if cell.accepted:
        return None
    if cell.verdict == verdicts.ERROR:
        return errors.COULD_NOT_TELL, said
    if cell.lost:
        return errors.COULD_NOT_TELL, f"it passed before on this host, and now is {said}"
    if cell.verdict == verdicts.NOT_RUN:
        # A project that this host cannot set up leaves all its tests unchecked.
        return (errors.COULD_NOT_TELL, said) if cell.id == SET_UP else None
    if cell.surprise:
        passed = cell.verdict == verdicts.PASS
        return errors.FINDING, "passes, but was expected to fail" if passed else said
    if stack.required and cell.verdict != verdicts.PASS:
        return errors.FINDING, f"not accepted on a required stack: {said}"
    return None


def _measured_anything(stack: StackResult) -> bool:
    return any(cell.verdict not in _UNMEASURED and cell.id != SET_UP for cell in stack.cases)
