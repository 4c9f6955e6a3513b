"""A pytest plugin that keeps a project's warnings, in the file that TORCHMATRIX_WARNINGS names."""

from __future__ import annotations

import os
from warnings import WarningMessage

_seen: set[str] = set()


def pytest_warning_recorded(warning_message: WarningMessage) -> None:
    warning = warning_message
    text = " ".join(str(warning.message).split())
    line = f"{warning.filename}:{warning.lineno}: {warning.category.__name__}: {text}\n"
    if line not in _seen and "TORCHMATRIX_WARNINGS" in os.environ:
        _seen.add(line)
        with open(
            os.environ["TORCHMATRIX_WARNINGS"], "a", encoding="utf-8", errors="replace"
        ) as log:
            log.write(line)
