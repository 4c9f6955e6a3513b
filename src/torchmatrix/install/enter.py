"""Put the user inside a stack's environment."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.install.environments.projects import prepare_copies
from torchmatrix.install.planning import Planner
from torchmatrix.install.preparation import workspace_of
from torchmatrix.matrix.model import Stack
from torchmatrix_probe.runner import variables


@dataclass(frozen=True)
class Inside:
    prefix: Path
    variables: dict[str, str]
    # The copy that the project's set-up ran in.
    project_copy: Path | None


@contextmanager
def entered(stack: Stack, planner: Planner, with_set_up: bool = True) -> Iterator[Inside]:
    """Open a private copy of the stack's environment, after the project's set-up if it has one."""
    project, tools = planner.matrix.project, planner.tools
    project = project if project and project.setup and with_set_up else None
    prepare_copies(project, [stack], tools)
    plan = planner.plan(stack)
    with workspace_of(plan, tools) as workspace, ExitStack() as held:
        environment, copy = workspace.environment, None
        if project:
            opened = held.enter_context(workspace.set_up(project))
            environment, copy = opened.environment, opened.root
        given = {**environment.variables, **workspace.guards}
        if plan.stack.stand_in:
            given = variables.with_probe(given, plan.stack.stand_in)
        yield Inside(environment.prefix, given, copy)
