"""Threads that stop when the main one is interrupted."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from torchmatrix_probe.runner import processes


@contextmanager
def interruptible_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose commands are ended when the main thread is interrupted."""
    with ThreadPoolExecutor(count) as threads:
        try:
            yield threads
        except BaseException:
            processes.interruption.set()
            threads.shutdown()  # A second Ctrl-C here must leave the first in force.
            processes.interruption.clear()
            raise
