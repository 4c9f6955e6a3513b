"""Take the ranks through the check as rank 0, or go through it as one of the others."""

import secrets
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import msgspec

from torchmatrix.doctor.distributed.blame import choose_backend
from torchmatrix.doctor.distributed.heartbeat import (
    HeartbeatServer,
    JsonSocket,
    Order,
    Report,
    connect_to_rank_0,
    job_name,
    orders_from,
)
from torchmatrix.doctor.distributed.rank_process import RankProcess
from torchmatrix.doctor.launch import Place
from torchmatrix.doctor.model import Diagnosis, Rank

_TICK = 0.1
# For a process to write its stack, and for another host to send it.
_STACK_SECONDS, _REPORT_SECONDS = 0.5, 5


@dataclass
class Coordinator:
    size: int
    processes: Sequence[RankProcess]
    others: HeartbeatServer
    backend: str | None = None
    # The backend that was asked for cannot run, so nothing was tried.
    has_refused: bool = False
    was_interrupted: bool = False

    def lead(self, wanted: str | None, timeout: float) -> list[Rank]:
        """Take every rank through the check, and return the last state of each."""
        self._watch(wanted, timeout)
        self.was_interrupted |= self.others.was_interrupted
        return self._last_reports()

    @contextmanager
    def deferring_sigterm(self) -> Iterator[None]:
        """Delay SIGTERM until the report is out: torchrun sends it as soon as a rank dies."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        put_off: list[int] = []

        def note(number: int, frame: object) -> None:
            put_off.append(number)
            self.was_interrupted = True

        before = signal.signal(signal.SIGTERM, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL if before is None else before)
            if put_off:
                signal.raise_signal(signal.SIGTERM)

    def _look(self) -> list[Rank]:
        heard = {
            rank.rank: rank for rank in map(RankProcess.look, self.processes)
        } | self.others.ranks
        return [heard.get(number) or Rank(number) for number in range(self.size)]

    def _watch(self, wanted: str | None, timeout: float) -> None:
        progress: Sequence[tuple[str, str]] = ()
        deadline = 0.0
        while not (self.was_interrupted or self.others.was_interrupted):
            ranks = self._look()
            if (now := [(rank.state, rank.stage) for rank in ranks]) != progress:
                progress, deadline = now, time.monotonic() + timeout
            states = {rank.state for rank in ranks}
            # Ranks that are still on their way would find nobody here, and blame rank 0.
            is_lost = states & {"died", "failed"} and "absent" not in states
            if states == {"done"} or is_lost or time.monotonic() > deadline:
                return
            if not self.backend and set(now) == {("waiting", "ready")}:
                self.backend = choose_backend(ranks, wanted)
                if not self.backend:
                    self.has_refused = True
                    return
                token = secrets.token_hex(8)
                self.others.order(Order("begin", backend=self.backend, token=token))
                for process in self.processes:
                    process.begin(self.backend, token)
            self.others.listen(_TICK)

    def _last_reports(self) -> list[Rank]:
        """Every process stays until all have answered, or its end would look like the cause."""
        ranks = self._look()
        if all(rank.state == "done" for rank in ranks):
            return ranks
        self.others.order(Order("report"))
        for process in self.processes:
            process.ask_for_stack()
        began = time.monotonic()
        while (waited := time.monotonic() - began) < _REPORT_SECONDS:
            if waited > _STACK_SECONDS and self.others.ranks.keys() <= self.others.finished:
                break
            self.others.listen(_TICK)
        silent = self.others.ranks.keys() - self.others.finished
        return [
            replace(rank, state="silent")
            if rank.rank in silent and rank.state == "waiting"
            else rank
            for rank in self._look()
        ]


def reach_coordinator(place: Place, port: int, timeout: float) -> JsonSocket | None:
    """Keep connecting to rank 0 until it answers or the time is up."""
    deadline = time.monotonic() + timeout
    while not (line := connect_to_rank_0(place, port)) and time.monotonic() < deadline:
        time.sleep(2 * _TICK)
    return line


def follow(
    line: JsonSocket, process: RankProcess, place: Place, timeout: float
) -> Diagnosis | Rank:
    """Obey rank 0 and report to it. Return its diagnosis, or its last state if it is lost."""
    reported, diagnosis, heard = None, None, time.monotonic()

    def tell(rank: Rank, **flags: bool) -> None:
        line.send(Report(job_name(place), place.size, rank, **flags))

    try:
        while time.monotonic() - heard < timeout + _REPORT_SECONDS:
            if not diagnosis and (rank := process.look()) != reported:
                tell(reported := rank)
            for order in orders_from(line, _TICK):
                heard = time.monotonic()
                if order.what == "begin":
                    process.begin(order.backend, order.token)
                elif order.what == "report":
                    tell(with_its_stack(process), is_last=True)
                # Not left before rank 0 hangs up: torchrun would end it before it has printed.
                diagnosis = order.diagnosis or diagnosis
    except (EOFError, msgspec.DecodeError):
        return diagnosis or Rank(0, "died", "", error="was killed, or lost its connection")
    except KeyboardInterrupt:
        if diagnosis:
            return diagnosis
        tell(with_its_stack(process), is_last=True, is_interrupted=True)
        raise
    return diagnosis or Rank(0, "silent", "")


def with_its_stack(process: RankProcess) -> Rank:
    """Have a rank dump its stack, and return its state."""
    process.ask_for_stack()
    process.has_ended(within=_STACK_SECONDS)
    return process.look()
