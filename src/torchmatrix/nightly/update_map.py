"""Measure the cells that the published map lacks, and add them to it."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec.structs import replace as replace_fields

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.folders import read_folder
from torchmatrix.catalogue.selection import Selection
from torchmatrix.errors import Unfinished
from torchmatrix.install.planning import Plan, Planner
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Stack
from torchmatrix.nightly.latest_stacks import is_latest, latest_stack, latest_stacks_of
from torchmatrix.report.publish import publish
from torchmatrix.results.merging import merge_runs
from torchmatrix.results.model import Cell, Run, StackResult
from torchmatrix.results.store import read_run
from torchmatrix.run.column import Column
from torchmatrix.run.exchange import with_what_they_write, writers_among, writing_cases
from torchmatrix.run.pool import run_stacks
from torchmatrix.run.recording import Recording
from torchmatrix.run.run_matrix import Options, Progress, announce_downloads, describe_job
from torchmatrix.versions import is_same
from torchmatrix_probe import run_files
from torchmatrix_probe.records import conditions, verdicts
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case

# For each stack that lacks some cases, their ids.
Missing = dict[str, list[str]]


@dataclass
class Update:
    """What became of the cells that were missing."""

    added: int = 0
    # Why each case or stack that was tried is still not in the map.
    left_out: list[str] = field(default_factory=list)
    has_surprises: bool = False
    # On every stack of the matrix, chosen or not.
    missing: Missing = field(default_factory=dict)


def update_map(options: Options, folder: Path, tools: Toolbox, progress: Progress) -> Update:
    """Measure what the map in `folder` lacks on the chosen stacks, and publish it there again."""
    published, planner = read_run(folder), Planner(options.matrix, tools)
    latest = latest_stacks_of(published, planner.stacks())
    chosen = [stack for stack in latest if stack.name in options.stacks or not options.stacks]
    written = [name for name in options.stacks if name not in (stack.name for stack in latest)]
    chosen += planner.stacks(written) if written or not options.stacks else []
    every = [*planner.stacks(), *latest]
    return _add(chosen, every, published, options, folder, planner, progress)


def add_latest(
    versions: Mapping[str, str], options: Options, folder: Path, tools: Toolbox, progress: Progress
) -> Update:
    """Run the catalogue on this torch and transformers, unless map.yaml has a stack with both."""
    published, planner = read_run(folder), Planner(options.matrix, tools)
    for held in (stack.packages for stack in published.stacks if not is_latest(stack.name)):
        if all(is_same(name, it, held.get(name, "")) for name, it in versions.items()):
            return Update()
    stacks = [latest_stack(versions, planner.stacks())]
    return _add(stacks, stacks, published, options, folder, planner, progress)


def add_preview(
    versions: Mapping[str, str],
    options: Options,
    the_map: Path,
    folder: Path,
    tools: Toolbox,
    progress: Progress,
) -> Update:
    """Run the catalogue once on versions that include a pre-release, and keep that off the map."""
    if (folder / run_files.LATEST).exists():
        return Update()
    published, planner = read_run(the_map), Planner(options.matrix, tools)
    stack, update = latest_stack(versions, planner.stacks()), Update()
    cases = describe_job(options, None).catalogue.cases
    missing = {stack.name: [case.id for case in cases]}
    measured = _measure([stack], missing, published, options, planner, progress)
    if _addition(measured.stacks[0], published, cases, update).cases:
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
            publish(measured, Path(scratch))
            run_files.write_whole(
                folder / run_files.LATEST, Path(scratch, run_files.LATEST).read_bytes()
            )
    return update


def _add(
    chosen: Sequence[Stack],
    every: Sequence[Stack],
    published: Run,
    options: Options,
    folder: Path,
    planner: Planner,
    progress: Progress,
) -> Update:
    cases = describe_job(options, None).catalogue.cases
    missing = _missing_from(published, every, cases)
    chosen = [stack for stack in chosen if stack.name in missing]
    update = Update(missing=missing)
    if not chosen:
        return update
    measured = _measure(chosen, missing, published, options, planner, progress)
    additions = [_addition(new, published, cases, update) for new in measured.stacks]
    if additions := [stack for stack in additions if stack.cases]:
        update.added = sum(len(stack.cases) for stack in additions)
        merged = _merged(published, replace_fields(measured, stacks=additions))
        publish(merged, folder)
        update.missing = _missing_from(merged, every, cases)
    return update


def check_is_complete(run: Run) -> None:
    """Refuse a run as the bundled map if it lacks a verdict, or a record lacks a source."""
    cases = read_folder(bundled.CASES).cases
    for stack in run.stacks:
        if error := next((cell for cell in stack.cases if cell.verdict == verdicts.ERROR), None):
            raise Unfinished(f"this run cannot replace the map: {stack.name}: {error.message}")
    missing = {stack.name: ids for stack in run.stacks if (ids := _lacking(stack, cases))}
    if missing:
        raise Unfinished(
            f"this run cannot replace the map. {describe_missing(missing)} "
            "To add to the map, use 'torchmatrix update-map'."
        )
    for failure in (case.failure for case in cases if case.failure):
        if not failure.sources:
            raise Unfinished(f"{failure.id} names no public report; add one to its sources")


def describe_missing(missing: Missing) -> str:
    """One sentence that counts the gaps and names the first few cases."""
    ids = list(dict.fromkeys(name for names in missing.values() for name in names))
    listed = ", ".join(ids[:5]) + (f" and {len(ids) - 5} more" if ids[5:] else "")
    stacks = next(iter(missing)) if len(missing) == 1 else f"{len(missing)} stacks"
    return f"Not measured on {stacks}: {listed}."


def _missing_from(published: Run, stacks: Sequence[Stack], cases: Sequence[Case]) -> Missing:
    lacking = {stack.name: _lacking(_column_of(stack, published), cases) for stack in stacks}
    return {name: ids for name, ids in lacking.items() if ids}


def _column_of(stack: Stack | StackResult, published: Run) -> StackResult | None:
    """None for a stack that is new, or whose pins have been edited."""
    key = (stack.name, stack.fingerprint)
    return next((each for each in published.stacks if (each.name, each.fingerprint) == key), None)


def _lacking(column: StackResult | None, cases: Sequence[Case]) -> list[str]:
    ids = {case.id for case in cases}
    held = {_case_of(cell.id, ids) for cell in (column.cases if column else ())}
    # A night publishes what it cannot explain, and asks again until a record does.
    if column and is_latest(column.name):
        held -= {_case_of(cell.id, ids) for cell in column.cases if _objection(cell)}
    return [case.id for case in cases if case.id not in held]


def _case_of(cell_id: str, ids: Collection[str]) -> str:
    """A cell's id may add a writer, or pytest's parameters, to that of its case."""
    names = CaseId.parse(cell_id).may_be_declared_as
    return next((name for name in names if name in ids), names[0])


def _measure(
    stacks: Sequence[Stack],
    missing: Missing,
    published: Run,
    options: Options,
    planner: Planner,
    progress: Progress,
) -> Run:
    def plan(stack: Stack) -> Plan:
        """With the map's own lock, or the new cells would be of other versions than the old."""
        column = _column_of(stack, published)
        return Plan(stack, column.lock, is_settled=True) if column else planner.plan(stack)

    def finished(column: Column) -> None:
        recording.add([column])
        progress.end_stack(column)

    whole, tools = describe_job(options, None), planner.tools
    ids = {case.id.lower() for case in whole.catalogue.cases}
    plans = [plan(stack) for stack in stacks]
    announce_downloads(plans, tools, progress)
    progress.expect(len(plans), whole.jobs)
    alike: dict[frozenset[str], list[Plan]] = defaultdict(list)
    for each in plans:
        alike[frozenset(name.lower() for name in missing[each.stack.name])].append(each)

    def selection(wanted: Collection[str]) -> Selection:
        return Selection(lambda name: _case_of(name, ids) in wanted)

    recording = Recording(options.out, None)
    try:
        for wanted, group in alike.items():
            job = replace(whole, selection=selection(wanted))
            if writing_cases(job):
                writers = writers_among([plan(stack) for stack in planner.stacks()])
                job = with_what_they_write(job, writers, tools)
            run_stacks(group, job, tools, finished, progress.show_cell)
    finally:
        recording.close()
    return recording.run


