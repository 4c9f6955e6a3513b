"""What `suggest` with no project was asked, with the GPU and driver of this host filled in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix.evidence.stack_choice import Demands
from torchmatrix.matrix.pins import parse_python
from torchmatrix.project.pins.typed import read_typed_pins
from torchmatrix.releases.builds.gpus import capability_of, generations
from torchmatrix_probe import DEFAULT_TIMEOUT
from torchmatrix_probe.runner.nvidia import Driver, ask_nvidia_smi


@dataclass(frozen=True)
class InstallRequest:
    demands: Demands
    # By package, what follows its name, such as `[torch]`.
    extras: Mapping[str, str] = field(default_factory=dict)
    # What was taken from this host, or could not be.
    notes: Sequence[str] = ()
    runs: bool = False
    uses_uv: bool = False
    cases: Path | None = None
    timeout: float = DEFAULT_TIMEOUT
    fresh: bool = False


def read_install_request(
    gpu: str | None, driver: str | None, python: str | None, packages: Sequence[str]
) -> InstallRequest:
    """Read --gpu, --driver, --python and --with."""
    if driver is not None and not re.fullmatch(r"[0-9]{3,4}(\.[0-9]{1,4}){0,2}", driver):
        raise InputError(
            f"--driver: '{driver}' is not a driver's version, such as 570 or 535.104.05; "
            "it is the 'Driver Version' of nvidia-smi, and not its 'CUDA Version'"
        )
    try:
        python = None if python is None else parse_python(python)
    except ValueError as error:
        raise InputError(f"--python: {error}") from None
    pins = read_typed_pins(packages, "--with")
    for name in (name for name in ("python", "cuda") if name in pins):
        instead = "give --python" if name == "python" else "it is chosen to suit --gpu and --driver"
        raise InputError(f"--with: {name} is no package; {instead}")
    for pin in (pin for pin in pins.values() if "+" in pin.specifier):
        raise InputError(f"--with: the build is chosen to suit the GPU; take it out of {pin.text}")
    host = Driver() if gpu and driver else ask_nvidia_smi()
    gpus = {gpu: _capability(gpu)} if gpu is not None else _gpus_of(host)
    notes = []
    if not gpus:
        why = f" (nvidia-smi says: {host.complaint})" if host.complaint else ""
        notes.append(f"No NVIDIA GPU was found here{why}. Give --gpu for a stack that suits one.")
    if gpu and host.version and not driver:
        notes.append(f"Driver {host.version} is this machine's. Give --driver for another.")
    spans = {name: pin.specifier for name, pin in pins.items()}
    extras = {name: pin.extras for name, pin in pins.items()}
    return InstallRequest(Demands(gpus, driver or host.version, python, spans), extras, notes)


def _gpus_of(host: Driver) -> dict[str, str]:
    return {gpu.name: gpu.capability or _capability(gpu.name) for gpu in host.gpus}


def _capability(name: str) -> str:
    if capability := capability_of(name):
        return capability
    known = "; ".join(each.label for each in generations())
    raise InputError(
        f"--gpu: '{name}' is not a known NVIDIA GPU for x86_64; give its compute capability, such "
        f"as 8.6, or a name like these: {known}"
    )
