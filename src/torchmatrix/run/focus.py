"""Make a run about its project: narrow the catalogue, and note what the project declares."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.families import CORE
from torchmatrix.matrix.model import Project, Stack
from torchmatrix.project.code.scanning import scan
from torchmatrix.project.pins.declared import read_metadata
from torchmatrix.project.pins.loading import MANIFEST_FILES
from torchmatrix.releases import builds
from torchmatrix.results.model import AskedStack, DeclaredRange, ProjectFacts
from torchmatrix.run.column import Job
from torchmatrix.uses.cases_met import ProjectCode
from torchmatrix.versions import without_builds


def is_narrowed(project: Project | None, *, all_cases: bool, own_cases: Path | None) -> bool:
    """Whether a run leaves out the catalogue's cases that the project's code cannot meet."""
    return project is not None and not (all_cases or project.all_cases or own_cases)


def focused(job: Job, *, narrow: bool) -> Job:
    """The job with its project's code. What `--case` names is run, whatever the code is."""
    if not (job.project and job.catalogue.is_bundled):
        return job
    found = scan(_top_folder(job.project))
    if not found.files:  # With no code to read, nothing can be ruled out.
        return job
    code = ProjectCode(found, bundled_knowledge())
    job = replace(job, code=code, narrows=narrow and not job.selection.ids)
    return job.meeting(code.cases_met({}, has_gpu=True))


def describe_focus(job: Job) -> str:
    """A sentence on how much of the catalogue a narrowed job keeps."""
    failures = {case.id: case.failure.id for case in job.catalogue.cases if case.failure}
    met = {failure for case_id, failure in failures.items() if case_id not in job.left_out}
    return (
        f"The project's code can meet {len(met)} of the {len(set(failures.values()))} known "
        "failures. The others are left out; --all-cases runs them too."
    )


def project_facts(job: Job, stacks: Sequence[Stack], matrix: Path) -> ProjectFacts | None:
    """What a report needs of the project, which it may be too far from to read."""
    if not (project := job.project):
        return None
    top = _top_folder(project)
    metadata = read_metadata(top)
    pinned = {"torch", *(name for stack in stacks for name in stack.pins_as_text)}
    return ProjectFacts(
        name=metadata.name,
        has_tests=bool(project.tests or project.cases),
        is_narrowed=job.narrows,
        declared=[
            DeclaredRange(each.name, without_builds(each.specifier), each.marker, each.place)
            for each in metadata.ranges
            if each.name in (*CORE, "python") and not each.url
        ],
        releases={
            name: [release.version for release in builds.releases_of(name)]
            for name in CORE
            if name in pinned
        },
        stacks=[AskedStack(stack.name, stack.pins_as_text) for stack in stacks],
        tests=list(project.tests),
        bisect_options=_bisect_options(project, matrix),
    )


def _top_folder(project: Project) -> Path:
    """A matrix may be kept in a folder such as ci/, and name `../tests`."""
    paths = (os.path.normpath(project.root / path) for path in (*project.tests, *project.cases))
    top = Path(os.path.commonpath([project.root, *paths]))
    return top if any((top / name).exists() for name in (".git", *MANIFEST_FILES)) else project.root


def _bisect_options(project: Project, matrix: Path) -> list[str]:
    """`bisect` reads the set-up and the shared data only from a file called matrix.yaml."""
    folder = os.path.relpath(project.root)
    options = [] if folder == "." else ["--project", folder]
    if matrix.name != "matrix.yaml":
        options += [word for command in project.setup for word in ("--setup", command)]
        options += [word for path in project.shared for word in ("--share", os.path.relpath(path))]
    return options
