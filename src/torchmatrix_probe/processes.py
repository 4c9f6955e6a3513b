"""Run a command under a keeper, with a time limit."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping, Sequence

_KEEPER = str(Path(__file__).with_name("keeper.py"))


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


def supervise(
    command: Sequence[str | Path],
    variables: Mapping[str, str],
    *,
    cwd: Path | None = None,
    limit: float = float("inf"),
    has_advanced: Callable[[], bool] = lambda: False,
) -> Ended:
    """Run `command` for `limit` seconds at most, counted from when it last advanced."""
    kills_before = _out_of_memory_kills()
    timed_out = False
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as name:
        stacks = Path(name, "stacks")
        stacks.touch()
        with subprocess.Popen(
            [sys.executable, "-I", "-S", _KEEPER, name, *map(str, command)],
            stdin=subprocess.PIPE,
            env={**variables, "TORCHMATRIX_STACKS": str(stacks)},
            cwd=cwd,
            start_new_session=True,
        ) as keeper:
            deadline = time.monotonic() + limit
            while not timed_out and not _has_ended(keeper):
                if has_advanced():
                    deadline = time.monotonic() + limit
                timed_out = time.monotonic() > deadline
            if timed_out:
                keeper.communicate(b"dump")
        try:
            result = json.loads(Path(name, "result").read_text())
        except (OSError, ValueError):
            return Ended(None, "")
        killed = result["status"] == -signal.SIGKILL and not timed_out
        return Ended(
            result["status"],
            result["output"],
            stacks.read_text(errors="replace").strip(),
            timed_out,
            out_of_memory=killed and _out_of_memory_kills() > kills_before,
        )


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was ended by {signal.Signals(-status).name}"
    except ValueError:
        return f"was ended by signal {-status}"


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(0.05)
    return process.returncode is not None


def _out_of_memory_kills() -> int:
    if not os.path.exists("/proc/vmstat"):
        return 0
    found = re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.M)
    return int(found.group(1)) if found else 0
