"""The state of NVIDIA's driver and toolkit, and the GPUs that a library is compiled for."""

import os
import re
import shutil
import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.doctor.installs import read_leniently
from torchmatrix_probe.runner.nvidia import Driver, ask_nvidia_smi, nvcc_version

_FATBIN = struct.pack("<IHH", 0xBA55ED50, 1, 16)
_BROKEN = re.compile(r"mismatch|fallen off|Unable to determine")


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    # None when there is no such program, or it does not answer.
    version: str | None


def ask_driver(seconds: float, root: Path = Path("/")) -> Driver:
    """Ask nvidia-smi. Where it fails, tell a broken driver from a machine that has no GPU."""
    driver = ask_nvidia_smi(seconds)
    if driver.gpus and driver.version:
        return driver
    loaded = re.search(r"\d{3}\.\d+(\.\d+)?", read_leniently(root / "proc/driver/nvidia/version"))
    # A cluster's nodes often share one image, so nvidia-smi fails on those with no GPU too.
    is_unloaded = "communicate with" in driver.complaint and _has_a_card(root)
    is_broken = driver.is_broken or is_unloaded or bool(_BROKEN.search(driver.complaint))
    return replace(driver, version=loaded[0] if loaded else None, is_broken=is_broken)


def _has_a_card(root: Path) -> bool:
    """A display controller of NVIDIA's on the PCI bus, with a driver or without."""
    return any(
        read_leniently(device / "vendor").startswith("0x10de")
        and read_leniently(device / "class").startswith("0x03")
        for device in root.glob("sys/bus/pci/devices/*")
    )


def find_toolkit(variables: Mapping[str, str], seconds: float) -> Toolkit | None:
    """The nvcc that torch.utils.cpp_extension would take."""
    if home := variables.get("CUDA_HOME") or variables.get("CUDA_PATH"):
        nvcc = Path(home, "bin", "nvcc")
    else:
        nvcc = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc")
        if not os.path.exists(nvcc):
            return None
    return Toolkit(nvcc, nvcc_version(nvcc, variables, seconds))


def architectures_in(library: bytes) -> list[str]:
    """The sm_XY and compute_XY of a library's kernels; cuobjdump is seldom installed."""
    found = set()
    for start in (match.end() for match in re.finditer(re.escape(_FATBIN), library)):
        at, end = start + 8, start + 8 + int.from_bytes(library[start : start + 8], "little")
        while at + 32 <= end <= len(library):
            kind, header, payload, number = struct.unpack_from("<H2xIQ12xI", library, at)
            if kind not in (1, 2) or header < 32 or not 20 <= number < 1000:
                break
            found.add((number, "compute" if kind == 1 else "sm"))
            at += header + payload
    return [f"{kind}_{number}" for number, kind in sorted(found)]
