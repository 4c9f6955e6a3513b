"""Locks between processes, which the kernel releases however a process ends."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def lock(descriptor: int, *, shared: bool = False, wait: bool = True) -> None:
    import fcntl  # Windows has none, and can still list stacks and cases.

    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """NFS grants these locks only on a file that is open for the same kind of access."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        lock(descriptor)
        yield
    finally:
        os.close(descriptor)
