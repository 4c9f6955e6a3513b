"""Start modules of the probe in every Python process of the project's tests or command."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from torchmatrix.install.environments.installation import scratch_entry
from torchmatrix.install.toolbox import Toolbox
from torchmatrix_probe.runner.variables import STARTUP


@dataclass(frozen=True)
class Observer:
    """A module of the probe, whose `install(folder, project, **settings)` runs before any code.

    `project` is the folder of the project's private copy. Both paths are given as text.
    """

    module: str
    folder: Path
    settings: Mapping[str, object] = field(default_factory=dict)
    # What the process must be started with, such as PYTHONHASHSEED.
    variables: Mapping[str, str] = field(default_factory=dict)


@contextmanager
def scratch_folder(tools: Toolbox) -> Iterator[Path]:
    """A folder in the cache that only this user can read, which is deleted afterwards."""
    with scratch_entry(tools) as entry:
        folder = entry.fill() / "observed"
        folder.mkdir(mode=0o700)
        yield folder


def observer_variables(observers: Sequence[Observer], project: Path) -> dict[str, str]:
    """The variables that tell sitecustomize to start these."""
    listed = [[each.module, str(each.folder), each.settings] for each in observers]
    given = {"TORCHMATRIX_OBSERVERS": json.dumps(listed), "TORCHMATRIX_PROJECT": str(project)}
    for each in observers:
        given |= each.variables
    return given if observers else {}


def add_sitecustomize(prefix: Path) -> None:
    """Make a private environment run the probe's sitecustomize whenever there are observers.

    PYTHONPATH would not do: a command often sets its own, and it would reach other interpreters.
    """
    line = (
        f"import os, sys; 'TORCHMATRIX_OBSERVERS' in os.environ and sys.path.insert(0, {STARTUP!a})"
    )
    for folder in prefix.glob("lib/*/site-packages"):
        (folder / "torchmatrix.pth").write_text(f"{line}\n")
