"""A rendezvous, a barrier and an all-reduce, with every rank watched from outside."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.doctor.allocation import (
    forgot_to_ask,
    gpus_asked_for,
    listed_devices,
    should_see_a_gpu,
)
from torchmatrix.doctor.distributed.blame import (
    examine_hardware,
    examine_progress,
    name,
    unidentified,
)
from torchmatrix.doctor.distributed.coordinator import (
    Coordinator,
    follow,
    reach_coordinator,
    with_its_stack,
)
from torchmatrix.doctor.distributed.heartbeat import HeartbeatServer, Order
from torchmatrix.doctor.distributed.rank_process import RankProcess
from torchmatrix.doctor.examine import choose_interpreter
from torchmatrix.doctor.launch import LOOPBACK, Place, find_place
from torchmatrix.doctor.model import Diagnosis, Rank, Result
from torchmatrix.doctor.nvidia import ask_driver
from torchmatrix.errors import InputError
from torchmatrix.findings import Finding, Unchecked
from torchmatrix_probe.runner.nvidia import Driver
from torchmatrix_probe.runner.ranks import free_port

DEFAULT_TIMEOUT = 60.0
Announce = Callable[[Diagnosis], None]


@dataclass(frozen=True)
class Settings:
    python: Path
    backend: str | None
    gpus: int
    timeout: float
    announce: Announce


def examine_ranks(
    python: str | os.PathLike[str] | None = None,
    *,
    ranks: int | None = None,
    backend: str | None = None,
    gpus: int | None = None,
    port: int | None = None,
    timeout: float | None = None,
    announce: Announce = lambda diagnosis: None,
) -> Diagnosis:
    """Run the distributed check, as one of a launcher's ranks or by starting them all.

    `announce` is called on rank 0 while the others wait, and on any rank that has lost rank 0.
    """
    interpreter, timeout = choose_interpreter(python), timeout or DEFAULT_TIMEOUT
    place = find_place(os.environ, at_a_terminal=os.isatty(0))
    request = gpus_asked_for(os.environ, gpus)
    backend = backend or ("gloo" if gpus == 0 else None)
    # In less than the time that the other ranks wait for this one.
    driver = Driver() if place and (request or backend) else ask_driver(timeout / 2)
    # A torch that cannot see this host's GPUs must not pass on gloo.
    asked = request.count if request else int(not backend and should_see_a_gpu(driver, os.environ))
    settings = Settings(interpreter, backend, asked, timeout, announce)
    if not place:
        return _alone(settings, ranks, len(driver.gpus))
    if ranks:
        raise InputError(f"the launcher has started {place.size} ranks; leave out --ranks")
    port = port or place.heartbeat_port
    if port == place.port:
        raise InputError(f"--port: {port} is MASTER_PORT, which torch needs; give another")
    if place.rank:
        return _as_another_rank(settings, place, port)
    with (
        HeartbeatServer(place, port if place.size > 1 else None) as others,
        RankProcess(settings.python, place, settings.timeout, asked) as process,
    ):
        return _as_coordinator(settings, Coordinator(place.size, [process], others))


def _alone(settings: Settings, size: int | None, gpus: int) -> Diagnosis:
    if not size:
        if "CUDA_VISIBLE_DEVICES" in os.environ:
            gpus = min(gpus, len(listed_devices(os.environ)))
        size = 1 if gpus == 1 and settings.backend == "nccl" else max(gpus, 2)
        if gpus == 1 and not settings.backend:  # One rank would have nobody to wait for.
            settings = replace(settings, backend="gloo")
    first = Place(0, size, 0, LOOPBACK, free_port())
    given = {name: text for name, text in os.environ.items() if not name.startswith("TORCHELASTIC")}
    given.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    with ExitStack() as held:
        places = (replace(first, rank=rank, local_rank=rank) for rank in range(size))
        processes = [
            held.enter_context(
                RankProcess(settings.python, place, settings.timeout, settings.gpus, given)
            )
            for place in places
        ]
        coordinator = Coordinator(size, processes, held.enter_context(HeartbeatServer(first, None)))
        return _as_coordinator(settings, coordinator)


def _as_coordinator(settings: Settings, coordinator: Coordinator) -> Diagnosis:
    with coordinator.deferring_sigterm():
        diagnosis = _judge(
            settings, coordinator, coordinator.lead(settings.backend, settings.timeout)
        )
        settings.announce(diagnosis)
        brief = [replace(rank, detail="") for rank in diagnosis.ranks]
        coordinator.others.order(Order("end", diagnosis=replace(diagnosis, ranks=brief)))
    return diagnosis


def _judge(settings: Settings, coordinator: Coordinator, ranks: Sequence[Rank]) -> Diagnosis:
    results = [
        *_conflicts(coordinator),
        *examine_hardware(ranks, settings.backend),
        *_hosts_left_out(ranks),
    ]
    if not coordinator.has_refused:
        progress = examine_progress(ranks, settings.timeout, coordinator.backend)
        if coordinator.was_interrupted:  # Those that were waiting had not had their time.
            progress = [each for each in progress if each.id in ("rank-died", "rank-failed")]
        results += progress
    if any(rank.state != "done" for rank in ranks):
        why = "it was interrupted" if coordinator.was_interrupted else "not every rank got there"
        results.append(Unchecked("the all-reduce", why))
    if coordinator.backend == "nccl" and ranks[0].state != "done":
        results += unidentified(ranks)
    if coordinator.backend == "gloo":
        results += _gpus_left_out(settings, ranks)
    return _diagnosis(settings, results, ranks, coordinator.backend)


def _as_another_rank(settings: Settings, place: Place, port: int) -> Diagnosis:
    with RankProcess(settings.python, place, settings.timeout, settings.gpus) as process:
        heard: Diagnosis | Rank = Rank(0)
        if line := reach_coordinator(place, port, settings.timeout):
            with closing(line.connection):
                heard = follow(line, process, place, settings.timeout)
        if isinstance(heard, Diagnosis):
            return heard
        ranks = [heard, with_its_stack(process)]
    results: list[Result] = [*examine_progress(ranks, settings.timeout, None)]
    if heard.state == "absent":
        results[-1] = Finding(
            "rank-never-arrived",
            f"Rank 0 did not answer at {place.address}, port {port}, in {settings.timeout:g} s: it "
            "never started, had already given up, or cannot be reached from here.",
            "Read rank 0's log. See that MASTER_ADDR is its host, that every rank has the same "
            "MASTER_PORT, and that no firewall blocks this port; --port chooses another.",
            ranks=[0],
        )
    results.append(Unchecked("the other ranks", "only rank 0 hears from them"))
    diagnosis = _diagnosis(settings, results, ranks, None)
    settings.announce(diagnosis)
    return diagnosis


def _conflicts(coordinator: Coordinator) -> Iterator[Finding]:
    size = coordinator.size
    for report in coordinator.others.conflicts:
        yield Finding(
            "ranks-disagree",
            f"WORLD_SIZE is {report.size} on {name([report.rank])}, and {size} on rank 0."
            if report.size != size
            else f"A second process calls itself {name([report.rank])}.",
            "Give every host the same number of nodes and of ranks, and its own node rank.",
            ranks=[report.rank.rank],
        )


def _gpus_left_out(settings: Settings, ranks: Sequence[Rank]) -> Iterator[Finding]:
    if not (settings.backend or any(rank.gpus for rank in ranks)) and (
        finding := forgot_to_ask(os.environ, host_has_gpus=False)
    ):
        yield finding
    yield Finding(
        "nccl-not-tried",
        "This ran on gloo, on the CPU, which says nothing of NCCL or of the GPUs.",
        "If the job uses GPUs, run this where each rank has one, with --backend nccl.",
        "note",
    )


def _hosts_left_out(ranks: Sequence[Rank]) -> Iterator[Unchecked]:
    """With no srun, or with `torchrun --standalone`, no rank ever talks to another node."""
    nodes, hosts = os.environ.get("SLURM_JOB_NUM_NODES", "1"), {rank.host for rank in ranks}
    if nodes != "1" and len(hosts) == 1:
        why = "every rank ran on this one; start them all as one group, with srun"
        yield Unchecked(f"the job's {nodes} nodes", why)


def _diagnosis(
    settings: Settings, results: Sequence[Result], ranks: Sequence[Rank], backend: str | None
) -> Diagnosis:
    return Diagnosis(
        str(settings.python),
        [each for each in results if isinstance(each, Finding)],
        [each for each in results if isinstance(each, Unchecked)],
        next(({"torch": rank.torch} for rank in ranks if rank.torch), {}),
        backend,
        ranks,
    )
