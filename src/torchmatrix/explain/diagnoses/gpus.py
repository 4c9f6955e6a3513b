"""A build of torch that does not fit the GPU or its driver."""

import re
from collections.abc import Callable

from torchmatrix.evidence.stack_choice import runs_on
from torchmatrix.explain import moves
from torchmatrix.explain.frames import package_with
from torchmatrix.explain.scene import Scene
from torchmatrix.explain.symptoms import Diagnosis, Sighting, symptom
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.releases import builds
from torchmatrix.releases.builds import TorchBuild
from torchmatrix.versions import release

_SEE_DOCTOR = f"Run `{moves.DOCTOR}` on that machine, which compares the GPU, driver and build."


@symptom(
    r"with CUDA capability sm_\d+ is not compatible",
    r"which is of (?:cuda|compute) capability",
    r"no kernel image is available",
)
def no_kernels(seen: Sighting, scene: Scene) -> Diagnosis:
    """The build was not compiled for this GPU."""
    gpu = scene.capability or _newest_gpu()

    def runs(build: TorchBuild) -> bool:
        return runs_on(build, gpu)

    able = [torch for torch in moves.torches() if any(map(runs, builds.torch_builds(torch)))]
    # New torches drop old GPUs, and old torches lack new ones.
    is_too_old = not all(map(runs, _newest_builds())) and release("", gpu) < (8,)
    chosen = _build_that(runs, scene, is_upward=not is_too_old)
    line = moves.torch_line(scene, *chosen, is_forced=True) if chosen else None
    rebuild = (
        "If an extension raised it, that extension lacks the kernels: build it again on this "
        "machine, with TORCH_CUDA_ARCH_LIST set to the GPU's compute capability."
    )
    if not scene.capability:
        return Diagnosis(
            id="gpu-has-no-kernels",
            title="This build was not compiled for this GPU",
            cause="The log does not name the GPU. Most often it is newer than the build, as an "
            "RTX 50 is for builds before CUDA 12.8, and the line above is for that case.",
            fix=line or moves.DOCTOR,
            certain=False,
            alternatives=[_SEE_DOCTOR],
            other_causes=["The GPU is too old for this build, and needs an older CUDA's.", rebuild],
        )
    name = f"sm_{gpu.replace('.', '')}"
    if not (chosen and line):
        return Diagnosis(
            id=f"gpu-has-no-kernels[{name}]",
            title=f"This build of torch was not compiled for {name}",
            cause=f"No build in the index has kernels for compute capability {gpu}.",
            fix=f"Build torch from source with TORCH_CUDA_ARCH_LIST={gpu}.",
            certain=True,
            alternatives=[_SEE_DOCTOR],
        )
    cudas = [each.cuda for torch in able for each in builds.torch_builds(torch) if runs(each)]
    cudas.sort(key=lambda cuda: release("cuda", cuda))
    needs = (
        f"a build for CUDA {cudas[-1]} or earlier, and torch {able[-1]} is the last known with one"
        if is_too_old
        else f"torch {able[0]} or later, built for CUDA {cudas[0]} or later"
    )
    return Diagnosis(
        id=f"gpu-too-{'old' if is_too_old else 'new'}[{name}]",
        title=f"The GPU is too {'old' if is_too_old else 'new'} for this build of torch",
        cause=f"This build has no kernels for {name}, which needs {needs}.",
        fix=line,
        certain=True,
        move=[f"torch<={able[-1]}" if is_too_old else f"torch>={able[0]}"],
    )


@symptom(
    r"nvrtc: error: invalid value for --gpu-architecture",
    r"cublas runtime error ?: ?the GPU program failed to execute",
    r"Value 'sm_\w+' is not defined for option 'gpu-name'",
    r"(?:CUDA error|cuda runtime error \(\d+\)) ?: ?invalid device function",
    r"CUFFT_INTERNAL_ERROR",
    r"CUDNN_STATUS_ARCH_MISMATCH",
)
def cuda_older_than_the_gpu(seen: Sighting, scene: Scene) -> Diagnosis | None:
    """CUDA's libraries fail in these ways on a GPU that came after them."""
    if scene.capability:
        return no_kernels.diagnose(seen, scene)
    installed = release("cuda", scene.versions.get("cuda", ""))
    # CUDA 11.8 was the first to know the RTX 40 and the H100.
    least = (12, 8) if installed >= (11, 8) or "sm_1" in seen.found[0] else (11, 8)
    chosen = _build_that(
        lambda build: release("cuda", build.cuda) >= least, scene, is_upward=True, reach=least
    )
    return Diagnosis(
        id="cuda-older-than-the-gpu",
        title="This build's CUDA may be older than the GPU",
        cause="An RTX 20 needs a build for CUDA 10 or later, an RTX 30 for 11.1, an RTX 40 or an "
        "H100 for 11.8, and an RTX 50 for 12.8.",
        fix=moves.torch_line(scene, *chosen, is_forced=True) if chosen else moves.DOCTOR,
        certain=False,
        other_causes=["The GPU is out of memory, or an earlier kernel used an index out of range."],
    )


@symptom(r"CU(?:DNN|BLAS)_STATUS_(?:EXECUTION_FAILED|MAPPING_ERROR|NOT_SUPPORTED)")
def old_cuda_fails(seen: Sighting, scene: Scene) -> Diagnosis | None:
    """These have many causes, so they count only if the log shows a build from before CUDA 11."""
    cuda, torch = (release(name, scene.versions.get(name, "99")) for name in ("cuda", "torch"))
    is_old = (0,) < cuda < (11,) or torch < (1, 7)
    return cuda_older_than_the_gpu.diagnose(seen, scene) if is_old else None


