"""A record's `when`: what else must be true of a project's code for a trigger to count."""

from __future__ import annotations

import re
from typing import NamedTuple

from torchmatrix_probe.records import ranges

# Those of one use, and then those of the whole project.
PLACES = (
    *("keyword", "call", "loaded", "function", "class", "subclass", "file"),
    *("uses", "project", "native"),
)
_WITH_LINES = ("project", "native")
_FORM = re.compile(r"(?:on (\S+) )?(not |at )?(\w+): (.+)", re.S)


class CodeTest(NamedTuple):
    """A regular expression that must be found in some place, or must not be."""

    place: str
    pattern: str
    is_wanted: bool = True
    # The finding is shown where the pattern is, and not at the trigger.
    is_the_site: bool = False
    # The test applies only on versions that fit this pin.
    pin: str = ""


def parse(text: str) -> CodeTest:
    """Read `[on PIN] [not|at] PLACE: PATTERN`. Raises ValueError with what is wrong."""
    found = _FORM.fullmatch(text)
    if not found or found[3] not in PLACES:
        raise ValueError(f"write 'PLACE: PATTERN', where PLACE is one of {', '.join(PLACES)}")
    pin, how, place, pattern = found.groups("")
    if how == "at " and place not in _WITH_LINES:
        raise ValueError(f"'at' goes with {' or '.join(_WITH_LINES)}")
    if pin and not ranges.is_range(ranges.split(pin)[1]):
        raise ValueError(f"'{pin}' is not a pin such as 'torch>=2.0'")
    return CodeTest(place, pattern, how != "not ", how == "at ", pin)
