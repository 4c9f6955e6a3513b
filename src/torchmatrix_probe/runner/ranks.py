"""Start the ranks of a distributed job as srun does: each on its own, with nobody watching."""

from __future__ import annotations

import inspect
import json
import os
import socket
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence
from unittest import SkipTest

from torchmatrix_probe.fork import safety
from torchmatrix_probe.runner import bare, events
from torchmatrix_probe.runner.keeper import Child
from torchmatrix_probe.runner.processes import describe_exit


class RankFailed(Exception):
    """An exception in a rank, or a rank that exited before its function returned."""


class Job:
    def __init__(
        self,
        folder: Path,
        function: Callable[..., object],
        count: int,
        arguments: Mapping[str, Any],
    ) -> None:
        self._logs = [folder / f"rank{rank}" for rank in range(count)]
        target = [inspect.getfile(function), function.__name__, json.dumps(arguments)]
        shared = {
            **os.environ,
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(free_port()),
            "WORLD_SIZE": str(count),
            "GLOO_SOCKET_IFNAME": os.environ.get("GLOO_SOCKET_IFNAME") or _loopback(),
        }
        self.was_watched = False
        self._processes: list[subprocess.Popen[bytes] | Child] = []
        may_fork = os.environ.pop("TORCHMATRIX_FORK_RANKS", "") and safety.is_safe_to_fork()
        start = _fork if may_fork else _spawn
        for rank, log in enumerate(self._logs):
            log.touch()
            own = {"RANK": str(rank), "LOCAL_RANK": str(rank), "TORCHMATRIX_EVENTS": str(log)}
            self._processes.append(start(target, {**shared, **own}))

    def join(self) -> None:
        """Wait for every rank, and fail as the first one to go wrong did."""
        self.was_watched = True
        while True:
            running = [process.poll() is None for process in self._processes]
            # A rank's own error comes before the lost connections that it causes in its peers.
            for log in sorted(self._logs, key=lambda log: log.stat().st_mtime_ns):
                rank = self._logs.index(log)
                if not running[rank] or self.error_of(rank):
                    self.check(rank)
            if not any(running):
                return
            time.sleep(0.02)

    def has_stopped(self, rank: int, within: float | None = None) -> bool:
        """Wait for a rank to end, for `within` seconds if given, and return whether it has."""
        self.was_watched = True
        deadline = time.monotonic() + (float("inf") if within is None else within)
        while self.status_of(rank) is None and time.monotonic() < deadline:
            time.sleep(0.01)
        return self.status_of(rank) is not None

    def status_of(self, rank: int) -> int | None:
        """Return a rank's exit status, or None while it runs."""
        return self._processes[rank].poll()

    def error_of(self, rank: int) -> str:
        """Return the text of a rank's exception, or nothing."""
        return str(self._failure_of(rank).get("errors", ""))

    def check(self, rank: int) -> None:
        """Raise unless this rank ran its function to the end."""
        self.was_watched = True
        for event in events.read(self._logs[rank]):
            if event["event"] == "skipped":
                raise SkipTest(event["message"])
        failure = self._failure_of(rank)
        if failure:
            print(f"Rank {rank}:\n{failure['detail']}", file=sys.stderr)
            raise RankFailed(failure["errors"])
        self.has_stopped(rank)
        status = self.status_of(rank) or 0
        if status or not any(event["event"] == "passed" for event in events.read(self._logs[rank])):
            raise events.ProcessDied(f"rank {rank} {describe_exit(status)}")

    def end(self) -> None:
        """Kill the ranks that are left."""
        for process in self._processes:
            process.kill()
            while process.poll() is None:
                time.sleep(0.002)

    def _failure_of(self, rank: int) -> Mapping[str, Any]:
        return next((event for event in events.read(self._logs[rank]) if "errors" in event), {})


def free_port() -> int:
    """Return a TCP port that is free at this moment."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def _spawn(target: Sequence[str], variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen([sys.executable, "-m", __name__, *target], env=variables)


def _fork(target: Sequence[str], variables: Mapping[str, str]) -> Child:
    pid = os.fork()
    if not pid:
        os.environ.update(variables)
        safety.reseed()
        _live_as_a_rank(target)
    return Child(pid)


def _loopback() -> str:
    return "lo0" if sys.platform == "darwin" else "lo"


def _be_a_rank(file: str, function: str, arguments: str) -> bool:
    log = Path(os.environ["TORCHMATRIX_EVENTS"])
    channel = events.Channel()
    try:
        import_module("torch")
    except BaseException as error:
        channel.send_failure(error)
        return False
    # All ranks leave together, so a slow import is never taken for waiting on a peer.
    channel.send("ready")
    while not all(peer.stat().st_size for peer in log.parent.iterdir()):
        time.sleep(0.01)
    return bare.call(channel, file, function, **json.loads(arguments))


def _live_as_a_rank(target: Sequence[str]) -> None:
    returned = False
    try:
        returned = _be_a_rank(*target)
    finally:
        # A case is about its function. Shutdown has faults of its own: on Python 3.9, torch 1.7.1
        # may crash or hang there after any backward().
        os._exit(0 if returned else 1)


if __name__ == "__main__":
    # The case's file may import pytest, which a forked rank has from its parent.
    sys.path += filter(None, [os.environ.get("TORCHMATRIX_PYTEST")])
    _live_as_a_rank(sys.argv[1:])
