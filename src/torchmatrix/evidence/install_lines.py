"""A `pip install` line that is safe to paste into a shell."""

import re

from torchmatrix.releases.index_settings import PYTORCH_INDEX
from torchmatrix.versions import cuda_tag

# Its makers do not publish it on PyPI, where its name is a stranger's.
SOURCES = {"detectron2": "git+https://github.com/facebookresearch/detectron2.git"}
_BARE = re.compile(r"[\w.=+:/-]+")
# Double quotes hold these in sh, cmd and PowerShell alike.
QUOTABLE = re.compile(r"(?:[\w.=+<>~,*\[\]-]|!=)+")


def pip_install(*words: str, uses_uv: bool = False) -> str:
    """A `pip install` of these options and requirements, or uv's."""
    for word in words:
        if not (_BARE.fullmatch(word) or QUOTABLE.fullmatch(word)):
            raise ValueError(f"{word!r} is neither an option nor a requirement")
    quoted = (word if _BARE.fullmatch(word) else f'"{word}"' for word in words)
    return " ".join(["uv pip install" if uses_uv else "pip install", *quoted])


def index_options(cuda: str, *, uses_uv: bool = False) -> list[str]:
    """The options that add PyTorch's index for one build, and leave other packages to PyPI."""
    # uv would stop at the few old releases of other packages that this index has.
    strategy = ["--index-strategy", "unsafe-best-match"] if uses_uv else []
    return ["--extra-index-url", f"{PYTORCH_INDEX}/{cuda_tag(cuda)}", *strategy]
