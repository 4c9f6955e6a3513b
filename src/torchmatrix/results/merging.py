"""Several runs as one. Their order does not matter, and a merged run may be merged again."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from torchmatrix.files import digest
from torchmatrix.results import merged_columns
from torchmatrix.results.gpus import count_gpu_cells
from torchmatrix.results.model import (
    ENVIRONMENT,
    Cell,
    MissingShard,
    Part,
    Problem,
    Run,
    Shard,
    Sharding,
    StackResult,
)
from torchmatrix.results.origins import is_same_night

Item = TypeVar("Item")

_USE_A_PLAN = "give every shard one --plan, from 'torchmatrix plan'"


def merge_runs(runs: Sequence[Run], require_gpu: bool = False) -> Run:
    """Merge runs into one, which lists their hosts as parts and the shards that are missing."""
    # Where two runs describe one thing, the newer has the last word.
    runs = sorted(runs, key=lambda run: (run.id, run.started))
    parts = _by_key((part.id, part) for run in runs for part in _parts_of(run))
    shardings = _by_key((each.id, each) for run in runs for each in run.shardings)
    stacks = merged_columns.combine([stack for run in runs for stack in _measured_in(run)], parts)
    names = {merged_columns.planned_name(stack) for stack in stacks}
    dropped = _by_key((d.name, d) for run in runs for d in run.dropped if d.name not in names)
    missing = _missing(shardings, parts)
    names |= {each.name for each in dropped}
    awaited = {name: shard for shard in missing for name in shard.stacks}
    stacks += [_never_ran(name, shard) for name, shard in awaited.items() if name not in names]
    stacks.sort(key=lambda stack: merged_columns.natural_order(stack.name))
    measured = {cell.id for stack in stacks for cell in stack.cases}
    rows = _by_key((row.id, row) for run in runs for row in run.cases if row.id in measured)
    newest = max(parts, key=merged_columns.preference, default=None)
    return Run(
        format=1,
        id=_merged_id(parts) if parts else runs[-1].id,
        started=min((part.started for part in parts), default=runs[-1].started),
        torchmatrix=runs[-1].torchmatrix,
        host=newest.host if newest else runs[-1].host,
        failures=_by_key((each.id, each) for run in runs for each in run.failures),
        cases=rows,
        stacks=stacks,
        dropped=dropped,
        shardings=shardings,
        parts=parts,
        missing=missing,
        require_gpu=require_gpu or any(run.require_gpu for run in runs),
        project=next((run.project for run in reversed(runs) if run.project), None),
    )


def is_merged(run: Run) -> bool:
    """Whether a merge made this run. One that was given no shard has no parts."""
    return bool(run.parts or (run.shardings and not run.shard))


def _by_key(pairs: Iterable[tuple[str, Item]]) -> list[Item]:
    found = dict(pairs)
    return [found[key] for key in sorted(found)]


def _parts_of(run: Run) -> list[Part]:
    if is_merged(run):
        return run.parts
    return [Part(run.id, run.started, run.host, run.shard, count_gpu_cells(run))]


def _measured_in(run: Run) -> list[StackResult]:
    if is_merged(run):  # A stack with no part only stands for a missing shard's.
        return [stack for stack in run.stacks if stack.part]
    return [replace(stack, part=run.id) for stack in run.stacks]


def _merged_id(parts: Sequence[Part]) -> str:
    """It sorts by time, as its newest part's does."""
    ids = [part.id for part in parts]
    return f"{ids[-1].partition('-')[0]}-merged-{digest(ids)[:6]}"


def _missing(shardings: Sequence[Sharding], parts: Sequence[Part]) -> list[MissingShard]:
    arrived = {p.shard: p.started for p in sorted(parts, key=lambda p: p.started) if p.shard}
    newest = max(arrived.values(), default="")

    def reason(sharding: Sharding, name: str) -> str:
        if started := arrived.get(Shard(sharding.id, name)):
            # With no plan file, every night's sharding has the same id.
            is_tonights = sharding.planned or is_same_night(started, newest)
            return "" if is_tonights else f"its run is from an earlier night; {_USE_A_PLAN}"
        if any(shard.name == name for shard in arrived):
            return f"the run with its number shared the stacks out differently; {_USE_A_PLAN}"
        return "the merge was not given its run"

    return [
        MissingShard(name, stacks, why)
        for sharding in shardings
        for name, stacks in sharding.shards.items()
        if (why := reason(sharding, name))
    ]


def _never_ran(name: str, shard: MissingShard) -> StackResult:
    problem = Problem("error", f"shard {shard.name} is missing")
    return StackResult(name, {}, [Cell(ENVIRONMENT, "error", problem.message)], problem=problem)
