"""Run the probe's steps, going on after one that crashes or hangs."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from torchmatrix.doctor.script_process import ScriptProcess

# A step that keeps loading things is slow and not hung, but it too must end.
_PATIENCE = 12
# A driver that has to wake its GPUs shows no sign of life meanwhile.
_SLOWER = {"gpus": 3}


@dataclass(frozen=True)
class Outcome:
    state: Literal["passed", "skipped", "failed", "crashed", "hung"]
    answer: Any = None
    # One line: the error, how the process ended, or where it was waiting.
    message: str = ""
    # The error with its causes, for signatures to be matched against.
    errors: str = ""
    detail: str = ""

    @property
    def went_wrong(self) -> bool:
        return self.state not in ("passed", "skipped")


Outcomes = Mapping[str, Outcome]


def answer_of(outcomes: Outcomes, step: str) -> Any:
    """Return what a step answered, or None if it did not pass."""
    return outcomes[step].answer if step in outcomes else None


def run_steps(python: Path, steps: Sequence[str], limit: float) -> dict[str, Outcome]:
    """Run the steps, in a new process after a crash or a hang. Stop if torch itself fails."""
    outcomes: dict[str, Outcome] = {}
    while left := [step for step in steps if step not in outcomes]:
        outcomes |= _run_until_stopped(python, left, limit)
        if "torch" in outcomes and outcomes["torch"].went_wrong:
            break
    return outcomes


def _run_until_stopped(python: Path, steps: Sequence[str], limit: float) -> dict[str, Outcome]:
    with ScriptProcess(python, ["checkup", *steps]) as probe:
        waited = _wait(probe, limit)
        outcomes = _finished(probe)
        stopped_at = next((step for step in steps if step not in outcomes), None)
        if not stopped_at or ("torch" in outcomes and outcomes["torch"].went_wrong):
            return outcomes
        if waited is None:
            how, last_words = probe.ending()
            stop = Outcome("crashed", None, f"the process {how}", last_words, last_words)
        else:
            probe.ask_for_stack()
            probe.has_ended(within=0.5)
            place = probe.waiting_in()
            message = f"no answer after {waited:.0f} s" + (place and f", in {place}")
            stop = Outcome("hung", message=message, detail=probe.stack())
        return {**outcomes, stopped_at: stop}


def _wait(probe: ScriptProcess, limit: float) -> float | None:
    """None when it ended; otherwise, how long its last step was waited for."""
    began = advanced = time.monotonic()
    step, signs = "", probe.signs_of_life()
    while not probe.has_ended(within=0.1):
        now = time.monotonic()
        if (latest := "".join(event["node"] for event in probe.events()[-1:])) != step:
            step, began, advanced = latest, now, now
        if (newer := probe.signs_of_life()) != signs:
            signs, advanced = newer, now
        if now - advanced > limit * _SLOWER.get(step, 1) or now - began > limit * _PATIENCE:
            return now - began
    return None


def _finished(probe: ScriptProcess) -> dict[str, Outcome]:
    outcomes, errors = {}, {}
    for event in probe.events():
        if event["event"] in ("passed", "skipped"):
            outcomes[event["node"]] = Outcome(event["event"], event.get("answer"))
        elif "errors" in event:  # It may be that of a library's thread, which ends no step.
            errors[event["node"]] = event["message"], event["errors"], event["detail"]
        elif event["event"] == "gave up":
            outcomes[event["node"]] = Outcome("failed", None, *errors[event["node"]])
    return outcomes
