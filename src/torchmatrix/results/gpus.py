"""Which stacks are meant for a GPU, and whether they met one."""

from collections import Counter

from torchmatrix.results.model import Cell, Run, StackResult
from torchmatrix.results.origins import is_same_night
from torchmatrix.results.plan_file import runner_of
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.reasons import Reason

GPU_TAG = "gpu"

_RAN = (verdicts.PASS, verdicts.FLAKY, *verdicts.FAILURES)


def gpu_stacks(run: Run) -> list[StackResult]:
    """The stacks tagged `gpu`, or if none is, those with a CUDA build of torch."""
    tagged = [stack for stack in run.stacks if GPU_TAG in stack.tags]
    return tagged or [stack for stack in run.stacks if _has_cuda(stack)]


def _has_cuda(stack: StackResult) -> bool:
    cuda = stack.torch.cuda if stack.torch else stack.lock and stack.lock.cuda
    return cuda not in (None, "", "cpu")


def without_a_gpu_case(run: Run) -> dict[str, str]:
    """Each GPU stack that ran no GPU case that night, and why not."""
    gpu_rows = {row.id for row in run.cases if row.gpus}
    tonight = _parts_of_the_night(run)
    found = {}
    for stack in gpu_stacks(run):
        cells = [c for cell in stack.cases if cell.id in gpu_rows for c in (cell, *cell.others)]
        ran = [cell for cell in cells if cell.verdict in _RAN]
        if not any(not cell.measured and (cell.part or stack.part) in tonight for cell in ran):
            found[stack.name] = "its GPU verdicts are from an earlier run" if ran else _why(cells)
    return found


def count_gpu_cells(run: Run) -> int:
    """How many GPU verdicts one host's run measured, not counting cached ones."""
    gpu_rows = {row.id for row in run.cases if row.gpus}
    cells = (cell for stack in run.stacks for cell in stack.cases if cell.id in gpu_rows)
    return sum(cell.verdict in _RAN and not cell.measured for cell in cells)


def idle_runners(run: Run) -> list[str]:
    """The runner labels whose shards ran no GPU case."""
    parts = [(runner_of(part.shard.name), part.gpu_cells) for part in run.parts if part.shard]
    busy = {label for label, count in parts if count != 0}
    return sorted({label for label, _ in parts if label} - busy)


def _why(cells: list[Cell]) -> str:
    # Runs of the first release store no reason. There, most GPU cases give the one that matters.
    about_gpus = [cell for cell in cells if cell.reason is Reason.NO_GPU]
    messages = Counter(cell.message for cell in about_gpus or cells)
    return messages.most_common(1)[0][0] if messages else "none was selected"


def _parts_of_the_night(run: Run) -> set[str]:
    """Those that started near the newest, and those of its plan file, however long they queued."""
    if not run.parts:
        return {""}
    newest = max(run.parts, key=lambda part: part.started)
    from_files = {sharding.id for sharding in run.shardings if sharding.planned}
    plan = newest.shard.sharding if newest.shard and newest.shard.sharding in from_files else None
    return {
        part.id
        for part in run.parts
        if (part.shard and part.shard.sharding == plan)
        or is_same_night(part.started, newest.started)
    }