def _addition(
    new: StackResult, published: Run, cases: Sequence[Case], update: Update
) -> StackResult:
    """`new` with only the cells that belong in the map. `update` is told of the others."""
    old = _column_of(new, published)
    if new.problem or (old and old.packages != new.packages):
        why = new.problem.message if new.problem else "it holds other packages than in the map"
        update.left_out.append(f"{new.name}: {why}")
        return replace_fields(new, cases=[])
    by_id = {case.id: case for case in cases}
    earlier = {cell.id: cell for cell in old.cases} if old else {}
    if is_latest(new.name):
        return _all_or_nothing(new, earlier, update)
    now = {cell.id: cell for cell in new.cases}
    # A cause is measured again with what it blocks, and the map keeps the verdict that it has.
    cells = [cell for cell in new.cases if cell.id not in earlier]
    refused = set()
    for cell in cells:
        cause = now.get(cell.blocked_by or "")
        if why := _objection(cell) or (_objection_to_cause(cause, earlier, by_id) if cause else ""):
            update.left_out.append(f"{new.name}: {cell.id}: {why}")
            update.has_surprises |= cell.surprise and not cell.accepted
            refused.add(_case_of(cell.id, by_id))
    return replace_fields(new, cases=[c for c in cells if _case_of(c.id, by_id) not in refused])


