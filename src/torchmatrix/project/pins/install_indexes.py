"""The indexes that hold for installing one folder, or for running one shell command."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from string import Template

from torchmatrix.matrix.indexes import combined
from torchmatrix.matrix.model import ProjectIndex, Source
from torchmatrix.project.pins.formats.install_commands import joined_lines, read_commands
from torchmatrix.project.pins.loading import read_files
from torchmatrix.project.pins.merging import merge
from torchmatrix.project.pins.model import FilePins
from torchmatrix.project.pins.reader import Reader

_SETTINGS_FILES = ("uv.toml", "pyproject.toml", "Pipfile")
_CHANGE_OF_FOLDER = re.compile(r"""\bcd\s+["']?([^;&|\n"']+?)["']?\s*(?:&&|;|\n)""")


def indexes_of_folder(folder: Path, root: Path) -> tuple[ProjectIndex, ...]:
    """The indexes in a package's own settings. Files are named as seen from `root`."""
    paths = [folder / name for name in _SETTINGS_FILES if os.path.isfile(folder / name)]
    return merge(read_files(paths, root, [])).indexes


def indexes_of_command(
    command: str, folder: Path, variables: Mapping[str, str]
) -> tuple[ProjectIndex, ...]:
    """The indexes in a command's options, in the files that it names and in the folders' settings.

    One that is known only while the command runs, such as `$(cat url)`, is left to its installer.
    """
    indexes: list[ProjectIndex] = []
    first, *rest = _CHANGE_OF_FOLDER.split(Template(command).safe_substitute(variables))
    for inner, script in [(".", first), *zip(rest[::2], rest[1::2], strict=True)]:
        folder = Path(os.path.realpath(folder / inner))
        found = read_script(script, folder, folder)
        indexes += [index for scope in found.scopes for index in scope.indexes()]
        places = [each.location for each in found.mentions]
        packages = [each.path for each in places if isinstance(each, Source) and each.path]
        for package in [*packages, *([folder] if found.own_extras else [])]:
            indexes += indexes_of_folder(package, folder)
    indexes = [
        replace(i, location=Template(i.location).safe_substitute(variables)) for i in indexes
    ]
    return combined(index for index in indexes if index.is_explicit or can_be_asked(index))


def read_script(script: str, folder: Path, root: Path) -> FilePins:
    """Read the install commands of a script that runs in `folder`. Only `root` is looked into."""
    reader = Reader(FilePins(), "setup", script, root, folder / "setup")
    for number, line in joined_lines(script):
        read_commands(reader, line, number)
    return reader.found


def can_be_asked(index: ProjectIndex) -> bool:
    """Whether the index is a URL with no variable left in it, or a folder that exists."""
    location = index.location
    return "${" not in location if "://" in location else os.path.exists(location)
