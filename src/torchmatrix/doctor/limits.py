"""Shared memory, memory and open files, against what DataLoader workers need."""

import os
import resource
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.doctor.installs import read_leniently
from torchmatrix.doctor.model import Result
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.install.cache.budget import format_size

DEFAULT_WORKERS = 4
# 64 RGB images of 224 by 224, as float32.
DEFAULT_BATCH_BYTES = 64 * 3 * 224 * 224 * 4
_PREFETCHED = 2
_OWN_FILES, _FILES_PER_WORKER = 16, 8
_ROOMY_FILES, _PLENTY_OF_FILES = 4096, 65_536


@dataclass(frozen=True)
class Limits:
    # Free bytes; None where there is no /dev/shm.
    shared_memory: int | None
    memory: int
    memory_source: str
    open_files: int
    most_open_files: int


@dataclass(frozen=True)
class Load:
    workers: int
    batch_bytes: int
    ranks: int
    # Of one process that has imported torch.
    resident_bytes: int

    def __str__(self) -> str:
        ranks = f" on each of {self.ranks} GPUs" if self.ranks > 1 else ""
        return f"{self.workers} workers{ranks} with batches of {format_size(self.batch_bytes)}"


def read_limits(variables: Mapping[str, str], root: Path = Path("/")) -> Limits:
    """Read this process's limits on memory, shared memory and open files."""
    memories = {"the host": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")}
    memories |= {"its cgroup": min(found)} if (found := list(_cgroup_limits(root))) else {}
    megabytes = _number(variables.get("SLURM_MEM_PER_NODE")) or (
        _number(variables.get("SLURM_MEM_PER_CPU")) * _number(variables.get("SLURM_CPUS_ON_NODE"))
    )
    memories |= {"Slurm": megabytes * 2**20} if megabytes else {}
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        memories["ulimit -v"] = address_space
    source = min(memories, key=lambda name: memories[name])
    shared = root / "dev" / "shm"
    free = shutil.disk_usage(shared).free if shared.is_dir() else None
    if free and not os.access(shared, os.W_OK):
        free = 0
    # "Unlimited" is -1 on Linux, and on macOS a number that ulimit would refuse.
    files = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft, hard = (n if 0 <= n < _PLENTY_OF_FILES else _PLENTY_OF_FILES for n in files)
    return Limits(free, memories[source], source, soft, hard)


def _cgroup_limits(root: Path) -> Iterator[int]:
    """A limit on any group above this one holds too. A container sees its own as the top."""
    for line in read_leniently(root / "proc/self/cgroup").splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "memory" not in controllers.split(","):
            continue
        top, file = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            if limit := _number(read_leniently(root / "sys/fs/cgroup" / top / folder / file)):
                yield limit


def examine_limits(limits: Limits, load: Load) -> Iterator[Result]:
    """Find the limits that are too low for the job's DataLoaders."""
    batches = load.workers * _PREFETCHED + 1 if load.workers else 0  # And the one in use.
    in_flight = load.ranks * batches * load.batch_bytes
    yours = "Give your own figures with --workers and --batch-bytes."
    if limits.shared_memory is None:
        if in_flight and sys.platform == "linux":
            yield Unchecked("shared memory", "this host has no /dev/shm")
    elif limits.shared_memory < in_flight:
        yield Finding(
            "shared-memory-low",
            f"/dev/shm has {format_size(limits.shared_memory)} free, and {load} keep "
            f"{format_size(in_flight)} there. A worker that finds it full dies of a bus error.",
            "Start Docker with --shm-size=8g or --ipc=host; on Kubernetes, mount an emptyDir with "
            f"medium: Memory at /dev/shm; or use fewer workers. {yours}",
        )
    # A floor: workers are forks, and share their parent's pages until they write to them.
    needed = in_flight + load.ranks * load.resident_bytes
    # Each process has an address space of its own, where the other limits are shared.
    if limits.memory * (load.ranks if limits.memory_source == "ulimit -v" else 1) < needed:
        yield Finding(
            "memory-low",
            f"Memory is limited to {format_size(limits.memory)} by {limits.memory_source}. "
            f"torch and {load} need {format_size(needed)} before any model or data set is loaded.",
            f"Ask for more (Slurm: --mem; Docker: --memory), or use fewer workers. {yours}",
        )
    least = _OWN_FILES + _FILES_PER_WORKER * load.workers
    if load.workers and limits.open_files < max(least, _ROOMY_FILES):
        can_rise = limits.most_open_files > limits.open_files
        raise_it = (
            f"Run 'ulimit -n {limits.most_open_files}' before the job, or call"
            if can_rise
            else "Call"
        )
        yield Finding(
            "open-files-low",
            f"A process may open {limits.open_files} files. {load.workers} workers need about "
            f"{least}, and one more for each tensor of theirs that is kept alive.",
            f"{raise_it} torch.multiprocessing.set_sharing_strategy('file_system').",
            "problem" if limits.open_files < least else "note",
        )


def _number(text: str | None) -> int:
    text = (text or "").strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) < 25 else 0
