"""What the page's script is given. page/data.js reads it.

A text that can repeat is stored once, in `texts`, and so is each different cell, in `cells`.
Both are named by their position. What few visits need is deflated, and unpacked only if asked.
"""

import base64
import re
import zlib
from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.squeezing import for_squeezed
from torchmatrix.evidence.compatibility import bundled_judge
from torchmatrix.evidence.gpu_results import GpuResult
from torchmatrix.evidence.name_lookup import _USUAL_NAMES
from torchmatrix.evidence.stack_health import (
    KINDS_OF_THE_STACK,
    NEIGHBOURS,
    Health,
    conda_files_of,
    is_expected_to_fail,
    packages_stopped_by,
    pins_of,
)
from torchmatrix.families import ADD_ONS, BRINGS
from torchmatrix.install.locks.model import CondaPackage
from torchmatrix.releases.names.packages import PACKAGES
from torchmatrix.releases.names.strips import strips_file
from torchmatrix.report.breakage import breakages
from torchmatrix.report.case_details import case_id
from torchmatrix.report.digest import Digest
from torchmatrix.report.facts import describe_host, host_names, stack_facts, to_the_minute
from torchmatrix.report.page_builds import builds_data, gpus_data
from torchmatrix.report.page_errors import errors_data
from torchmatrix.report.page_grid import grid_data
from torchmatrix.report.page_logs import logs_data
from torchmatrix.report.release_notes import outline_of
from torchmatrix.report.table import LOOKS, Column, remark
from torchmatrix.results.compact import repeat_of, usual_command
from torchmatrix.results.grid import bundled_grid
from torchmatrix.results.model import Cell, KnownFailure, Row, Run
from torchmatrix.results.origins import Origins
from torchmatrix.results.outcome import Concern
from torchmatrix.results.release_notes import read_notes
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.cases import KnownFailure as Record
from torchmatrix_probe.runner import stand_ins

_QUICK_DEFLATE = 3
_MOST_RELEASES = 100


class _Pool(dict[Hashable, int]):
    """Numbers its keys in the order in which they are first looked up."""

    def __missing__(self, key: Hashable) -> int:
        return self.setdefault(key, len(self))


def page_data(digest: Digest) -> dict[str, Any]:
    """The JSON document that is embedded in the page."""
    table, cases = digest.table, digest.case_details.cases
    rows = table.rows
    texts, cells, files = _Pool({"": 0}), _Pool({None: 0}), _Pool()
    row_numbers = {row.id: number for number, row in enumerate(rows)}
    run_numbers = {id(run): number for number, run in enumerate(digest.runs)}
    origins = {id(run): Origins(run) for run in digest.runs}
    records = {case.failure.id: case.failure for case in cases.values() if case.failure}
    row_cases = {row.id: cases.get(case_id(row)) for row in rows}
    data = {
        "looks": {verdict: look._asdict() for verdict, look in LOOKS.items()},
        "kindsOfTheStack": KINDS_OF_THE_STACK,
        "addOns": ADD_ONS,
        "neighbours": NEIGHBOURS,
        "brings": BRINGS,
        "gpus": gpus_data(),
        "gpuResults": list(map(_gpu_result, digest.on_gpus)),
        **(builds_data(to_choose=digest.case_details.is_the_map) if records else {}),
        "logs": logs_data() if any(group.failure for group in table.groups) else None,
        **(_general_answers() if digest.case_details.is_the_map else {}),
        "runs": [_run(*each, texts) for each in zip(digest.runs, digest.concerns, strict=True)],
        "started": digest.started,
        "staleAfter": digest.stale_after,
        "totals": table.totals,
        "fromCache": table.from_cache,
        "toPin": digest.to_pin,
        "project": msgspec.to_builtins(digest.answer),
        "isNarrowed": any(run.project and run.project.is_narrowed for run in digest.runs),
        "failures": [
            _failure(group.failure, records.get(group.failure.id))
            for group in table.groups
            if group.failure
        ],
        "boundaries": msgspec.to_builtins(digest.case_details.boundaries),
        "rows": [
            msgspec.to_builtins(row)
            | {"caseId": case_id(row), "details": _details(row, table.columns)}
            | {"writerInId": CaseId.parse(row.id).writer}
            | _case(row_cases[row.id], files)
            for row in rows
        ],
        "columns": [
            {"run": run_numbers[id(column.run)]}
            | _stack(column, health, texts)
            | _cells(column, rows, row_cases, origins[id(column.run)], texts, cells)
            for column, health in zip(table.columns, digest.health, strict=True)
        ],
        "breakage": [
            [
                group.verdict,
                group.message,
                [(at, row_numbers[row]) for at, row in group.cells],
                (match := group.explanation) and [match.summary, match.fix],
            ]
            for group in breakages(table)
        ],
        "latest": msgspec.to_builtins(digest.history[0]) if digest.history else None,
        "earlier": _deflated(digest.history[1:]),
    }
    return data | {"files": list(map(_file, files)), "cells": list(cells), "texts": list(texts)}


