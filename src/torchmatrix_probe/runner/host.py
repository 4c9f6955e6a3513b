"""The machine that a run was measured on."""

from __future__ import annotations

import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any, Mapping

from torchmatrix_probe.records.conditions import NONE
from torchmatrix_probe.runner.nvidia import ask_nvidia_smi


def describe_host() -> dict[str, Any]:
    """Describe this machine as a run records it."""
    driver = ask_nvidia_smi()
    return {
        # Tells hosts apart without naming them.
        "id": hashlib.sha256(platform.node().encode()).hexdigest()[:12],
        "os": platform.system(),
        "machine": platform.machine(),
        "glibc": _glibc(),
        "gcc": host_facts(os.environ)["gcc"],
        "cpu": _cpu(),
        "cores": os.cpu_count() or 1,
        "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        "driver": driver.version,
        "gpus": [asdict(gpu) for gpu in driver.gpus],
    }


def host_facts(variables: Mapping[str, str], may_run: bool = True) -> dict[str, str]:
    """What a record's conditions may ask of this machine, for a program given these variables.

    Without `may_run` no process is started, and a compiler behind a wrapper may be mistaken.
    """
    compiler = variables.get("CXX") or "c++"  # As torch.utils.cpp_extension chooses it.
    find_gcc = _gcc_by_asking if may_run else _gcc_by_its_files
    return {"glibc": _glibc() or NONE, "gcc": find_gcc(compiler, variables.get("PATH", os.defpath))}


def _gcc_by_its_files(compiler: str, path: str) -> str:
    """The release in the name of a g++-15, or else the newest that is installed beside it."""
    found = shutil.which(compiler.strip().rpartition(" ")[2], path=path)
    if not found:
        return NONE
    program = Path(found).resolve()
    beside = (each.name for each in program.parent.parent.glob("lib*/gcc/*/*"))
    releases = re.findall(r"\bg\+\+-(\d+)", program.name)
    releases = releases or re.findall(r"^\d+", "\n".join(beside), re.M)
    return max(releases, key=int, default=NONE)


@lru_cache(maxsize=None)
def _gcc_by_asking(compiler: str, path: str) -> str:
    """The release of GCC whose C++ headers the compiler reads. On Linux, clang reads GCC's too."""
    try:
        macros = subprocess.run(
            [*shlex.split(compiler), "-E", "-dM", "-xc++", "-"],
            input=b"#include <cstddef>\n",
            env={**os.environ, "PATH": path},
            capture_output=True,
            timeout=30,
        ).stdout
    except (OSError, ValueError, subprocess.SubprocessError):
        return NONE
    found = re.search(rb"^#define _GLIBCXX_RELEASE (\d+)", macros, re.M)
    return found.group(1).decode() if found else NONE


def _glibc() -> str | None:
    name, version = platform.libc_ver()
    return version if name == "glibc" else None


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"^model name\s*: (.*)", info.read_text() if info.exists() else "", re.M)
    return found.group(1) if found else platform.processor()
