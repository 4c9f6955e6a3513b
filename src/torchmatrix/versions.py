"""Compare versions, test them against ranges, and name torch's CUDA builds.

The rule for a release's numbers is the probe's (`records/ranges.py`), which also needs it.
"""

import re
from collections.abc import Iterable
from functools import cache
from urllib.parse import unquote

from packaging.specifiers import SpecifierSet

from torchmatrix_probe.records import ranges

Release = tuple[int, ...]

# A build of torch as PyTorch spells it, in `2.1.0+cu118` and in `/whl/cpu`.
BUILD_TAG = r"(?:cpu|cu[0-9]{2,3})"
# The package whose version is that of the CUDA which pip's torch brings.
CUDA_RUNTIME = re.compile(r"nvidia-cuda-runtime(-cu[0-9]+)?")


@cache
def release(name: str, version: str) -> Release:
    """The numbers that order a version. Python and CUDA count to their minor; `cpu` has none."""
    return ranges.numbers(minor(version) if name in ("python", "cuda") else version)


def minor(version: str) -> str:
    """The minor release, such as `2.1` for `2.1.2+cu118`. A word such as `cpu` is unchanged."""
    numbers = ranges.numbers(version)
    return ".".join(map(str, (*numbers, 0)[:2])) if numbers else version


def last_of_each_minor(versions: Iterable[str]) -> list[str]:
    """The last patch of each minor, of versions that are given oldest first."""
    return list({minor(version): version for version in versions}.values())


@cache
def is_same(name: str, one: str, other: str) -> bool:
    """Whether two versions are one release: `2.1.0+cu118` is 2.1.0, but `2.1.0a0+32f9` is not."""
    marks = [re.sub(r"^[\d.]*|\+.*", "", version) for version in (one, other)]
    return release(name, one) == release(name, other) and marks[0] == marks[1]


def within(specifier: str, versions: Iterable[str]) -> list[str]:
    """The versions whose release is in a pip range. A vendor's `2.1.0a0+32f9` counts as 2.1.0."""
    allowed = SpecifierSet(specifier)
    return [
        version
        for version in versions
        if (numbers := ranges.numbers(version)) and ".".join(map(str, numbers)) in allowed
    ]


def satisfies(specifier: str, installed: str) -> bool:
    """Whether an installed version meets a requirement, as pip sees it or by its release."""
    is_pips = SpecifierSet(specifier).contains(installed, prereleases=True)
    return is_pips or bool(within(specifier, [installed]))


@cache
def can_meet(*specifiers: str) -> bool:
    """Whether some release is in all of these pip ranges. Its builds count as the release."""
    return not SpecifierSet(without_builds(",".join(specifiers))).is_unsatisfiable()


def without_builds(specifier: str) -> str:
    """A pip range that names releases, and not their builds: `==2.1.0` for `==2.1.0+cu118`."""
    return re.sub(r"(a0)?\+[\w.]+", "", specifier)


def joined(one: str, other: str) -> str:
    """The pip range of the versions that are in both ranges."""
    return str(SpecifierSet(one) & SpecifierSet(other)) if one and other else one or other


def floor_of(specifier: str) -> str | None:
    """The oldest release that a pip range names as allowed, if it names one."""
    bounds = re.findall(r"(?:>=|~=|==)\s*(\d+(?:\.\d+)*)", specifier)
    return max(bounds, key=ranges.numbers, default=None)


def parse_cuda(text: str) -> str:
    """Read `11.8`, `cu118` or `11.8.0` as 11.8, and `cpu` as itself. Raises ValueError."""
    if re.fullmatch(BUILD_TAG, tag := text.lower()):
        return tag if tag == "cpu" else f"{tag[2:-1]}.{tag[-1]}"
    if dotted := re.fullmatch(r"([0-9]{1,2}\.[0-9])(?:\.[0-9]+)?", text):
        return dotted[1]
    digits = re.search(r"([0-9]{2})[.,]?([0-9])", text)
    advice = f"did you mean {digits[1]}.{digits[2]}?" if digits else "write 11.8, cu118 or cpu"
    raise ValueError(f"'{text}' is not a CUDA build; {advice}")


def cuda_tag(cuda: str) -> str:
    """PyTorch's spelling of a build: `cu118` for 11.8."""
    return cuda if cuda == "cpu" else "cu" + cuda.replace(".", "")


def cuda_of(version: str, *, or_variant: bool = False) -> str | None:
    """The build that a version or pin ends in: 11.8 for `2.1.0+cu118`, `cpu` for `2.1.0+cpu`.

    With `or_variant`, more may follow, as in `+cpu.cxx11.abi`.
    """
    found = re.search(rf"\+({BUILD_TAG})" + ("(?![0-9])" if or_variant else r"\Z"), version)
    return parse_cuda(found[1]) if found else None


def cuda_in_url(url: str) -> str | None:
    """The build that a folder in a URL names, as in `download.pytorch.org/whl/cu118`."""
    found = re.search(rf"/({BUILD_TAG})(?=/|$|\s)", url, re.I)
    return parse_cuda(found[1]) if found else None


def rocm_in(text: str) -> str | None:
    """The ROCm that a version, a URL or an image's tag names: 6.2 for `2.5.1+rocm6.2.git0abc`."""
    found = re.search(r"rocm(?:[-_]rel-|[-_]|sdk)?([0-9]{1,2}\.[0-9]+)", text, re.I)
    return found[1] if found else None


def release_of_file(location: str) -> tuple[str, str] | None:
    """The package and the version in the URL or path of a wheel or a source archive."""
    last = unquote(re.split(r"[/\\]", re.split("[#?]", location)[0])[-1])
    found = re.fullmatch(r"([\w.-]+?)-v?([0-9][\w.!+]*?)(?:-.*\.whl|\.tar\.gz|\.zip)", last)
    return (found[1], found[2]) if found else None
