"""The Python in a Jupyter notebook."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from torchmatrix.findings import Location

_SOURCE_KEY = re.compile(r'\s*"source"\s*:\s*(\[\s*$)?')
# Cell magics whose body is Python.
_PYTHON_CELL = re.compile(r"%%(time|timeit|capture|prun|debug|python3?|(write)?file .*\.py)\b")
_LINE_MAGIC = re.compile(r"(\s*)(?:([\w, ]+?)\s*=\s*)?[!%](?!=)(.*)")
_TIMED = re.compile(r"(?:time|timeit|prun)\s+(?:-[nrp]\s*\d+\s+|-[oqtc]\s+)*(.+)")
_HELP = re.compile(r"\s*(\?{1,2}[\w.*]+|[\w.*]+\?{1,2})\s*$")
_AUTOMAGIC = re.compile(r"(pip|conda|cd|ls|pwd|cat|mkdir|rm|cp|mv)(\s+[^\s=(]|\s*$)")


class Cell(NamedTuple):
    """One code cell."""

    source: str
    # One for each line.
    places: list[Location]


def code_cells(text: str, file: str) -> Iterator[Cell]:
    """The Python cells of a notebook. Raises ValueError when the text is not a notebook."""
    try:
        notebook = json.loads(text)
        cells = notebook.get("cells")
        if cells is None:  # Format 3.
            cells = [cell for sheet in notebook["worksheets"] for cell in sheet["cells"]]
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        sources = ["".join(cell.get("source", cell.get("input", ""))) for cell in cells]
        kinds = [cell["cell_type"] for cell in cells]
        is_python = "python" in language.lower()
    except (ValueError, AttributeError, KeyError, TypeError):
        raise ValueError("it is not a Jupyter notebook") from None
    keys = [
        (number, bool(found[1]))
        for number, line in enumerate(text.split("\n"), 1)
        if (found := _SOURCE_KEY.match(line))
    ]
    if len(keys) != len(cells):  # Saved on one line.
        keys = [(1, False)] * len(cells)
    for index, (source, kind, (key, is_list)) in enumerate(zip(sources, kinds, keys, strict=True)):
        if kind == "code" and is_python:
            source = source.replace("\r\n", "\n").replace("\r", "\n")
            places = [
                Location(file, key + line * is_list, f"cell {index + 1}, line {line}")
                for line in range(1, source.count("\n") + 2)
            ]
            yield Cell(source, places)


def without_magics(source: str) -> str:
    """IPython's own syntax becomes plain Python, line for line."""
    start = re.sub(r"\A(\s*#.*\n)*\s*", "", source)
    if start.startswith("%%") and not _PYTHON_CELL.match(start):
        return ""
    lines: list[str] = []
    is_continued, depth = False, 0
    for line in textwrap.dedent(source).split("\n"):
        plain = "" if is_continued else line if depth > 0 else _plain(line)
        is_continued = (is_continued or plain != line) and line.endswith("\\")
        code = re.sub(r"""'[^']*'|"[^"]*"|#.*""", "", plain)
        depth = max(0, depth + sum(map(code.count, "([{")) - sum(map(code.count, ")]}")))
        lines.append(plain)
    return "\n".join(lines)


def _plain(line: str) -> str:
    if _HELP.match(line) or _AUTOMAGIC.match(line):
        return ""
    magic = _LINE_MAGIC.match(line)
    if not magic:
        return line
    indent, target, rest = magic.groups()
    timed = _TIMED.match(rest)
    return indent + (f"{target} = " if target else "") + (timed[1] if timed else "None")
