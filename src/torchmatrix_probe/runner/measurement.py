"""From attempts to cells: check needs, try, confirm the unexpected, and find who is to blame."""

from __future__ import annotations

import re
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, Dict, Iterator, Mapping, Sequence

from torchmatrix_probe.records import conditions, verdicts
from torchmatrix_probe.records.cases import Case, canonical_name
from torchmatrix_probe.records.reasons import Reason
from torchmatrix_probe.records.verdicts import Observation
from torchmatrix_probe.redaction import redact
from torchmatrix_probe.runner import imports, scheduler
from torchmatrix_probe.runner.attempts import Launcher
from torchmatrix_probe.runner.contents import Contents
from torchmatrix_probe.runner.host import host_facts

Cell = Dict[str, Any]
_PORT_IS_TAKEN = re.compile(r"address already in use|EADDRINUSE", re.I)
# Each repeat imports torch again, and one removed name can fail hundreds of a project's tests.
_ENOUGH_REPEATS = 5


def import_case(package: str) -> Case:
    """Make the case that only imports a package, to tell whether it blocks others."""
    return Case(
        id=f"import-{package}",
        file=Path(imports.__file__),
        name=package,
        title=f"import {imports.module_of(package)}",
        needs=[package],
        bare=True,
        has_record=True,
        imports=[f"import {imports.module_of(package)}"],
    )


class Memory:
    """The attempts of earlier runs. This one has none; the driver's is the result cache."""

    def recall(self, case: Case) -> list[Observation]:
        """Return the case's cached attempts, if there are any."""
        return []

    def remember(self, case: Case, attempts: Sequence[Observation]) -> None:
        """Cache the case's attempts. With none, drop what is cached for it."""


