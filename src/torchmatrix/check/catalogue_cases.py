"""Run the cases that can matter to a project on both sides, and read their verdicts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from torchmatrix.catalogue.selection import Selection
from torchmatrix.check.known_failures import Pair, TriggerFinder
from torchmatrix.check.model import Check
from torchmatrix.evidence.judging import Judgement
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.install.planning import Plan
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.results.model import Cell
from torchmatrix.run.column import Column, Job
from torchmatrix.run.exchange import with_what_they_write
from torchmatrix.run.pool import run_stacks
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.reasons import Reason

Cells = dict[str, Cell]


@dataclass(frozen=True)
class CaseResults:
    """Each case's result on the current stack, and on the candidate."""

    before: Cells
    after: Cells


def can_matter(pair: Pair, trigger_of: TriggerFinder) -> bool:
    """Whether to run a case: a trigger was found, or none is ruled out and its record is silent."""
    triggers = [trigger_of(pair[0].failure, side) for side in ("current", "candidate")]
    hows = {trigger.how for trigger in triggers if trigger}
    return bool(hows - {"unknown"} or (hows and pair[1].state == "unknown"))


def run_cases(
    ids: Collection[str], current: Plan | None, candidate: Plan, job: Job, tools: Toolbox
) -> CaseResults:
    """Run the cases on both stacks. Those that differ run again, alone in fresh interpreters."""
    seen = _run(ids, current, candidate, job, tools)
    differing = {
        name
        for name, cell in seen.after.items()
        if (old := seen.before.get(name))
        and {old.verdict, cell.verdict} & set(verdicts.FAILURES)
        and verdicts.PASS in (old.verdict, cell.verdict)
    }
    if differing := differing & set(ids):
        tools.tell(f"confirming {len(differing)} differences on both sides")
        again = _run(differing, current, candidate, replace(job, confirm=True), tools)
        seen.before.update(again.before)
        seen.after.update(again.after)
    return seen


def _run(
    ids: Collection[str], current: Plan | None, candidate: Plan, job: Job, tools: Toolbox
) -> CaseResults:
    if not ids:
        return CaseResults({}, {})
    lower = {each.lower() for each in ids}

    def is_wanted(name: str) -> bool:
        parts = CaseId.parse(name)
        return parts.case in lower or (parts.is_pytest_node and parts.failure in lower)

    job = replace(job, selection=Selection(is_wanted))
    if current:
        job = with_what_they_write(job, [current], tools)

    def show(column: Column, cell: Cell) -> None:
        tools.tell(f"{column.stack.name}: {cell.id}: {cell.verdict}")

    columns = run_stacks([*filter(None, [current]), candidate], job, tools, show=show)
    cells = [{CaseId.parse(c.id).case: c for c in column.result.cases} for column in columns]
    return CaseResults(cells[0] if current else {}, cells[-1])


def as_measured(pair: Pair, seen: CaseResults) -> Pair:
    """Replace the record's judgements by what was measured, where the case gave a verdict."""
    old, new = (cells.get(pair[0].case.id) for cells in (seen.before, seen.after))
    return _measured(pair[0], old, None), _measured(pair[1], new, old)


def _measured(judgement: Judgement, cell: Cell | None, earlier: Cell | None) -> Judgement:
    if not cell or not _is_decisive(cell, earlier):
        return judgement
    if cell.verdict == verdicts.PASS:
        return replace(judgement, state="passes", evidence="measured", why="it passes here")
    way = "" if cell.verdict == verdicts.KNOWN_FAILURE else f" in another way ({cell.verdict})"
    why = f"its case fails here{way}: {cell.message}"
    return replace(judgement, state="fails", evidence="measured", why=why)


def _is_decisive(cell: Cell, earlier: Cell | None) -> bool:
    """Whether a cell decides the case. An unexpected kind of failure does only after a pass."""
    has_passed = earlier is not None and earlier.verdict == verdicts.PASS
    is_plain = cell.verdict in (verdicts.PASS, verdicts.KNOWN_FAILURE)
    return is_plain or (has_passed and cell.verdict in verdicts.FAILURES)


def add_unrun(
    check: Check, pairs: Mapping[str, Pair], ids: Collection[str], seen: CaseResults
) -> None:
    """List as unchecked each case that matters and gave no usable verdict."""
    # A case with no record has a row for each of its parameters.
    rows = [str(r) for r in map(CaseId.parse, seen.after) if r.is_pytest_node and r.failure in ids]
    for name in dict.fromkeys([*ids, *rows]):
        cell, pair = seen.after.get(name), pairs.get(name)
        if (old := seen.before.get(name)) and old.verdict in (verdicts.ERROR, verdicts.FLAKY):
            message = f"{old.verdict} on the current stack: {old.message}"
            check.unchecked.append(Unchecked(name, message))
        if not cell and pair and pair[1].state == "unknown":
            check.unchecked.append(Unchecked(name, f"it was not run, and {pair[1].why}"))
        if not cell or _is_decisive(cell, old):
            continue
        if pair and not pair[1].applies:
            continue
        if pair and cell.reason == Reason.NO_PACKAGE and pair[1].state != "unknown":
            continue
        if pair or cell.verdict in (verdicts.ERROR, verdicts.FLAKY) or cell.reason == Reason.NO_GPU:
            check.unchecked.append(Unchecked(name, f"{cell.verdict}: {cell.message}"))


def add_health(
    check: Check, ids: Sequence[str], seen: CaseResults, listed: Collection[str]
) -> None:
    """Report the health checks that fail or are fixed. A blocked one is listed by its cause."""
    for name in ids:
        for row in [row for row in seen.after if name in CaseId.parse(row).may_be_declared_as]:
            old, new = seen.before.get(row), seen.after[row]
            was_red = bool(old and old.verdict in (*verdicts.FAILURES, verdicts.BLOCKED))
            cause = new.blocked_by or ""
            # A known failure is listed on its own, or folded, unless it stops an import.
            stops = cause.startswith("import-") or row.startswith("health-import-")
            if new.verdict in verdicts.FAILURES or (cause and stops):
                finding = _health_finding(cause or row, new, certain=stops)
                into = check.existing if was_red else check.breaks
                if finding.id not in (*listed, *(each.id for each in into)):
                    into.append(finding)
            elif old and old.verdict in verdicts.FAILURES and new.verdict == verdicts.PASS:
                check.fixes.append(_health_finding(row, old, certain=True))


def _health_finding(name: str, cell: Cell, *, certain: bool) -> Finding:
    return Finding(name, cell.message, kind="known failure", evidence="measured", certain=certain)
