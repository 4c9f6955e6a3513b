"""Poetry's and conda's ways of writing a range of versions, translated to pip's."""

import re

from packaging.specifiers import SpecifierSet
from packaging.version import Version


def from_poetry(text: str) -> str:
    """Translate a range such as `^1.9`. Of alternatives, the last is taken. Raises ValueError."""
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
    """Translate a range as `from_poetry` does. `=1.9` is any 1.9.x, and `=1.9.0` that release."""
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
