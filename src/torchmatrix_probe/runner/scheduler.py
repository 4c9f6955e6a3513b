"""Share out the host's cores and GPUs among the attempts that want them."""

from __future__ import annotations

import os
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Iterator, Sequence

from torchmatrix_probe.runner.processes import check_for_interruption


class Scheduler:
    """At most `jobs` attempts at once, first come first served."""

    def __init__(self, jobs: int = 1) -> None:
        self.jobs = self._free = jobs
        self._queue: list[object] = []
        self._changed = threading.Condition()

    @contextmanager
    def slot(self, alone: bool = False) -> Iterator[None]:
        """Wait for a free slot and hold it. With `alone`, hold all of them."""
        wanted, ticket = self.jobs if alone else 1, object()
        with self._changed:
            self._queue.append(ticket)
            try:
                self._changed.wait_for(lambda: self._queue[0] is ticket and self._free >= wanted)
                self._free -= wanted
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
        try:
            check_for_interruption()
            yield
        finally:
            with self._changed:
                self._free += wanted
                self._changed.notify_all()


@dataclass(frozen=True)
class Device:
    """A GPU that torch sees."""

    # As CUDA_VISIBLE_DEVICES names it, which in another Slurm job may mean another GPU.
    name: str
    uuid: str | None
    is_usable: bool


@dataclass(frozen=True)
class Gpus:
    wanted: int
    devices: Sequence[Device]

    @contextmanager
    def taken(self) -> Iterator[dict[str, str]]:
        """Lock devices that no other case has, and yield the variables that list them first.

        File locks reach xdist's workers and other runs too.
        """
        usable = [device for device in self.devices if device.is_usable]
        while True:
            with ExitStack() as held:
                own: list[str] = []
                for device in usable:
                    if len(own) < self.wanted and _take(device, held):
                        own.append(device.name)
                if len(own) >= min(self.wanted, len(usable)):
                    order = dict.fromkeys([*own, *(device.name for device in self.devices)])
                    yield {"CUDA_VISIBLE_DEVICES": ",".join(order)} if own else {}
                    return
            check_for_interruption()
            time.sleep(0.05 + os.urandom(1)[0] / 2000)  # Uneven, or two could keep colliding.


NO_GPUS = Gpus(0, ())


def _take(device: Device, held: ExitStack) -> bool:
    import fcntl

    name = f"torchmatrix-gpu-{os.getuid()}-{(device.uuid or device.name).replace('/', '-')}"
    flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
    descriptor = os.open(os.path.join(tempfile.gettempdir(), name), flags, 0o600)
    held.callback(os.close, descriptor)
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
