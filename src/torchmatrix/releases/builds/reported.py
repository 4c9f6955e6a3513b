"""What upstream says of builds that cannot be read from PyPI. The facts are in reported.toml."""

from functools import cache
from pathlib import Path

import msgspec

from torchmatrix.files import read_toml
from torchmatrix.releases.builds.model import Release, TorchBuild
from torchmatrix_probe.records.ranges import contains

# The tables that are written by hand belong to the code, and are never fetched.
BUNDLED = Path(__file__).parents[1] / "data" / "builds"


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    source: str


class _Build(_Entry):
    torch: str
    cuda: str
    architectures: str


class _Prebuilt(_Entry):
    package: str
    releases: str
    torch: str


class _CudaCheck(_Entry):
    package: str
    releases: str
    numbers: int


class Kernels(_Entry):
    """What some releases of an extension were compiled for."""

    package: str
    releases: str
    # As `torch.cuda.get_arch_list()` would give them. Empty when it has no kernels.
    architectures: str
    cuda: str | None = None


class _Reports(msgspec.Struct, forbid_unknown_fields=True):
    drivers: dict[str, str]
    torch_builds: list[_Build]
    prebuilt: list[_Prebuilt]
    releases: list[Release]
    cuda_checks: list[_CudaCheck]
    kernels: list[Kernels]


def least_driver(cuda: str) -> str | None:
    """The oldest Linux driver that runs this CUDA. None when not known."""
    return next((need for span, need in _reports().drivers.items() if contains(span, cuda)), None)


def builds_of(torch: str) -> list[TorchBuild]:
    """The builds of a release that PyTorch's own index is said to have."""
    return [
        TorchBuild(
            torch, it.cuda, tuple(it.architectures.split()), evidence="reported", source=it.source
        )
        for it in _reports().torch_builds
        if contains(it.torch, torch)
    ]


def releases_of(name: str) -> list[Release]:
    """The releases of a package that is not on PyPI."""
    return [release for release in _reports().releases if release.name == name]


def with_prebuilt(release: Release) -> Release:
    """The release, with the torches that it is built for elsewhere if PyPI has no wheel of it."""
    for it in () if release.wheels else _reports().prebuilt:
        if it.package == release.name and contains(it.releases, release.version):
            minors = tuple(it.torch.split())
            return msgspec.structs.replace(
                release, prebuilt_for=minors, evidence="reported", source=it.source
            )
    return release


def cuda_numbers_compared(release: Release) -> int:
    """How many numbers of its CUDA have to equal torch's for it to import: 0, 1 or 2."""
    checks = (it for it in _reports().cuda_checks if it.package == release.name)
    return next((it.numbers for it in checks if contains(it.releases, release.version)), 0)


def kernels_of(release: Release) -> Kernels | None:
    """What a release's own kernels were compiled for. None when that is not known."""
    own = (it for it in _reports().kernels if it.package == release.name)
    return next((it for it in own if contains(it.releases, release.version)), None)


@cache
def _reports() -> _Reports:
    return msgspec.convert(read_toml(BUNDLED / "reported.toml"), _Reports)
