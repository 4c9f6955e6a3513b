"""Which CUDA builds of torch there are, and where."""

from collections.abc import Iterable

from packaging.version import Version

from torchmatrix.install.locks.model import Lock
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.releases.package_index import File
from torchmatrix.versions import CUDA_RUNTIME, cuda_of, cuda_tag, minor

# The CUDA majors that PyTorch built each torch for, from the first version of each stretch.
# Asked only when its index cannot be: the index has minors that no document lists.
_MAJORS = (("1.7", (9, 10, 11)), ("1.8", (10, 11)), ("1.13", (11,)), ("2.1", (11, 12)),
           ("2.8", (12,)), ("2.9", (12, 13)), ("2.15", range(12, 100)))  # fmt: skip


def build_in(lock: Lock) -> str | None:
    """The CUDA of the torch that a lock of wheels holds."""
    versions = lock.versions
    if "torch" not in versions:
        return None
    torch = Version(versions["torch"])
    if build := cuda_of(versions["torch"]):
        return build
    # Until 1.13, PyPI's wheel carried its CUDA inside.
    if torch < Version("1.13"):
        return "10.2" if torch >= Version("1.5") else None
    # Another package may bring a second runtime, so the one of this torch's time comes first.
    own = "-cu11" if torch < Version("2.1") else "-cu12" if torch < Version("2.11") else ""
    runtimes = [name for name in versions if CUDA_RUNTIME.fullmatch(name)]
    runtime = min(runtimes, key=lambda name: name != f"nvidia-cuda-runtime{own}", default=None)
    return minor(versions[runtime]) if runtime else "cpu"


def pytorch_files(folder: str, name: str, tools: Toolbox) -> list[File]:
    """The Linux wheels on one page of PyTorch's index, which answers 403 for what it lacks."""
    url = "/".join(filter(None, [tools.settings.pytorch_index, folder, name])) + "/"
    return [file for file in tools.index.page(url, name, absent=(403, 404)) if file.is_for_linux]


def of_build(files: Iterable[File], cuda: str) -> list[File]:
    """The files that were built for this CUDA. Some 10.2 builds have no suffix."""
    wanted = (cuda_tag(cuda), None) if cuda == "10.2" else (cuda_tag(cuda),)
    return [file for file in files if file.version.local in wanted]


def is_of_another_era(torch: Version, cuda: str) -> bool:
    """Whether PyTorch never built this torch for that major version of CUDA."""
    majors = [majors for first, majors in _MAJORS if torch >= Version(first)]
    return bool(cuda != "cpu" and majors and int(float(cuda)) not in majors[-1])


def listed(builds: Iterable[str | None]) -> str:
    """CUDA builds for a message, such as `cpu, 11.8, 12.1`."""
    found = {build for build in builds if build}
    return ", ".join(sorted(found, key=lambda build: 0 if build == "cpu" else float(build)))
