"""The patterns and tables with which `explain` reads a log, for page/logs.js to read one alike."""

import re
from collections.abc import Mapping
from typing import Any

from torchmatrix.catalogue import squeezing
from torchmatrix.explain import cleaning, clues, frames, log_scan, log_versions, passages, scene
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.project.code import distributions
from torchmatrix.project.pins.formats import version_lines
from torchmatrix.releases.index_settings import PYTORCH_INDEX

# In a verbose pattern: an escape or a class, which stays, or else a comment or white space.
_VERBOSE = re.compile(r"(\\.|\[\^?\]?(?:\\.|[^\]\\])*\])|#.*|\s+")


def logs_data() -> Mapping[str, Any]:
    """Each pattern is written on one line, and starts with its flag."""
    patterns = {
        "colour": cleaning._COLOUR,
        "prefix": cleaning._PREFIX,
        "runIn": cleaning._RUN_IN,
        "start": passages._START,
        "frame": passages._FRAME,
        "source": passages._SOURCE,
        "exception": passages._EXCEPTION,
        "byItsPlace": passages._BY_ITS_PLACE,
        "metric": passages._METRIC,
        "messenger": clues._MESSENGER,
        "collective": clues._OF_A_COLLECTIVE,
        "fromATool": log_scan._FROM_A_TOOL,
        "progress": log_scan._PROGRESS,
        "markedSource": frames._MARKED_SOURCE,
        "numberedSource": frames._NUMBERED_SOURCE,
        "installed": frames._INSTALLED,
        "standard": frames._STANDARD,
        "goBetween": frames._GO_BETWEEN,
        "passesKeywordsOn": frames._PASSES_KEYWORDS_ON,
        "unpickles": frames._UNPICKLES,
        "listed": log_versions._LISTED,
        "builtFor": log_versions._BUILT_FOR,
        "taggedPython": log_versions._TAGGED_PYTHON,
        "otherBuild": scene._OTHER_BUILD,
        "leftOut": squeezing._LEFT_OUT,
        **scene._SIGNS,
    }
    return {
        "patterns": {name: _written(each) for name, each in patterns.items()},
        "places": list(map(_written, frames._PLACES)),
        "reports": list(map(_written, version_lines._REPORTS)),
        "inPassing": list(map(_written, log_versions._IN_PASSING)),
        "aliases": version_lines._ALIASES,
        "links": list(passages._LINKS),
        "ignored": passages._IGNORED,
        "messageLines": passages.MESSAGE_LINES,
        "stepsOfASurvivor": log_scan._STEPS_OF_A_SURVIVOR,
        "distributions": {
            module: distributions.likely_distributions(module)[0]
            for module in distributions._NAMED_OTHERWISE
        },
        "onPypi": sorted(distributions.ON_PYPI),
        "family": TORCH_FAMILY,
        "pytorchIndex": PYTORCH_INDEX,
    }


def _written(pattern: re.Pattern[str]) -> str:
    text = _VERBOSE.sub(r"\1", pattern.pattern) if pattern.flags & re.X else pattern.pattern
    return f"(?i){text}" if pattern.flags & re.I else text
