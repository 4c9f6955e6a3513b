"""The environment variables that a case is given."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Mapping

from torchmatrix_probe.redaction import is_secret

STARTUP = str(Path(__file__).with_name("startup"))

# These change what torch does, so a case gets only its stack's, and a run records them.
_BEHAVIOUR = re.compile(
    r"(CUBLAS|CUDNN|NCCL|GLOO|TORCH|PYTORCH|TORCHINDUCTOR|TORCHDYNAMO|TRANSFORMERS|OMP|MKL)_"
    r"|(CUDA_LAUNCH_BLOCKING|NVIDIA_TF32_OVERRIDE|USE_TF|USE_TORCH|USE_LIBUV)\Z"
)
# A case gets the caller's, as they belong to the host, and a run records them.
_OF_THE_HOST = ("CUDA_VISIBLE_DEVICES", "GLIBC_TUNABLES")
_INTERFERENCE = re.compile(
    r"PYTEST_|TORCHMATRIX_|TORCHELASTIC_"
    r"|(PYTHON(OPTIMIZE|WARNINGS|INSPECT)|(LOCAL_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT))\Z"
)
# Such as PYTORCH_TEST_WITH_SLOW. Without one, a test that would fail is skipped.
_SELECTS_TESTS = re.compile(r"_(TESTS?|SLOW)(_|\Z)")
_STRICTNESS = ("PYTEST_ADDOPTS", "PYTHONWARNINGS", "PYTHONDEVMODE", "PYTHONHASHSEED")
_INTERPRETER = re.compile(r"PYTHON|(VIRTUAL_ENV|CONDA_PREFIX)\Z")


def of_the_caller() -> dict[str, str]:
    """Return the variables for plain pytest, which measures the environment as it is."""
    return {name: value for name, value in os.environ.items() if not _INTERFERENCE.match(name)}


def neutral() -> dict[str, str]:
    """The caller's variables, less those that could change a verdict."""
    kept = {
        name: value
        for name, value in of_the_caller().items()
        if _SELECTS_TESTS.search(name) or not (_BEHAVIOUR.match(name) or _INTERPRETER.match(name))
    }
    return {**kept, "PYTHONNOUSERSITE": "1"}


def for_the_project() -> dict[str, str]:
    """The caller's settings that `neutral` drops, and that their project's code has to see."""
    return {
        name: value
        for name, value in os.environ.items()
        if _BEHAVIOUR.match(name) or name in _STRICTNESS
    }


def with_probe(variables: Mapping[str, str], stand_in: str | None) -> dict[str, str]:
    """Add the variables that make the probe importable and apply a stand-in."""
    path = os.pathsep.join(filter(None, [STARTUP, variables.get("PYTHONPATH")]))
    return {**variables, "PYTHONPATH": path, "TORCHMATRIX_STAND_IN": stand_in or ""}


def private_caches(folder: Path) -> dict[str, str]:
    """Return the variables that put Hugging Face's and the compilers' caches in `folder`."""
    return {"HF_HOME": str(folder / "huggingface"), **compiler_caches(folder)}


def compiler_caches(folder: Path) -> dict[str, str]:
    """Return the variables that put torch's compilers' caches in `folder`."""
    return {
        "TORCH_EXTENSIONS_DIR": str(folder / "extensions"),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "TRITON_CACHE_DIR": str(folder / "triton"),
    }


def to_record(variables: Mapping[str, str], declared: Mapping[str, str]) -> dict[str, str]:
    """Select the variables that a run records, with secrets masked."""
    return {
        name: "****" if is_secret(name) else value
        for name, value in sorted(variables.items())
        if name in declared or _BEHAVIOUR.match(name) or name in _OF_THE_HOST
    }
