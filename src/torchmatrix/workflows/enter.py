"""Put the user inside a stack's environment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.installers.toolbox import Toolbox
from torchmatrix.stacks.model import Project
from torchmatrix.workflows.planning import Plan
from torchmatrix.workflows.preparation import workspace_of
from torchmatrix_probe import variables


@dataclass(frozen=True)
class Inside:
    prefix: Path
    variables: dict[str, str]
    # The copy that the project's set-up ran in.
    project_copy: Path | None


@contextmanager
def entered(plan: Plan, project: Project | None, tools: Toolbox) -> Iterator[Inside]:
    """A private copy of the environment: what is installed there changes no later verdict."""
    with workspace_of(plan, tools) as workspace:
        copy = workspace.set_up(project) if project and project.setup else None
        given = {**workspace.environment.variables, **workspace.guards}
        if plan.stack.stand_in:
            given = variables.with_probe(given, plan.stack.stand_in)
        yield Inside(workspace.environment.prefix, given, copy)
