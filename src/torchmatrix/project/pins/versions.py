"""Ranges of versions: whether they meet, and Poetry's and conda's ways of writing them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from packaging.markers import InvalidMarker
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchmatrix.matrix.markers import can_hold
from torchmatrix.versions import can_meet

PYTHONS = tuple(f"3.{minor}" for minor in range(7, 20))


def pythons_within(specifier: str) -> tuple[str, ...]:
    return tuple(python for python in PYTHONS if can_meet(specifier, f"=={python}.*"))


@lru_cache(maxsize=4096)
def holds_on(marker: str, pythons: tuple[str, ...], extra: str = "") -> tuple[str, ...]:
    """The Pythons on which a marker holds, on Linux."""
    try:
        if "python" not in marker:
            return pythons if can_hold(marker, PYTHONS[0], extra) else ()
        return tuple(python for python in pythons if can_hold(marker, python, extra))
    except InvalidMarker:
        raise ValueError(f"'{marker}' is not an environment marker") from None


def marker_for(pythons: Sequence[str]) -> str:
    return " or ".join(f'python_version == "{python}"' for python in pythons)


def from_poetry(text: str) -> str:
    """Of alternatives, the last is taken. Raises ValueError."""
    parts = []
    last = re.split(r"\|\|?", text)[-1]
    for term in re.sub(r"([<>=!~^])\s+", r"\1", last).replace(",", " ").split():
        if short := re.fullmatch(r"([~^])v?([0-9].*?)(\.\*)?", term):
            numbers = Version(short[2]).release
            if short[1] == "^":
                kept = next((i for i, number in enumerate(numbers) if number), len(numbers) - 1)
            else:
                kept = min(1, len(numbers) - 1)
            above = ".".join(map(str, [*numbers[:kept], numbers[kept] + 1]))
            parts += [f">={short[2].partition('+')[0]}", f"<{above}"]
        elif term != "*":
            parts.append(re.sub(r"^=?(?=v?[0-9])", "==", term))
    return _checked(",".join(parts))


def from_conda(text: str) -> str:
    """`=1.9` is any 1.9.x, `=1.9.0` that release. Of alternatives, the last. Raises ValueError."""
    parts = []
    for term in filter(None, text.rpartition("|")[2].split(",")):
        found = re.fullmatch(r"([<>=!~]*)(.*?)(\.?\*)?", term)
        operator, version, star = found.groups() if found else ("", term, "")
        if not version:
            continue
        if operator in ("", "=", "=="):
            is_series = star or (operator == "=" and re.fullmatch(r"[0-9]+(\.[0-9]+)?", version))
            parts.append(f"=={version}.*" if is_series else f"=={version}")
        else:
            parts.append(operator + version + (".*" if star and operator == "!=" else ""))
    return _checked(",".join(parts))


def _checked(specifier: str) -> str:
    if len(specifier) > 500:
        raise ValueError("this range is too long")
    SpecifierSet(specifier)
    return specifier


def joined(one: str, other: str) -> str:
    return str(SpecifierSet(one) & SpecifierSet(other)) if one and other else one or other
