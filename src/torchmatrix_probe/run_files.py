"""Where runs are kept. Plain pytest and the driver both write through here."""

from __future__ import annotations

import json
import os
import re
import secrets
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Iterable

FORMAT = 1
LATEST = "run.json"
HISTORY = "runs"
RUNS_KEPT = 100

# A run may be deleted only if this folder names it. Older releases promised to keep theirs.
_EXPIRING = ".expiring"
# How each of our files starts, or the keys that it has. Other tools use these names too.
_STARTS = {
    "index.html": rb"<!doctype html>.*require-trusted-types-for.*<title>torchmatrix</title>",
    "summary.md": rb"# torchmatrix: (nothing to act on|findings|could not tell)\s+Measured ",
    "junit.xml": rb'<\?xml [^>]*>\s*<testsuites name="torchmatrix">',
    "releases.atom": rb"<\?xml [^>]*>\s*<feed .*<title>torchmatrix: ",
    ".svg": rb'<svg [^>]*height="20" role="img"><title>[^<]*</title><clipPath id="c">',
}
_KEYS = {
    "feed.json": ("format", "started", "stale_after"),
    "history.json": ("format", "entries"),
    "plan.json": ("format", "id", "planned", "shards"),
    ".json": ("format", "id", "started", "torchmatrix"),
}


class NotOurs(FileExistsError):
    """Someone else's file is where one of ours would go."""


def is_ours(file: Path) -> bool:
    """Whether some release of torchmatrix wrote it, going by what it holds."""
    if file.is_symlink() or not file.is_file():
        return False
    try:
        with file.open("rb") as opened:
            start = opened.read(2048)
        if file.suffix != ".json":
            mark = _STARTS.get(file.name) or _STARTS[file.suffix]
            return re.match(mark, start, re.S) is not None
        keys = _KEYS.get(file.name, _KEYS[".json"])
        in_order = r"\s*\{\s*" + r":[^,{\[]*,\s*".join(f'"{key}"' for key in keys)
        if re.match(in_order.encode(), start):  # A large run need not be parsed.
            return True
        document = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError):
        return False
    return isinstance(document, dict) and all(key in document for key in keys)


def check_replaceable(out: Path, names: Iterable[str]) -> None:
    """Raise NotOurs if writing these files in `out` would lose anything of the user's."""
    theirs = [str(out / name) for name in names if _is_in_the_way(out / name)]
    if theirs:
        raise NotOurs(
            f"will not replace what torchmatrix did not write, or cannot recognise: "
            f"{', '.join(theirs)}; move that away, or choose another output folder"
        )


def _is_in_the_way(file: Path) -> bool:
    is_empty = file.is_file() and not file.is_symlink() and not file.stat().st_size
    return os.path.lexists(file) and not is_empty and not is_ours(file)


def new_run_id() -> str:
    """A new id for a run. Ids sort by time."""
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%f}-{secrets.token_hex(3)}"


def timestamp() -> str:
    """The current time, as runs record it."""
    return f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"


def history_file(out: Path, run_id: str) -> Path:
    """Where the run with this id is stored."""
    return out / HISTORY / f"{run_id}.json"


def save(out: Path, run_id: str, pieces: Iterable[bytes]) -> Path:
    """Store a run among the earlier ones, then as the latest, so a refusal loses nothing."""
    file = history_file(out, run_id)
    write_pieces(file, pieces)
    try:
        check_replaceable(out, [LATEST])
    except NotOurs as error:
        raise NotOurs(f"{error}. The run is in {file}") from None
    with file.open("rb") as saved:
        write_pieces(out / LATEST, iter(lambda: saved.read(1 << 20), b""))
    return out / LATEST


def let_expire(out: Path, run_id: str, writer: str) -> None:
    """Count the run towards its writer's limit."""
    write_whole(out / HISTORY / _EXPIRING / f"{run_id}.{writer}", b"")


def expired(out: Path, writer: str) -> list[str]:
    """The ids of the writer's runs that are over the limit, oldest first."""
    ids = sorted(mark.stem for mark in (out / HISTORY / _EXPIRING).glob(f"*.{writer}"))
    return ids[:-RUNS_KEPT]


def delete_runs(out: Path, run_ids: Iterable[str], writer: str) -> str:
    """Delete these stored runs, and return what to tell the user of it."""
    count = 0
    for run_id in run_ids:
        with suppress(FileNotFoundError):  # Another session is doing the same.
            if is_ours(history_file(out, run_id)):
                history_file(out, run_id).unlink()
                count += 1
            (out / HISTORY / _EXPIRING / f"{run_id}.{writer}").unlink()
    if not count:
        return ""
    return (
        f"Deleted {count} old run{'s' if count > 1 else ''} from {out / HISTORY}, which holds the "
        f"newest {RUNS_KEPT}. To keep a run, copy it elsewhere."
    )


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one step."""
    write_pieces(path, [content])


def write_pieces(path: Path, pieces: Iterable[bytes]) -> None:
    """Replace a file in one step: a reader sees the old or the new, whenever the writer dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with partial.open("wb") as file:
            file.writelines(pieces)
        os.replace(partial, path)
    finally:
        if partial.exists():
            partial.unlink()
