"""How the other ranks tell rank 0 where they are: JSON lines over TCP.

torch's own store cannot carry this, as it is one of the things that may be broken.
"""

import errno
import selectors
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from torchmatrix.doctor.launch import Place
from torchmatrix.doctor.model import Diagnosis, Rank
from torchmatrix.errors import Unfinished

_SEND_SECONDS = 5
_LONGEST_REPORT, _LONGEST_ORDER = 100_000, 200_000_000


@dataclass(frozen=True)
class Order:
    """From rank 0."""

    what: Literal["hello", "wait", "begin", "report", "end"]
    job: str = ""
    backend: str = ""
    token: str = ""
    diagnosis: Diagnosis | None = None


@dataclass(frozen=True)
class Report:
    """To rank 0."""

    job: str
    size: int
    rank: Rank
    is_last: bool = False
    is_interrupted: bool = False


class JsonSocket:
    def __init__(self, connection: socket.socket, longest: int) -> None:
        connection.settimeout(_SEND_SECONDS)
        self.connection, self._longest, self._unread = connection, longest, b""

    def send(self, message: Order | Report) -> None:
        """Send one message as a line of JSON."""
        with suppress(OSError):  # The next read finds that it is gone.
            self.connection.sendall(msgspec.json.encode(message) + b"\n")

    def receive(self, within: float) -> list[bytes]:
        """Return the whole lines that arrive in time. Raise EOFError once the peer has gone."""
        self.connection.settimeout(within)
        try:
            chunk = self.connection.recv(1 << 20)
        except (TimeoutError, BlockingIOError):
            return []
        except OSError:
            raise EOFError from None
        finally:
            self.connection.settimeout(_SEND_SECONDS)
        *lines, self._unread = (self._unread + chunk).split(b"\n")
        if not chunk or len(self._unread) > self._longest:
            raise EOFError
        return lines


def job_name(place: Place) -> str:
    """Return the name by which one job's ranks recognise each other."""
    return f"torchmatrix {place.job}:{place.port}"


def connect_to_rank_0(place: Place, port: int) -> JsonSocket | None:
    """Try once to connect. Nothing is sent until rank 0 has named this very job."""
    try:
        line = JsonSocket(
            socket.create_connection((place.address, port), timeout=2), _LONGEST_ORDER
        )
    except (OSError, UnicodeError):
        return None
    with suppress(EOFError, msgspec.DecodeError):
        if orders_from(line, within=2)[:1] == [Order("hello", job_name(place))]:
            return line
    line.connection.close()
    return None


def orders_from(line: JsonSocket, within: float) -> list[Order]:
    """Return the orders that arrive from rank 0 in time."""
    return [msgspec.json.decode(text, type=Order) for text in line.receive(within)]


class HeartbeatServer:
    """Rank 0's end. With no port, there are no others to hear from."""

    def __init__(self, place: Place, port: int | None) -> None:
        self.ranks: dict[int, Rank] = {}
        self.finished: set[int] = set()
        # Reports that contradict the job: a number that is taken, or another world size.
        self.conflicts: list[Report] = []
        self.was_interrupted = False
        self._place, self._last_order = place, 0.0
        self._selector = selectors.DefaultSelector()
        self._lines: dict[JsonSocket, int | None] = {}
        self._answered: list[JsonSocket] = []
        if port:
            self._selector.register(_listen(place, port), selectors.EVENT_READ)

    def __enter__(self) -> "HeartbeatServer":
        return self

    def __exit__(self, *_: object) -> None:
        for key in list(self._selector.get_map().values()):
            assert isinstance(key.fileobj, socket.socket)
            key.fileobj.close()
        self._selector.close()

    def listen(self, within: float) -> None:
        """Accept connections and read reports, for up to `within` seconds."""
        if time.monotonic() - self._last_order > 0.5:
            self.order(Order("wait"))
        for key, _ in self._selector.select(within):
            if key.data:
                self._hear(key.data)
            else:
                assert isinstance(key.fileobj, socket.socket)
                self._greet(key.fileobj)

    def order(self, order: Order) -> None:
        """Send an order to every rank that has reported."""
        self._last_order = time.monotonic()
        for line in self._answered:
            line.send(order)

    def _greet(self, listener: socket.socket) -> None:
        try:
            line = JsonSocket(listener.accept()[0], _LONGEST_REPORT)
        except OSError as error:
            if error.errno == errno.EMFILE:
                raise Unfinished(
                    "rank 0 needs an open file for each rank; raise ulimit -n"
                ) from None
            return
        self._lines[line] = None
        self._selector.register(line.connection, selectors.EVENT_READ, line)
        line.send(Order("hello", job_name(self._place)))

    def _hear(self, line: JsonSocket) -> None:
        try:
            self._take(line, [msgspec.json.decode(text, type=Report) for text in line.receive(0)])
        except (EOFError, ValueError, RecursionError, msgspec.DecodeError):
            self._selector.unregister(line.connection)
            line.connection.close()
            if line in self._answered:
                self._answered.remove(line)
            number = self._lines.pop(line)
            if number is not None and number not in self.finished:
                self.finished.add(number)
                if self.ranks[number].state in ("waiting", "done"):
                    how = "was killed from outside, or lost its connection"
                    self.ranks[number] = replace(self.ranks[number], state="died", error=how)

    def _take(self, line: JsonSocket, reports: Sequence[Report]) -> None:
        for report in reports:
            number, size = report.rank.rank, self._place.size
            if report.job != job_name(self._place):
                raise ValueError("another job")
            if line not in self._answered:
                self._answered.append(line)
                if report.size != size or not 0 < number < size or number in self.ranks:
                    self.conflicts.append(report)
                else:
                    self._lines[line] = number
            if self._lines[line] == number:
                self.ranks[number] = report.rank
                self.was_interrupted |= report.is_interrupted
                if report.is_last:
                    self.finished.add(number)


def _listen(place: Place, port: int) -> socket.socket:
    # Rank 0's own name may resolve to an address that the other hosts do not use.
    host = place.address if place.is_one_host else ""
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=4096, dualstack_ipv6=both)
    except OSError as error:
        raise Unfinished(
            f"rank 0 cannot listen on port {port}: {error.strerror}. Give every rank another "
            "--port, and see that only one process has rank 0"
        ) from None