def _general_answers() -> dict[str, Any]:
    """What is known apart from any run. Only the map's page has it, so that others stay small."""
    return {
        "grid": grid_data(bundled_grid(), bundled_judge()),
        "errors": _deflated(errors_data()),
        "releases": [
            vars(outline) | {"sections": _deflated(outline.sections)}
            for outline in map(outline_of, read_notes(bundled.NOTES)[:_MOST_RELEASES])
        ],
        "usualNames": _USUAL_NAMES,
        "names": [
            (each.name, each.top_level, base64.b64encode(file.read_bytes()).decode())
            for each in PACKAGES.values()
            if (file := strips_file(each.name)).exists()
        ],
    }


def _run(run: Run, concerns: Sequence[Concern], texts: _Pool) -> dict[str, Any]:
    return {
        "started": to_the_minute(run.started),
        "hosts": list(dict.fromkeys(map(describe_host, Origins(run).hosts))),
        "hasGpu": any(host.gpus for host in Origins(run).hosts),
        "dropped": msgspec.to_builtins(run.dropped),
        "missing": msgspec.to_builtins(run.missing),
        "concerns": [[texts[c.stack], texts[c.case], texts[c.text]] for c in concerns],
    }


def _gpu_result(result: GpuResult) -> dict[str, Any]:
    cells = [
        case.to_json()
        | {"verdict": cell.verdict, "message": cell.message, "isDisputed": bool(cell.others)}
        for case, cell in result.cells
    ]
    shown = ("card", "label", "capability", "date", "versions")
    return {name: getattr(result, name) for name in shown} | {
        "isAStandIn": result.is_a_stand_in,
        "summary": str(result),
        "hasFailedChecks": bool(result.failed_checks),
        "cells": cells,
    }


def _failure(stored: KnownFailure, record: Record | None) -> dict[str, Any]:
    def squeezed(patterns: Sequence[str]) -> list[str]:
        try:
            return [for_squeezed(pattern).pattern for pattern in patterns]
        except re.error:  # The page says which signatures it could not try.
            return list(patterns)

    record = record or Record("", "", "", stored.signature, "", ())
    return msgspec.structs.asdict(stored) | {
        "blocks": record.blocks,
        "isFixable": bool(record.fixes),
        "wordings": squeezed([record.signature, *record.wordings]),
        "context": squeezed(record.context),
        "isPossibleAlone": record.possible_alone,
        "confirmedBy": squeezed(record.confirmed_by),
        "unless": squeezed(record.unless),
        "otherCauses": record.other_causes,
    }


def _case(case: Case | None, files: _Pool) -> dict[str, Any]:
    if not case:
        return {}
    record = {"failsOn": case.fails_on, "needs": case.needs, "ranges": case.ranges}
    record["stops"] = packages_stopped_by(case)
    return {"record": record, "gpus": case.gpus, "file": files[case.file]}


