"""Find a user's cases that no stack of the matrix can run, as when `needs` has a typo."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.errors import TorchmatrixError, closest, suggestion
from torchmatrix.install.environments.model import Environment
from torchmatrix.install.planning import Plan
from torchmatrix.results.model import SET_UP
from torchmatrix.run.column import Column
from torchmatrix_probe.records import ranges
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.reasons import Reason

_LACKS = (Reason.NO_PACKAGE, Reason.OUT_OF_RANGE)


def mark_unrunnable(
    columns: Sequence[Column], other_plans: Callable[[], Sequence[Plan]]
) -> list[Column]:
    """Give their cells the reason NO_STACK, and return the columns that changed.

    `other_plans` gives the stacks that are not in this run. It is called only when needed.
    """
    # A test that is no longer collected has a cell and no case.
    cells = [(c, cell) for c in columns for cell in c.result.cases if cell.id in c.cases]
    could_run = {cell.id for _, cell in cells if cell.reason not in _LACKS}
    suspects = [
        (column, cell)
        for column, cell in cells
        if cell.id not in could_run
        and (case := column.cases[cell.id]).has_record
        and not case.file.is_relative_to(bundled.CASES)
    ]
    # A project may skip a test for an optional package, but not all of them everywhere.
    tests = [(column, cell) for column, cell in cells if _is_a_projects_test(column, cell.id)]
    if all(cell.reason is Reason.NO_PACKAGE for _, cell in tests):
        suspects += tests
    others = [_versions(plan) for plan in other_plans()] if suspects else []
    changed = []
    for column, cell in suspects:
        case, held = column.cases[cell.id], column.result.packages
        if not any(versions is None or _suits(case, versions) for versions in others):
            typos = [name for name in case.needs if name not in held and closest(name, held)]
            hint = f"; {suggestion(typos[0], held)}" if typos else ""
            cell.message = f"no stack can run it: {cell.message}{hint}"
            cell.reason = Reason.NO_STACK
            changed.append(column)
    return list(dict.fromkeys(changed))


def _is_a_projects_test(column: Column, case_id: str) -> bool:
    paths = map(Path, column.job.project.tests if column.job.project else ())
    is_within = any(map(Path(case_id.partition("::")[0]).is_relative_to, paths))
    is_a_case = column.cases[case_id].file.is_relative_to(column.job.catalogue.root)
    return is_within and not is_a_case and case_id != SET_UP


def _versions(plan: Plan) -> Mapping[str, str] | None:
    """None when they are not known before the stack is built."""
    if plan.lock and not plan.stack.sources:
        return {**plan.lock.versions, "python": plan.lock.python}
    if plan.stack.interpreter:
        with suppress(TorchmatrixError):
            return Environment(plan.stack, plan.stack.interpreter).examine(ask_torch=False).versions
    return None


def _suits(case: Case, versions: Mapping[str, str]) -> bool:
    is_in_range = all(
        ranges.contains(within, versions[name])
        for name, within in case.ranges.items()
        if name in versions
    )
    return is_in_range and all(name in versions for name in case.needs)
