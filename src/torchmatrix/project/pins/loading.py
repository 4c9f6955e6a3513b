"""Read the pins of a folder, a file or pasted text: which files count, and in what order."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from torchmatrix import files
from torchmatrix.errors import InputError
from torchmatrix.families import CORE, TORCH_FAMILY
from torchmatrix.files import tidy
from torchmatrix.matrix.indexes import names_an_index
from torchmatrix.matrix.requirements import LARGEST_FILE, Role
from torchmatrix.project.pins import candidate_files
from torchmatrix.project.pins.formats import detection, pasted
from torchmatrix.project.pins.formats.index_tables import workspace_of
from torchmatrix.project.pins.formats.requirements import read_requirements
from torchmatrix.project.pins.merging import merge
from torchmatrix.project.pins.mixed_text import (
    broken,
    is_a_listing,
    read_guide,
    read_one,
    read_parts,
)
from torchmatrix.project.pins.model import FilePins
from torchmatrix.project.pins.project_pins import ProjectPins
from torchmatrix.project.pins.reader import Reader, label, listed, shown

# Of a file that is not named like a pin file: past this it is data.
_LARGEST_UNNAMED = 1_000_000
MOST_FILES = 200
MANIFEST_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_HAS_PINS = re.compile(r"^[^#\n]*(install_requires|\w ?[<>=~]= ?[0-9]+\.)", re.M)
_OF_ANOTHER_TOOL = re.compile(r".*\.lock|conda-lock.*\.ya?ml|pixi\.toml", re.I)
# A list of class names reads as requirements too, so such a file must show more than that.
_MAY_PIN = re.compile(
    r"^[\w.-]+ ?[<>=~]= ?[0-9]|^torch$|^FROM |^(dependencies|build) ?:|^@EXPLICIT|=\w*py[0-9h_i]"
    r'|"_meta":'
    r"|^\[(project|tool\.|options|\[?packages?\])|\b(Package|Name|PyTorch) +Version"
    r"|^sys\.platform ",
    re.M | re.I,
)


def read_project(path: Path) -> ProjectPins:
    """Read the pins of a folder, or of one file. Only a file with no pins is an InputError."""
    if os.path.isdir(path):
        root = Path(os.path.realpath(path))
        return _read_folder(root)
    text = files.read_text(path, LARGEST_FILE)
    root = Path(os.path.realpath(path.parent))
    reader = Reader(FilePins(), label(root / path.name, root), tidy(text), root, root / path.name)
    every = read_one(reader)
    if candidate_files.is_a_guide(path):
        guide = read_guide(reader)
        # Its commands say more than its prose, which may still name the torch that they leave open.
        if _pins_torch([guide], closely=True):
            every = [guide]
        elif guide.files:
            every.append(guide)
    if not every:
        raise InputError(
            f"{path}: no pins were found in it; give a requirements file, a lock, pyproject.toml, "
            "environment.yml, a Dockerfile, a notebook, or the output of pip freeze or conda list"
        )
    names = [name for found in every for name in found.companions]
    if every[0].own_extras:  # `-e .` brings what the project itself asks for.
        names += MANIFEST_FILES
    beside = [root / name for name in dict.fromkeys(names) if name != path.name]
    return merge(every + read_files([file for file in beside if file.is_file()], root, []))


def read_text(text: str, origin: str) -> ProjectPins:
    """Read the pins in pasted text, such as a log or Markdown. Opens no file, and never raises."""
    text = tidy(text.replace("\r\n", "\n").replace("\r", "\n"))
    return merge(read_parts(Reader(FilePins(), shown(origin), text)))


def _read_folder(root: Path) -> ProjectPins:
    """Read a folder's pin files. If they do not fix torch, inner folders or the README may."""
    notes: list[str] = []
    every = read_files(candidate_files.candidates(root), root, notes)
    every = sorted(every + _from_the_workspace(root), key=detection.rank)
    if not _pins_torch(every):
        every += _from_an_inner_folder(root, notes)
    if not _pins_torch(every, closely=True):
        every += _from_instructions(root)
    pins = merge(every)
    if not every:
        notes.append("no pin file was found in the project")
    pins.assumptions += notes
    return pins


def read_manifests(root: Path) -> list[FilePins]:
    """Read the files that pip builds a folder from, with those that they include."""
    return read_files([root / name for name in MANIFEST_FILES if (root / name).is_file()], root, [])


def read_files(paths: list[Path], root: Path, notes: list[str]) -> list[FilePins]:
    """Read those of `paths` that hold pins, in order of precedence. Skipped ones go to `notes`."""
    every, others = [], []
    for path in paths[:MOST_FILES]:
        if (found := _read_file(path, root)) is None:
            continue
        if candidate_files.is_for_something_else(path):
            others.append(found.files[0].path)
        else:
            every.append(found)
    if others:
        notes.append(f"not read, as they are for docs, tools or another platform: {listed(others)}")
    if more := paths[MOST_FILES:]:
        notes.append(f"{len(more)} files past the limit of {MOST_FILES} were not looked at")
    constraining = {m.wanted.file for f in every for m in f.mentions if m.role is Role.CONSTRAINT}

    def is_only_constraints(found: FilePins) -> bool:
        file = found.files[0]
        is_plain = file.format.startswith("requirements") and "req" not in Path(file.path).name
        return is_plain and file.path in constraining and "constraint" not in file.path.lower()

    return sorted((found for found in every if not is_only_constraints(found)), key=detection.rank)


