"""What a process reported and how it ended, and what that says of its case."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, Mapping, Sequence

from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.reasons import reason_for_skip
from torchmatrix_probe.records.verdicts import Observation
from torchmatrix_probe.runner import events
from torchmatrix_probe.runner.processes import Ended, describe_exit


@dataclass(frozen=True)
class Transcript:
    ended: Ended
    events: Sequence[Mapping[str, Any]] = ()
    seconds: float = 0.0
    pytest_is_broken: bool = False
    wrote: str = ""

    def of_kind(self, *kinds: str) -> list[Mapping[str, Any]]:
        """Return the events of these kinds, in order."""
        return [event for event in self.events if event["event"] in kinds]


def observe(transcript: Transcript, finished: bool, limit: float, is_shared: bool) -> Observation:
    """Decide an attempt's outcome. `is_shared` says that other tests ran in the same process."""
    seen = _interpret(transcript, finished, limit, is_shared)
    if seen.outcome in verdicts.FAILURES:
        ended = transcript.ended
        output = ended.output.strip() and f"Output:\n{events.shorten(ended.output, 8000)}"
        parts = [seen.detail, events.shorten(ended.stacks), output]
        seen = replace(seen, detail="\n\n".join(part.strip() for part in parts if part))
    return replace(seen, seconds=transcript.seconds)


def _interpret(
    transcript: Transcript, finished: bool, limit: float, is_shared: bool
) -> Observation:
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
        return Observation(verdicts.HANG, f"still running after {limit:g} s")
    if status < 0:
        return Observation(verdicts.CRASH, f"the interpreter {describe_exit(status)}")
    for event in transcript.of_kind("skipped", "xfailed"):
        if event["event"] == "xfailed":
            return Observation(verdicts.DECLARED_FAILURE, event["message"])
        reason = reason_for_skip(event["message"], event.get("marks", ()))
        return Observation(verdicts.NOT_RUN, event["message"], reason=reason)
    if finished and transcript.of_kind("passed"):
        # pytest exits with 1 when another test, or a plugin's threshold, has failed.
        if status == 0 or (status == 1 and is_shared):
            return Observation(verdicts.PASS)
        return Observation(verdicts.CRASH, f"the interpreter {describe_exit(status)} at the end")
    if status == 5 and transcript.of_kind("collected"):
        return Observation(verdicts.ERROR, "pytest did not find this case a second time")
    if transcript.of_kind("stopped") and not transcript.of_kind("started"):
        return _refusal(transcript.ended.output, status)
    return Observation(verdicts.CRASH, f"the interpreter {describe_exit(status)} mid-case")


def _refusal(output: str, status: int) -> Observation:
    """pytest failed outside any case: a conftest.py, a plugin or an option is at fault."""
    lines = [line for line in output.splitlines() if line.strip()] or [describe_exit(status)]
    blamed = [line for line in lines if line.startswith("E ") or "rror:" in line] or lines
    error = re.sub(r"^E\s+", "", blamed[-1]).strip()
    return Observation(verdicts.OTHER_FAILURE, error[:500], error)
