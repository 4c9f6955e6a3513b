"""Share stacks out among shards: evenly by cost, and with those that share a torch together."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from torchmatrix.install.locks.model import Lock
from torchmatrix.matrix.model import Kind, Stack
from torchmatrix_probe.records.cases import Case

# GitHub allows a workflow's run no more matrix jobs than this.
MOST_SHARDS = 256

# Costs are rough seconds. Only their ratios decide who goes where.
_BYTES_A_SECOND = 40_000_000
_CPU_BUILD, _CUDA_1, _CUDA_2 = 300_000_000, 900_000_000, 3_000_000_000
_STACK, _CASE, _SOURCE_BUILD = 10, 1, 300
# Stacks of one torch are parted only when they come to this many times a shard's share.
_LOPSIDED = 1.5
_USUAL_SHARDS, _LONGEST_SHARD = 16, 3600


@dataclass(frozen=True)
class Load:
    stack: str
    torch: str
    # Paid once by each shard that has this torch.
    download: float
    running: float


def load_of(stack: Stack, cases: Sequence[Case], lock: Lock | None = None) -> Load:
    """Estimate what running the stack costs.

    With no lock it depends on the pins alone, so every host works out the same.
    """
    named = {each.name for each in stack.pins} | {source.name for source in stack.sources}
    held = set(lock.versions) | named if lock else named | {"torchvision", "numpy"}
    runnable = sum(bool(stack.interpreter) or held.issuperset(case.needs) for case in cases)
    running = _STACK + _CASE * runnable + _SOURCE_BUILD * len(stack.sources)
    if stack.interpreter:
        return Load(stack.name, f"interpreter {stack.name}", 0, running)
    if lock:
        torch = f"{lock.versions.get('torch')} {lock.cuda}"
        size = sum(p.size for p in lock.packages) + sum(p.size for p in lock.conda)
    else:
        torch, size = _guessed_torch(stack)
    return Load(stack.name, torch, size / _BYTES_A_SECOND, running)


def _guessed_torch(stack: Stack) -> tuple[str, int]:
    pin = stack.pin("torch")
    if not pin:
        return "none", 0
    # The patches of one minor share their CUDA libraries, and `2.5` may well be `2.5.1`.
    is_a_release = pin.kind in (Kind.EXACT, Kind.SERIES)
    version = ".".join(pin.text.lstrip("=").split(".")[:2]) if is_a_release else pin.text
    size = _CPU_BUILD if stack.cuda == "cpu" else _CUDA_1 if version[:2] == "1." else _CUDA_2
    return f"{version} {stack.cuda}", size


def usual_count(loads: Sequence[Load]) -> int:
    """How many shards to make: one for each torch up to a point, and more if they would be long."""
    groups = _by_torch(loads)
    enough = math.ceil(sum(map(_cost, groups)) / _LONGEST_SHARD)
    return max(1, min(len(groups), _USUAL_SHARDS), enough)


def share_out(loads: Sequence[Load], count: int) -> list[list[str]]:
    """Divide the stacks: the costliest group first, each to the shard that it leaves cheapest."""
    shards: list[list[Load]] = [[] for _ in range(count)]
    costs, torches = [0.0] * count, [set[str]() for _ in range(count)]
    for group in sorted(_groups(loads, count), key=lambda group: (-_cost(group), group[0].stack)):
        cheapest = costs.index(min(costs))
        is_at_hand = group[0].torch in torches[cheapest]
        costs[cheapest] += _running(group) if is_at_hand else _cost(group)
        shards[cheapest] += group
        torches[cheapest].add(group[0].torch)
    return [sorted(load.stack for load in shard) for shard in shards]


def _groups(loads: Sequence[Load], count: int) -> list[list[Load]]:
    whole = _by_torch(loads)
    share = sum(map(_cost, whole)) / count
    pieces = [
        min(len(group), math.ceil(_running(group) / share))
        if _cost(group) > _LOPSIDED * share
        else 1
        for group in whole
    ]
    # No shard stays idle while another has stacks to spare.
    while sum(pieces) < min(count, len(loads)):
        spare = (at for at, group in enumerate(whole) if pieces[at] < len(group))
        pieces[max(spare, key=lambda at: _running(whole[at]) / pieces[at])] += 1
    return [
        group[start::parts]
        for group, parts in zip(whole, pieces, strict=True)
        for start in range(parts)
    ]


def _by_torch(loads: Sequence[Load]) -> list[list[Load]]:
    groups: dict[str, list[Load]] = defaultdict(list)
    for load in sorted(loads, key=lambda load: (-load.running, load.stack)):
        groups[load.torch].append(load)
    return list(groups.values())


def _running(group: Sequence[Load]) -> float:
    return sum(load.running for load in group)


def _cost(group: Sequence[Load]) -> float:
    return max(load.download for load in group) + _running(group)
