"""The lines in which tools print what is installed. `check --from` and `explain` both read them.

report/page/pasted.js does the same for the page, and is tested on the same examples.
"""

import re
from typing import NamedTuple

from packaging.utils import canonicalize_name

from torchmatrix.versions import parse_cuda

NAME = r"(?P<name>[A-Za-z][\w-]{1,40})"
# One release: not `2.x`, `3.8+`, `3.9 - 3.12` or `1.9 or later`.
VERSION = (
    r"(?P<version>\d{1,4}(?:\.\d{1,4}){1,3}(?![\d*]|\.[\dx*]|\+(?!\w))[\w.+]{0,40}(?<!\.))"
    r"(?!\.?\w|\+| ?(?:-|~|to) ?\d{1,2}\.\d| or (?:later|newer|higher|above|older|below))"
)
_ALIASES = {"pytorch": "torch", "pil": "pillow", "transformer": "transformers"}
_REPORTS = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"(?P<name>CUDA)(?: used to build PyTorch\s*:| Runtime)\s*{VERSION}",
        r"(?P<name>CUDA) used to build PyTorch\s*:\s*(?P<version>None)",
        # collect_env, `transformers env` and issue templates.
        rf"[\s*`-]*{NAME}[*`]*(?: version|\.__version__)?(?: \([^)]{{1,12}}\))?"
        rf"[*`]*\s*:[\s*`(]*v?{VERSION}",
        # detectron2's collect_env.
        rf"{NAME}(?: version)?\s+\(?v?{VERSION}(?=\)?(?:$|\s+[@(|\[]))",
    )
]
# What may follow a version in a line that says nothing else: a path, a date or a compiler.
_REMARK = re.compile(r"[).]*(?:\s+[@(|\[].*)?")
_INSTALLED = "Successfully installed "


class Printed(NamedTuple):
    """A package, or `python` or `cuda`, and its version with any suffix."""

    name: str
    version: str


def package_called(spelled: str) -> str:
    """The canonical name for a name as reports spell it, such as `PyTorch`."""
    name = canonicalize_name(spelled)
    return _ALIASES.get(name, name)


def reported_in(line: str, *, whole_line: bool = False) -> Printed | None:
    """What a line such as `PyTorch version: 2.1.0` states. Its `cuda` is always torch's own.

    With `whole_line`, a line that goes on to say something else gives nothing.
    """
    found = next(filter(None, (pattern.match(line) for pattern in _REPORTS)), None)
    if not found or (whole_line and not _REMARK.fullmatch(line, found.end())):
        return None
    name, version = package_called(found["name"]), found["version"]
    # Any other CUDA is the driver's or the toolkit's, which torch does not use.
    if name == "cuda" and found.re not in _REPORTS[:2]:
        return None
    return Printed(name, "cpu" if version.lower() == "none" else version)


def installed_in(line: str) -> list[Printed]:
    """The packages in pip's `Successfully installed numpy-2.2.6 torch-2.1.2`."""
    words = line.removeprefix(_INSTALLED).split() if line.startswith(_INSTALLED) else []
    return [Printed(*word.rpartition("-")[::2]) for word in words]


def in_conda_build(build: str) -> dict[str, str]:
    """The `python` and `cuda` that the build string of a conda pytorch names.

    It is py3.8_cuda11.1_cudnn8.0.5_0 on PyTorch's channel, and cuda112py39h1234_0 on the others.
    """
    named = {}
    if cuda := re.search(r"cuda(?:([0-9]{1,2}\.[0-9])|([0-9]{2,3})(?![0-9]))", build):
        named["cuda"] = cuda[1] or parse_cuda(f"cu{cuda[2]}")
    elif "cpu" in build:
        named["cuda"] = "cpu"
    if python := re.search(r"py3\.?([0-9]{1,2})", build):
        named["python"] = f"3.{python[1]}"
    return named
