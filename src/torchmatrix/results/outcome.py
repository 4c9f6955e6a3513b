"""What a run amounts to: what there is to act on, and the exit code."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from torchmatrix import errors
from torchmatrix.results.gpus import gpu_stacks, idle_runners, without_a_gpu_case
from torchmatrix.results.model import SET_UP, Cell, MissingShard, Run, StackResult
from torchmatrix.results.origins import Origins
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.reasons import Reason

_UNMEASURED = (verdicts.NOT_RUN, verdicts.ERROR)
_MOST_NAMES = 5


@dataclass(frozen=True)
class Concern:
    exit_code: int
    stack: str
    case: str
    text: str

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.stack, self.case, self.text]))


def accepted_reason(cell: Cell, accepted: Mapping[str, str]) -> str | None:
    """The matrix's reason for accepting a cell, if any. Only `*` is special in a pattern."""
    if cell.verdict == verdicts.ERROR or (cell.verdict == verdicts.PASS and not cell.surprise):
        return None
    for pattern, reason in accepted.items():
        if re.fullmatch(".*".join(map(re.escape, re.split(r"\*+", pattern))), cell.id):
            return reason
    return None


def concerns(run: Run) -> list[Concern]:
    """Everything in a run that needs attention, each with the exit code that it causes."""
    found = [_of_missing(shard) for shard in run.missing]
    # The placeholder stacks of a missing shard are covered by that shard's concern.
    stacks = [stack for stack in run.stacks if stack.part or not run.missing]
    found += [concern for stack in stacks for concern in _of_stack(stack, run)]
    if run.parts:
        found += [concern for stack in stacks for concern in _of_other_hosts(stack, run)]
    if run.require_gpu:
        found += _of_gpus(run)
    if not found and not any(map(_measured_anything, run.stacks)) and not _is_spare_shard(run):
        why = "no case could run" if any(s.cases for s in run.stacks) else "no case was selected"
        why = why if run.stacks else "every stack was dropped"
        found.append(Concern(errors.COULD_NOT_TELL, "", "", f"nothing was measured: {why}"))
    return found


def exit_code(run: Run) -> int:
    """The highest exit code among the run's concerns."""
    return max((concern.exit_code for concern in concerns(run)), default=errors.NOTHING_TO_ACT_ON)


def only_errors(run: Run) -> str:
    """The first error of a run that has no verdict at all, or else nothing."""
    if any(map(_measured_anything, run.stacks)):
        return ""
    cells = ((stack, cell) for stack in run.stacks for cell in stack.cases)
    return next((f"{s.name}: {c.message}" for s, c in cells if c.verdict == verdicts.ERROR), "")


def first_few(names: Iterable[str]) -> str:
    """The first five different names, and how many more there are."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _MOST_NAMES} more" if distinct[_MOST_NAMES:] else ""
    return ", ".join(distinct[:_MOST_NAMES]) + more


def _of_missing(shard: MissingShard) -> Concern:
    stacks = first_few(shard.stacks) or "no stack"
    text = f"shard {shard.name} ({stacks}) is missing: {shard.reason}"
    return Concern(errors.COULD_NOT_TELL, "", "", text)


def _is_spare_shard(run: Run) -> bool:
    """There were more shards than stacks, and the others have them all."""
    shards = run.shardings[0].shards if run.shard and run.shardings else {}
    return bool(run.shard and shards.get(run.shard.name) == [] and any(shards.values()))


def _of_gpus(run: Run) -> list[Concern]:
    if not gpu_stacks(run):
        text = "a GPU is required, and no stack is tagged gpu or holds a CUDA build of torch"
        return [Concern(errors.COULD_NOT_TELL, "", "", text)]
    # A stack that could not be built has a concern of its own, unless that is accepted.
    unbuilt = {stack.name for stack in run.stacks if stack.problem}
    found = [
        Concern(errors.COULD_NOT_TELL, name, "", f"this GPU stack ran no GPU case: {why}")
        for name, why in without_a_gpu_case(run).items()
        if name not in unbuilt
    ]
    return found or [
        Concern(errors.COULD_NOT_TELL, "", "", f"the runners labelled {label} ran no GPU case")
        for label in idle_runners(run)
    ]


def _of_other_hosts(stack: StackResult, run: Run) -> list[Concern]:
    """One for each thing said, since a host that broke down says the same of every case."""
    if stack.problem:
        return []
    accepted = {c.id for cell in stack.cases for c in (cell, *cell.others) if c.accepted}
    found: dict[str, Concern] = {}
    for cell in (other for shown in stack.cases for other in shown.others):
        if cell.blocked_by not in accepted and (concern := _of_cell(cell, stack, run)):
            gpus = Origins(run).of(stack, cell).host.gpus
            text = f"on another host ({gpus[0].name if gpus else 'no GPU'}): {concern[1]}"
            found.setdefault(text, Concern(concern[0], stack.name, cell.id, text))
    return list(found.values())


def _of_stack(stack: StackResult, run: Run) -> list[Concern]:
    if stack.problem:
        said = (stack.problem.verdict, stack.problem.message)
        if any(cell.accepted and (cell.verdict, cell.message) == said for cell in stack.cases):
            return _of_cells(stack, run)
        blamed = stack.problem.verdict == verdicts.UNINSTALLABLE
        text = f"{stack.problem.verdict}: {stack.problem.message}"
        return [Concern(errors.FINDING if blamed else errors.COULD_NOT_TELL, stack.name, "", text)]
    found = _of_cells(stack, run)
    if stack.required and not found and not _measured_anything(stack):
        text = "this stack is required, and no case ran on it"
        found.append(Concern(errors.COULD_NOT_TELL, stack.name, "", text))
    return found


def _of_cells(stack: StackResult, run: Run) -> list[Concern]:
    by_id = {cell.id: cell for cell in stack.cases}
    return [
        Concern(concern[0], stack.name, cell.id, concern[1])
        for cell in stack.cases
        # Accepting a failure accepts what it blocks.
        if not by_id.get(cell.blocked_by or "", cell).accepted
        and (concern := _of_cell(cell, stack, run))
    ]


def _of_cell(cell: Cell, stack: StackResult, run: Run) -> tuple[int, str] | None:
    said = f"{cell.verdict}: {cell.message}"
    if cell.accepted:
        return None
    if cell.verdict == verdicts.ERROR:
        return errors.COULD_NOT_TELL, said
    if cell.lost:
        where = "" if run.parts else " on this host"
        return errors.COULD_NOT_TELL, f"it passed before{where}, and now is {said}"
    if cell.verdict == verdicts.NOT_RUN:
        # A project that this host cannot set up leaves all its tests unchecked.
        is_unchecked = cell.id == SET_UP or cell.reason is Reason.NO_STACK
        return (errors.COULD_NOT_TELL, said) if is_unchecked else None
    if cell.surprise:
        passed = cell.verdict == verdicts.PASS
        return errors.FINDING, "passes, but was expected to fail" if passed else said
    if stack.required and cell.verdict != verdicts.PASS:
        return errors.FINDING, f"not accepted on a required stack: {said}"
    return None


def _measured_anything(stack: StackResult) -> bool:
    return any(cell.verdict not in _UNMEASURED and cell.id != SET_UP for cell in stack.cases)
