"""Run nvidia-smi and nvcc, and read their answers."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Sequence

from torchmatrix_probe.runner.events import headline
from torchmatrix_probe.runner.processes import supervise

_ROW = re.compile(r"(?m)^(.+?), (?:(\d+\.[\d.]+)|\[?N/A\]?)(?:, (?:(\d+\.\d+)|.*))?\s*$")


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str | None


@dataclass(frozen=True)
class Driver:
    version: str | None = None
    gpus: Sequence[Gpu] = ()
    # What nvidia-smi said when it failed.
    complaint: str = ""
    is_broken: bool = False


def ask_nvidia_smi(seconds: float = 30) -> Driver:
    """Return the driver and its GPUs, or why nvidia-smi lists none. A hang counts as broken."""
    if not shutil.which("nvidia-smi"):
        return Driver()
    # Drivers before 510 do not know compute_cap.
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):
        command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
        ended = supervise(command, os.environ, limit=seconds)
        if ended.timed_out:
            return Driver(complaint=f"no answer after {seconds:g} s", is_broken=True)
        rows = _ROW.findall(ended.output)
        if ended.succeeded and rows:
            gpus = [Gpu(name, capability or None) for name, _, capability in rows]
            return Driver(rows[0][1] or None, gpus)
    return Driver(complaint=headline(ended.output) or "it gave no answer")


def nvcc_version(nvcc: Path, variables: Mapping[str, str], seconds: float = 60) -> str | None:
    """Return the CUDA release of an nvcc, such as `12.1`, or None if it does not answer."""
    said = supervise([nvcc, "--version"], variables, limit=seconds).output
    found = re.search(r"release (\d+\.\d+)", said)
    return found[1] if found else None
