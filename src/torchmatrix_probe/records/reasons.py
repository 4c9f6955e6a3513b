"""Why a case was not run."""

from __future__ import annotations

import re
from enum import Enum
from typing import Sequence

# These read what the user's tests and their libraries wrote.
MENTIONS_A_GPU = re.compile(r"gpu|cuda|cudnn|cublas|nccl|nvidia|rocm|accelerator", re.I)
MENTIONS_A_MISSING_MODULE = re.compile(r"No module named|could not import|not installed")
_MENTIONS_ANOTHER_SYSTEM = re.compile(r"windows|win32|mac ?os|darwin", re.I)
_MENTIONS_SLOW_TESTS = re.compile(r"run.?slow|test is slow", re.I)


class Reason(str, Enum):
    NO_GPU = "no gpu"
    NO_PACKAGE = "no package"
    OUT_OF_RANGE = "out of range"
    # What it needs is in no stack of the matrix, which is most likely a mistake in the case.
    NO_STACK = "no stack"
    NO_FILE = "no file"
    # The test is switched off, or is for another operating system.
    SWITCHED_OFF = "switched off"
    # It skipped itself on a condition that we cannot read.
    SKIPPED = "skipped"


def reason_for_skip(message: str, marks: Sequence[str]) -> Reason:
    """Classify a pytest skip by its message and the names of the marks written on the test."""
    if MENTIONS_A_GPU.search(" ".join([message, *marks])):
        return Reason.NO_GPU
    if MENTIONS_A_MISSING_MODULE.search(message):
        return Reason.NO_PACKAGE
    is_slow = _MENTIONS_SLOW_TESTS.search(message) or ("slow" in marks and "slow" in message)
    is_chosen = "skip" in marks or is_slow or _MENTIONS_ANOTHER_SYSTEM.search(message)
    return Reason.SWITCHED_OFF if is_chosen else Reason.SKIPPED
