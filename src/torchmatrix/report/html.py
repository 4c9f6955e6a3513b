"""The table, as one self-contained page."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from string import Template
from typing import Any

from torchmatrix.report.digest import Digest
from torchmatrix.report.exports import remove_exports
from torchmatrix.report.page_data import page_data
from torchmatrix.results.model import Run
from torchmatrix.results.store import check_replaceable
from torchmatrix.results.timeline import since_last_run
from torchmatrix_probe.run_files import write_pieces

PAGE = "index.html"

_PARTS = Path(__file__).parent / "page"
_STYLES = ("page.css", "tables.css", "views.css")
_IMPORT = re.compile(r'^import \{[\w\s,]+\} from "\./([\w.]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def write_page(runs: Sequence[Run], out: Path) -> Path:
    """Write the page for whoever made the runs. It keeps their paths and host names."""
    remove_exports(out)
    check_replaceable(out, [PAGE])
    return write_digest(Digest(runs, [] if runs[1:] else since_last_run(runs[0], out)), out)


def write_digest(digest: Digest, out: Path) -> Path:
    """Write index.html into `out`, and return its path."""
    write_pieces(out / PAGE, (piece.encode("utf-8", "replace") for piece in _pieces(digest)))
    return out / PAGE


def _pieces(digest: Digest) -> Iterator[str]:
    before, after = _frame()
    yield before
    # With no `<` in it, no text can end the element that holds the data.
    yield from (line.replace("<", "\\u003c") for line in _lines(page_data(digest)))
    yield after


def _lines(data: dict[str, Any]) -> Iterator[str]:
    for position, (key, value) in enumerate(data.items()):
        yield f'{"," if position else "{"}\n"{key}":'
        if isinstance(value, list) and value:
            for index, item in enumerate(value):
                yield f"{',' if index else '['}\n{_encode(item)}"
            yield "]"
        else:
            yield _encode(value)
    yield "}"


@cache
def _frame() -> tuple[str, str]:
    """What comes before the data, and after it."""
    style = "".join(map(_read, _STYLES))
    parts = {"style": style, "script": _script()}
    parts |= {f"{name}_hash": _hash(text) for name, text in parts.items()}
    before, _, after = _read("page.html").partition("$data")
    return Template(before).substitute(parts), Template(after).substitute(parts)


def _script() -> str:
    """The JavaScript modules as one script, each after those that it imports.

    They then share one scope, so no two of them may define the same name.
    """
    sources = {file.name: _read(file.name) for file in sorted(_PARTS.glob("*.js"))}
    imports = {name: _IMPORT.findall(source) for name, source in sources.items()}
    joined = "\n".join(sources[name] for name in TopologicalSorter(imports).static_order())
    return '"use strict";\n' + _EXPORT.sub("", _IMPORT.sub("", joined))


def _read(name: str) -> str:
    return (_PARTS / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
