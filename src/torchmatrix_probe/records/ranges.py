"""Version ranges in records, such as `>=1.9,<1.11`.

Only release numbers are compared. PEP 440 puts a vendor's `2.1.0a0+32f93b1` in neither `<2.1`
nor `>=2.1`, although it behaves as 2.1.
"""

from __future__ import annotations

import operator
import re

_CLAUSE = re.compile(r"\s*(<=|>=|==|!=|<|>)\s*([0-9]+(?:\.[0-9]+)*)\s*\Z")
_RELEASE = re.compile(r"[0-9]{1,20}(?:\.[0-9]{1,20})*")
_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def is_range(text: str) -> bool:
    """Whether a record may give this as a range."""
    return text == "*" or all(_CLAUSE.match(clause) for clause in text.split(","))


def split(requirement: str) -> tuple[str, str]:
    """Split `torch>=2.0` into its name and its range."""
    name = re.split(r"[<>=!]", requirement)[0]
    return name.strip(), requirement[len(name) :]


def contains(version_range: str, version: str) -> bool:
    """Whether a version's release is in a record's range."""
    if version_range == "*":
        return True
    release = numbers(version)
    return bool(release) and all(
        _COMPARE[symbol](release, numbers(bound))
        for clause in version_range.split(",")
        for symbol, bound in _CLAUSE.findall(clause)
    )


def numbers(version: str) -> tuple[int, ...]:
    """The numbers that a version starts with, without final zeros, so that 2.1.0 equals 2.1."""
    found = _RELEASE.match(version)
    parts = [int(part) for part in found.group().split(".")] if found else []
    while parts[1:] and parts[-1] == 0:
        parts.pop()
    return tuple(parts)
