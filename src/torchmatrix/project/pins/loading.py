"""Read a folder, a file or pasted text."""

import os
from pathlib import Path

from torchmatrix import files
from torchmatrix.errors import InputError
from torchmatrix.files import tidy
from torchmatrix.matrix.requirements import LARGEST_FILE
from torchmatrix.project.pins.folders import read_files, read_folder
from torchmatrix.project.pins.merging import merge
from torchmatrix.project.pins.mixed_text import read_one, read_parts
from torchmatrix.project.pins.model import FilePins
from torchmatrix.project.pins.project_pins import ProjectPins
from torchmatrix.project.pins.reader import Reader, label, shown


def read_project(path: Path) -> ProjectPins:
    """Read the pins of a folder, or of one file. Only a file with no pins is an InputError."""
    if os.path.isdir(path):
        root = Path(os.path.realpath(path))
        return read_folder(root)
    text = files.read_text(path, LARGEST_FILE)
    root = Path(os.path.realpath(path.parent))
    reader = Reader(FilePins(), label(root / path.name, root), tidy(text), root, root / path.name)
    every = read_one(reader)
    if not every:
        raise InputError(
            f"{path}: no pins were found in it; give a requirements file, a lock, pyproject.toml, "
            "environment.yml, a Dockerfile, or the output of pip freeze or conda list"
        )
    if every[0].own_extras:  # `-e .` brings what the project itself asks for.
        beside = [root / name for name in ("pyproject.toml", "setup.cfg", "setup.py")]
        every += read_files([f for f in beside if f.is_file() and f.name != path.name], root, [])
    return merge(every)


def read_text(text: str, origin: str) -> ProjectPins:
    """Read the pins in pasted text, such as a log or Markdown. Opens no file, and never raises."""
    text = tidy(text.replace("\r\n", "\n").replace("\r", "\n"))
    return merge(read_parts(Reader(FilePins(), shown(origin), text)))
