"""feed.json: the matrix without its tracebacks or locks. docs/publishing.md describes it."""

from collections import Counter
from typing import Any

import msgspec

from torchmatrix.evidence.stack_health import Health, pins_of
from torchmatrix.report.digest import Digest
from torchmatrix.report.exports.badges import badge_of
from torchmatrix.report.facts import hosts_of
from torchmatrix.report.table import Column, Table
from torchmatrix.results.boundaries import Boundary
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.case_id import CaseId

_FORMAT = 1


def feed(digest: Digest) -> bytes:
    """The content of feed.json."""
    table = digest.table
    document = {
        "format": _FORMAT,
        "started": digest.started,
        "stale_after": digest.stale_after,
        "status": digest.status,
        "concerns": digest.all_concerns,
        "newest_healthy": None
        if digest.to_pin is None
        else table.columns[digest.to_pin].stack.name,
        "project": digest.answer,
        "stacks": list(map(_stack, table.columns, digest.health)),
        "missing_shards": [each for run in digest.runs for each in run.missing],
        "failures": _failures(table, digest.case_details.boundaries),
        "changes": digest.history[0] if digest.history else None,
    }
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def _stack(column: Column, health: Health) -> dict[str, Any]:
    stack = column.stack
    return {
        "name": stack.name,
        "standing": health.state,
        "because": health.because,
        "ran_on_gpu": health.ran_on_gpu,
        "stand_in": stack.stand_in,
        "no_deps": stack.no_deps,
        "python": stack.python,
        "cuda": stack.torch and stack.torch.cuda,
        "pins": pins_of(stack),
        "hosts": hosts_of(column),
        "verdicts": Counter(cell.verdict for cell in stack.cases),
        "badge": badge_of(stack.name),
    }


def _failures(table: Table, boundaries: list[Boundary]) -> list[dict[str, Any]]:
    described = []
    for group in table.groups:
        if not (failure := group.failure):
            continue
        own = {row.id for row in group.rows if CaseId.parse(row.id).case == failure.id}
        forms = [row.id for row in group.rows if not row.workaround]
        seen = [
            (column.stack.name, _verdicts_of(column, own, forms))
            for column in table.columns
            if not column.stack.stand_in
        ]
        red = [name for name, found in seen if verdicts.KNOWN_FAILURE in found]
        bisected = [each for each in boundaries if each.case == failure.id]
        described.append(
            {field: getattr(failure, field) for field in ("id", "title", "kind", "move", "sources")}
            | {
                "evidence": "measured" if red or bisected else "reported",
                "boundaries": list(map(_boundary, bisected)),
                "red_on": red,
                "green_on": [name for name, found in seen if found == {verdicts.PASS}],
            }
        )
    return described


def _verdicts_of(column: Column, plain: set[str], forms: list[str]) -> set[str]:
    """Those of a failure's plain form, and of any other form that failed."""
    cells = [column.cells[row_id] for row_id in forms if row_id in column.cells]
    return {it.verdict for it in cells if it.id in plain or it.verdict in verdicts.FAILURES}


def _boundary(boundary: Boundary) -> dict[str, str]:
    ends = {"before": boundary.before.version, "after": boundary.after.version}
    return {"package": boundary.package, "change": boundary.change} | ends
