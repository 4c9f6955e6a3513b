"""A user's project on one stack: a private copy of its folder, and the commands that run there."""

import os
import re
import shutil
import tempfile
from ast import literal_eval
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.git import REPOSITORY_VARIABLES
from torchmatrix.install.environments.model import Environment
from torchmatrix.install.environments.private_copies import Original, PrivateCopy
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Project, Stack
from torchmatrix_probe.redaction import redact
from torchmatrix_probe.runner import variables
from torchmatrix_probe.runner.processes import Ended, supervise


@dataclass(frozen=True)
class OpenProject:
    copy: PrivateCopy
    environment: Environment

    @property
    def root(self) -> Path:
        return self.copy.root

    def run(self, command: str, extra: Mapping[str, str], limit: float) -> Ended:
        """Run a shell command of the user's, and label the paths in its output."""
        given = self.environment.variables | dict(extra)
        # Without pipefail, `pytest | tee log` would pass on any stack.
        shell = [bash, "-o", "pipefail"] if (bash := shutil.which("bash")) else ["sh"]
        words = [*shell, "-ec", self.copy.redirect(command)]
        ended = supervise(words, given, cwd=self.root, limit=limit)
        places = {**self.labels, str(self.environment.prefix): "<environment>"}
        return replace(ended, output=redact(ended.output, places, given))

    @property
    def labels(self) -> dict[str, str]:
        """How the copy's folders are named in a message."""
        folders = [self.root, *self.root.parents][: len(self.copy.original.parts)]
        return {str(folder): "<project>" + "/.." * depth for depth, folder in enumerate(folders)}

    def fault_of_the_copy(self, message: str) -> str | None:
        """What to tell the user, if this failure would not happen in their own folder."""
        advice = "add it with --share, or under 'share:'"
        for path in re.findall(r"(?:<project>/)?(\.\./[^\s'\"]*[\w/])", message):
            if self.copy.lacks(path):
                return f"{path} is not in the project's private copy; {advice}"
        if re.search(r"\[Errno (16|18|75)\]", message) and self.copy.has_an_overlay:
            return f"an overlaid folder cannot be changed in this way; {advice}: {message}"
        return None


def prepare_copies(project: Project | None, stacks: Iterable[Stack], tools: Toolbox) -> None:
    """Stop before anything runs, if a folder that will be copied cannot be. Call it early."""
    originals = {
        source.path: Original(source.path, stack.shared, is_to_be_built=True)
        for stack in stacks
        for source in stack.sources
        if source.path
    }
    if project and (project.setup or project.tests or project.cases):
        originals[project.root] = _original(project)
    for original in originals.values():
        original.prepare(tools)


@contextmanager
def open_project(
    project: Project, environment: Environment, tools: Toolbox
) -> Iterator[OpenProject]:
    """Give the project a private copy of its folder, and the variables that lead there.

    Nothing that its code leaves in the project, in TMPDIR or in torch's caches is kept.
    """
    with (
        _original(project).private_copy(tools) as copy,
        # Not beside the copy: a socket's path is limited to 108 bytes.
        tempfile.TemporaryDirectory(prefix="torchmatrix-", ignore_cleanup_errors=True) as name,
    ):
        own = {"TMPDIR": name, **variables.compiler_caches(Path(name))}
        given = variables.for_the_project() | environment.variables
        given |= {k: v for k, v in own.items() if k not in environment.stack.variables}
        if environment.stack.interpreter:  # An editable install there leads to the original.
            inside = [p for p in _places_of_packages(environment) if copy.redirect(p) != p]
            given["PYTHONPATH"] = os.pathsep.join(filter(None, [given.get("PYTHONPATH"), *inside]))
        given = {k: copy.redirect(v) for k, v in given.items() if k not in REPOSITORY_VARIABLES}
        yield OpenProject(copy, replace(environment, own_variables=given))


def _places_of_packages(environment: Environment) -> list[str]:
    """Its sys.path, and the folders above the packages that setuptools' editable finders name."""
    path = environment.examine(ask_torch=False).path
    finders = [file for folder in path for file in Path(folder).glob("__editable___*_finder.py")]
    mappings = [re.search(r"^MAPPING.* = (\{.*\})", f.read_text("utf-8"), re.M) for f in finders]
    packages = [each for found in mappings if found for each in literal_eval(found[1]).values()]
    return [*path, *map(os.path.dirname, packages)]


def _original(project: Project) -> Original:
    needed = [project.root / path for path in (*project.tests, *project.cases)]
    return Original(project.root, project.shared, needed, is_to_be_built=bool(project.setup))