def _all_or_nothing(new: StackResult, earlier: Mapping[str, Cell], update: Update) -> StackResult:
    """What a new release breaks is the news, and without it the stack would look healthy."""
    if error := next((cell for cell in new.cases if cell.verdict == verdicts.ERROR), None):
        update.left_out.append(f"{new.name}: {error.id}: {error.message}")
        return replace_fields(new, cases=[])

    def gist(cell: Cell | None) -> object:
        return cell and (cell.verdict, cell.surprise, cell.accepted)

    update.has_surprises |= any(cell.surprise and not cell.accepted for cell in new.cases)
    return replace_fields(new, cases=[c for c in new.cases if gist(c) != gist(earlier.get(c.id))])


def _objection(cell: Cell) -> str:
    """A cell that is added is never measured again, so it has to be one that will stand."""
    if cell.accepted:
        return ""
    if cell.surprise:
        said = f"{cell.verdict}: {cell.message}" if cell.message else cell.verdict
        return f"its record does not expect this ({said})"
    is_unsure = cell.verdict in (verdicts.ERROR, verdicts.FLAKY)
    return f"{cell.verdict}: {cell.message}" if is_unsure else ""


def _objection_to_cause(cause: Cell, earlier: Mapping[str, Cell], cases: Mapping[str, Case]) -> str:
    is_the_hosts = cause.id in cases and conditions.depends_on_the_host(cases[cause.id])
    if is_the_hosts or earlier.get(cause.id, cause).verdict != cause.verdict:
        return f"{cause.id} blocks it on this host; measure it on another"
    return f"{cause.id} blocks it" if cause.id not in earlier and _objection(cause) else ""


def _merged(published: Run, addition: Run) -> Run:
    """Each earlier cell keeps its place and its host, and each new one names its own part."""
    columns = {s.name: replace_fields(s, part=s.part or published.id) for s in published.stacks}
    for new in addition.stacks:
        if _column_of(new, published):
            old = columns[new.name]
            cells = {cell.id: cell for cell in old.cases}
            cells |= {cell.id: replace_fields(cell, part=addition.id) for cell in new.cases}
            columns[new.name] = replace_fields(old, cases=list(cells.values()))
        else:
            columns[new.name] = replace_fields(new, part=addition.id)
    merged = merge_runs([published, addition])
    held = {cell.id for column in columns.values() for cell in column.cases}
    rows = {row.id: row for row in (*published.cases, *addition.cases) if row.id in held}
    named = {row.failure for row in rows.values()}
    failures = {each.id: each for each in (*published.failures, *addition.failures)}
    every = [(column, cell) for column in columns.values() for cell in column.cases]
    parts = {it.part or column.part for column, cell in every for it in (cell, *cell.others)}
    # A stack that was replaced leaves no trace of the run that measured it.
    replaced = {s.part for s in published.stacks if is_latest(s.name)} - parts
    return replace_fields(
        merged,
        parts=[part for part in merged.parts if part.id not in replaced],
        host=published.host,
        stacks=list(columns.values()),
        cases=list(rows.values()),
        failures=[each for each in failures.values() if each.id in named],
    )
