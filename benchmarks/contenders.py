"""torchmatrix and its two peers. Each warms its caches untimed, then builds and runs timed."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.workload import FUNCTIONS, Finished, Hung, Spoiled, Workload, bytes_on_disk, tell
from torchmatrix.files import digest
from torchmatrix.install.cache.entries import Cache, Entry
from torchmatrix.install.environments import downloads
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools.pythons import python_at
from torchmatrix.releases.index_settings import read_settings

_NOXFILE = Path(__file__).with_name("noxfile.py")
# The default budget could evict what other work has put in the cache.
_NO_EVICTION = "--disk-budget=1000TB"
_ATTEMPTS = 4
_OUTCOME = re.compile(r"^(\S+::.*) (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b", re.M)


@dataclass(frozen=True)
class Result:
    seconds: float
    # Whether each case passed, by stack and case.
    passed: dict[tuple[str, str], bool]


class Torchmatrix:
    def __init__(self, workload: Workload, repeats: int = 1) -> None:
        self._workload, self._repeats = workload, repeats
        self._cache = Cache.of_this_user()
        self._suites = workload.copy_of_suites("torchmatrix")
        self._medians: dict[str, Result] = {}
        self._reports = workload.emptied("reports")

    def from_scratch(self, suite: str) -> Result:
        if suite not in self._medians:
            self._medians[suite] = self._median(suite)
        return self._medians[suite]

    def _median(self, suite: str) -> Result:
        stacks = self._workload.timed_stacks
        tell("torchmatrix: warming the cache")
        self.run(stacks, suite)
        runs = [self._rebuild(stacks, suite) for _ in range(self._repeats)]
        if any(run.passed != runs[0].passed for run in runs):
            raise Spoiled("torchmatrix's verdicts differ from one run to the next")
        tell(f"torchmatrix: {', '.join(f'{run.seconds:.1f}' for run in runs)} s")
        return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]

    def _rebuild(self, stacks: Sequence[str], suite: str) -> Result:
        for entry in self._environments(stacks):
            if not entry.remove():
                raise Spoiled(f"another run is using {entry.path}")
        tell("torchmatrix: building and running")
        return self.run(stacks, suite)

    def run(self, stacks: Sequence[str], suite: str | None) -> Result:
        """With no suite, run the bundled catalogue and use the result cache."""
        workload = self._workload
        cases = ("--fresh", "--cases", self._suites[suite]) if suite else ()
        finished = workload.python(
            *("-m", "torchmatrix", "run", "--json", _NO_EVICTION),
            *("--matrix", workload.locked_matrix, *cases, "--out", self._reports),
            *("--stack", *stacks),
            codes=(0, 1),
        )
        cells: dict[tuple[str, str], Any] = {
            (stack["name"], cell["id"]): cell
            for stack in json.loads(finished.output)["stacks"]
            for cell in stack["cases"]
        }
        return Result(
            finished.seconds,
            {key: cell["verdict"] == "pass" for key, cell in cells.items()},
        )

    def disk(self) -> int:
        """The light wheels' files are hard links, and so are counted with the environments."""
        stacks, locks = self._workload.every_stack, self._workload.locks
        if unbuilt := [name for name in stacks if not self._environment(name).is_complete]:
            tell(f"torchmatrix: building {len(unbuilt)} stacks to weigh them")
            self.run(unbuilt, FUNCTIONS)
        wheels = [
            p.entry for name in stacks for p in downloads.heavy_parts(locks[name], self._cache)
        ]
        pytests = [
            folder
            for python in {lock.python for lock in locks.values()}
            for folder in self._cache.root.glob(f"tools/pytest-py{python}-*")
        ]
        return bytes_on_disk([*(e.path for e in (*self._environments(stacks), *wheels)), *pytests])

    def _environment(self, stack: str) -> Entry:
        return downloads.environment_entry(self._workload.locks[stack], self._cache)

    def _environments(self, stacks: Sequence[str]) -> list[Entry]:
        entries = [self._environment(stack) for stack in stacks]
        for entry in entries:
            if not entry.is_complete:
                raise Spoiled(f"torchmatrix did not build {entry.path}")
        return entries


