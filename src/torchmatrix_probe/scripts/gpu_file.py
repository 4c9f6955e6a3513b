"""What the GPU host and the merge both work out for a file of GPU results."""

from __future__ import annotations

import hashlib
import json
import re
from typing import Any, Mapping

from torchmatrix_probe.records.cases import Case

STAND_IN = "cpu-for-gpu"
# As text, since each Python has another syntax tree. A record that is laid out otherwise stays in.
_RECORDS = re.compile(r"^(?:known_failure|@case)\((?:.*\)$|\n(?:(?: .*)?\n)*?\)$)", re.M)


def code_digest(case: Case) -> str:
    """Identify the code that decides a case's verdict. Its ranges and advice may be corrected."""
    code = _RECORDS.sub("", case.file.read_text("utf-8"))
    return _digest([code, case.name, case.failure.signature if case.failure else ""])


def checksum(run: Mapping[str, Any]) -> str:
    """Sum up a file's run, to notice damage on its way. It is no proof of who wrote it."""
    return _digest(run)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
