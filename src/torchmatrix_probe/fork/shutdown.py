"""How a fork ends. Unloading torch takes far longer than most cases do."""

from __future__ import annotations

import gc
import os
import sys
import time

_LIBRARIES = (sys.prefix, sys.base_prefix, os.path.dirname(os.path.dirname(__file__)))
_MB = 2**20
_MADV_COLLAPSE = 25
# A smaller heap gains nothing from huge pages, and a larger one holds data that need not be copied.
_HEAP_SIZES = range(32 * _MB, 1024 * _MB)
# A multiple of the huge page's size. Past this time, copying page by page is quicker.
_CHUNK, _SECONDS_FOR_A_CHUNK = 16 * _MB, 0.04


def exit_quickly(status: int, preloaded: int) -> None:
    """Do all that Python does at exit, but leave out the libraries: they take most of a second."""
    import atexit

    libraries = (*_LIBRARIES, *filter(None, [os.environ.get("TORCHMATRIX_PYTEST")]))
    # From the end, since touching every name would copy a page of memory for each.
    names = reversed(sys.modules) if sys.version_info >= (3, 8) else reversed([*sys.modules])
    newest = [name for name, _ in zip(names, range(len(sys.modules) - preloaded))]
    loaded = {name: getattr(sys.modules[name], "__dict__", {}) for name in newest}
    own = {
        name: str(names["__file__"])
        for name, names in loaded.items()
        if names.get("__file__") and not str(names["__file__"]).startswith(libraries)
    }
    if any(file.endswith(".so") for file in own.values()):
        return
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    for name in own:
        loaded[name].clear()
    gc.collect()
    os._exit(status)


def prepare() -> None:
    """Get ready for Python's whole shutdown, in which the libraries' objects are destroyed too.

    Python collects garbage once while every module is alive, and again as it unloads them. Only
    the first of these obeys `disable`. It would visit all of torch to free next to nothing, so it
    is done here, on what the case itself made.
    """
    if gc.isenabled():
        gc.collect()
    gc.disable()
    try:  # noqa: SIM105  A bare case must not find contextlib imported.
        _copy_to_huge_pages(_shared_heap())
    except Exception:  # It only saves time, and the case may have left anything patched.
        pass
    gc.unfreeze()


def _shared_heap() -> list[range]:
    """The stretches of anonymous memory that are mostly still shared with the server."""
    with open("/sys/kernel/mm/transparent_hugepage/enabled", "rb") as file:
        if b"[never]" in file.read():
            return []
    with open("/proc/self/smaps", "rb") as file:
        mappings = file.read().split(b" rw-p 00000000 00:00 0 ")
    heap = []
    for before, after in zip(mappings, mappings[1:]):
        start, end = (int(each, 16) for each in before.rpartition(b"\n")[2].split(b"-"))
        shared = 1024 * int(after.partition(b"Shared_Dirty:")[2].split(None, 1)[0])
        if 2 * shared > end - start:
            heap.append(range(start, end))
    return heap


def _copy_to_huge_pages(heap: list[range]) -> None:
    """The shutdown writes to most of the heap, and would take a fault for each 4 KB of it.

    The contents stay as they are. Before Linux 6.1 the request is refused, and nothing happens.
    """
    if sum(map(len, heap)) not in _HEAP_SIZES:
        return
    import ctypes

    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    deadline = time.process_time() + _SECONDS_FOR_A_CHUNK
    for stretch in heap:
        for edge in range(stretch.start - stretch.start % _CHUNK, stretch.stop, _CHUNK):
            start, end = max(edge, stretch.start), min(edge + _CHUNK, stretch.stop)
            madvise(start, end - start, _MADV_COLLAPSE)
            deadline += _SECONDS_FOR_A_CHUNK * (end - start) / _CHUNK
            if time.process_time() > deadline:  # The host is short of huge pages.
                return
