"""Add the indexes that a project's own settings name, which matrix.yaml need not repeat."""

from dataclasses import replace
from pathlib import Path

from torchmatrix.matrix.indexes import combined
from torchmatrix.matrix.matrix import Matrix
from torchmatrix.matrix.model import ProjectIndex, Stack


def with_the_projects_settings(matrix: Matrix) -> Matrix:
    """The matrix with the indexes of the pyproject.toml, uv.toml or Pipfile beside it."""
    if not (project := matrix.project):
        return matrix
    indexes = combined([*project.indexes, *indexes_in(project.root, project.root)])
    return replace(matrix, project=replace(project, indexes=indexes))


def with_its_sources_indexes(stack: Stack, root: Path) -> Stack:
    """The stack with the indexes of the folders that it builds."""
    folders = [source.path / source.subdirectory for source in stack.sources if source.path]
    more = [index for folder in folders for index in indexes_in(folder, root)]
    return replace(stack, indexes=combined([*stack.indexes, *more])) if more else stack


def indexes_in(folder: Path, root: Path) -> tuple[ProjectIndex, ...]:
    """The indexes in a package's own settings."""
    # The readers are slow to import, and many matrices have no project.
    from torchmatrix.project.pins.install_indexes import indexes_of_folder

    return indexes_of_folder(folder, root)
