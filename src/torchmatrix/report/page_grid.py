"""The grid, and the tables of the rules that judge and choose by it, as the page is given them.

page/compatibility.js and page/choosing.js read it.
"""

from typing import Any

import msgspec

from torchmatrix.evidence import compatibility, stack_choice
from torchmatrix.evidence.compatibility import Judge, stops_every_use
from torchmatrix.evidence.install_lines import SOURCES, index_options
from torchmatrix.evidence.lacking_imports import lacking_imports_file
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.matrix.markers import PYTHONS
from torchmatrix.results.grid import Cell, Grid

# A made-up CUDA, in whose place the page puts a real one.
_ANY_CUDA = "00.0"


def grid_data(grid: Grid, judge: Judge) -> dict[str, Any]:
    """Each cell as its subject, its pins and the position of its result, which many share."""
    results: dict[bytes, int] = {}
    judged = [
        it for by_minor in judge._cells.values() for cells in by_minor.values() for it in cells
    ]
    cells = [*judged, *(cell for cell in grid.cells if cell.status == "not run")]
    held_back = {name for name in judge._held_back if judge.is_supporting(name)}
    return {
        "cells": [
            (it.subject, it.pins, results.setdefault(_result(it, judge), len(results)))
            for it in cells
        ],
        "results": list(map(msgspec.json.decode, results)),
        "supporting": sorted({*compatibility._SUPPORTING, *held_back}),
        "stopping": [
            {
                "id": case.id,
                "record": {"failsOn": case.fails_on, "needs": case.needs, "ranges": case.ranges},
                "title": failure.title,
                "move": failure.move,
                "blocks": failure.blocks,
                "isBlocker": case.id in judge.knowledge.blockers,
                "stopsWholly": [name for name in failure.blocks if stops_every_use(case, name)],
            }
            for case in judge._stopping
            if (failure := case.failure)
        ],
        "lackingImports": msgspec.json.decode(lacking_imports_file().read_bytes()),
        "pythons": PYTHONS,
        "family": TORCH_FAMILY,
        "usualPython": stack_choice.USUAL_PYTHON,
        "chosenLast": stack_choice.CHOSEN_LAST,
        "buildTools": stack_choice.BUILD_TOOLS,
        "daysApart": stack_choice._DAYS_APART,
        "sources": SOURCES,
        "indexOptions": [index_options(_ANY_CUDA, uses_uv=it) for it in (False, True)],
    }


def _result(cell: Cell, judge: Judge) -> bytes:
    """All but its pins. Failed checks are grouped by their known failure or their error."""
    held = {**cell.beside, **cell.pins, **({"python": cell.python} if cell.python else {})}
    causes: dict[str, dict[str, Any]] = {}
    for check, error in cell.failures.items():
        cause: dict[str, Any] = {"checks": [], "error": error}
        if failure := judge.record_for(error, held):
            ranges = [it for case in judge.knowledge.cases_of(failure.id) for it in case.fails_on]
            cause |= {"id": failure.id, "title": failure.title, "failsOn": ranges}
        causes.setdefault(failure.id if failure else error, cause)["checks"].append(check)
    needed = ("extra_pins", "python_pins")
    fields = ("status", "date", "python", "beside", "reason", "is_confirmed", *needed)
    result = {name: getattr(cell, name) for name in fields} | {"causes": list(causes.values())}
    return msgspec.json.encode({name: value for name, value in result.items() if value})
