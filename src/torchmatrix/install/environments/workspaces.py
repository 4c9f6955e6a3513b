"""Environments that may be changed: for a project's set-up, a nox session or a shell."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import TorchmatrixError, Unfinished
from torchmatrix.install.environments import compilers
from torchmatrix.install.environments.build_tools import add_build_tools
from torchmatrix.install.environments.installation import Installation, scratch_entry
from torchmatrix.install.environments.model import Environment
from torchmatrix.install.environments.projects import OpenProject, open_project
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools.uv_wrapper import wrap_uv
from torchmatrix.matrix.indexes import combined
from torchmatrix.matrix.model import Project, Stack
from torchmatrix.project.pins.install_indexes import indexes_of_command
from torchmatrix_probe.redaction import redact
from torchmatrix_probe.runner.contents import Contents
from torchmatrix_probe.runner.processes import Ended

_LONGEST_SET_UP = 2 * 3600.0


class SetUpFailed(TorchmatrixError):
    """One of the project's own commands failed on this stack."""

    exit_code = 1


@dataclass(frozen=True)
class Workspace:
    environment: Environment
    # What keeps pip and uv on the user's index, and from replacing the stack's pins.
    guards: Mapping[str, str]
    as_of: str | None
    tools: Toolbox

    @contextmanager
    def set_up(self, project: Project) -> Iterator[OpenProject]:
        """Run the project's set-up commands in a private copy of it."""
        with open_project(project, self.environment, self.tools) as opened:
            before, prefix = self.environment.examine(), self.environment.prefix
            add_build_tools(opened.root, prefix, self.as_of, before.packages, self.tools)
            for command in project.setup:
                self._run(command, opened, before)
                wrap_uv(prefix, self.environment.variables["PATH"])  # It may have installed one.
            after = self.environment.examine(ask_torch=False).packages
            for name, version in _pinned(self.environment.stack, before).items():
                if after.get(name) != version:
                    now = after.get(name, "nothing")
                    raise SetUpFailed(f"set-up replaced the stack's {name} {version} with {now}")
            yield opened

    def _run(self, command: str, opened: OpenProject, contents: Contents) -> None:
        self.tools.tell(f"setting up: {redact(command, {})}")
        # pip reads its negative options backwards: 0 switches isolation off.
        unisolated = {"PIP_NO_BUILD_ISOLATION": "0", "UV_NO_BUILD_ISOLATION": "1"}
        own = indexes_of_command(command, opened.root, opened.environment.variables)
        tools = self.tools.with_indexes(combined([*own, *self.tools.indexes]))
        guards = {**self.guards, **tools.uv.index_variables()}

        def run(toolchain: Mapping[str, str]) -> Ended:
            extra = unisolated | {**guards, **toolchain}
            stacks_own = self.environment.stack.variables
            extra = {name: value for name, value in extra.items() if name not in stacks_own}
            return opened.run(command, extra, _LONGEST_SET_UP)

        ended = compilers.build_with_matching_tools(run, contents, self.tools)
        if not ended.succeeded:
            output = ended.output
            tools.index.confirm_absence(output)  # Raises when the index is at fault.
            reason = "it ran for two hours" if ended.timed_out else compilers.first_error(output)
            kind = Unfinished if compilers.is_the_hosts_fault(ended) else SetUpFailed
            raise kind(f"'{redact(command, {})}' failed: {reason}", output)


@contextmanager
def workspace(
    stack: Stack, installation: Installation | None, tools: Toolbox
) -> Iterator[Workspace]:
    """Open a private environment for the stack, in which installs cannot move its pins."""
    tools = tools.with_indexes(stack.indexes)
    with ExitStack() as held:
        folder = held.enter_context(scratch_entry(tools)).fill()
        if installation:
            prefix = held.enter_context(installation.private())
        else:
            prefix = _overlay(stack, folder / "overlay", tools)
        environment = Environment(stack, prefix / "bin" / "python")
        contents = environment.examine(ask_torch=False)
        pinned = _pinned(stack, contents)
        lines = [f"{name}=={version}" for name, version in pinned.items()]
        if "detectron2" not in pinned:
            lines.append("detectron2<0")  # What an index has under that name is a stranger's.
        constraints = folder / "constraints.txt"
        constraints.write_text("\n".join(lines) + "\n")
        guards = {"PIP_CONSTRAINT": constraints.as_uri(), "UV_CONSTRAINT": str(constraints)}
        guards |= {"UV_PYTHON": str(environment.python), "PIP_USER": "0"}
        guards |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_LINK_MODE": "copy"}
        if not installation:  # uv cannot see through an overlay, and would install torch again.
            (folder / "existing.txt").write_text("\n".join(contents.packages))
            guards["UV_EXCLUDE"] = str(folder / "existing.txt")
        guards |= tools.uv.index_variables()  # Whichever tool is run, the index is the same.
        if tools.settings.offline:
            guards["PIP_NO_INDEX"] = "1"
        elif tools.settings.default_index:
            guards.setdefault("PIP_INDEX_URL", tools.settings.default_index)
        wrap_uv(prefix, environment.variables["PATH"])
        as_of = installation.lock.as_of if installation else None
        yield Workspace(environment, guards, as_of, tools)


def _pinned(stack: Stack, contents: Contents) -> dict[str, str]:
    names = {"torch", "torchvision", "detectron2", *stack.pins_as_text}
    return {name: version for name, version in contents.packages.items() if name in names}


def _overlay(stack: Stack, prefix: Path, tools: Toolbox) -> Path:
    """A virtual environment that sees an existing one's packages, and takes its installs."""
    assert stack.interpreter
    contents = Environment(stack, stack.interpreter).examine(ask_torch=False)
    tools.uv.check("venv", "--no-project", f"--python={stack.interpreter}", prefix)
    folders = [path for path in contents.path if path.endswith("-packages")]
    added = "".join(f"; site.addsitedir({folder!a})" for folder in folders)
    (next(prefix.glob("lib/*/site-packages")) / "existing.pth").write_text(f"import site{added}\n")
    # The existing environment's own pip, next on PATH, would install into it.
    for name in ("pip", "pip3"):
        shim = prefix / "bin" / name
        shim.write_text(f'#!/bin/sh\nexec {shlex.quote(str(prefix / "bin/python"))} -m pip "$@"\n')
        shim.chmod(0o755)
    return prefix
