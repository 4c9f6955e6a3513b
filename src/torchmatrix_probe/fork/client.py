"""The supervisor's side of the fork servers in one environment."""

from __future__ import annotations

import marshal
import os
import select
import socket
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Mapping, Sequence

from torchmatrix_probe.fork import protocol
from torchmatrix_probe.records.leading_imports import OPTIONAL
from torchmatrix_probe.runner import processes
from torchmatrix_probe.runner.processes import Ended
from torchmatrix_probe.runner.scheduler import Scheduler

_MOST_SERVERS = 24
_START_UP_SECONDS = 60.0


@dataclass(eq=False)
class Server:
    name: str
    # The server ends when this closes.
    lifeline: socket.socket | None = None
    has_failed: bool = False
    last_used: float = 0.0
    # Where each statement leads from here. None where it left a process that cannot be forked.
    after: dict[str, Server | None] = field(default_factory=dict)
    # Connections to keepers that have finished a case, and wait for the next.
    idle: list[socket.socket] = field(default_factory=list)
    importing: dict[str, threading.Lock] = field(default_factory=dict)


class Forks:
    def __init__(
        self, python: str, variables: Mapping[str, str], limit: float, scheduler: Scheduler
    ) -> None:
        self._python, self._variables, self._scheduler = python, variables, scheduler
        # Where every case needs pytest, it starts once near the root and not at each leaf.
        self.first: Sequence[str] = ()
        self._limit = max(limit, _START_UP_SECONDS)
        self._held = ExitStack()
        self._lock = threading.Lock()
        self._root: Server | None = None
        self._folder = -1
        self._edges: list[tuple[Server, str, Server]] = []

    def close(self) -> None:
        """End every server."""
        self._held.close()

    def server_after(self, statements: Sequence[str], *, may_have_failed: bool) -> Server:
        """Return the server that has run the most of these statements, in their order."""
        server, done = self._started(), set()
        for step in statements:
            statement = step.replace(OPTIONAL, "")
            if statement in done:
                continue
            with server.importing.setdefault(statement, threading.Lock()):
                if statement not in server.after:
                    with self._scheduler.slot():
                        server.after[statement] = self._branch(server, statement)
                reached = server.after.get(statement)
            if reached and not reached.has_failed:
                server = reached
                done.add(statement)
                server.last_used = time.monotonic()
            elif statement == step:
                return reached if reached and may_have_failed else server
        return server

    def supervise(
        self,
        server: Server,
        command: Sequence[str],
        variables: Mapping[str, str],
        *,
        cwd: Path,
        limit: float,
        has_advanced: Callable[[], bool] = lambda: False,
    ) -> Ended:
        """Run a module in a fork of `server`, as processes.supervise runs a command."""

        def start(folder: str, given: Mapping[str, str]) -> _ForkedKeeper:
            # What the imports themselves have set must stay.
            changed = {k: v for k, v in given.items() if self._variables.get(k) != v}
            request = {"module": command[0], "arguments": list(command[1:]), "cwd": str(cwd)}
            try:
                connection = server.idle.pop()
            except IndexError:
                connection = self._connect(server)
            _send(connection, folder=folder, variables=changed, **request)
            return _ForkedKeeper(connection, server)

        try:
            return processes.watch(start, variables, limit, has_advanced)
        except (ConnectionError, FileNotFoundError, ValueError):  # The server is gone.
            return Ended(None, "")

    def _started(self) -> Server:
        with self._lock:
            if not self._root:
                name = self._held.enter_context(tempfile.TemporaryDirectory(prefix="torchmatrix-"))
                self._folder = os.open(name, os.O_RDONLY)
                self._held.callback(os.close, self._folder)
                command = [self._python, "-m", protocol.SERVER]
                given = {**self._variables, "TMPDIR": name}
                keeper = processes.Keeper(name, command, given, Path(name))
                self._held.callback(keeper.close)
                self._root = Server(protocol.ROOT)
                deadline = time.monotonic() + _START_UP_SECONDS
                while not keeper.has_ended(0.005) and time.monotonic() < deadline:
                    if os.path.exists(os.path.join(name, protocol.ROOT)):
                        break
            return self._root

    def _connect(self, server: Server) -> socket.socket:
        connection = self._held.enter_context(socket.socket(socket.AF_UNIX))
        # A socket's path is limited to 108 bytes, and TMPDIR may be longer.
        connection.connect(f"/proc/self/fd/{self._folder}/{server.name}")
        return connection

    def _branch(self, parent: Server, statement: str) -> Server | None:
        name, answer = os.urandom(6).hex(), b""
        with suppress(OSError):
            connection = self._connect(parent)
            _send(connection, statement=statement, name=name)
            deadline = time.monotonic() + self._limit
            while not answer and time.monotonic() < deadline:
                processes.check_for_interruption()
                if select.select([connection], [], [], 0.1)[0]:
                    answer = connection.recv(1) or protocol.UNSAFE
            if answer in (protocol.READY, protocol.FAILED):
                server = Server(name, connection, answer == protocol.FAILED, time.monotonic())
                self._keep(parent, statement, server)
                return server
            connection.close()
        return parent if answer == protocol.UNCHANGED else None

    def _keep(self, parent: Server, statement: str, server: Server) -> None:
        """Each server holds memory, so past a limit the leaf that was used longest ago ends."""
        with self._lock:
            self._edges.append((parent, statement, server))
            if len(self._edges) > _MOST_SERVERS:
                parents = {edge[0] for edge in self._edges}
                leaves = [edge for edge in self._edges if edge[2] not in parents]
                oldest = min(leaves, key=lambda edge: edge[2].last_used)
                self._edges.remove(oldest)
                oldest[0].after.pop(oldest[1], None)
                idle, oldest[2].idle = oldest[2].idle, []
                for connection in filter(None, [oldest[2].lifeline, *idle]):
                    connection.close()


def _send(connection: socket.socket, **request: object) -> None:
    raw = marshal.dumps(request, 2)  # A version that every Python reads.
    connection.sendall(len(raw).to_bytes(4, "big") + raw)


class _ForkedKeeper:
    """Its connection is its standard input. After a case it says that it is ready, or hangs up."""

    def __init__(self, connection: socket.socket, server: Server) -> None:
        self._connection, self._server = connection, server

    def has_ended(self, within: float) -> bool:
        return bool(select.select([self._connection], [], [], within)[0])

    def close(self, last_words: bytes = b"") -> None:
        with suppress(OSError):
            if self.has_ended(0) and self._connection.recv(1) == protocol.READY:
                self._server.idle.append(self._connection)
                return
            self._connection.sendall(last_words)
            self._connection.shutdown(socket.SHUT_WR)
            self._connection.recv(1)
        self._connection.close()
