"""Plan the shards of a run, and find what one of them is to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import InputError, Unfinished, suggestion
from torchmatrix.families import CORE
from torchmatrix.files import digest
from torchmatrix.install.locks.files import LockFile
from torchmatrix.install.planning import Plan, Planner
from torchmatrix.matrix.model import Kind, Stack
from torchmatrix.results.gpus import GPU_TAG
from torchmatrix.results.model import Dropped, Sharding
from torchmatrix.results.plan_file import PlanFile, PlannedStack, read_plan, runner_of, shard_name
from torchmatrix.run.exchange import WRITER_TAG
from torchmatrix.run.load_balancing import MOST_SHARDS, Load, load_of, share_out, usual_count
from torchmatrix.versions import release
from torchmatrix_probe import run_files
from torchmatrix_probe.records.cases import Case


@dataclass(frozen=True)
class Share:
    """What one invocation runs."""

    plans: Sequence[Plan]
    # The stacks among which the writers are chosen. Resolving them may take time.
    possible_writers: Callable[[], Sequence[Plan]]
    sharding: Sharding | None = None
    dropped: Sequence[Dropped] = ()


def plan_shards(
    planner: Planner,
    wanted: Sequence[str],
    cases: Sequence[Case],
    count: int | None = None,
    gpu_runners: Sequence[str] = (),
    gpu_count: int = 1,
    only_ends: bool = False,
) -> PlanFile:
    """Resolve the stacks once, and divide them among shards."""
    every_plan = planner.plans(planner.stacks(wanted))
    plans = [plan for plan in every_plan if not plan.is_dropped]
    if not plans:
        raise Unfinished("there is nothing to plan: every stack was dropped")
    plans = _ends(plans) if only_ends else plans
    loads = {plan.stack.name: load_of(plan.stack, cases, plan.lock) for plan in plans}
    for_gpus = [loads[plan.stack.name] for plan in _gpu_stacks(plans)]
    # A hosted runner has none of a GPU runner's interpreters.
    theirs = [plan.stack.name for plan in _gpu_stacks(plans) if plan.stack.interpreter]
    plain = [load for name, load in loads.items() if not (gpu_runners and name in theirs)]
    gpu_count = min(gpu_count, len(for_gpus))
    on_gpus = gpu_count * len(gpu_runners)
    count = min(count or min(usual_count(plain), max(1, MOST_SHARDS - on_gpus)), len(plain))
    if count + on_gpus > MOST_SHARDS:
        raise InputError(
            f"{count + on_gpus} shards are past the limit of {MOST_SHARDS}; ask for fewer"
        )
    shards = _named(plain, count) if plain else {}
    for runner in gpu_runners if for_gpus else ():
        shards |= _named(for_gpus, gpu_count, runner)
    stacks = [PlannedStack(p.stack.name, _asked(p.stack), p.lock, p.is_settled) for p in plans]
    plan_id, now = run_files.new_run_id(), run_files.timestamp()
    return PlanFile(1, plan_id, now, shards, stacks, dropped_among(every_plan), planner.releases)


def let_new_releases_in(planner: Planner) -> None:
    """Set aside the locks of the stacks that ask for the newest of something."""
    locked, planner.lock_file = planner.lock_file, LockFile(1)
    moving = {stack.fingerprint for stack in planner.stacks() if _follows_releases(stack)}
    planner.lock_file = LockFile(1, [s for s in locked.stacks if s.fingerprint not in moving])


def dropped_among(plans: Sequence[Plan]) -> list[Dropped]:
    """The combinations of the axes that cannot go together."""
    return [Dropped(plan.stack.name, str(plan.problem)) for plan in plans if plan.is_dropped]


def share_by_pins(
    shard: str, stacks: Sequence[Stack], cases: Sequence[Case], planner: Planner
) -> Share:
    """One shard's stacks, divided by their pins so that every host agrees without a plan."""
    if runner_of(shard):
        raise InputError(f"--shard {shard} is a GPU runner's, which only a plan has; add --plan")
    shards = _named([load_of(stack, cases) for stack in stacks], int(shard.partition("/")[2]))
    sharding = Sharding(digest(shards, sorted(map(_asked, stacks))), shards)
    own = planner.plans([stack for stack in stacks if stack.name in shards[shard]])

    def possible_writers() -> list[Plan]:
        tagged = [stack for stack in stacks if WRITER_TAG in stack.tags]
        return _completed(tagged or stacks, own, planner)

    return Share(own, possible_writers, sharding)


