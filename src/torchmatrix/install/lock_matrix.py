"""Write matrix.lock."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from torchmatrix.catalogue import bundled
from torchmatrix.errors import InputError, TorchmatrixError
from torchmatrix.files import to_json
from torchmatrix.install.locks import files
from torchmatrix.install.locks.model import Lock
from torchmatrix.install.planning import Plan, Planner
from torchmatrix.install.preparation import installation_of
from torchmatrix.matrix.matrix import select
from torchmatrix_probe.run_files import write_whole


@dataclass
class Locking:
    locked: dict[str, Lock] = field(default_factory=dict)
    # For each stack that was locked before, what moved.
    moves: dict[str, list[str]] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    problems: dict[str, TorchmatrixError] = field(default_factory=dict)


def lock_matrix(planner: Planner, wanted: Sequence[str]) -> Locking:
    """Resolve the wanted stacks, or all of them, and write matrix.lock.

    A stack that was not asked for, or that cannot be resolved today, keeps the lock it had.
    """
    if planner.matrix.file == bundled.MATRIX:
        raise InputError("there is no matrix.yaml here to lock; write one, or pass --matrix")
    # New releases on an axis would replace stacks that were not asked for.
    planner.upgrades_axes = not wanted
    stacks = planner.stacks()
    chosen = {stack.name for stack in select(stacks, wanted)}
    stored = planner.lock_file.stacks
    outcome, entries = Locking(), []
    for stack in (stack for stack in stacks if not stack.interpreter):
        alike = [old for old in stored if old.fingerprint == stack.fingerprint]
        entry = next(iter(alike or [old for old in stored if old.name == stack.name]), None)
        if stack.name in chosen and (new := _complete(planner.plan(stack), planner, outcome)):
            if entry:
                outcome.moves[stack.name] = files.moves(entry.lock, new)
            outcome.locked[stack.name] = new
            entry = files.LockedStack(stack.name, stack.fingerprint, new)
        if entry:
            entries.append(files.LockedStack(stack.name, entry.fingerprint, entry.lock))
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
