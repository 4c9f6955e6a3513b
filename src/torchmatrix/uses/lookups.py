"""Ask a real environment about each use."""

import builtins
import json
import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

from torchmatrix.errors import Unfinished
from torchmatrix.project.code.distributions import STANDARD
from torchmatrix.project.code.model import Lookup, Reference, Scan
from torchmatrix.project.code.recorder import is_about_versions
from torchmatrix.uses.evaluation import Unknown
from torchmatrix.uses.guard_evaluation import VersionFacts, as_read, parts_of
from torchmatrix_probe.runner import variables
from torchmatrix_probe.runner.attempts import Interpreter
from torchmatrix_probe.runner.processes import Ended, describe_exit, supervise

State = Literal["found", "absent", "gone", "broken", "stub", "refused", "unknown", "unindexed"]
_FAILED = ("absent", "gone", "broken", "stub", "refused")
_MOST_RESTARTS = 8
_START_UP_SECONDS = 60.0


@dataclass(frozen=True)
class Python:
    """An interpreter to look names up in."""

    path: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    def look_up(self, lookups: Iterable[Lookup], project: Path, limit: float) -> "EnvironmentFacts":
        """Ask each lookup. One that crashes or outlasts `limit` costs only itself."""
        return _look_up(self, lookups, project, limit)


class Answer(msgspec.Struct, frozen=True):
    """What an environment said of one lookup.

    `absent`: not installed. `broken`: an import raised or crashed. `refused`: the call was.
    `unindexed`: nothing is installed, and the index does not hold the package.
    """

    state: State
    # The index of the step that failed.
    at: int = 0
    error: str = ""
    # The exception's class and its bases.
    raises: list[str] = []
    # The top-level modules whose code the error passed through.
    through: list[str] = []
    # Missing from an object that may get it later, so it means little unless it once was there.
    is_tentative: bool = False
    # False when the last steps are on an object of which nothing is known.
    is_followed: bool = True
    # For an import that the index shows to be broken: the other package's name that it needs.
    lacks: str = ""
    # A plain value, in a list. For another object the list is empty.
    value: list[Any] = []
    deprecations: list[tuple[int, str]] = []
    elsewhere: list[str] = []
    # A submodule that it needs, and that no import of the project loads.
    unloaded: str = ""
    # The keywords that it refuses, and those that it takes as `**kwargs` and never names.
    refused: list[str] = []
    absorbed: list[str] = []
    has_signature: bool = False
    # The top-level modules that it was the first to import.
    loaded: list[str] = []

    @property
    def has_failed(self) -> bool:
        """Whether the use would raise."""
        return self.state in _FAILED


def raising(state: State, at: int, error: str, is_tentative: bool = False) -> Answer:
    """The answer for an error such as `TypeError: ...`."""
    name = error.partition(":")[0]
    kind = getattr(builtins, name, None)
    bases = [it.__name__ for it in (kind if isinstance(kind, type) else Exception).__mro__]
    return Answer(state, at, error, [name, *bases], is_tentative=is_tentative)


class EnvironmentFacts(VersionFacts):
    """A stack that has answered the lookups, from its environment or from the index."""

    def __init__(
        self,
        versions: Mapping[str, str],
        distributions: Mapping[str, list[str]],
        answers: Mapping[Lookup, Answer],
        evidence: str,
    ) -> None:
        super().__init__(versions)
        self.distributions, self.answers, self.evidence = distributions, answers, evidence
        self._by_name = {
            lookup.name: answer for lookup, answer in answers.items() if lookup.positional is None
        }

    def _answer(self, lookup: Lookup) -> Answer:
        answer = self.answers.get(lookup) or self._by_name.get(lookup.name)
        if not answer or answer.state in ("unknown", "unindexed"):
            raise Unknown
        return answer

    def works(self, lookup: Lookup) -> bool:
        """Whether the name was found."""
        return not self._answer(lookup).has_failed

    def lacks_package_of(self, lookup: Lookup) -> bool:
        """Whether the name's package is not installed."""
        return self._answer(lookup).state == "absent"

    def value(self, lookup: Lookup) -> object:
        """The value that the environment gave, if it cannot change while the project runs."""
        if lookup.name.startswith("sys.version_info") or lookup.route[-1] == "TYPE_CHECKING":
            return super().value(lookup)
        # Others, such as `wandb.run`, will have changed by the time that the project reads them.
        is_fixed = lookup.name == "os.name" or any(map(is_about_versions, lookup.route))
        with suppress(Unknown):
            for value in self._answer(lookup).value:
                if is_fixed and isinstance(value, str):
                    return as_read(lookup, value)
                if is_fixed or value is True:
                    return tuple(value) if isinstance(value, list) else value
        return super().value(lookup)


