"""Whether a measured stack is healthy or broken, and which stack to recommend."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Literal

from packaging.version import InvalidVersion, Version

from torchmatrix import errors
from torchmatrix.families import CORE
from torchmatrix.install.locks.model import CondaPackage
from torchmatrix.results.model import SET_UP, Cell, Row, Run, StackResult
from torchmatrix.results.outcome import Concern
from torchmatrix_probe.records import ranges, verdicts
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case, canonical_name

# Failures of these kinds need no particular code: installing the stack is enough.
KINDS_OF_THE_STACK = ("install", "binary-mismatch")
# Packages whose new releases are known to break older releases of the core packages.
NEIGHBOURS = ("numpy", "pillow", "setuptools", "protobuf", "huggingface-hub", "tokenizers")


@dataclass(frozen=True)
class Health:
    """A healthy stack may still have known failures, which need code that uses what changed."""

    state: Literal["healthy", "broken", "unknown"]
    # The ids of the rows that make it so, the one that blocks most first.
    because: Sequence[str] = ()
    # Whether a case that needs a GPU had a verdict on it.
    ran_on_gpu: bool = False
    # If it is broken only for those who use certain packages, those packages.
    broken_for: Sequence[str] = ()

    @property
    def in_words(self) -> str:
        """The state, such as `broken for fvcore`, or `healthy on CPU` if no GPU case ran."""
        if self.broken_for:
            return f"broken for {', '.join(self.broken_for)}"
        return "healthy on CPU" if self.state == "healthy" and not self.ran_on_gpu else self.state


def health_of(run: Run, concerns: Sequence[Concern]) -> list[Health]:
    """The health of each of a run's stacks, given the run's concerns."""
    rows = {row.id: row for row in run.cases}
    of_the_stack = {failure.id for failure in run.failures if failure.kind in KINDS_OF_THE_STACK}
    incomplete = {each.stack for each in concerns if each.exit_code == errors.COULD_NOT_TELL}
    incomplete.update(name for shard in run.missing for name in shard.stacks)
    return [_health(stack, rows, of_the_stack, incomplete) for stack in run.stacks]


def _health(
    stack: StackResult, rows: Mapping[str, Row], of_the_stack: Set[str], incomplete: Set[str]
) -> Health:
    if stack.problem:
        return Health("broken" if stack.problem.verdict == verdicts.UNINSTALLABLE else "unknown")
    faults: dict[str, int] = {}
    doubts: list[str] = []
    has_proof = ran_on_gpu = False
    # A health check cannot vouch for a project whose own tests were all skipped.
    has_tests = any(c.id != SET_UP and c.id in rows and rows[c.id].own for c in stack.cases)
    for cell in stack.cases:
        row = rows.get(cell.id) or Row(cell.id)
        if not (row.own or row.suite) and _is_nothing_to_the_project(cell, row, stack):
            continue
        if row.gpus and (cell.verdict == verdicts.PASS or cell.verdict in verdicts.FAILURES):
            ran_on_gpu = True
        if cell.verdict == verdicts.PASS:
            is_a_check = not (row.failure or cell.id == SET_UP)
            has_proof = has_proof or (is_a_check and (row.own or not has_tests))
        elif cell.verdict == verdicts.BLOCKED:
            cause = cell.blocked_by or cell.id
            faults[cause] = faults.get(cause, 0) + 1
        elif cell.verdict in verdicts.FAILURES and row.failure in of_the_stack:
            faults.setdefault(cell.id, 0)
        elif cell.accepted and (row.failure or cell.verdict != verdicts.OTHER_FAILURE):
            continue  # Only now, since accepting a broken package does not mend it.
        elif cell.lost or cell.verdict in (verdicts.ERROR, verdicts.FLAKY):
            doubts.append(cell.id)
        elif cell.verdict != verdicts.NOT_RUN and (
            cell.verdict != verdicts.KNOWN_FAILURE or cell.surprise or stack.required
        ):
            faults.setdefault(cell.id, 0)
    if faults:
        return Health("broken", sorted(faults, key=lambda row_id: -faults[row_id]), ran_on_gpu)
    is_whole = not doubts and stack.name not in incomplete
    return Health("healthy" if has_proof and is_whole else "unknown", doubts, ran_on_gpu)


def _is_nothing_to_the_project(cell: Cell, row: Row, stack: StackResult) -> bool:
    """A known failure's case may be blocked by a package that only the case itself needs."""
    is_blocked = bool(row.failure) and cell.verdict == verdicts.BLOCKED
    return stack.is_beside_the_project(cell.id) or (is_blocked and stack.meets is not None)


def packages_stopped_by(case: Case) -> list[str]:
    """The packages whose users are hit when this case fails. With torch, that is everyone."""
    blocks = case.failure.blocks if case.failure else ()
    return [*blocks] or [it for it in case.needs if it not in ("torch", *NEIGHBOURS)] or ["torch"]


def broken_for(stack: StackResult, health: Health, cases: Mapping[str, Case]) -> list[str]:
    """The installed packages that a broken stack is broken for. Empty if it is for everyone."""
    faults = [cases.get(CaseId.parse(row_id).case) for row_id in health.because]
    stopped = [
        [name for name in packages_stopped_by(case) if name in stack.packages] if case else []
        for case in faults
    ]
    is_partial = health.state == "broken" and all(it and "torch" not in it for it in stopped)
    return sorted({name for each in stopped for name in each}) if is_partial else []


def is_expected_to_fail(cell: Cell, case: Case | None, stack: StackResult) -> bool:
    """False too where the stack lacks what the case is about, so that nothing there can fail."""
    if cell.expected != "fail" or not case or cell.verdict != verdicts.NOT_RUN:
        return cell.expected == "fail"
    held = stack.packages
    in_range = (ranges.contains(it, held[name]) for name, it in case.ranges.items() if name in held)
    return all(name in held for name in case.needs) and all(in_range)


def conda_files_of(stack: StackResult) -> dict[str, CondaPackage]:
    """What a stack has from conda-forge, by the name that pip knows it by."""
    files = stack.lock.conda if stack.lock else ()
    return {"torch" if it.name == "pytorch" else canonical_name(it.name): it for it in files}


def newest_healthy(stacks: Sequence[StackResult], health: Sequence[Health]) -> int | None:
    """The position of the stack to pin: never a stand-in, a no-deps stack or one in doubt."""
    pairs = zip(stacks, health, strict=True)
    in_doubt = {stack.name for stack, found in pairs if found.state != "healthy"}
    candidates = [
        position
        for position, stack in enumerate(stacks)
        if stack.name not in in_doubt and not (stack.stand_in or stack.no_deps) and pins_of(stack)
    ]
    return max(candidates, key=lambda position: _newness(stacks[position]), default=None)


def pins_of(stack: StackResult) -> dict[str, str]:
    """The installed versions of the core packages, of what the stack pins, and of NEIGHBOURS."""
    names = (*CORE, *stack.pins, *NEIGHBOURS)
    return {name: stack.packages[name] for name in names if name in stack.packages}


def _newness(stack: StackResult) -> list[Version]:
    return [_version(stack.packages.get(name, "0")) for name in (*CORE, *NEIGHBOURS)]


def _version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        return Version("0")
