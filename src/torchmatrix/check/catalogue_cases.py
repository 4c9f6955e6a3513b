"""Run the cases that can matter to a project on both sides, and read their verdicts."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from torchmatrix.catalogue.selection import Selection
from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.known_failures import Pair, TriggerFinder
from torchmatrix.check.model import Check
from torchmatrix.check.pairing import needed_packages
from torchmatrix.evidence.judging import Judgement
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.install.planning import Plan
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.results.model import Cell
from torchmatrix.run.column import Column, Job
from torchmatrix.run.exchange import with_what_they_write
from torchmatrix.run.pool import run_stacks
from torchmatrix.uses.relevance import JUDGE_THE_PAIR, health_checks_for
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.reasons import Reason

Cells = dict[str, Cell]

_RED = (*verdicts.FAILURES, verdicts.BLOCKED)


@dataclass(frozen=True)
class CaseResults:
    """Each case's result on the current stack, and on the candidate."""

    before: Cells
    after: Cells


def is_worth_running(pair: Pair, trigger_of: TriggerFinder, upgrade: Upgrade) -> bool:
    """Whether the project's code can meet a case that the published runs do not decide."""
    after = pair[1]
    # Every published stack bears a record out, but none had this host's GPU or the user's cases.
    is_untried = after.evidence == "reported" and (after.state == "fails" or upgrade.request.cases)
    if not (after.state == "unknown" or after.case.gpus or is_untried):
        return False
    triggers = [trigger_of(after.failure, side) for side in ("current", "candidate")]
    hows = {trigger.how for trigger in triggers if trigger}
    return bool(hows - {"unknown"} or (hows and after.state == "unknown"))


def health_checks(cases: Iterable[Case], upgrade: Upgrade, present: Set[str]) -> list[str]:
    """The few that say whether the packages that the project needs work together."""
    runnable = [c for c in cases if not (c.failure or c.writes) and set(c.needs) <= present]
    if upgrade.request.cases:  # The user has chosen them.
        return [case.id for case in runnable]
    needed = {*needed_packages(upgrade), *upgrade.scan.modules}
    return [case.id for case in health_checks_for(needed, runnable)]


def run_cases(
    ids: Collection[str], current: Plan | None, candidate: Plan, job: Job, tools: Toolbox
) -> CaseResults:
    """Run the cases on the candidate, and those that do not pass there on the current stack.

    Those that differ run again, alone in fresh interpreters.
    """
    reading = {case.id for case in job.catalogue.cases if case.reads}.intersection(ids)
    # These need the files that the current stack writes.
    seen = _run(reading, current, candidate, job, tools)
    seen.after.update(_run(set(ids) - reading, None, candidate, job, tools).after)
    failing = {
        name
        for row, cell in seen.after.items()
        if cell.verdict not in (verdicts.PASS, verdicts.NOT_RUN)
        for name in CaseId.parse(row).may_be_declared_as
    }
    if current:
        seen.before.update(_run(failing & set(ids) - reading, None, current, job, tools).after)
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
        # The record answers for it, and a failure that it expects is listed to review.
        is_beyond_this_host = cell.reason in (Reason.NO_PACKAGE, Reason.NO_GPU)
        if pair and is_beyond_this_host and pair[1].state != "unknown":
            continue
        if pair or cell.verdict in (verdicts.ERROR, verdicts.FLAKY) or cell.reason == Reason.NO_GPU:
            check.unchecked.append(Unchecked(name, f"{cell.verdict}: {cell.message}"))


def add_health(check: Check, ids: Sequence[str], seen: CaseResults, upgrade: Upgrade) -> None:
    """Report the health checks that fail on the candidate. A blocked one is listed by its cause.

    A package that does not import is a break, even if it does not on the current stack either.
    """
    rows = [row for row in seen.after if set(ids) & set(CaseId.parse(row).may_be_declared_as)]
    red = [row for row in rows if seen.after[row].verdict in _RED]
    stopped = [row for row in red if _stops_an_import(row, seen.after[row])]
    for row in stopped or red:  # The others fail for the same reason.
        old, cell = seen.before.get(row), seen.after[row]
        name = cell.blocked_by or row
        finding = Finding(
            name,
            cell.message,
            kind="known failure",
            detail=f"{row} fails on the candidate",
            evidence="measured",
            certain=bool(stopped),
            location=needed_packages(upgrade).get(row.removeprefix("health-import-")),
        )
        # A cell is blocked by `import-NAME`, which the lookup lists as `import-fails[NAME]`.
        names = (name, f"import-fails[{name.removeprefix('import-')}]")
        if any(each.id in names and each.certain >= finding.certain for each in check.breaks):
            continue
        check.breaks = [each for each in check.breaks if each.id not in names]
        check.existing = [each for each in check.existing if each.id not in names]
        is_old = old and old.verdict in _RED and not (stopped or row in JUDGE_THE_PAIR)
        (check.existing if is_old else check.breaks).append(finding)


def _stops_an_import(row: str, cell: Cell) -> bool:
    return row.startswith("health-import-") or (cell.blocked_by or "").startswith("import-")
