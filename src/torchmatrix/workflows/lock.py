"""Write matrix.lock."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from torchmatrix import bundled
from torchmatrix.documents import to_json
from torchmatrix.errors import InputError, TorchmatrixError
from torchmatrix.locks import files
from torchmatrix.locks.model import Lock
from torchmatrix.stacks.matrix import select
from torchmatrix.workflows.planning import Plan, Planner
from torchmatrix.workflows.preparation import installation_of
from torchmatrix_probe.run_files import write_whole


@dataclass
class Locking:
    locked: dict[str, Lock] = field(default_factory=dict)
    # For each stack that was locked before, what moved.
    moves: dict[str, list[str]] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    problems: dict[str, TorchmatrixError] = field(default_factory=dict)


def lock_matrix(planner: Planner, wanted: Sequence[str]) -> Locking:
    """A stack that was not asked for, or that cannot be resolved today, keeps the lock it had."""
    if planner.matrix.file == bundled.MATRIX:
        raise InputError("there is no matrix.yaml here to lock; write one, or pass --matrix")
    stacks = [stack for stack in planner.stacks() if not stack.interpreter]
    chosen = {stack.name for stack in select(planner.stacks(), wanted)}
    kept = planner.lock_file.by_fingerprint()
    by_name = {stack.name: stack.lock for stack in planner.lock_file.stacks}
    outcome, entries = Locking(), []
    for stack in stacks:
        lock = kept.get(stack.fingerprint)
        if stack.name in chosen and (new := _complete(planner.plan(stack), planner, outcome)):
            if old := lock or by_name.get(stack.name):
                outcome.moves[stack.name] = files.moves(old, new)
            lock = outcome.locked[stack.name] = new
        if lock:
            entries.append(files.LockedStack(stack.name, stack.fingerprint, lock))
    write_whole(planner.lock_path, to_json(files.LockFile(1, entries, planner.releases)))
    return outcome


def _complete(plan: Plan, planner: Planner, outcome: Locking) -> Lock | None:
    if plan.is_dropped:
        outcome.dropped[plan.stack.name] = str(plan.problem)
        return None
    try:
        with installation_of(plan, planner.tools) as installation:
            return installation.lock if installation else None
    except TorchmatrixError as error:
        outcome.problems[plan.stack.name] = error
        return None
