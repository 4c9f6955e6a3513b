"""Start a process on a case, forked or fresh, and say what was seen."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from torchmatrix_probe.fork import protocol
from torchmatrix_probe.fork.client import Forks, Server
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.leading_imports import OPTIONAL
from torchmatrix_probe.records.verdicts import Observation
from torchmatrix_probe.run_files import write_whole
from torchmatrix_probe.runner import events, no_gpus, transcripts, variables
from torchmatrix_probe.runner.processes import Ended, supervise
from torchmatrix_probe.runner.scheduler import NO_GPUS, Gpus, Scheduler
from torchmatrix_probe.runner.transcripts import Transcript

WHOLE_SUITE = "project-tests"

_INI = str(Path(__file__).with_name("cases.ini"))
# Starting pytest is our cost, and on a busy host it must not make a short case a hang.
_START_UP_SECONDS = 60.0
# Else they spin, on cores that other cases want. OpenBLAS waits for 2**N cycles, 2**28 by default.
_IDLE_THREADS_SLEEP = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}
_QUICK_EXIT = {"TORCHMATRIX_QUICK_EXIT": "1"}


@dataclass(frozen=True)
class Interpreter:
    python: str
    variables: Mapping[str, str]
    stand_in: str | None = None
    # A folder that holds pytest, when the environment has none.
    pytest_folder: str = ""

    @property
    def adjusts_pytest(self) -> bool:
        """Whether pytest is given settings or plugins, which may act before a case's imports."""
        return any(name.startswith("PYTEST_") for name in self.variables)

    def for_cases(self, isolated: bool = True) -> dict[str, str]:
        """Return the variables of a case's process. `isolated` keeps pytest's plugins out."""
        given = variables.with_probe(self.variables, self.stand_in)
        given.update(TORCHMATRIX_PYTEST=self.pytest_folder, PYTHONUNBUFFERED="1")
        # Parameters that come from a set must get the same ids in every interpreter.
        given.setdefault("PYTHONHASHSEED", "0")
        if isolated:
            given["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
            given = {**_IDLE_THREADS_SLEEP, **given}
        return given

    @contextmanager
    def forks(self, limit: float, scheduler: Scheduler) -> Iterator[Forks | None]:
        """Hold the fork servers, which start on first use.

        None off Linux, where forking is unsafe.
        """
        caches = variables.private_caches(Path(f"/proc/self/fd/{protocol.OWN_FOLDER}"))
        given = {**self.for_cases(), **caches}
        with closing(Forks(self.python, given, limit, scheduler)) as forks:
            yield forks if sys.platform == "linux" else None


@dataclass(frozen=True)
class Suite:
    root: Path
    # Set for a project's own tests, which keep their configuration, plugins and working directory.
    test_paths: Sequence[str] = ()

    @property
    def pytest_options(self) -> list[str]:
        options = ["-q", "--tb=short", "--color=no", "-p", "no:faulthandler"]
        options += ["-p", "torchmatrix_probe.runner.fixtures"]
        if not self.test_paths:
            root = str(self.root)
            options += ["-s", "-c", _INI, "--rootdir", root, "--confcutdir", root]
            options += ["-p", "no:cacheprovider", "--no-summary", "--no-header"]
        return options

    @property
    def session(self) -> str:
        """The step that starts pytest once for all cases. No conftest or plugin may see it."""
        return protocol.SESSION + "\0".join([*self.pytest_options, str(self.root)]) + OPTIONAL


@dataclass(frozen=True)
class Launcher:
    interpreter: Interpreter
    suite: Suite
    timeout: float
    scheduler: Scheduler = field(default_factory=Scheduler)
    forks: Forks | None = None
    # Where the files that cases write for other stacks are kept.
    shelf: Path | None = None
    # Any case of a user's may crash as Python shuts down. A bundled one would say `fresh`.
    is_bundled: bool = False

    def attempt(
        self, case: Case, *, fresh: bool = False, alone: bool = False, gpus: Gpus = NO_GPUS
    ) -> Observation:
        """Run one case in a process of its own. A case that asks for GPUs is never forked."""
        server, own = None, {} if case.may_use_a_gpu else dict(no_gpus.VARIABLES)
        if self.forks and not (fresh or case.fresh or case.gpus):
            imports = [*case.imports, *([] if case.bare else [protocol.PYTEST])]
            if not case.bare:
                imports = [protocol.PYTEST] if self.interpreter.adjusts_pytest else imports
                imports = [*dict.fromkeys([*self.forks.first, *imports])]
            # On a host with no GPU, all cases share the survey's import of torch.
            if gpus.devices and not case.may_use_a_gpu:
                imports = [no_gpus.STATEMENT, *imports]
            server = self.forks.server_after(imports, may_have_failed=case.bare)
            if self.is_bundled:
                own.update(_QUICK_EXIT)
            if case.forks_ranks:
                own["TORCHMATRIX_FORK_RANKS"] = "1"
        command, only = ["bare", str(case.file), case.name], None
        if not case.bare:
            command, only = self._pytest_command([str(case.file)]), [case.node]
        # Always in this order, so that nobody holds a GPU while waiting for a turn.
        with self.scheduler.slot(alone), gpus.taken() as visible:
            transcript = self._launch(_Launch(command, only, case, server, {**own, **visible}))
        if server and transcript.ended.status is None:
            return self.attempt(case, fresh=True, alone=alone, gpus=gpus)
        seen = self.observe(transcript, bool(transcript.of_kind("ended")) or case.bare)
        if case.writes and seen.outcome == verdicts.PASS and not transcript.wrote:
            seen = Observation(verdicts.OTHER_FAILURE, f"it did not write {case.writes}")
        return replace(seen, forked=server is not None, wrote=transcript.wrote)

    def attempt_together(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Observation]]:
        """Run cases in one process, as their authors do. One that dies costs only itself."""
        waiting = {case.node: case for case in cases}
        while waiting:
            arguments = [*self.suite.test_paths, "--continue-on-collection-errors"]
            transcript = self.pytest(arguments, only=list(waiting))
            by_node: dict[str, list[Mapping[str, Any]]] = {}
            for event in transcript.events:
                by_node.setdefault(event["node"], []).append(event)
            started = [node for node in by_node if node in waiting]
            if not started:
                for case in waiting.values():
                    yield case, self.attempt(case)
                return
            is_cut_short = not any(event["event"] == "ended" for event in by_node[started[-1]])
            for node in started:
                ended = transcript.ended if is_cut_short and node == started[-1] else Ended(0, "")
                seconds = sum(event.get("seconds", 0.0) for event in by_node[node])
                own = Transcript(ended, by_node[node], seconds)
                seen = self.observe(own, bool(own.of_kind("ended")))
                # pytest charges a shared fixture's teardown to whichever test came last.
                yield (
                    waiting.pop(node),
                    replace(seen, repeatable=not own.of_kind("teardown failed")),
                )
            trouble = None if is_cut_short else self._trouble_after_the_tests(transcript)
            if trouble:
                yield Case(WHOLE_SUITE, self.suite.root, "", "How pytest itself ended."), trouble

    def _trouble_after_the_tests(self, transcript: Transcript) -> Observation | None:
        """A crash at exit, or a plugin that fails the session, is no one test's doing."""
        ended = transcript.ended
        if ended.succeeded or (ended.status == 1 and transcript.of_kind("failed", "died")):
            return None
        return self.observe(Transcript(ended, transcript.of_kind("stopped")), finished=False)

    def pytest(self, arguments: Sequence[str], only: Sequence[str] | None = None) -> Transcript:
        """Run pytest on the suite, forked if possible. `only` limits it to these nodes."""
        launch = _Launch(self._pytest_command(arguments), only)
        if self.forks:
            server = self.forks.server_after([protocol.PYTEST], may_have_failed=False)
            with self.scheduler.slot():
                transcript = self._launch(replace(launch, server=server, variables=_QUICK_EXIT))
            if transcript.ended.status is not None:
                return transcript
        with self.scheduler.slot():
            return self._launch(launch)

    def observe(self, transcript: Transcript, finished: bool) -> Observation:
        """Turn what a process reported into the outcome of one attempt."""
        return transcripts.observe(transcript, finished, self.timeout, bool(self.suite.test_paths))

    def _pytest_command(self, arguments: Sequence[str]) -> list[str]:
        return ["worker", *self.suite.pytest_options, *arguments]

    def _launch(self, launch: _Launch) -> Transcript:
        module, *arguments = launch.command
        command, case = [f"torchmatrix_probe.runner.{module}", *arguments], launch.case
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as name:
            folder = Path(name)
            log, work = folder / "events", folder / "work"
            log.touch()
            work.mkdir()
            given = {**self._variables(folder), **launch.variables}
            if launch.only is not None:
                (folder / "only").write_text(json.dumps(list(launch.only)))
                given["TORCHMATRIX_ONLY"] = str(folder / "only")
            if case and case.given and case.given.file:
                shutil.copyfile(case.given.file, work / case.reads)
            if self.forks and launch.server:
                run = partial(self.forks.supervise, launch.server, command)
            else:
                run = partial(supervise, [self.interpreter.python, "-m", *command])
            start = time.monotonic()
            ended = run(
                given,
                cwd=self.suite.root if self.suite.test_paths else work,
                limit=self.timeout,
                has_advanced=_Pulse(log, _START_UP_SECONDS if module == "worker" else 0).beats,
            )
            reported = events.read(log)
            return Transcript(
                ended,
                reported,
                time.monotonic() - start,
                pytest_is_broken=module == "worker" and not reported,
                wrote=self._shelve(work / case.writes) if case and case.writes else "",
            )

    def _variables(self, folder: Path) -> dict[str, str]:
        given = self.interpreter.for_cases(isolated=not self.suite.test_paths)
        given["TORCHMATRIX_EVENTS"] = str(folder / "events")
        if not self.suite.test_paths:
            given.update(variables.private_caches(folder))
            given["TMPDIR"] = str(folder)  # What a killed case leaves goes with the folder.
        return given

    def _shelve(self, file: Path) -> str:
        if not file.is_file():
            return ""
        content = file.read_bytes()
        name = hashlib.sha256(content).hexdigest()[:32]
        if self.shelf:
            write_whole(self.shelf / name, content)
        return name


@dataclass(frozen=True)
class _Launch:
    # A module of the probe, and its arguments.
    command: Sequence[str]
    only: Sequence[str] | None = None
    case: Case | None = None
    server: Server | None = None
    variables: Mapping[str, str] = field(default_factory=dict)


class _Pulse:
    """Notices when a process moves on to its next file or case, which restarts the time limit."""

    def __init__(self, log: Path, grace: float) -> None:
        self._log = log
        self._offset = 0
        self._grace_ends = time.monotonic() + grace

    def beats(self) -> bool:
        with self._log.open("rb") as file:
            file.seek(self._offset)
            news = file.read()
        self._offset += len(news)
        starting = not self._offset and time.monotonic() < self._grace_ends
        return starting or re.search(rb'"event": "(ready|collecting|started)"', news) is not None
