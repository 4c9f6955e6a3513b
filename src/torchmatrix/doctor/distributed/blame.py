"""Which rank is to blame, from where each was last seen."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from torchmatrix.doctor.model import Rank, Result, some
from torchmatrix.findings import Finding, Unchecked
from torchmatrix_probe.scripts.collectives import STAGES

Key = TypeVar("Key")

_STAGES = {
    "import": "importing torch",
    "ready": "waiting for the others to arrive",
    "done": "after the all-reduce",
    # Nobody hears of rank 0's stage.
    "": "during the check",
}
# What a rank raises because of another.
_ECHO = re.compile(r"Connection (reset|closed|refused)|Broken pipe|remote process exited|recvValue")
_IN_TORCH = re.compile(r"[/\\]torch[/\\]distributed[/\\]|torchmatrix_probe")
_NETWORK = (
    "Check that every host reaches MASTER_ADDR and the other hosts on any port, and name the "
    "interface with GLOO_SOCKET_IFNAME or NCCL_SOCKET_IFNAME."
)
_NCCL = "NCCL_DEBUG=INFO shows its choices; try NCCL_P2P_DISABLE=1, then NCCL_IB_DISABLE=1."


def choose_backend(ranks: Sequence[Rank], wanted: str | None) -> str | None:
    """Return the backend to try, or None when the one that is wanted cannot run."""
    can_use_gpus = all(rank.gpus and rank.has_nccl for rank in ranks) and not _sharing(ranks)
    if wanted == "nccl":
        return wanted if can_use_gpus else None
    return wanted or ("nccl" if can_use_gpus else "gloo")


def examine_hardware(ranks: Sequence[Rank], wanted: str | None) -> Iterator[Result]:
    """Find ranks whose torch differs, or whose GPUs or NCCL are missing or shared."""
    ready = [rank for rank in ranks if rank.torch]
    if len(versions := _grouped(ready, lambda rank: rank.torch)) > 1:
        listed = "; ".join(f"{version} on {name(own)}" for version, own in versions.items())
        fix = "Give every host the same environment, and start it by its full path."
        yield Finding("ranks-differ", f"The ranks have different torches: {listed}.", fix)
    expected = wanted == "nccl" or (not wanted and any(rank.gpus for rank in ready))
    if short := [rank for rank in ready if rank.gpus < max(rank.gpus_asked_for, expected)]:
        asked = max(short[0].gpus_asked_for, 1)
        message = f"Too few GPUs on {name(short)}: torch sees {short[0].gpus} and needs {asked}."
        fix = "Run 'torchmatrix doctor' there, in the same job, to see why; or give --gpus 0."
        yield _blame("gpus-missing", short, message, fix)
    if wanted == "gloo":
        return
    if wanted and (lacking := [rank for rank in ready if not rank.has_nccl]):
        message = f"The torch of {name(lacking)} was built without NCCL."
        yield _blame("nccl-missing", lacking, message, "Install a CUDA build of torch.")
    for together in _sharing(ready):
        yield _blame(
            "ranks-share-gpu",
            together,
            f"One GPU would be used by {name(together)}: number {together[0].device} of the "
            f"{together[0].gpus} that rank {together[0].rank} sees. NCCL refuses that, or hangs.",
            "Start no more ranks on a host than it has GPUs, and let each see either all of them "
            "or one of its own. Under Slurm, ask for as many GPUs as tasks.",
        )


def examine_progress(ranks: Sequence[Rank], timeout: float, backend: str | None) -> list[Finding]:
    """Name the ranks that first went wrong. The others wait for those, or fail after them."""
    by_state = _grouped(ranks, lambda rank: rank.state)
    failed = by_state.get("failed", [])
    own_errors = [rank for rank in failed if not _ECHO.search(rank.error)]
    findings = [
        *map(_died, _grouped(by_state.get("died", []), lambda rank: rank.error).values()),
        *(_failed(own, backend) for own in _grouped(own_errors, lambda r: r.error).values()),
    ]
    if absent := by_state.get("absent"):
        message = f"{name(absent).capitalize()} of {len(ranks)} never arrived in {timeout:g} s."
        fix = (
            "See that the launcher starts as many ranks as WORLD_SIZE says, that each has the same "
            "MASTER_ADDR and MASTER_PORT, and that no firewall is between. Read their own logs."
        )
        findings.append(_blame("rank-never-arrived", absent, message, fix))
    if not findings and failed:
        return [_failed(failed, backend)]
    waiting = [*by_state.get("silent", []), *by_state.get("waiting", [])]
    return findings or ([_stalled(waiting, len(ranks), timeout, backend)] if waiting else [])


def describe_ranks(ranks: Sequence[Rank]) -> Iterator[str]:
    """Yield a line for each group of ranks that are doing the same."""
    for doing, alike in _grouped(ranks, _doing).items():
        yield f"  {name(alike)}: {doing}"


def name(ranks: Sequence[Rank]) -> str:
    """Name some ranks for a message, as in `ranks 0-2, 5 on node1`."""
    numbers = sorted(rank.rank for rank in ranks)
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda x: x[1] - x[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    hosts = some(list(dict.fromkeys(rank.host for rank in ranks if rank.host)))
    return f"rank{'s' * (len(numbers) > 1)} {spans}" + (hosts and f" on {hosts}")


def _died(ranks: Sequence[Rank]) -> Finding:
    first = ranks[0]
    fix = (
        "Look for the out-of-memory killer in dmesg or sacct on that host, and ask for more memory."
        if re.search("SIGKILL|killed", first.error)
        else "Run 'torchmatrix doctor' on that host, and read its dmesg."
    )
    return _blame(
        "rank-died", ranks, f"Lost {name(ranks)}, last seen {_stage(first)}: it {first.error}.", fix
    )


def _failed(ranks: Sequence[Rank], backend: str | None) -> Finding:
    first = ranks[0]
    if re.search(r"already in use|EADDRINUSE", first.error):
        fix = "Another process has MASTER_PORT, perhaps an earlier job. Take another port."
    elif first.stage == "import":
        fix = "Run 'torchmatrix doctor' on that host."
    else:
        fix = f"{_NETWORK} {_NCCL}" if backend == "nccl" else _NETWORK
    return _blame(
        "rank-failed", ranks, f"An error on {name(ranks)}, {_stage(first)}: {first.error}", fix
    )


def _stalled(waiting: Sequence[Rank], size: int, timeout: float, backend: str | None) -> Finding:
    earliest = min((rank.stage for rank in waiting), key=_order)
    behind = [rank for rank in waiting if rank.stage == earliest]
    elsewhere = [rank for rank in behind if not _IN_TORCH.search(rank.waiting_in)]
    stopped = [rank for rank in waiting if rank.state == "silent" or "stopped" in rank.waiting_in]
    stalled = stopped or elsewhere or behind
    if len(stalled) == size and earliest != "import" and not stopped:
        message = f"Every rank was still {_stage(stalled[0])} after {timeout:g} s."
        fix = f"{_NETWORK} {_NCCL}" if backend == "nccl" else _NETWORK
        return Finding("ranks-stuck", message, fix, detail=stalled[0].detail)
    message = f"Waited {timeout:g} s for {name(stalled)}: {_doing(stalled[0])}."
    fix = (
        "Look at what it waits for there, and run 'torchmatrix doctor' on that host. "
        "If the host is only slow, raise --timeout."
    )
    return _blame("rank-stalled", stalled, message, fix)


def _sharing(ranks: Sequence[Rank]) -> list[list[Rank]]:
    """With no id to go by, ranks that see several GPUs are taken to see the same ones."""
    known = [rank for rank in ranks if rank.gpu_id or rank.gpus > 1]
    groups = _grouped(known, lambda rank: rank.gpu_id or (rank.host, rank.device))
    return [together for together in groups.values() if together[1:]]


def unidentified(ranks: Sequence[Rank]) -> Iterator[Unchecked]:
    """Report the ranks on one host whose GPUs have no UUID, and so may be the same."""
    lone = [rank for rank in ranks if rank.gpus == 1 and not rank.gpu_id]
    for together in (own for own in _grouped(lone, lambda rank: rank.host).values() if own[1:]):
        yield Unchecked(f"whether {name(together)} share a GPU", "the driver did not give its id")


def _doing(rank: Rank) -> str:
    if rank.state in ("absent", "done"):
        return "never arrived" if rank.state == "absent" else "done"
    if rank.state == "silent":
        return f"last heard of {_stage(rank)}"
    if rank.state == "waiting":
        has_place = rank.waiting_in and rank.stage != "ready"
        return _stage(rank) + (f", in {rank.waiting_in}" if has_place else "")
    return f"{rank.state} {_stage(rank)}"


def _stage(rank: Rank) -> str:
    return _STAGES.get(rank.stage, f"in the {rank.stage}")


def _order(stage: str) -> int:
    return STAGES.index(stage) if stage in STAGES else -1


def _blame(id: str, ranks: Sequence[Rank], message: str, fix: str) -> Finding:
    detail = ranks[0].detail if id.startswith("rank-") else ""
    return Finding(id, message, fix, detail=detail, ranks=sorted(rank.rank for rank in ranks))


def _grouped(ranks: Iterable[Rank], key: Callable[[Rank], Key]) -> dict[Key, list[Rank]]:
    groups: dict[Key, list[Rank]] = {}
    for rank in ranks:
        groups.setdefault(key(rank), []).append(rank)
    return groups
