"""Where runs are kept. Plain pytest and the driver both write through here."""

from __future__ import annotations

import os
import secrets
from datetime import datetime, timezone
from pathlib import Path
from typing import Iterable

FORMAT = 1
LATEST = "run.json"
HISTORY = "runs"


def new_run_id() -> str:
    """Ids sort by time."""
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%f}-{secrets.token_hex(3)}"


def timestamp() -> str:
    return f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"


def history_file(out: Path, run_id: str) -> Path:
    return out / HISTORY / f"{run_id}.json"


def save(out: Path, run_id: str, document: bytes) -> Path:
    write_whole(history_file(out, run_id), document)
    write_whole(out / LATEST, document)
    return out / LATEST


def write_whole(path: Path, content: bytes) -> None:
    write_pieces(path, [content])


def write_pieces(path: Path, pieces: Iterable[bytes]) -> None:
    """A reader sees the old file or the new one, whenever the writer dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with partial.open("wb") as file:
            file.writelines(pieces)
        os.replace(partial, path)
    finally:
        if partial.exists():
            partial.unlink()
