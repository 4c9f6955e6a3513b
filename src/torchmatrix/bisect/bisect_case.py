"""`bisect CASE`, from a request to the boundaries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.bisect.releases import CaseSearch, bisect, find_case, moving_with
from torchmatrix.errors import InputError
from torchmatrix.install.planning import Planner
from torchmatrix.matrix import pins
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.results.boundaries import Bisection, Probe
from torchmatrix.run.run_matrix import Options, describe_job
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.conditions import WRITER


@dataclass(frozen=True)
class BisectRequest:
    """Which package to move through which releases, and what to hold meanwhile."""

    package: str
    within: str = ""
    scan: bool = False
    pins: Sequence[str] = ()
    # These two name stacks of the matrix, and go with a case only.
    stack: str | None = None
    writer: str | None = None


def bisect_case(
    case_id: str,
    request: BisectRequest,
    options: Options,
    planner: Planner,
    tried: Callable[[Probe], None],
) -> Bisection:
    """Find the releases where a case begins or ceases to fail. `tried` hears of each release."""
    job = describe_job(options, planner.matrix.project)
    case = find_case(case_id, job)
    if any(case.file == each.file for each in job.catalogue.cases):
        job = replace(job, project=None, project_cases=())
    stack, writer = _stacks_for(case, request, planner)
    search = CaseSearch(case, request.package, stack, writer, request.within, request.scan)
    return bisect(search, job, planner, tried)


def _stacks_for(case: Case, request: BisectRequest, planner: Planner) -> tuple[Stack, Stack | None]:
    """The stack that runs the case, and the one that writes the file that it reads."""
    moves_the_writer = request.package.startswith(WRITER)
    if bool(case.reads) != bool(request.writer):
        raise InputError("--writer STACK is for a case that reads another's file, and only that")
    if moves_the_writer and not case.reads:
        raise InputError(f"{case.id} reads no other stack's file, so it has no writer to move")
    if request.stack:
        [stack] = planner.stacks([request.stack])
    else:
        needs = tuple(Pin(name, "any", Kind.ANY) for name in case.needs or ["torch"])
        stack = planner.matrix.completed(Stack("bisect", pins=needs))
    writer = planner.stacks([request.writer])[0] if request.writer else None
    if (writer if writer and moves_the_writer else stack).interpreter:
        raise InputError("an existing interpreter is used as it is; choose a stack that has pins")
    return with_held_pins(stack, request), writer


def with_held_pins(stack: Stack, request: BisectRequest) -> Stack:
    """The stack with the pins of --with. One that the search would have to move is refused."""
    for text in request.pins:
        try:
            pin = pins.parse_package(text, Path())
            if not isinstance(pin, Pin):
                raise ValueError("a source belongs in matrix.yaml")
            if pin.name in moving_with(request.package):
                raise ValueError(f"{pin.name} moves when {request.package} does; use --range")
            if pin.name == "python":
                stack = replace(stack, python=pins.parse_python(pin.text))
            else:
                stack = replace(stack, pins=(*(p for p in stack.pins if p.name != pin.name), pin))
        except ValueError as error:
            raise InputError(f"--with: {error}") from None
    return stack
