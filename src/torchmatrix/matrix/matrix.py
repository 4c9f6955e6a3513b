"""matrix.yaml as a whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.errors import InputError, suggestion
from torchmatrix.matrix import entries, names
from torchmatrix.matrix.axes import MOST_STACKS, Axes, Releases, read_axes
from torchmatrix.matrix.markers import can_hold
from torchmatrix.matrix.model import Project, Stack
from torchmatrix.matrix.project import read_project, with_project
from torchmatrix.matrix.yaml_nodes import Node, read_yaml

FORMAT = 1
_KEYS = ("format", "stacks", "axes", "exclude", "project", "accept")


@dataclass(frozen=True)
class Matrix:
    """A matrix.yaml that has been read, with its axes not yet expanded."""

    file: Path
    listed: Sequence[tuple[Node, Stack]]
    axes: Axes | None
    project: Project | None
    accepted: Mapping[str, str]

    def stacks(self, releases: Releases) -> list[Stack]:
        """Every stack, complete. `releases` is asked only for an axis such as `each minor`."""
        placed = list(self.listed)
        if self.axes:
            placed += [(self.axes.node, stack) for stack in self.axes.stacks(releases)]
        if not placed:
            raise InputError(f"{self.file}:1: there is no stack; add one under 'stacks:'")
        if len(placed) > MOST_STACKS:
            raise placed[MOST_STACKS][0].error(f"past the limit of {MOST_STACKS:,} stacks")
        _check_names(placed)
        return [
            entries.with_cuda_from_local_versions(self.completed(stack), node)
            for node, stack in placed
        ]

    def completed(self, stack: Stack) -> Stack:
        """The stack with the project's packages and the failures that every stack accepts."""
        stack = replace(stack, accepted={**self.accepted, **stack.accepted})
        stack = with_project(stack, self.project) if self.project else stack
        sources = tuple(s for s in stack.sources if can_hold(s.marker, stack.python))
        return replace(stack, sources=sources)


def read_matrix(file: Path) -> Matrix:
    """Read and check a matrix.yaml, without using the network."""
    root = read_yaml(file)
    for name, (key, _) in root.entries().items():
        if name in entries.KEYS and name not in _KEYS:
            raise key.error(f"'{name}' belongs to a stack; put it in an item under 'stacks:'")
    # A key that starts with x- is a place for YAML anchors.
    known = [*_KEYS, *(name for name in root.mapping() if name.startswith("x-"))]
    fields = {name: node for name, node in root.mapping(known).items() if not node.is_empty}
    if "format" in fields and fields["format"].text() != str(FORMAT):
        raise fields["format"].error(f"this torchmatrix reads format {FORMAT}; upgrade it")
    if "exclude" in fields and "axes" not in fields:
        raise fields["exclude"].error("exclude drops combinations of 'axes:', and there are none")
    items = fields["stacks"].items() if "stacks" in fields else []
    return Matrix(
        file,
        listed=[(item, entries.read_entry(item)) for item in items],
        axes=read_axes(fields["axes"], fields.get("exclude")) if "axes" in fields else None,
        project=read_project(fields["project"]) if "project" in fields else None,
        accepted=entries.read_accepted(fields["accept"]) if "accept" in fields else {},
    )


def select(stacks: Sequence[Stack], wanted: Sequence[str]) -> list[Stack]:
    """The stacks with these names, or all of them if no name is given."""
    by_name = {stack.name: stack for stack in stacks}
    for name in wanted:
        if name not in by_name:
            raise InputError(f"no stack is called '{name}'; {suggestion(name, by_name)}")
    return [stack for stack in stacks if not wanted or stack.name in wanted]


def _check_names(placed: Sequence[tuple[Node, Stack]]) -> None:
    taken: dict[str, tuple[Node, Stack]] = {}
    for node, stack in placed:
        other_node, other = taken.setdefault(names.as_nox_compares(stack.name), (node, stack))
        if other is not stack:
            clash = (
                "is taken by" if other.name == stack.name else f"is '{other.name}' to nox, as is"
            )
            raise node.error(
                f"the name '{stack.name}' {clash} the stack at {other_node.place}; "
                "give one of them another 'name:'"
            )
