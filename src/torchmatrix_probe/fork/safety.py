"""When a fork can stand for a fresh interpreter, and what it must do first."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_safe_to_fork() -> bool:
    """Whether this process has no thread and no open GPU, which a fork would lose."""
    if not _has_one_thread():
        pid = os.fork()  # OpenBLAS ends its threads now, and starts them again when needed.
        if not pid:
            os._exit(0)
        os.waitpid(pid, 0)
    opened = (os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd"))
    if any(path.startswith(("/dev/nvidia", "/dev/dxg", "/dev/kfd")) for path in opened):
        return False
    for _ in range(20):  # A thread that was joined may be listed a moment longer.
        if _has_one_thread():
            return True
        time.sleep(0.005)
    return False


def _has_one_thread() -> bool:
    return len(os.listdir("/proc/self/task")) == 1


def reseed() -> None:
    """Give a fork random numbers of its own, as a fresh interpreter has.

    `random` does so itself.
    """
    modules: dict[str, Any] = sys.modules
    if hasattr(modules.get("numpy.random"), "seed"):
        modules["numpy.random"].seed()
    if hasattr(modules.get("torch"), "default_generator"):
        modules["torch"].default_generator.seed()
