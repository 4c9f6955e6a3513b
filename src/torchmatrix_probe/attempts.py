"""Start fresh interpreters on cases, and say what was seen."""

from __future__ import annotations

import json
import re
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from torchmatrix_probe import events, variables, verdicts
from torchmatrix_probe.cases import Case
from torchmatrix_probe.processes import Ended, describe_exit, supervise
from torchmatrix_probe.verdicts import Observation

WHOLE_SUITE = "project-tests"

_INI = str(Path(__file__).with_name("cases.ini"))
# Starting pytest is our cost, and on a busy host it must not make a short case a hang.
_START_UP_SECONDS = 60.0


@dataclass(frozen=True)
class Interpreter:
    python: str
    variables: Mapping[str, str]
    stand_in: str | None = None
    # A folder that holds pytest, when the environment has none.
    pytest_folder: str = ""


@dataclass(frozen=True)
class Suite:
    root: Path
    # Set for a project's own tests, which keep their configuration, plugins and working directory.
    test_paths: Sequence[str] = ()


@dataclass(frozen=True)
class Transcript:
    ended: Ended
    events: Sequence[Mapping[str, Any]] = ()
    seconds: float = 0.0
    pytest_is_broken: bool = False

    def of_kind(self, *kinds: str) -> list[Mapping[str, Any]]:
        return [event for event in self.events if event["event"] in kinds]


@dataclass(frozen=True)
class Launcher:
    interpreter: Interpreter
    suite: Suite
    timeout: float

    def attempt(self, case: Case) -> Observation:
        """Run one case alone."""
        if case.bare:
            transcript = self._launch("bare", [str(case.file), case.name])
        else:
            transcript = self.pytest([str(case.file)], only=[case.node])
        finished = bool(transcript.of_kind("ended")) or case.bare
        return self.observe(transcript, finished)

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
        options = ["-q", "--tb=short", "--color=no", "-p", "no:faulthandler"]
        options += ["-p", "torchmatrix_probe.fixtures"]
        if not self.suite.test_paths:
            root = str(self.suite.root)
            options += ["-s", "-c", _INI, "--rootdir", root, "--confcutdir", root]
            options += ["-p", "no:cacheprovider", "--no-summary", "--no-header"]
        transcript = self._launch("worker", [*options, *arguments], only)
        return replace(transcript, pytest_is_broken=not transcript.of_kind("ready"))

    def observe(self, transcript: Transcript, finished: bool) -> Observation:
        seen = self._interpret(transcript, finished)
        if seen.outcome in verdicts.FAILURES:
            ended = transcript.ended
            output = ended.output.strip() and f"Output:\n{events.shorten(ended.output, 8000)}"
            parts = [seen.detail, events.shorten(ended.stacks), output]
            seen = replace(seen, detail="\n\n".join(part.strip() for part in parts if part))
        return replace(seen, seconds=transcript.seconds)

    def _interpret(self, transcript: Transcript, finished: bool) -> Observation:
        status = transcript.ended.status
        if status is None:
            return Observation(verdicts.ERROR, "the process that watched this case was lost")
        if transcript.ended.out_of_memory:
            return Observation(verdicts.ERROR, "the host ran out of memory")
        if transcript.pytest_is_broken:
            reason = _refusal(transcript.ended.output, status).message
            return Observation(verdicts.ERROR, f"pytest does not start here: {reason}")
        for event in transcript.of_kind("failed", "died"):
            outcome = verdicts.CRASH if event["event"] == "died" else verdicts.OTHER_FAILURE
            return Observation(outcome, event["message"], event["errors"], event["detail"])
        if transcript.ended.timed_out:
            return Observation(verdicts.HANG, f"still running after {self.timeout:g} s")
        if status < 0:
            return Observation(verdicts.CRASH, f"the interpreter {describe_exit(status)}")
        for event in transcript.of_kind("skipped", "xfailed"):
            skipped = event["event"] == "skipped"
            return Observation(
                verdicts.NOT_RUN if skipped else verdicts.DECLARED_FAILURE, event["message"]
            )
        if finished and transcript.of_kind("passed"):
            # pytest exits with 1 when another test, or a plugin's threshold, has failed.
            if status == 0 or (status == 1 and self.suite.test_paths):
                return Observation(verdicts.PASS)
            return Observation(
                verdicts.CRASH, f"the interpreter {describe_exit(status)} at the end"
            )
        if status == 5 and transcript.of_kind("collected"):
            return Observation(verdicts.ERROR, "pytest did not find this case a second time")
        if transcript.of_kind("stopped") and not transcript.of_kind("started"):
            return _refusal(transcript.ended.output, status)
        return Observation(verdicts.CRASH, f"the interpreter {describe_exit(status)} mid-case")

    def _launch(
        self, module: str, arguments: Sequence[str], only: Sequence[str] | None = None
    ) -> Transcript:
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as name:
            folder = Path(name)
            log = folder / "events"
            log.touch()
            (folder / "work").mkdir()
            given = self._variables(folder)
            if only is not None:
                (folder / "only").write_text(json.dumps(list(only)))
                given["TORCHMATRIX_ONLY"] = str(folder / "only")
            start = time.monotonic()
            ended = supervise(
                [self.interpreter.python, "-m", f"torchmatrix_probe.{module}", *arguments],
                given,
                cwd=self.suite.root if self.suite.test_paths else folder / "work",
                limit=self.timeout,
                has_advanced=_Pulse(log, _START_UP_SECONDS if module == "worker" else 0).beats,
            )
            return Transcript(ended, events.read(log), time.monotonic() - start)

    def _variables(self, folder: Path) -> dict[str, str]:
        given = variables.with_probe(self.interpreter.variables, self.interpreter.stand_in)
        given["TORCHMATRIX_EVENTS"] = str(folder / "events")
        given["TORCHMATRIX_PYTEST"] = self.interpreter.pytest_folder
        given["PYTHONUNBUFFERED"] = "1"
        # Parameters that come from a set must get the same ids in every interpreter.
        given.setdefault("PYTHONHASHSEED", "0")
        if not self.suite.test_paths:
            given.update(variables.private_caches(folder), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
            given["TMPDIR"] = str(folder)  # What a killed case leaves goes with the folder.
        return given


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


def _refusal(output: str, status: int) -> Observation:
    """pytest failed outside any case: a conftest.py, a plugin or an option is at fault."""
    lines = [line for line in output.splitlines() if line.strip()] or [describe_exit(status)]
    blamed = [line for line in lines if line.startswith("E ") or "rror:" in line] or lines
    error = re.sub(r"^E\s+", "", blamed[-1]).strip()
    return Observation(verdicts.OTHER_FAILURE, error[:500], error)