def lookups_in(scan: Scan) -> list[Lookup]:
    """What to ask a stack. Imports go first, so an attribute finds the submodules they load."""
    imports = [use.lookup for use in scan.uses if use.kind == "import"]
    imports.sort(key=lambda it: (it.route[0] not in STANDARD, it.route[0] != "torch"))
    others = [use.lookup for use in scan.uses if use.kind != "import"]
    return list(dict.fromkeys([*imports, *others, *_in_tests(scan)]))


def _in_tests(scan: Scan) -> Iterator[Lookup]:
    """`torch.__version__.split(".")` needs the value that it starts from."""
    for gate in scan.gates:
        for part in parts_of(gate.test):
            if isinstance(part, Reference) and (lookup := part.lookup):
                for end in range(max(lookup.imported, 1), len(lookup.route) + 1):
                    yield Lookup(lookup.route[:end], lookup.modules, lookup.imported)


def _look_up(
    python: Python, lookups: Iterable[Lookup], project: Path, limit: float
) -> EnvironmentFacts:
    pending = list(lookups)
    answers: dict[Lookup, Answer] = {}
    fatal: dict[str, Any] = {}
    survey: Mapping[str, Any] = {}
    while len(fatal) <= _MOST_RESTARTS and (pending or not survey):
        # The imports come again, for the submodules that they load.
        again = [it for it in answers if it.imported == len(it.route) and it.positional is None]
        asked = again + pending
        lines, ended = _ask(python, asked, project, fatal, limit)
        if not lines:
            said = ended.output.strip().splitlines() or ["it gave no answer"]
            raise Unfinished(f"{python.path} is not a working Python 3.7+: {said[-1]}")
        survey, steps = lines[0], [line for line in lines[1:] if "state" in line]
        for lookup, line in zip(asked, steps, strict=False):
            answers.setdefault(lookup, msgspec.convert(line, Answer))
        pending = [lookup for lookup in pending if lookup not in answers]
        if pending:
            step = lines[-1].get("step") or f"?{len(fatal)}"
            fatal[step] = _last_words(ended, limit)
    given_up = Answer("unknown", error="too many imports crashed or hung before it")
    answers |= dict.fromkeys(pending, given_up)
    versions = {**survey["packages"], "python": survey["python"]}
    return EnvironmentFacts(versions, survey["distributions"], answers, "measured")


def _last_words(ended: Ended, limit: float) -> dict[str, str]:
    if ended.timed_out:
        return {"state": "unknown", "error": f"it did not load within {limit:g} s"}
    if ended.status is None or ended.out_of_memory or ended.status == -9:
        return {"state": "unknown", "error": "the process was killed, perhaps for lack of memory"}
    return {"state": "broken", "error": f"the process {describe_exit(ended.status)}"}


def _ask(
    python: Python, lookups: Sequence[Lookup], project: Path, fatal: Mapping[str, Any], limit: float
) -> tuple[list[dict[str, Any]], Ended]:
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as name:
        folder = Path(name)
        questions, answers = folder / "questions", folder / "answers"
        asked = {"lookups": lookups, "project": str(project), "fatal": fatal}
        questions.write_text(json.dumps(asked))
        answers.touch()
        size, started = 0, time.monotonic()

        def has_advanced() -> bool:
            nonlocal size
            before, size = size, answers.stat().st_size
            is_starting = not size and time.monotonic() < started + _START_UP_SECONDS
            return size > before or is_starting

        ended = supervise(
            [python.path, "-m", "torchmatrix_probe.scripts.lookups", questions, answers],
            _variables(python, project, folder),
            cwd=folder,
            limit=limit,
            has_advanced=has_advanced,
        )
        whole_lines = answers.read_text().split("\n")[:-1]
        return list(map(json.loads, whole_lines)), ended


def _variables(python: Python, project: Path, folder: Path) -> dict[str, str]:
    given = dict(python.variables or variables.neutral())
    path = [it for it in given.get("PYTHONPATH", "").split(os.pathsep) if it]
    outside = [it for it in path if not Path(it).resolve().is_relative_to(project)]
    given["PYTHONPATH"] = os.pathsep.join(outside)
    given = Interpreter(str(python.path), given).for_cases()
    return {**given, **variables.private_caches(folder), "TMPDIR": str(folder)}
