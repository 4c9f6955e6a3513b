"""What every Python process of a case switches on before the case's own code runs."""

from __future__ import annotations

import faulthandler
import os
import signal


def install() -> None:
    """Write this process's stack to the supervisor's file when it crashes or is asked to."""
    try:
        stacks = os.open(os.environ["TORCHMATRIX_STACKS"], os.O_WRONLY | os.O_APPEND)
    except (KeyError, OSError):
        return
    faulthandler.enable(stacks)
    faulthandler.register(getattr(signal, "SIGRTMAX", signal.SIGUSR2), stacks)
