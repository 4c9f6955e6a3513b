"""Compare versions."""

import re
from functools import cache

Release = tuple[int, ...]


@cache
def release(name: str, version: str) -> Release:
    """The numbers that order a version. A Python counts to its minor; `cpu` has none."""
    found = re.match(r"\d{1,9}(\.\d{1,9})*", version)
    numbers = [int(part) for part in found[0].split(".")] if found else []
    numbers = numbers[:2] if name in ("python", "cuda") else numbers
    while numbers[1:] and numbers[-1] == 0:
        numbers.pop()
    return tuple(numbers)


@cache
def is_same(name: str, one: str, other: str) -> bool:
    """A vendor's `2.1.0a0+32f93b1` is not 2.1.0, but `2.1.0+cu118` is."""
    marks = [re.sub(r"^[\d.]*|\+.*", "", version) for version in (one, other)]
    return release(name, one) == release(name, other) and marks[0] == marks[1]
