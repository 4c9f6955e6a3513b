"""Set a project up: a matrix, a noxfile and the nightly workflow. Nothing is overwritten."""

import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.nightly.first_matrix import first_matrix
from torchmatrix.nightly.workflow import WORKFLOW, source_for_runners, workflow_files
from torchmatrix.project.pins import ProjectPins, read_project

NOXFILE = '''"""One session for each stack of matrix.yaml."""

from torchmatrix.sessions import register_stacks

register_stacks()
'''


def init(root: Path, source: str | None, wants_gpu: bool, say: Callable[[str], None]) -> None:
    """Write the files that the project lacks, and say what is left for the user to do."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; give the project's")
    source = source_for_runners(source)
    pins = read_project(root)
    matrix = "matrix.yml" if (root / "matrix.yml").exists() else "matrix.yaml"
    # Everything is made before anything is written.
    files = {
        matrix: "" if os.path.lexists(root / matrix) else _checked_matrix(root, pins),
        "noxfile.py": NOXFILE,
        **(
            {WORKFLOW: ""}
            if os.path.lexists(root / WORKFLOW)
            else workflow_files(source, wants_gpu)
        ),
    }
    written = {name for name, text in files.items() if _create(root / name, text)}
    for name in files:
        say(f"Wrote {root / name}" if name in written else f"Kept {root / name}, which exists")
    for line in _about_the_matrix(pins, files[matrix]) if matrix in written else ():
        say(line)
    if "noxfile.py" not in written:
        say("For a nox session for each stack, call torchmatrix.sessions.register_stacks() there.")
    for line in _about_the_workflow(root, source, wants_gpu) if WORKFLOW in written else ():
        say(line)


def _checked_matrix(root: Path, pins: ProjectPins) -> str:
    try:
        return _checked(first_matrix(root, pins, follows_files=True), root)
    except InputError:  # A requirements file may hold what only the pins' reader can pass over.
        return _checked(first_matrix(root, pins, follows_files=False), root)


def _checked(text: str, root: Path) -> str:
    """It is read in the project's folder, from which its paths start."""
    descriptor, name = tempfile.mkstemp(prefix=".matrix-", suffix=".yaml", dir=root)
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        read_matrix(Path(name)).stacks(lambda package: [])
    except InputError as error:
        reason = re.sub(rf"^{re.escape(name)}[:\d]*\s*", "", error.message)
        raise InputError(f"the project's pins do not make a matrix: {reason}") from None
    finally:
        os.unlink(name)
    return text


def _create(file: Path, text: str) -> bool:
    if os.path.lexists(file):
        return False
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8", newline="\n") as new:
        new.write(text)
    return True


def _about_the_matrix(pins: ProjectPins, text: str) -> list[str]:
    lines = [f"Assumed: {each}" for each in pins.assumptions]
    lines += [f"Not read: {each}" for each in pins.unread]
    if not pins.get("torch"):
        lines.append("No pin of torch was found: write the one that you use in place of 'any'.")
    if "\n  tests:" not in text:
        lines.append("No tests were found, so only the catalogue will run: see 'project: tests'.")
    if "****" in text:
        lines.append("Credentials were left out of the matrix: mend each URL that has ****.")
    return lines


def _about_the_workflow(root: Path, source: str | None, wants_gpu: bool) -> list[str]:
    variables = {
        "TORCHMATRIX_SOURCE": not source and "a git+https URL of torchmatrix; needed",
        "TORCHMATRIX_RUNNER": wants_gpu and "your GPU runners' label; a night with no GPU fails",
        "TORCHMATRIX_PAGES": "true to publish to Pages, with your tracebacks; optional",
    }
    lines = ["Set these repository variables:"]
    lines += [f"  {name}: {text}" for name, text in variables.items() if text]
    if not (root / ".git").exists():
        lines.append(f"{root} is not the top of a repository, where GitHub looks for workflows.")
    return lines
