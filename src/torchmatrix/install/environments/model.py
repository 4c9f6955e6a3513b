"""An environment that is ready to run things in."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import Unfinished
from torchmatrix.matrix.model import Stack
from torchmatrix_probe.runner import variables
from torchmatrix_probe.runner.attempts import Interpreter
from torchmatrix_probe.runner.contents import Contents, SurveyError, examine


@dataclass(frozen=True)
class Environment:
    stack: Stack
    python: Path
    # In place of the neutral ones, for a project's own code.
    own_variables: Mapping[str, str] | None = None

    @property
    def prefix(self) -> Path:
        return self.python.parent.parent

    @property
    def variables(self) -> dict[str, str]:
        if self.own_variables:
            return dict(self.own_variables)
        given = variables.neutral()
        folders = [self.python.parent]
        if self.stack.interpreter:
            given["PYTHONDONTWRITEBYTECODE"] = "1"  # It is left exactly as found.
            folders.append(self.stack.interpreter.parent)
        if (self.prefix / "pyvenv.cfg").exists():
            given["VIRTUAL_ENV"] = str(self.prefix)
        elif (self.prefix / "conda-meta").exists():
            given["CONDA_PREFIX"] = str(self.prefix)
        given |= self.stack.variables
        given["PATH"] = os.pathsep.join([*map(str, folders), given.get("PATH", os.defpath)])
        return given

    def interpreter(self, pytest_folder: str = "") -> Interpreter:
        """How the probe is to start Python here."""
        return Interpreter(str(self.python), self.variables, self.stack.stand_in, pytest_folder)

    def examine(self, *, ask_torch: bool = True) -> Contents:
        """Ask the environment which packages it holds, and what its torch says of itself."""
        try:
            return examine(self.interpreter(), ask_torch=ask_torch)
        except SurveyError as error:
            raise Unfinished(str(error)) from None
