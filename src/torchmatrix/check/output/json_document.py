"""A check or a suggestion as JSON. docs/check.md lists the keys, which are public."""

import json

from msgspec import Struct
from msgspec.structs import asdict

from torchmatrix.check.model import Check, Move, Suggestion
from torchmatrix.findings import Finding, Unchecked


def as_json(answer: Check | Suggestion) -> str:
    """The document, in ASCII, which any terminal's encoding keeps."""
    return json.dumps(answer, default=_keys_of, indent=1) + "\n"


def _keys_of(part: Finding | Unchecked | Struct) -> dict[str, object]:
    match part:
        case Finding():
            return {
                "id": part.id,
                "kind": part.kind,
                "message": part.message,
                "evidence": part.evidence,
                "file": part.file,
                "line": part.line,
                "certain": part.certain,
                "trigger": part.trigger,
                "why": part.detail,
                "effects": part.effects,
                "advice": part.advice,
                "accepted": part.accepted,
                "mended_by": part.mended_by,
                "used_at": list(map(str, part.used_at)),
            }
        case Unchecked():
            return {
                "id": part.what,
                "message": part.message,
                "file": part.file,
                "line": part.line,
                "accepted": part.accepted,
            }
        case Move():
            return {key: getattr(part, key) for key in ("name", "before", "after", "reason")}
    return asdict(part)
