"""What the index of builds says of a release, and of a build of torch."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from torchmatrix.matrix.markers import pythons_within
from torchmatrix.versions import cuda_tag, release

Evidence = Literal["measured", "inferred", "reported"]

# Each is of use only with a torch that suits it, whether or not its metadata says so.
EXTENSIONS = (
    "torchvision", "torchaudio", "torchcodec", "xformers", "flash-attn", "vllm", "bitsandbytes",
    "triton", "detectron2",
)  # fmt: skip
PACKAGES = (
    "torch", *EXTENSIONS, "transformers", "numpy", "pillow", "huggingface-hub", "tokenizers",
    "accelerate", "timm", "peft", "diffusers", "lightning", "pytorch-lightning", "scipy", "librosa",
)  # fmt: skip


class Release(msgspec.Struct, frozen=True, omit_defaults=True):
    """One release of a package, as Linux x86_64 gets it."""

    name: str
    version: str
    # Of its first file, as 2024-07-24. Empty when the index gives no dates.
    date: str = ""
    requires_python: str = ""
    # The Pythons that its wheels name. A wheel for `py3` or `abi3` gives its oldest, as `3.9+`.
    wheels: tuple[str, ...] = ()
    # By package, the pip range that it needs without extras. An empty range means "not said".
    requires: dict[str, str] = {}
    # For those of `requires` that it needs on some Pythons only, those Pythons.
    only_on: dict[str, tuple[str, ...]] = {}
    # What its `torch` extra adds, which is where transformers and diffusers name their torch.
    optional: dict[str, str] = {}
    # Of PyPI's wheel: a version or `cpu`. None when the wheel does not say.
    cuda: str | None = None
    # For a wheel that has one library for each CUDA, as bitsandbytes does, those versions.
    cudas: tuple[str, ...] = ()
    # For a release with no wheel on PyPI: the minors of torch that it has builds for elsewhere.
    prebuilt_for: tuple[str, ...] = ()
    # How its torch is known. `source` says from where, unless that is its requirements.
    evidence: Evidence = "measured"
    source: str = ""
    is_yanked: bool = False

    @property
    def pythons(self) -> list[str]:
        """The Pythons that it has wheels for, oldest first; if it has none, those it allows."""
        named = [wheel for wheel in self.wheels if not wheel.endswith("+")]
        if self.wheels and len(named) == len(self.wheels):
            return named
        oldest = min((_order(wheel) for wheel in self.wheels if wheel not in named), default=())
        later = [it for it in pythons_within(self.requires_python) if _order(it) >= oldest]
        return sorted({*named, *later}, key=_order)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class TorchBuild(msgspec.Struct, frozen=True, omit_defaults=True):
    """One release of torch, compiled for one CUDA."""

    version: str
    cuda: str
    # As `torch.cuda.get_arch_list()` gives them. Empty when not known.
    architectures: tuple[str, ...] = ()
    is_on_pypi: bool = False
    # Its `_GLIBCXX_USE_CXX11_ABI`, which an extension has to share. None when not known.
    has_cxx11_abi: bool | None = None
    # The build that its file of symbols is the difference from.
    base: str | None = None
    # Of Linux. None when not known.
    least_driver: str | None = None
    evidence: Evidence = "measured"
    source: str = ""

    def __str__(self) -> str:
        return f"{self.version}+{cuda_tag(self.cuda)}"


@dataclass(frozen=True)
class Conflict:
    """`name` at `version` needs `needs` within `specifier`, and what is there is `has`."""

    name: str
    version: str
    # A package, `python` or `cuda`.
    needs: str
    specifier: str
    has: str

    def __str__(self) -> str:
        return f"{self.name} {self.version} needs {self.needs}{self.specifier}, not {self.has}"


def _order(python: str) -> tuple[int, ...]:
    return release("python", python)
