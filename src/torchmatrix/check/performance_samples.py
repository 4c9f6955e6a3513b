"""Measure the time and the peak memory of one run of the user's command."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from torchmatrix.check.observers import Observer
from torchmatrix_probe.runner.processes import Ended


class Sample(NamedTuple):
    """One run, in seconds and bytes."""

    # The time is split between these two.
    work: float
    imports: float
    memory: float
    gpu_memory: float


class _Note(msgspec.Struct):
    has_started: bool = False
    imported: tuple[float, float] | None = None
    exited: float = 0
    peak: int = 0
    gpu: int = 0


def measure(run: Callable[[Sequence[Observer]], Ended], folder: Path) -> Sample | None:
    """Run the command once. None if it fails. `folder` is an empty one for its notes."""
    with _memory_of_new_processes() as sums:
        started = time.time()
        ended = run([Observer("torchmatrix_probe.scripts.import_times", folder)])
        finished = time.time()
    if not ended.succeeded:
        return None
    notes: list[_Note] = []
    for file in folder.iterdir():
        with suppress(msgspec.DecodeError):  # A process was killed as it wrote.
            notes += msgspec.json.Decoder(_Note).decode_lines(file.read_bytes())
    spans = [each.imported for each in notes if each.imported]
    exits = [each.exited for each in notes if each.exited]
    if exits and len(exits) >= sum(each.has_started for each in notes):
        spans.append((max(exits), finished))  # Python unloads the libraries.
    imports = _length_of(spans)
    # A process knows its own peak, which the samples may have missed.
    memory = max([*sums, *(each.peak for each in notes)], default=0)
    return Sample(finished - started - imports, imports, memory, sum(each.gpu for each in notes))


def _length_of(spans: list[tuple[float, float]]) -> float:
    """Imports nest, and ranks import side by side, so what overlaps counts once."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


@contextmanager
def _memory_of_new_processes() -> Iterator[list[int]]:
    """On Linux, sample the total memory of the processes that the block starts, at any depth."""
    sums: list[int] = []
    is_over = threading.Event()
    seen = _numbers_of_processes()

    def sample() -> None:
        ours, pause = {os.getpid()}, 0.02
        while not is_over.wait(pause):
            spent = time.thread_time()
            parents = {
                pid: _number_in(pid, "status", "PPid") for pid in _numbers_of_processes() - seen
            }
            seen.update(parents)
            while found := {pid for pid, parent in parents.items() if parent in ours} - ours:
                ours |= found
            # PSS counts a page that forked workers share once.
            sizes = {pid: _number_in(pid, "smaps_rollup", "Pss") for pid in ours - {os.getpid()}}
            sums.append(1024 * sum(sizes.values()))
            pause = max(0.05, 30 * (time.thread_time() - spent))

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield sums
    finally:
        is_over.set()
        sampler.join()


def _numbers_of_processes() -> set[int]:
    return (
        {int(it) for it in os.listdir("/proc") if it.isdigit()} if os.path.isdir("/proc") else set()
    )


def _number_in(pid: int, file: str, key: str) -> int:
    with suppress(OSError):
        if found := re.search(
            rf"^{key}:\s*(\d+)".encode(), Path(f"/proc/{pid}/{file}").read_bytes(), re.M
        ):
            return int(found[1])
    return 0