@symptom(
    r"Torch not compiled with CUDA enabled",
    r"module 'torch\._C' has no attribute '_cuda_\w+'",
    r"PyTorch is not linked with support for cuda devices",
    r"Cannot initialize CUDA without ATen_cuda library",
)
def cpu_build(seen: Sighting, scene: Scene) -> Diagnosis:
    """A build without CUDA was asked for a GPU."""
    elsewhere = 'Without an NVIDIA GPU, change the device "cuda" to "cpu", or to "mps" on a Mac.'
    if scene.is_macos:
        cause, fix = "No build of torch for macOS has CUDA.", 'Use the device "mps" or "cpu".'
    else:
        cause = (
            "The installed torch has no CUDA. PyPI's wheels for Windows are like that, so a "
            "plain `pip install` replaces a CUDA build."
        )
        # A CUDA 12 build runs on more drivers than a CUDA 13 build.
        chosen = _build_that(lambda build: release("cuda", build.cuda) < (12, 9), scene)
        fix = moves.torch_line(scene, *chosen, is_forced=True) if chosen else moves.DOCTOR
    return Diagnosis(
        id="cpu-build",
        title="This is a CPU-only build of torch",
        cause=cause,
        fix=fix,
        certain=True,
        alternatives=[] if scene.is_macos else [elsewhere],
    )


@symptom(
    r"NVIDIA driver on your system is too old(?: \(found version (?P<found>\d{4,5})\))?",
    r"CUDA driver version is insufficient for CUDA runtime version",
    r"provided PTX was compiled with an unsupported toolchain",
)
def old_driver(seen: Sighting, scene: Scene) -> Diagnosis:
    """The driver is older than the build's CUDA."""
    update = "Update the NVIDIA driver."
    cause, fix = "The driver is older than the CUDA that this code was built for.", None
    called = re.findall(r"(\w+)\.", seen.asker.source) if seen.asker else []
    package = next(filter(moves.is_on_pypi, map(package_with, called)), seen.library)
    if (
        package not in ("", *TORCH_FAMILY)
        and "torch" not in called
        and "insufficient" in seen.found[0]
    ):
        # Its CUDA runtime is its own, so another torch would change nothing.
        fix = f"Install an earlier release of {package}, built for the CUDA that nvidia-smi shows."
    if seen["found"]:
        reach = divmod(int(seen["found"]) // 10, 100)
        cause = (
            f"The driver supports CUDA up to {reach[0]}.{reach[1]}, and torch was built for a "
            "later CUDA."
        )
        # From CUDA 11 on, a driver runs every build of its major release.
        most = (reach[0], 99) if reach >= (11, 1) else reach
        installed = release("cuda", scene.versions.get("cuda", "99.9")) or (99,)
        chosen = _build_that(
            lambda build: (cuda := release("cuda", build.cuda)) <= most and cuda < installed,
            scene,
            reach=reach,
        )
        fix = moves.torch_line(scene, *chosen, is_forced=True) if chosen else None
    return Diagnosis(
        id="driver-too-old",
        title="The NVIDIA driver is too old for this build",
        cause=cause,
        fix=fix or update,
        certain=bool(seen["found"]),
        alternatives=[update] if fix else [f"Install a build for an older CUDA. {_SEE_DOCTOR}"],
        other_causes=["No driver is loaded, as in a container that was started without --gpus."],
    )


@symptom(
    r"Driver/library version mismatch",
    r"Error 80[34]: (?:system has unsupported display driver|forward compatibility was attempted)",
)
def driver_mismatch(seen: Sighting, scene: Scene) -> Diagnosis:
    """The driver's library is not of the kernel module's version."""
    return Diagnosis(
        id="driver-mismatch",
        title="The NVIDIA driver's library and its kernel module differ",
        cause="The driver was updated, and the old kernel module is still loaded.",
        fix="Restart the machine.",
        certain=False,
        other_causes=[
            "A container's cuda/compat folder is on LD_LIBRARY_PATH. Take it off, or update the "
            "host's driver."
        ],
    )


def _build_that(
    fits: Callable[[TorchBuild], bool],
    scene: Scene,
    *,
    is_upward: bool = False,
    reach: tuple[int, int] = (12, 8),
) -> tuple[str, str] | None:
    """The nearest torch with such a build, and of those the newest CUDA within `reach`."""

    def cudas(torch: str) -> list[str]:
        fit = {each.cuda for each in builds.torch_builds(torch) if fits(each)}
        return [cuda for cuda in moves.cudas_of(torch) if cuda in fit]

    among = list(filter(cudas, moves.torches()))
    if is_upward and "torch" not in scene.versions:
        # The installed torch may be as new as the last whose build on PyPI does not fit.
        on_pypi = (each for t in among for each in builds.torch_builds(t) if each.is_on_pypi)
        unfit = [each.version for each in on_pypi if each.architectures and not fits(each)]
        among = among[among.index(unfit[-1]) :] if unfit else among
    torch = moves.nearest_torch(scene, among, is_upward=is_upward)
    if not torch:
        return None
    reached = [cuda for cuda in cudas(torch) if release("cuda", cuda) <= reach]
    return torch, reached[-1] if reached else cudas(torch)[0]


def _newest_builds() -> list[TorchBuild]:
    every = (builds.torch_builds(torch) for torch in reversed(moves.torches()))
    return next(filter(None, ([b for b in each if b.architectures] for each in every)))


def _newest_gpu() -> str:
    named = (name for build in _newest_builds() for name in build.architectures)
    number = max(int("".join(filter(str.isdigit, name))) for name in named)
    return f"{number // 10}.0"
