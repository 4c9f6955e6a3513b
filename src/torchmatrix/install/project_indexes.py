"""Add the indexes and hashes that a project's own files name, which matrix.yaml need not repeat."""

from dataclasses import replace
from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix.matrix.indexes import combined, is_surely_public
from torchmatrix.matrix.matrix import Matrix
from torchmatrix.matrix.model import Hashes, ProjectIndex, Stack
from torchmatrix.releases.index_settings import without_login


def with_the_projects_settings(matrix: Matrix) -> Matrix:
    """The matrix with the indexes of the pyproject.toml, uv.toml or Pipfile beside it.

    The files under its `hashes:` are read as well.
    """
    if not (project := matrix.project):
        return matrix
    indexes = combined([*project.indexes, *_indexes_in(project.root, project.root)])
    hashes = [*project.hashes, *(each for file in project.hash_files for each in _hashes_in(file))]
    return replace(matrix, project=replace(project, indexes=indexes, hashes=tuple(hashes)))


def with_its_sources_indexes(stack: Stack, root: Path) -> Stack:
    """The stack with the indexes of the folders that it builds."""
    folders = [source.path / source.subdirectory for source in stack.sources if source.path]
    more = [index for folder in folders for index in _indexes_in(folder, root)]
    return replace(stack, indexes=combined([*stack.indexes, *more])) if more else stack


def indexes_of_checkout(folder: Path) -> list[ProjectIndex]:
    """The indexes that a git source names for single packages, with no password written out.

    Its other indexes, such as its authors' mirror, have no say in the rest of a stack.
    """
    return [
        replace(
            index,
            location=index.location if "${" in index.location else without_login(index.location),
            packages=packages,
            is_explicit=True,
        )
        for index in _indexes_in(folder, folder)
        if "://" in index.location and not index.is_default
        if (packages := tuple(name for name in index.packages if not is_surely_public(name)))
    ]


def _indexes_in(folder: Path, root: Path) -> tuple[ProjectIndex, ...]:
    # The readers are slow to import, and many matrices have no project.
    from torchmatrix.project.pins.install_indexes import indexes_of_folder

    return indexes_of_folder(folder, root)


def _hashes_in(file: Path) -> tuple[Hashes, ...]:
    from torchmatrix.project.pins import read_project

    if not (hashes := read_project(file).hashes):
        raise InputError(f"{file}: it is listed under 'hashes:', and no SHA-256 hash is in it")
    return hashes
