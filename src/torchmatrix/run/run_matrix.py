"""The main job: stacks, locks, environments, verdicts, report."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.folders import check_ids_differ, read_folder
from torchmatrix.catalogue.selection import parse_selection
from torchmatrix.errors import InputError, Unfinished, suggestion
from torchmatrix.install.cache.budget import format_size
from torchmatrix.install.environments import downloads
from torchmatrix.install.environments.projects import prepare_copies
from torchmatrix.install.planning import Plan, Planner
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools import pythons
from torchmatrix.matrix.entries import find_interpreter
from torchmatrix.matrix.model import Project, Stack
from torchmatrix.matrix.names import derive_name
from torchmatrix.results.model import Cell, Run
from torchmatrix.results.plan_file import read_plan
from torchmatrix.run import shards
from torchmatrix.run.column import Column, Job
from torchmatrix.run.exchange import with_what_they_write, writers_among, writing_cases
from torchmatrix.run.focus import describe_focus, focused, is_narrowed, project_facts
from torchmatrix.run.pool import default_jobs, run_stacks
from torchmatrix.run.recording import Recording
from torchmatrix.run.unrunnable import mark_unrunnable
from torchmatrix_probe import DEFAULT_TIMEOUT
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case


@dataclass(frozen=True)
class Options:
    matrix: Path | None = None
    python: str | None = None
    stacks: Sequence[str] = ()
    expression: str = ""
    case_ids: Sequence[str] = ()
    cases: Path | None = None
    timeout: float = DEFAULT_TIMEOUT
    out: Path = Path("reports")
    run_id: str | None = None
    jobs: int | None = None
    fresh: bool = False
    fork: bool = True
    shard: str = ""
    plan: Path | None = None
    all_cases: bool = False


class Progress(Protocol):
    def say(self, text: str) -> None: ...
    def expect(self, stacks: int, jobs: int) -> None: ...
    def show_cell(self, column: Column, cell: Cell) -> None: ...
    def end_stack(self, column: Column) -> None: ...


def run_matrix(options: Options, tools: Toolbox, progress: Progress) -> Run:
    """Lock and install the stacks, measure the cases on each, and write the run and its page."""
    planner = Planner(options.matrix, tools, fresh=options.fresh)
    _check_sharing(options)
    stacks = [] if options.plan else _choose_stacks(options, planner)
    job = describe_job(options, planner.matrix.project)
    prepare_copies(job.project, stacks, tools)
    recording = Recording(options.out, options.run_id)

    all_cases = options.all_cases or bool(options.plan and read_plan(options.plan).all_cases)
    narrow = is_narrowed(job.project, all_cases=all_cases, own_cases=options.cases)
    share = _share(options, stacks, () if narrow else job.catalogue.cases, planner)
    if job.project:
        job = focused(job, narrow=narrow)
        every = [] if options.python else planner.stacks()
        recording.mark_as_of(project_facts(job, every, planner.matrix.file))
    if job.narrows:
        progress.say(describe_focus(job))
    if share.sharding:
        recording.mark_as_shard(options.shard, share.sharding)
        names = share.sharding.shards[options.shard]
        progress.say(f"Shard {options.shard}: {', '.join(names) or 'the others have every stack'}")
    dropped = [*share.dropped, *shards.dropped_among(share.plans)]
    plans = [plan for plan in share.plans if not plan.is_dropped]
    for each in dropped:
        progress.say(f"Dropped {each.name}: {each.reason}")
    announce_downloads(plans, tools, progress)
    recording.add([Column.unfinished(plan, job) for plan in plans], dropped)

    def finished(column: Column) -> None:
        recording.add([column])
        progress.end_stack(column)

    try:
        if plans and writing_cases(job):
            job = with_what_they_write(job, _writers(options, share.possible_writers()), tools)
        order = downloads.sharing_order([plan.lock for plan in plans], tools.cache)
        progress.expect(len(plans), job.jobs)
        ordered = [plans[index] for index in order]
        columns = run_stacks(ordered, job, tools, finished, progress.show_cell)
        if unrunnable := mark_unrunnable(columns, lambda: _other_plans(options, plans, planner)):
            recording.add(unrunnable)
    finally:
        recording.close()
    return recording.run


def _check_sharing(options: Options) -> None:
    if options.plan and not options.shard:
        raise InputError("--plan is for one shard; add --shard, such as --shard 1/4")
    if options.plan and options.stacks:
        raise InputError("the plan has chosen the stacks; give -s to 'torchmatrix plan' instead")
    if options.shard and options.python:
        raise InputError("--python is one stack, which cannot be shared out; leave out --shard")


def _share(
    options: Options, stacks: Sequence[Stack], cases: Sequence[Case], planner: Planner
) -> shards.Share:
    if options.plan:
        return shards.share_by_plan(options.shard, options.plan, planner)
    if options.shard:
        return shards.share_by_pins(options.shard, stacks, cases, planner)
    plans = planner.plans(stacks)
    return shards.Share(plans, lambda: plans)


def _other_plans(options: Options, plans: Sequence[Plan], planner: Planner) -> list[Plan]:
    if options.python:
        return []
    in_this_run = {plan.stack.name for plan in plans}
    others = planner.plans([each for each in planner.stacks() if each.name not in in_this_run])
    return [plan for plan in others if not plan.is_dropped]


def _writers(options: Options, every_plan: Sequence[Plan]) -> list[Plan]:
    """They may belong to another shard: each shard has them write for its own readers."""
    plans = [plan for plan in every_plan if not plan.is_dropped]
    named = {CaseId.parse(case_id).writer for case_id in options.case_ids}
    return [plan for plan in plans if plan.stack.name in named] or writers_among(plans)


def announce_downloads(plans: Sequence[Plan], tools: Toolbox, progress: Progress) -> None:
    """Say how much these plans will download, and how much disk they will take."""
    locks = [plan.lock for plan in plans if plan.lock]
    if not locks:
        return
    parts = downloads.still_to_download(locks, tools.cache)
    versions = {lock.python for lock in locks if not lock.conda}
    fetched = sum(pythons.must_be_fetched(version, tools) for version in versions)
    download = sum(part.download for part in parts) + fetched * pythons.DOWNLOAD_BYTES
    disk = sum(part.disk for part in parts) + fetched * pythons.DISK_BYTES
    builds = ", and what the source builds need" if any(p.stack.sources for p in plans) else ""
    if download and not tools.settings.offline:
        progress.say(
            f"To download: about {format_size(download)}{builds}. "
            f"Unpacked, that is about {format_size(disk)} in {tools.cache.root}."
        )
    else:
        progress.say(f"To download: nothing. The cache is {tools.cache.root}.")


def _choose_stacks(options: Options, planner: Planner) -> list[Stack]:
    if not options.python:
        return planner.stacks(options.stacks)
    if options.stacks:
        raise InputError("--python runs that interpreter in place of the stacks; leave out -s")
    python = find_interpreter(options.python, Path())
    if not (os.path.isfile(python) and os.access(python, os.X_OK)):
        raise InputError(f"--python: {python} is not a program; give the path of a python")
    name = derive_name(Stack("", interpreter=python))
    return [planner.matrix.completed(Stack(name, interpreter=python))]


def describe_job(options: Options, project: Project | None) -> Job:
    """Read the cases and check the selection, before anything is installed."""
    catalogue = read_folder(options.cases or bundled.CASES)
    own = [read_folder(project.root / path) for path in project.cases] if project else []
    check_ids_differ([catalogue, *own])
    selection = parse_selection(options.expression, options.case_ids)
    # Only the bundled catalogue is known in full before pytest has collected it.
    if not (options.cases or project):
        ids = [case.id for case in catalogue.cases]
        for wanted in {CaseId.parse(each).case for each in options.case_ids} - set(ids):
            raise InputError(f"no case is called '{wanted}'; {suggestion(wanted, ids)}")
        if not any(map(selection.may_hold, catalogue.cases)):
            raise Unfinished(
                f"no case was selected by -k '{options.expression}'; see 'torchmatrix cases'"
            )
    given = {"--matrix": options.matrix, "--python": options.python, "--cases": options.cases}
    repeat = [word for flag, value in given.items() if value for word in (flag, str(value))]
    if options.timeout != DEFAULT_TIMEOUT:
        repeat += ["--timeout", f"{options.timeout:g}"]
    jobs = options.jobs or default_jobs()
    return Job(
        catalogue,
        project,
        own,
        selection,
        options.timeout,
        repeat,
        jobs,
        options.fresh,
        options.fork,
    )
