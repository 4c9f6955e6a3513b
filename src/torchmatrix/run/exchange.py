"""The first pass of the cases that cross stacks: writers leave their files for the readers."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from torchmatrix.catalogue.selection import parse_selection
from torchmatrix.install.planning import Plan
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.run.column import Column, Job
from torchmatrix.run.pool import run_stacks
from torchmatrix_probe.records.cases import Case, Written

WRITER_TAG = "writer"


def writers_among(plans: Sequence[Plan]) -> list[Plan]:
    """The stacks that write files for the others to read.

    Those that are tagged; else the oldest and the newest torch, and existing interpreters.
    """
    if tagged := [plan for plan in plans if WRITER_TAG in plan.stack.tags]:
        return tagged
    torches = {
        Version(plan.lock.versions.get("torch", "0")): plan for plan in reversed(plans) if plan.lock
    }
    ends = [torches[end(torches)] for end in (min, max)] if torches else []
    return [plan for plan in plans if plan.stack.interpreter or any(plan is end for end in ends)]


def writing_cases(job: Job) -> list[Case]:
    """The cases that write the files which a selected case reads."""
    folders = (job.catalogue, *job.project_cases)
    cases = [case for folder in folders for case in folder.cases]
    readers = [case for case in cases if case.reads and case.id not in job.left_out]
    wanted = {case.reads for case in readers if job.selection.may_hold(case)}
    return [case for case in cases if case.writes in wanted]


def with_what_they_write(job: Job, writers: Sequence[Plan], tools: Toolbox) -> Job:
    """Run the writing cases on the writers, and return the job with their files."""
    cases = writing_cases(job)
    ids, wanted = [case.id for case in cases], {case.writes for case in cases}
    if not ids:
        return job
    tools.tell(f"saving test checkpoints on {', '.join(p.stack.name for p in writers)}")
    is_the_projects = any(case.id in ids for folder in job.project_cases for case in folder.cases)
    project = replace(job.project, tests=()) if job.project and is_the_projects else None
    writing = replace(job, selection=parse_selection("", ids), project=project)
    writing = replace(writing, code=None, narrows=False)
    columns = run_stacks(writers, writing, tools)
    return replace(job, written={name: [_of(c, name) for c in columns] for name in wanted})


def _of(column: Column, name: str) -> Written:
    stack, problem = column.stack.name, column.result.problem
    reason = f"{stack} wrote nothing" + (f": {problem.verdict}" if problem else "")
    is_our_fault = bool(problem and problem.verdict == "error")
    unwritten = Written(stack, column.result.packages, None, reason, is_our_fault)
    return column.written.get(name, unwritten)
