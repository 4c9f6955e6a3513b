"""From attempts to cells: check needs, try, confirm the unexpected, and find who is to blame."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Dict, Iterator, Mapping, Sequence

from torchmatrix_probe import imports, verdicts
from torchmatrix_probe.attempts import Launcher
from torchmatrix_probe.cases import Case
from torchmatrix_probe.contents import Contents
from torchmatrix_probe.redaction import redact
from torchmatrix_probe.verdicts import Observation

Cell = Dict[str, Any]


def import_case(package: str) -> Case:
    return Case(
        id=f"import-{package}",
        file=Path(imports.__file__),
        name=package,
        title=f"import {imports.module_of(package)}",
        needs=[package],
        bare=True,
    )


class Measurement:
    """The cells of one suite in one environment. Each case is measured once."""

    def __init__(
        self,
        launcher: Launcher,
        contents: Contents,
        declared: Sequence[Case],
        places: Mapping[str, str],
    ) -> None:
        self._launcher = launcher
        self._contents = contents
        self._declared = {case.id: case for case in declared}
        self._cells: dict[str, Cell] = {}
        self._places = {
            contents.base_prefix: "<python>",
            contents.prefix: "<environment>",
            launcher.interpreter.pytest_folder: "<pytest>",
            **places,
        }
        # The cases that blocked cells link to, which belong in the table even if not selected.
        self.causes: dict[str, Case] = {}

    def cell(self, case: Case, seen: Observation | None = None) -> Cell:
        """`seen` is a first attempt that was already made."""
        if case.id not in self._cells:
            self._cells[case.id] = self._measure(case, seen)
        return self._cells[case.id]

    def cells_together(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Cell]]:
        for case, seen in self._launcher.attempt_together(cases):
            yield case, self.cell(case, seen)

    def _measure(self, case: Case, seen: Observation | None) -> Cell:
        if case.problem:
            return self._to_cell(case, Observation(verdicts.ERROR, case.problem))
        absent = self._contents.absent_package(case)
        shortage = self._contents.gpu_shortage(case.gpus)
        if absent or shortage:
            cause = None if absent or self._contents.torch else self._broken_need(["torch"])
            unrun = Observation(verdicts.NOT_RUN, absent or shortage or "")
            return self._blocked(case, cause, unrun) if cause else self._to_cell(case, unrun)
        seen = verdicts.judged(case, seen or self._launcher.attempt(case))
        if seen.outcome in (verdicts.OTHER_FAILURE, verdicts.HANG, verdicts.CRASH):
            cause = self._cause_of(case, seen)
            if cause:
                return self._blocked(case, cause, seen)
        # A row with no name is a file that could not be collected: there is nothing to repeat.
        can_repeat = case.name and seen.repeatable
        if can_repeat and verdicts.is_surprise(seen.outcome, self._is_expected_to_fail(case)):
            seen = _reconciled(seen, verdicts.judged(case, self._launcher.attempt(case)))
        return self._to_cell(case, seen)

    def _is_expected_to_fail(self, case: Case) -> bool:
        interpreter = self._launcher.interpreter
        return verdicts.is_expected_to_fail(
            case, self._contents.versions, interpreter.stand_in, interpreter.variables
        )

    def _cause_of(self, case: Case, seen: Observation) -> Case | None:
        if case.file == Path(imports.__file__):
            # Nearly everything imports torch, so a broken torch takes the blame.
            return None if case.name == "torch" else self._broken_need(["torch"])
        for blocker in (self._declared[name] for name in case.blocked_by if name in self._declared):
            alike = blocker.failure and blocker.failure.matches(seen.errors)
            if alike and self.cell(blocker)["verdict"] == verdicts.KNOWN_FAILURE:
                return blocker
        return self._broken_need(case.needs)

    def _broken_need(self, needs: Sequence[str]) -> Case | None:
        for cause in map(import_case, needs):
            cell = self.cell(cause)
            if cell["verdict"] == verdicts.BLOCKED:
                return self.causes[cell["blocked_by"]]
            # Not every package is imported by its own name, and our wrong guess is no finding.
            unknown = f"ModuleNotFoundError: No module named '{imports.module_of(cause.name)}'"
            if cell["verdict"] in verdicts.FAILURES and cell["message"] != unknown:
                return cause
        return None

    def _blocked(self, case: Case, cause: Case, seen: Observation) -> Cell:
        self.causes[cause.id] = cause
        message = f"{cause.id} fails: {self.cell(cause)['message']}"
        cell = self._to_cell(case, replace(seen, outcome=verdicts.BLOCKED, message=message))
        return {**cell, "blocked_by": cause.id}

    def _to_cell(self, case: Case, seen: Observation) -> Cell:
        declared = seen.outcome == verdicts.DECLARED_FAILURE
        verdict = verdicts.KNOWN_FAILURE if declared else seen.outcome
        expected = declared or self._is_expected_to_fail(case)
        given = self._launcher.interpreter.variables
        return {
            "id": case.id,
            "verdict": verdict,
            "message": redact(seen.message, self._places, given),
            "detail": redact(seen.detail, self._places, given),
            "expected": "fail" if expected else "pass",
            "surprise": verdicts.is_surprise(verdict, expected),
            "seconds": round(seen.seconds, 2),
        }


def _reconciled(first: Observation, second: Observation) -> Observation:
    """One verdict from two attempts, of which the second ran alone."""
    for passed, failed in ((first, second), (second, first)):
        if passed.outcome == verdicts.PASS and failed.outcome in verdicts.FAILURES:
            message = f"passed once and failed once ({failed.outcome}: {failed.message})"
            return replace(failed, outcome=verdicts.FLAKY, message=message)
    repeated = second.outcome in (*verdicts.FAILURES, verdicts.ERROR)
    return second if repeated else first
