"""Run a command under a keeper, with a time limit."""

from __future__ import annotations

import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from torchmatrix_probe.runner.keeper import read_result

_KEEPER = str(Path(__file__).with_name("keeper.py"))
_KILLED = re.compile(r"SIGKILL|\bKilled\b")
# Ctrl-C reaches the main thread only. While this is set, the others end their commands too.
interruption = threading.Event()


@dataclass(frozen=True)
class Ended:
    # None when the keeper could not say, which is our fault and not the command's.
    status: int | None
    output: str
    stacks: str = ""
    timed_out: bool = False
    out_of_memory: bool = False

    @property
    def succeeded(self) -> bool:
        return self.status == 0 and not self.timed_out


class Keeper:
    def __init__(
        self,
        folder: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        cwd: Path | None,
    ) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", _KEEPER, folder, *map(str, command)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables,
            cwd=cwd,
            start_new_session=True,
        )

    def has_ended(self, within: float) -> bool:
        """Wait up to `within` seconds for the keeper to close its output, which it does on exit."""
        assert self._process.stdout
        return bool(select.select([self._process.stdout], [], [], within)[0])

    def close(self, last_words: bytes = b"") -> None:
        """End the command and wait. With `last_words`, its stacks are dumped first."""
        self._process.communicate(last_words)


def supervise(
    command: Sequence[str | Path],
    variables: Mapping[str, str],
    *,
    cwd: Path | None = None,
    limit: float = float("inf"),
    has_advanced: Callable[[], bool] = lambda: False,
) -> Ended:
    """Run `command` for `limit` seconds at most, counted from when it last advanced."""
    return watch(
        lambda folder, given: Keeper(folder, command, given, cwd), variables, limit, has_advanced
    )


def watch(
    start: Callable[[str, Mapping[str, str]], Any],
    variables: Mapping[str, str],
    limit: float,
    has_advanced: Callable[[], bool],
) -> Ended:
    """Wait for what `start` returns, such as a Keeper, and end it once it stops advancing."""
    check_for_interruption()
    kills_before = _out_of_memory_kills()
    timed_out = False
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as name:
        stacks = Path(name, "stacks")
        stacks.touch()
        keeper = start(name, {**variables, "TORCHMATRIX_STACKS": str(stacks)})
        try:
            deadline = time.monotonic() + limit
            while not timed_out and not keeper.has_ended(0.1):
                check_for_interruption()
                if has_advanced():
                    deadline = time.monotonic() + limit
                timed_out = time.monotonic() > deadline
        finally:
            keeper.close(b"!" if timed_out else b"")
        status, output = read_result(name)
        if status is None:
            return Ended(None, "")
        # What was killed may be a rank or a compiler, which its parent then reports as an error.
        killed = status == -signal.SIGKILL or _KILLED.search(output)
        return Ended(
            status,
            output,
            stacks.read_text(errors="replace").strip(),
            timed_out,
            out_of_memory=bool(killed) and not timed_out and _out_of_memory_kills() > kills_before,
        )


def check_for_interruption() -> None:
    """Raise KeyboardInterrupt in this thread if the user has pressed Ctrl-C."""
    if interruption.is_set():
        raise KeyboardInterrupt


def describe_exit(status: int) -> str:
    """Put an exit status into words, such as `was ended by SIGKILL`."""
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was ended by {signal.Signals(-status).name}"
    except ValueError:
        return f"was ended by signal {-status}"


def _out_of_memory_kills() -> int:
    if not os.path.exists("/proc/vmstat"):
        return 0
    found = re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.M)
    return int(found.group(1)) if found else 0
