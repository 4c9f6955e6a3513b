"""Locks between processes, which the kernel releases however a process ends."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SILENT_SECONDS = 30.0


def lock(descriptor: int, *, shared: bool = False, wait: bool = True) -> None:
    """Lock an open file. Without `wait`, raises BlockingIOError when another process has it."""
    import fcntl  # Windows has none, and can still list stacks and cases.

    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Hold the lock on `path`, and say so if the wait is long.

    NFS grants these locks only on a file that is open for the same kind of access.
    """
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            lock(descriptor, wait=False)
        except BlockingIOError:
            _wait_aloud(descriptor, path)
        yield
    finally:
        os.close(descriptor)


def _wait_aloud(descriptor: int, path: Path) -> None:
    text = f"waiting for {path}, which another stack or run holds"
    reminder = threading.Timer(SILENT_SECONDS, print, [text], {"file": sys.stderr})
    reminder.start()
    try:
        lock(descriptor)
    finally:
        reminder.cancel()
