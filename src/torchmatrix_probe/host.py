"""The machine that a run was measured on."""

from __future__ import annotations

import hashlib
import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any


def describe_host() -> dict[str, Any]:
    gpus = _ask_nvidia_smi("name,driver_version,compute_cap") or _ask_nvidia_smi(
        "name,driver_version"  # Drivers before 510 do not know compute_cap.
    )
    return {
        # Tells hosts apart without naming them.
        "id": hashlib.sha256(platform.node().encode()).hexdigest()[:12],
        "os": platform.system(),
        "machine": platform.machine(),
        "glibc": _glibc(),
        "cpu": _cpu(),
        "cores": os.cpu_count() or 1,
        "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        "driver": gpus[0][1] if gpus else None,
        "gpus": [{"name": row[0], "capability": row[2] if row[2:] else None} for row in gpus],
    }


def _ask_nvidia_smi(fields: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [[field.strip() for field in line.split(",")] for line in answer.stdout.splitlines()]
    return [row for row in rows if len(row) == fields.count(",") + 1]


def _glibc() -> str | None:
    name, version = platform.libc_ver()
    return version if name == "glibc" else None


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"^model name\s*: (.*)", info.read_text() if info.exists() else "", re.M)
    return found.group(1) if found else platform.processor()