def share_by_plan(shard: str, path: Path, planner: Planner) -> Share:
    """One shard's stacks and their locks, from plan.json."""
    file = read_plan(path)
    if shard not in file.shards:
        raise InputError(f"{path} has no shard {shard}; {suggestion(shard, file.shards)}")
    planner.lock_file = LockFile(1, releases=file.releases)
    stacks = {stack.name: stack for stack in planner.stacks()}
    planned = {each.name: each for each in file.stacks}
    for name in (*planned, *file.shards[shard]):
        if (
            name not in planned
            or name not in stacks
            or planned[name].fingerprint != _asked(stacks[name])
        ):
            raise InputError(
                f"{planner.matrix.file} does not have the stack '{name}' that {path} was made for; "
                "give the same --matrix, or plan again"
            )
    locked = [Plan(stacks[s.name], s.lock, is_settled=s.is_settled) for s in file.stacks if s.lock]
    own = _completed([stacks[name] for name in file.shards[shard]], locked, planner)

    def possible_writers() -> list[Plan]:
        kin = (names for name, names in file.shards.items() if runner_of(name) == runner_of(shard))
        here = {name for names in kin for name in names}

        def can_write(stack: Stack) -> bool:
            """What the plan could not resolve is left out unless tagged, so that shards agree."""
            if stack.interpreter:
                return stack.name in here
            return bool(planned[stack.name].lock) or WRITER_TAG in stack.tags

        able = list(filter(can_write, (stacks[name] for name in planned)))
        return _completed(able, [*locked, *own], planner)

    return Share(own, possible_writers, file.sharding, file.dropped)


def _completed(stacks: Sequence[Stack], known: Sequence[Plan], planner: Planner) -> list[Plan]:
    plans = {plan.stack.name: plan for plan in known}
    unknown = [stack for stack in stacks if stack.name not in plans]
    plans |= {plan.stack.name: plan for plan in planner.plans(unknown)}
    return [plans[stack.name] for stack in stacks]


def _named(loads: Sequence[Load], count: int, runner: str = "") -> dict[str, list[str]]:
    shards = enumerate(share_out(loads, count), 1)
    return {shard_name(number, count, runner): names for number, names in shards}


def _ends(plans: Sequence[Plan]) -> list[Plan]:
    """The oldest and the newest stack. One that did not resolve may be either, so it stays."""

    def age(plan: Plan) -> list[tuple[int, ...]]:
        versions = plan.lock.versions if plan.lock else {}
        return [release(name, versions.get(name, "")) for name in CORE]

    in_order = sorted((plan for plan in plans if plan.lock), key=age)
    ends = {plan.stack.name for plan in (*in_order[:1], *in_order[-1:])}
    return [plan for plan in plans if plan.problem or plan.stack.name in ends] or list(plans)


def _gpu_stacks(plans: Sequence[Plan]) -> list[Plan]:
    """What the GPU runners get: those that are tagged; else all that may have CUDA."""
    if any(GPU_TAG in plan.stack.tags for plan in plans):
        return [plan for plan in plans if {GPU_TAG, "gpu-optional"} & set(plan.stack.tags)]
    return [p for p in plans if not p.lock or p.lock.cuda not in (None, "cpu")]


def _follows_releases(stack: Stack) -> bool:
    newest = (Kind.LATEST, Kind.PRE, Kind.NIGHTLY)
    return stack.as_of == "today" or any(pin.kind in newest for pin in stack.pins)


def _asked(stack: Stack) -> str:
    """An interpreter's path may differ from host to host."""
    return "interpreter" if stack.interpreter else stack.fingerprint