class Measurement:
    """The cells of one suite in one environment. Each case is measured once."""

    def __init__(
        self,
        launcher: Launcher,
        contents: Contents,
        declared: Sequence[Case],
        places: Mapping[str, str],
        memory: Memory | None = None,
        confirms_all: bool = False,
    ) -> None:
        self._confirms_all = confirms_all
        self._launcher = launcher
        self._contents = contents
        self._memory = memory or Memory()
        self._declared = {case.id: case for case in declared}
        self._cells: dict[str, Cell] = {}
        self._attempts: dict[str, list[Observation]] = {}
        self._trying: dict[str, threading.Lock] = {}
        self._places = {
            contents.base_prefix: "<python>",
            contents.prefix: "<environment>",
            launcher.interpreter.pytest_folder: "<pytest>",
            **places,
        }
        # The cases that blocked cells link to, which belong in the table even if not selected.
        self.causes: dict[str, Case] = {}

    def cell(self, case: Case, seen: Observation | None = None) -> Cell:
        """Measure a case, once, and return its cell. `seen` is an attempt that was already made."""
        if case.id not in self._cells:
            if seen:
                self._attempts.setdefault(case.id, [self._redacted(seen)])
            cell = self._cells[case.id] = self._measure(case)
            attempts = self._attempts.get(case.id, [])
            if not seen and not all(attempt.measured for attempt in attempts):
                lasting = cell["verdict"] not in (verdicts.FLAKY, verdicts.ERROR)
                self._memory.remember(case, attempts if lasting else [])
        return self._cells[case.id]

    def unconfirmed_cell(self, case: Case) -> Cell:
        """Return the cell of the first attempt alone. A later `cell` repeats a surprise."""
        return self._measure(case, may_repeat=False)

    def try_ahead(self, case: Case) -> None:
        """Make the first attempt, if the case needs one. Any thread may call this."""
        if not (case.problem or self._lack(case)):
            self._first(case)

    def wrote(self, case: Case) -> str:
        """Return the stored name of the file that the case wrote for other stacks."""
        return self._attempts[case.id][-1].wrote

    def cells_together(self, cases: Sequence[Case], confirm: bool) -> Iterator[tuple[Case, Cell]]:
        """Run the cases in one process. With `confirm`, those that fail are repeated alone."""
        confirmed: Counter[str] = Counter()
        for case, seen in self._launcher.attempt_together(cases):
            repeats = confirm and seen.repeatable and confirmed[seen.message] < _ENOUGH_REPEATS
            cell = self.cell(case, replace(seen, repeatable=repeats))
            confirmed[seen.message] += repeats and cell["verdict"] in verdicts.FAILURES
            yield case, cell

    def _measure(self, case: Case, may_repeat: bool = True) -> Cell:
        if case.problem:
            return self._to_cell(case, Observation(verdicts.ERROR, self._redact(case.problem)))
        lack = self._lack(case)
        if lack:
            unasked = case.gpus and not (
                self._contents.torch or self._contents.absent_package(case)
            )
            cause = self._broken_need(["torch"]) if unasked else None
            return self._blocked(case, cause, lack) if cause else self._to_cell(case, lack)
        seen = self._first(case)
        gpu = self._contents.gpu_with_only_ptx() if case.may_use_a_gpu else None
        if seen.outcome == verdicts.HANG and gpu:
            message = (
                f"it ran out of time, but this build has only PTX for {gpu}, which the driver "
                "may still have been compiling; raise --timeout, or use a build for this GPU"
            )
            return self._to_cell(case, replace(seen, outcome=verdicts.ERROR, message=message))
        if seen.outcome in (verdicts.OTHER_FAILURE, verdicts.HANG, verdicts.CRASH):
            cause = self._cause_of(case, seen)
            if cause:
                return self._blocked(case, cause, seen)
        # A row with no name is a file that could not be collected: there is nothing to repeat.
        can_repeat = may_repeat and case.name and seen.repeatable
        surprising = verdicts.is_surprise(seen.outcome, self._is_expected_to_fail(case))
        if can_repeat and (surprising or self._confirms_all or self._attempts[case.id][1:]):
            seen = self._confirmed(case, seen)
        return self._to_cell(case, seen)

    def _lack(self, case: Case) -> Observation | None:
        absent = self._contents.absent_package(case)
        if absent:
            is_held = all(name in self._contents.packages for name in case.needs)
            reason = Reason.OUT_OF_RANGE if is_held and case.ranges else Reason.NO_PACKAGE
            return Observation(verdicts.NOT_RUN, absent, reason=reason)
        shortage = self._contents.gpu_shortage(case.gpus)
        if shortage:
            return Observation(verdicts.NOT_RUN, shortage, reason=Reason.NO_GPU)
        if case.reads and not (case.given and case.given.file):
            message = case.given.reason if case.given else f"no stack wrote {case.reads}"
            return Observation(verdicts.NOT_RUN, message, reason=Reason.NO_FILE)
        return None

    def _first(self, case: Case) -> Observation:
        with self._trying.setdefault(case.id, threading.Lock()):
            if case.id not in self._attempts:
                self._attempts[case.id] = self._memory.recall(case) or [self._attempt(case)]
        return verdicts.judged(case, self._attempts[case.id][0])

    def _confirmed(self, case: Case, first: Observation) -> Observation:
        def again(number: int, fresh: bool) -> Observation:
            attempts = self._attempts[case.id]
            if len(attempts) <= number:
                attempts.append(self._attempt(case, fresh=fresh, alone=True))
            return verdicts.judged(case, attempts[number])

        second = again(1, fresh=True)
        if self._launcher.suite.test_paths and second.outcome in verdicts.FAILURES:
            return first  # The second met the files that the first had left.
        seen = _reconciled(first, second)
        # What happens at every fork and in no fresh interpreter is the fork's doing.
        if seen.outcome == verdicts.FLAKY and first.forked:
            is_the_forks = again(2, fresh=False).outcome == first.outcome
            if is_the_forks and again(3, fresh=True).outcome == second.outcome:
                return second
        return seen

    def _attempt(self, case: Case, fresh: bool = False, alone: bool = False) -> Observation:
        devices = self._contents.devices(self._launcher.interpreter.variables)
        # A test with no record may use a GPU without saying so.
        wanted = case.gpus if case.has_record or self._launcher.suite.test_paths else 1
        gpus = scheduler.Gpus(wanted, devices)
        seen = self._launcher.attempt(case, fresh=fresh, alone=alone, gpus=gpus)
        if not alone and _PORT_IS_TAKEN.search(seen.errors):  # Perhaps by another case.
            seen = self._launcher.attempt(case, fresh=fresh, alone=True, gpus=gpus)
        return self._redacted(seen)

    def _redacted(self, seen: Observation) -> Observation:
        message, errors, detail = map(self._redact, (seen.message, seen.errors, seen.detail))
        return replace(seen, message=message, errors=errors, detail=detail)

    def _redact(self, text: str) -> str:
        return text and redact(text, self._places, self._launcher.interpreter.variables)

    def _is_expected_to_fail(self, case: Case) -> bool:
        interpreter = self._launcher.interpreter
        if not case.fails_on:
            return False
        facts = {
            **verdicts.with_the_writers(case, self._contents.versions),
            **conditions.circumstances(interpreter.variables, interpreter.stand_in),
            conditions.CONDA_BUILD: self._contents.conda_build or conditions.NONE,
            conditions.MISMATCHED: " ".join(self._contents.mismatched),
        }
        if conditions.depends_on_the_host(case):  # Asking starts the compiler.
            facts.update(host_facts(interpreter.variables))
        return bool(conditions.expects_failure(case.fails_on, facts))

    def _cause_of(self, case: Case, seen: Observation) -> Case | None:
        for blocker in self._blockers_of(case):
            alike = blocker.failure and blocker.failure.matches(seen.errors)
            # Its first attempt is looked at first, so that two cases never wait on each other.
            red = alike and not self._lack(blocker) and self._first(blocker)
            known = red and red.outcome == verdicts.KNOWN_FAILURE
            if known and self.cell(blocker)["verdict"] == verdicts.KNOWN_FAILURE:
                return blocker
        if case.file == Path(imports.__file__):
            # Nearly everything imports torch, so a broken torch takes the blame.
            return None if case.name == "torch" else self._broken_need(["torch"])
        return self._broken_need(case.needs)

    def _blockers_of(self, case: Case) -> Iterator[Case]:
        for other in self._declared.values():
            failure = other.failure
            blocks = failure.blocks if failure and failure.id == other.id else ()
            if other.id in case.blocked_by or set(map(canonical_name, blocks)) & set(case.needs):
                yield other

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
        return {
            "id": case.id,
            "verdict": verdict,
            "message": seen.message,
            "detail": seen.detail,
            "expected": "fail" if expected else "pass",
            "surprise": verdicts.is_surprise(verdict, expected),
            "seconds": round(seen.seconds, 2),
            "forked": seen.forked,
            "measured": seen.measured,
            "reason": seen.reason.value if seen.reason and verdict == verdicts.NOT_RUN else None,
        }


def _reconciled(first: Observation, second: Observation) -> Observation:
    """One verdict from two attempts, of which the second ran alone."""
    for passed, failed in ((first, second), (second, first)):
        if passed.outcome == verdicts.PASS and failed.outcome in verdicts.FAILURES:
            message = f"passed once and failed once ({failed.outcome}: {failed.message})"
            return replace(failed, outcome=verdicts.FLAKY, message=message)
    repeated = second.outcome in (*verdicts.FAILURES, verdicts.ERROR)
    return second if repeated else first