def _read_file(path: Path, root: Path) -> FilePins | None:
    is_named = candidate_files.is_named_for_pins(path)
    reader = Reader(FilePins(), label(path, root), "", root, path)
    read = None
    try:
        text = files.read_text(path, LARGEST_FILE if is_named else _LARGEST_UNNAMED)
        if path.name == "matrix.lock" or _is_our_own_lock(text):
            return None
        if not (
            is_named
            or path.name in (".python-version", "uv.toml")
            or _MAY_PIN.search(text[:30_000])
        ):
            return None
        reader = replace(reader, text=tidy(text))
        read = (
            detection.named("toml_files.read_uv_toml")
            if path.name == "uv.toml"
            else detection.detect(reader.text)
        )
        if read is read_requirements and "constraint" in path.name.lower():
            reader = replace(reader, role=Role.CONSTRAINT)
        elif read is read_requirements and candidate_files.is_for_developers(path):
            reader = reader.in_group(path.name)
        detection.read_as(read or pasted.read_pasted, reader)
    except InputError as error:
        if not (read or is_named):
            return None
        reader = replace(reader, found=broken(reader, error.message))
        if names_an_index(reader.text):
            reader.lose_index()
        return reader.found
    if read or is_a_listing(reader.found):
        return reader.found
    is_surely_pins = re.fullmatch(r"requirements.*\.(txt|in)|environment.*\.ya?ml", path.name, re.I)
    is_a_lock = _OF_ANOTHER_TOOL.fullmatch(path.name) and "torch" in text
    is_a_lock = is_a_lock or path.name in ("pdm.lock", "pixi.lock", "conda-lock.yml")
    if not (is_surely_pins or is_a_lock or (is_named and _HAS_PINS.search(text[:30_000]))):
        return None
    return broken(reader, ": this is in no format that is read here")


def _is_our_own_lock(text: str) -> bool:
    """What `torchmatrix lock` writes, under any name, holds no pins of the project."""
    return re.match(r'\s*\{\s*"format": ?[0-9]+,\s*"stacks":', text) is not None


def _from_the_workspace(member: Path) -> list[FilePins]:
    """A member of a uv workspace has its lock, and often its Python, in the workspace's root."""
    if not os.path.isfile(member / "pyproject.toml"):
        return []
    try:
        workspace = workspace_of(member)
    except (InputError, AttributeError, TypeError):
        return []  # Reading the member's own pyproject.toml reports it.
    if not workspace:
        return []
    root, every = workspace[0], []
    if not os.path.isfile(member / ".python-version") and os.path.isfile(root / ".python-version"):
        every += read_files([root / ".python-version"], member, [])
    if os.path.isfile(lock := root / "uv.lock"):
        from torchmatrix.project.pins.formats.lock_files import read_uv_lock

        reader = Reader(FilePins(), label(lock, member), "", root, lock)
        try:
            reader = replace(reader, text=tidy(files.read_text(lock, LARGEST_FILE)))
            detection.read_as(partial(read_uv_lock, member=label(member, root)), reader)
            every.append(reader.found)
        except InputError as error:
            every.append(broken(reader, error.message))
    return every


def _from_an_inner_folder(root: Path, notes: list[str]) -> list[FilePins]:
    holding = []
    for folder in candidate_files.inner_folders(root):
        paths = [
            path
            for path in candidate_files.candidates(folder)
            if candidate_files.is_named_for_pins(path)
        ]
        if _pins_torch(every := read_files(paths, root, [])):
            holding.append(every)
    if not holding:
        return []
    first, *others = (every[0].files[0].path for every in holding)
    rest = f", not those of {listed(others)}" if others else ""
    notes.append(f"the top folder names no torch; the pins beside {first} are assumed{rest}")
    return holding[0]


def _from_instructions(root: Path) -> list[FilePins]:
    """Research code often names its torch only where it says how to install it."""
    for path in candidate_files.instructions(root):
        is_a_notebook = path.suffix == ".ipynb"
        try:
            text = tidy(files.read_text(path, LARGEST_FILE if is_a_notebook else _LARGEST_UNNAMED))
            reader = Reader(FilePins(), label(path, root), text)
            if is_a_notebook:
                detection.read_as(detection.named("notebook.read_notebook"), reader)
            else:
                reader = replace(reader, found=read_guide(reader))
        except InputError:
            continue
        mentions = [m for m in reader.found.mentions if m.wanted.name in (*CORE, *TORCH_FAMILY)]
        found = FilePins(reader.found.files, mentions=mentions, hints=reader.found.hints)
        found.later_wins, found.texts = reader.found.later_wins, reader.found.texts
        if _pins_torch([found], closely=True):
            names = listed([mention.wanted.name for mention in mentions])
            note = f"no pin file fixes torch, so the commands here give {names}"
            replace(reader, found=found).assume(0, note)
            return [found]
    return []


def _pins_torch(every: list[FilePins], *, closely: bool = False) -> bool:
    torches = [m.wanted for found in every for m in found.mentions if m.wanted.name == "torch"]
    return any(not closely or torch.is_fixed for torch in torches)
