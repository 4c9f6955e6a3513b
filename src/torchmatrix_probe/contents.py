"""What an environment holds, and what it lacks for a case."""

from __future__ import annotations

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from torchmatrix_probe import variables
from torchmatrix_probe.attempts import Interpreter
from torchmatrix_probe.cases import Case
from torchmatrix_probe.processes import supervise

_SURVEY_SECONDS = 300.0


class SurveyError(Exception):
    """The interpreter did not answer."""


@dataclass(frozen=True)
class Contents:
    python: str
    packages: Mapping[str, str]
    prefix: str
    base_prefix: str
    path: Sequence[str]
    # What torch says of itself; None when it is absent or does not import.
    torch: Mapping[str, Any] | None = None

    @property
    def cuda(self) -> str | None:
        return (self.torch["cuda"] or "cpu") if self.torch else None

    @property
    def versions(self) -> dict[str, str]:
        cuda = {"cuda": self.cuda} if self.cuda else {}
        return {**self.packages, "python": self.python, **cuda}

    def absent_package(self, case: Case) -> str | None:
        needs = [*case.needs, "torch"] if case.gpus else case.needs
        absent = [name for name in needs if name not in self.packages]
        return f"{absent[0]} is not installed" if absent else None

    def gpu_shortage(self, wanted: int) -> str | None:
        """Why `wanted` GPUs cannot be had, or None when they can."""
        if not wanted:
            return None
        need = "needs a GPU" if wanted == 1 else f"needs {wanted} GPUs"
        if not self.torch:
            return f"{need}; torch could not say which it sees"
        if not self.torch["cuda"]:
            return f"{need}; this is a CPU build of torch"
        gpus = self.torch["gpus"]
        if len(gpus) < wanted:
            warning = self.torch["warning"].partition(" (Triggered")[0]
            return f"{need}; torch sees {len(gpus) or 'none'}" + (warning and f" ({warning})")
        for gpu in gpus[:wanted]:
            if not has_kernels(self.torch["architectures"], gpu["capability"]):
                return f"{need}; this build has no kernels for {gpu['name']} ({gpu['capability']})"
        return None

    def torch_to_json(self) -> dict[str, Any] | None:
        if not self.torch:
            return None
        architectures = self.torch["architectures"]
        return {
            "version": self.torch["version"],
            "cuda": self.cuda,
            "architectures": architectures,
            "gpus": [
                {**gpu, "has_kernels": has_kernels(architectures, gpu["capability"])}
                for gpu in self.torch["gpus"]
            ],
        }


def has_kernels(architectures: Sequence[str], capability: str) -> bool:
    """Machine code (sm) runs on later minors of its major; PTX (compute) on anything later."""
    major, minor = map(int, capability.split("."))
    listed = re.findall(r"(sm|compute)_(\d+)(\d)([a-z]?)", " ".join(architectures))
    for kind, built_major, built_minor, suffix in listed:
        built = (int(built_major), int(built_minor))
        if suffix == "a":
            fits = built == (major, minor)
        else:
            portable = kind == "compute" and not suffix
            fits = built <= (major, minor) and (portable or built[0] == major)
        if fits:
            return True
    return not listed  # A build that does not say is left to the case itself.


def examine(interpreter: Interpreter, *, ask_torch: bool = True) -> Contents:
    found = _ask(interpreter, "packages")
    if ask_torch and "torch" in found["packages"]:
        try:
            found["torch"] = _ask(interpreter, "torch")
        except SurveyError:
            found["torch"] = None  # The cases will show why, as a verdict.
    return Contents(**found)


def _ask(interpreter: Interpreter, question: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as name:
        answer = Path(name, "answer")
        ended = supervise(
            [interpreter.python, "-m", "torchmatrix_probe.survey", question, answer],
            variables.with_probe(interpreter.variables, interpreter.stand_in),
            cwd=Path(name),
            limit=_SURVEY_SECONDS,
        )
        if not answer.exists():
            said = ended.output.strip().splitlines() or ["it gave no answer"]
            raise SurveyError(f"{interpreter.python} is not a working Python 3.7+: {said[-1]}")
        return dict(json.loads(answer.read_text()))
