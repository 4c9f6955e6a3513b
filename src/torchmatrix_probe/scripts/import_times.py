"""Note when a process imports libraries, and its peak memory when it exits. An observer.

It does nothing while the project's own code runs, so it does not change what is being timed.
"""

from __future__ import annotations

import atexit
import json
import os
import resource
import sys
import time
from contextlib import suppress
from typing import Any

_SHORTEST_NOTED = 0.002


def install(folder: str, project: str) -> None:
    """Append to a file in `folder`: a line at the start, for each slow import, and at the end."""
    machinery: Any = sys.modules["_frozen_importlib"]
    find_and_load = machinery._find_and_load

    def write(**record: Any) -> None:
        with suppress(OSError), open(f"{folder}/{os.getpid()}.jsonl", "a") as file:
            file.write(json.dumps(record) + "\n")

    def timed(name: str, *more: Any, **options: Any) -> Any:
        started = time.time()
        module = find_and_load(name, *more, **options)
        # The project's own modules may do its work as they are imported.
        is_slow = time.time() - started > _SHORTEST_NOTED
        if is_slow and not str(getattr(module, "__file__", "")).startswith(project):
            write(imported=[started, time.time()])
        return module

    def at_exit() -> None:
        cuda, on_gpus = sys.modules.get("torch.cuda"), 0
        with suppress(Exception):
            if cuda and cuda.is_initialized():
                on_gpus = sum(map(cuda.max_memory_allocated, range(cuda.device_count())))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        write(
            exited=time.time(), peak=peak * (1 if sys.platform == "darwin" else 1024), gpu=on_gpus
        )

    machinery._find_and_load = timed
    atexit.register(at_exit)
    write(has_started=True)