class Peers:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._wheelhouse = workload.folder / "wheelhouse"
        self._suites = workload.copy_of_suites("nox")
        self._pip_bytes: dict[str, int] = {}

    @cached_property
    def with_pip(self) -> dict[str, Result]:
        """Each suite's time: the one install that they all share, and its own pytest.

        nox is started for each stack, so that only one virtualenv is on disk at a time.
        """
        stacks = self._workload.timed_stacks
        self._prepare(stacks)
        whole = sum(self._pip_session(stack) for stack in stacks)
        testing = {
            suite: sum(self._output(stack, suite)["seconds"] for stack in stacks)
            for suite in self._suites
        }
        building = whole - sum(testing.values())
        tell(f"nox + pip: {building:.1f} s building")
        return {
            suite: self._result(building + own, stacks, suite) for suite, own in testing.items()
        }

    @cached_property
    def with_uv(self) -> Result:
        stacks = self._workload.timed_stacks
        self._prepare(stacks)
        sessions = [f"uv-{stack}" for stack in stacks]
        tell("nox + uv: warming the cache")
        self._nox(sessions, "--parallel=auto", "--install-only")
        tell("nox + uv: building and running")
        seconds = self._nox(sessions, "--parallel=auto").seconds
        self._workload.emptied("virtualenvs")
        return self._result(seconds, stacks, FUNCTIONS)

    def disk(self) -> int:
        unweighed = [name for name in self._workload.every_stack if name not in self._pip_bytes]
        self._prepare(unweighed)
        for stack in unweighed:
            self._pip_session(stack, "--install-only")
        return sum(self._pip_bytes.values())

    def download(self, stack: str) -> Path:
        """Put the stack's wheels in the wheelhouse, and return the file that asks for them."""
        workload, lock = self._workload, self._workload.locks[stack]
        # The peers keep the pip that nox gives them: replacing it is not work that teams do.
        lines = [*(f"{p.name}=={p.version}" for p in lock.packages if p.name != "pip"), "pytest"]
        file = self._wheelhouse / f"{stack}-{digest(lock.python, lines)}.txt"
        if not file.exists():
            tell(f"filling the wheelhouse for {stack}")
            self._wheelhouse.mkdir(exist_ok=True)
            builder = workload.emptied("builder")
            workload.execute(self._python(stack), "-m", "venv", builder)
            pip = [builder / "bin/pip", "wheel", "--no-cache-dir", "--wheel-dir", self._wheelhouse]
            workload.execute(
                *map(str, pip), "--use-pep517", "--find-links", self._wheelhouse, *lines
            )
            shutil.rmtree(builder)
            file.write_text("\n".join(lines))
        return file

    def _python(self, stack: str) -> Path:
        """The very interpreter that torchmatrix builds this stack on."""
        tools = Toolbox(read_settings(), Cache.of_this_user(), tell)
        with python_at(self._workload.locks[stack].python, tools) as python:
            return python

    def _prepare(self, stacks: Sequence[str]) -> None:
        outputs = self._workload.emptied("outputs")
        outputs.mkdir()
        plan = {
            stack: {
                "python": self._python(stack),
                "requirements": self.download(stack),
                "wheelhouse": self._wheelhouse,
                "suites": self._suites,
                "outputs": outputs,
            }
            for stack in stacks
        }
        (self._workload.folder / "sessions.json").write_text(json.dumps(plan, default=str))
        shutil.copy(_NOXFILE, self._workload.folder)

    def _pip_session(self, stack: str, *options: str) -> float:
        tell(f"nox + pip: {stack}")
        seconds = self._nox([f"pip-{stack}"], *options).seconds
        self._pip_bytes[stack] = bytes_on_disk([self._workload.folder / "virtualenvs"])
        self._workload.emptied("virtualenvs")
        return seconds

    def _nox(self, sessions: Sequence[str], *options: str) -> Finished:
        """Starts from no virtualenv. An old torch may hang at exit, and then it starts again."""
        for _ in range(_ATTEMPTS):
            self._workload.emptied("virtualenvs")
            try:
                return self._workload.python(
                    *("-m", "nox", "--envdir=virtualenvs", "--error-on-missing-interpreters"),
                    *(*options, "--sessions", *sessions),
                )
            except Hung:
                tell("a process hung, so this timing does not count")
        raise Spoiled(f"a process hung in each of {_ATTEMPTS} runs of {', '.join(sessions)}")

    def _output(self, stack: str, suite: str) -> Any:
        return json.loads((self._workload.folder / f"outputs/{stack}-{suite}.json").read_text())

    def _result(self, seconds: float, stacks: Sequence[str], suite: str) -> Result:
        passed: dict[tuple[str, str], bool] = {}
        for stack in stacks:
            output = self._output(stack, suite)["said"]
            for case, outcome in _OUTCOME.findall(output):  # A failed teardown is a second line.
                passed[stack, case] = outcome == "PASSED" and passed.get((stack, case), True)
        return Result(seconds, passed)
