"""Version ranges in records, such as `>=1.9,<1.11`.

Only release numbers are compared. PEP 440 puts a vendor's `2.1.0a0+32f93b1` in neither `<2.1`
nor `>=2.1`, although it behaves as 2.1.
"""

from __future__ import annotations

import operator
import re

_CLAUSE = re.compile(r"\s*(<=|>=|==|!=|<|>)\s*([0-9]+(?:\.[0-9]+)*)\s*\Z")
_RELEASE = re.compile(r"[0-9]+(?:\.[0-9]+)*")
_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def is_range(text: str) -> bool:
    return text == "*" or all(_CLAUSE.match(clause) for clause in text.split(","))


def split(requirement: str) -> tuple[str, str]:
    """`torch>=2.0` into its name and its range."""
    name = re.split(r"[<>=!]", requirement)[0]
    return name.strip(), requirement[len(name) :]


def contains(version_range: str, version: str) -> bool:
    if version_range == "*":
        return True
    release = _RELEASE.match(version)
    if not release:
        return False
    return all(
        _COMPARE[symbol](_numbers(release.group()), _numbers(bound))
        for clause in version_range.split(",")
        for symbol, bound in _CLAUSE.findall(clause)
    )


def minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _numbers(release: str) -> list[int]:
    numbers = [int(part) for part in release.split(".")]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    return numbers
