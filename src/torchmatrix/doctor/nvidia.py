"""What NVIDIA's own programs and binaries say."""

import os
import re
import shutil
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.doctor.installs import read_leniently
from torchmatrix_probe.runner.events import headline
from torchmatrix_probe.runner.processes import supervise

_FATBIN = struct.pack("<IHH", 0xBA55ED50, 1, 16)
_BROKEN = re.compile(r"mismatch|fallen off|Unable to determine")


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


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    # None when there is no such program, or it does not answer.
    version: str | None


def ask_driver(seconds: float, root: Path = Path("/")) -> Driver:
    """Unlike a run's description of its host, this keeps the reason for a failure."""
    loaded = read_leniently(root / "proc/driver/nvidia/version")
    version = found[0] if (found := re.search(r"\d{3}\.\d+(\.\d+)?", loaded)) else None
    if not shutil.which("nvidia-smi"):
        return Driver(version)
    # Drivers before 510 do not know compute_cap.
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):
        command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
        ended = supervise(command, os.environ, limit=seconds)
        if ended.timed_out:
            return Driver(version, complaint=f"no answer after {seconds:g} s", is_broken=True)
        rows = re.findall(r"(?m)^(.+?), (\d+\.[\d.]+)(?:, (?:(\d+\.\d+)|.*))?\s*$", ended.output)
        if ended.succeeded and rows:
            return Driver(
                rows[0][1], [Gpu(name, capability or None) for name, _, capability in rows]
            )
    complaint = headline(ended.output) or "it gave no answer"
    # A cluster's nodes often share one image, so nvidia-smi fails on those with no GPU too.
    is_unloaded = "communicate with" in complaint and _has_a_card(root)
    is_broken = is_unloaded or bool(_BROKEN.search(complaint))
    return Driver(version, complaint=complaint, is_broken=is_broken)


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
    said = supervise([nvcc, "--version"], variables, limit=seconds).output
    return Toolkit(nvcc, found[1] if (found := re.search(r"release (\d+\.\d+)", said)) else None)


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
