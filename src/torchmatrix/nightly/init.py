"""Set a project up: a matrix, a noxfile and the nightly workflow. Nothing is overwritten."""

import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix.families import CORE
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.matrix.model import Stack
from torchmatrix.nightly.first_matrix import Build, application_matrix, library_matrix
from torchmatrix.nightly.library_stacks import library_stacks
from torchmatrix.nightly.workflow import WORKFLOW, source_for_runners, workflow_files
from torchmatrix.project.pins import ProjectPins, Wanted, read_project
from torchmatrix.project.pins.library import Library, is_a_package, read_library
from torchmatrix.project.pins.merging import MANIFESTS
from torchmatrix.versions import can_meet, floor_of, minor

NOXFILE = '''"""One session for each stack of matrix.yaml."""

from torchmatrix.sessions import register_stacks

register_stacks()
'''


@dataclass(frozen=True)
class InitOptions:
    source: str | None = None
    # None leaves it to the project's files.
    is_a_library: bool | None = None
    build: Build = None


def init(root: Path, asked: InitOptions, say: Callable[[str], None]) -> None:
    """Write the files that the project lacks, and say what is left for the user to do."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; give the project's")
    source, wants_gpu = source_for_runners(asked.source), asked.build == "gpu"
    matrix = "matrix.yml" if (root / "matrix.yml").exists() else "matrix.yaml"
    # Everything is made before anything is written.
    text, notes = ("", []) if os.path.lexists(root / matrix) else _first_matrix(root, asked)
    workflows = workflow_files(source, wants_gpu)
    files = {matrix: text, "noxfile.py": NOXFILE}
    files |= {WORKFLOW: ""} if os.path.lexists(root / WORKFLOW) else workflows
    written = {name for name, text in files.items() if _create(root / name, text)}
    for line in notes:
        say(line)
    for name in files:
        say(f"Wrote {root / name}" if name in written else f"Kept {root / name}, which exists")
    if "noxfile.py" not in written:
        say("For a nox session for each stack, call torchmatrix.sessions.register_stacks() there.")
    for line in _about_the_workflow(root, source, wants_gpu) if WORKFLOW in written else ():
        say(line)


def _first_matrix(root: Path, asked: InitOptions) -> tuple[str, list[str]]:
    """Return the text of matrix.yaml, and what the user should know of it."""
    pins, library = read_project(root), read_library(root)
    is_a_library, why = _looks_like_a_library(root, pins, library)
    other = "--application" if is_a_library else "--library"
    why = f"{why}. If that is wrong, delete matrix.yaml and add {other}"
    if asked.is_a_library is not None:
        is_a_library, why = asked.is_a_library, "you said so"
    notes = [f"Taken for {'a library' if is_a_library else 'an application'}, as {why}."]
    if is_a_library:
        pins, choice = library.pins, library_stacks(library)
        text = library_matrix(root, library, choice.stacks, asked.build)
        stacks = _checked(text, root)
        notes += choice.notes
        sources = ", ".join(library.for_tests)
        absent = "none were found; add any that the tests need under 'project: packages'"
        notes.append(f"Test dependencies: {f'from {sources}' if sources else absent}.")
        notes += [f"Assumed: {each}" for each in library.left_out]
    else:
        try:
            stacks = _checked(text := application_matrix(root, pins, build=asked.build), root)
        except InputError:  # A requirements file may hold what only the pins' reader can pass over.
            text = application_matrix(root, pins, follows_files=False, build=asked.build)
            stacks = _checked(text, root)
        notes += [f"Assumed: {each}" for each in pins.assumptions]
        if not pins.get("torch"):
            notes.append("No pin of torch was found: write the one that you use in place of 'any'.")
    notes += [f"Not read: {each}" for each in pins.unread]
    if "\n  tests:" not in text:
        notes.append("No tests were found, so none of yours will run: see 'project: tests'.")
    if "****" in text:
        notes.append("Credentials were left out of the matrix: mend each URL that has ****.")
    return text, [*notes, "Stacks:", *map(_in_one_line, stacks)]


def _looks_like_a_library(root: Path, pins: ProjectPins, library: Library) -> tuple[bool, str]:
    """Return whether it does, and the reason."""
    if not is_a_package(root):
        return False, "it is not an installable package"
    declared = library.mentions_of("torch") if "torch" in library.needed else []
    if declared and all(map(_is_one_minor, declared)):
        return False, f"{declared[0].place} pins {declared[0].requirement()}"
    if bounded := [each for each in declared if each.specifier]:
        return True, f"{bounded[0].place} declares {bounded[0].requirement()}"
    # Libraries have locks too, but research code pins its torch by hand.
    used = pins.get("torch")
    others = {f.path for f in pins.files if f.format.endswith("lock") or f.format in MANIFESTS}
    if used and _is_one_minor(used) and used.file not in others:
        return False, f"{used.place} pins {used.requirement()}"
    exact = (it for name in CORE if name in library.needed for it in library.mentions_of(name))
    if pinned := next((each for each in exact if each.version), None):
        return False, f"{pinned.place} pins {pinned.requirement()}"
    return True, "it is an installable package that does not pin torch"


def _is_one_minor(torch: Wanted) -> bool:
    floor = floor_of(torch.specifier)
    return bool(torch.url or (floor and not can_meet(torch.specifier, f"!={minor(floor)}.*")))


def _in_one_line(stack: Stack) -> str:
    pins = stack.pins_as_text
    shown = [f"{name} {pins[name]}" for name in (*CORE, "python", "cuda") if name in pins]
    return f"  {stack.name:10} {', '.join(it for it in shown if not it.endswith(' none'))}"


def _checked(text: str, root: Path) -> list[Stack]:
    """Return the stacks. The text is read in the project's folder, from which its paths start."""
    descriptor, name = tempfile.mkstemp(prefix=".matrix-", suffix=".yaml", dir=root)
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        return read_matrix(Path(name)).stacks(lambda package: [])
    except InputError as error:
        reason = re.sub(rf"^{re.escape(name)}[:\d]*\s*", "", error.message)
        raise InputError(f"the project's pins do not make a matrix: {reason}") from None
    finally:
        os.unlink(name)


def _create(file: Path, text: str) -> bool:
    if os.path.lexists(file):
        return False
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8", newline="\n") as new:
        new.write(text)
    return True


def _about_the_workflow(root: Path, source: str | None, wants_gpu: bool) -> list[str]:
    lines = []
    if not source:
        lines.append(
            "The workflow cannot tell where to get torchmatrix: set the repository variable "
            "TORCHMATRIX_SOURCE to its git+https URL, or delete the workflow and add --source."
        )
    if wants_gpu:
        lines.append("Set the repository variable TORCHMATRIX_RUNNER to your GPU runners' label.")
    if not (root / ".git").exists():
        lines.append(f"{root} is not the top of a repository, where GitHub looks for workflows.")
    return lines