@cache
def _file(path: Path) -> tuple[str, str]:
    return path.relative_to(bundled.CASES).as_posix(), _deflated(path.read_text(encoding="utf-8"))


def _stack(column: Column, health: Health, texts: _Pool) -> dict[str, Any]:
    stack = column.stack
    return {
        "name": stack.name,
        "required": stack.required,
        "standIn": stack.stand_in and [stack.stand_in, stand_ins.LABELS.get(stack.stand_in, "")],
        "noDeps": stack.no_deps,
        "problem": msgspec.to_builtins(stack.problem),
        "notes": stack.notes,
        "standing": health.state,
        "brokenFor": health.broken_for,
        "ranOnGpu": health.ran_on_gpu,
        "gpus": [gpu.capability for gpu in stack.torch.gpus] if stack.torch else [],
        "variables": list(stack.variables),
        "because": [texts[row_id] for row_id in health.because],
        "python": stack.python,
        "cuda": stack.torch and stack.torch.cuda,
        "architectures": texts[" ".join(stack.torch.architectures if stack.torch else ())],
        "conda": {
            name: texts[f"{it.name}={it.version}{_conda_build(it) if name == 'torch' else ''}"]
            for name, it in conda_files_of(stack).items()
            if name in stack.packages
        },
        "pinned": texts[" ".join(pins_of(stack))],
        "versions": [texts[line] for line in column.versions],
        "facts": [[texts[label], texts[text]] for label, text in stack_facts(column)],
        "packages": [texts[f"{name}=={version}"] for name, version in stack.packages.items()],
    }


def _conda_build(file: CondaPackage) -> str:
    """conda would choose between the CPU and CUDA builds by the host."""
    return "=" + re.sub(r"\.(conda|tar\.bz2)$", "", file.file.rpartition("-")[2])


def _cells(
    column: Column,
    rows: Sequence[Row],
    row_cases: Mapping[str, Case | None],
    origins: Origins,
    texts: _Pool,
    cells: _Pool,
) -> dict[str, Any]:
    stack = column.stack
    command = usual_command(stack)
    names = host_names(origins)

    def where(cell: Cell) -> str:
        if not column.run.parts:
            return ""
        host, date = origins.of(stack, cell)
        return f"{names[host.identity]}, {to_the_minute(date)}"

    def packed(cell: Cell) -> Hashable:
        is_usual = command and cell.repeat == repeat_of(command, stack.name, cell.id)
        words = (cell.verdict, cell.message, remark(cell), cell.blocked_by, cell.accepted)
        is_expected = is_expected_to_fail(cell, row_cases[cell.id], stack)
        flags = (is_expected, cell.surprise, cell.lost, cell.forked)
        others = tuple(
            (texts[each.verdict], texts[each.message], texts[where(each)], texts[each.detail])
            for each in cell.others
        )
        numbers = (texts[where(cell)], -1 if is_usual else texts[cell.repeat], others)
        return (*[texts[word or ""] for word in words], *numbers, *map(int, flags))

    found = [column.cell(row.id) for row in rows]
    dates = [texts[to_the_minute(cell.measured)] if cell else 0 for cell in found]
    return {
        "command": command,
        "cells": [cells[cell and packed(cell)] for cell in found],
        "dates": dates if any(dates) else [],
    }


def _details(row: Row, columns: Sequence[Column]) -> str:
    """A row's tracebacks are nearly alike, so they deflate well together."""
    cells = enumerate(column.cells.get(row.id) for column in columns)
    return _deflated({position: cell.detail for position, cell in cells if cell and cell.detail})


def _deflated(value: object) -> str:
    if not value:
        return ""
    return base64.b64encode(zlib.compress(msgspec.json.encode(value), _QUICK_DEFLATE)).decode()
