"""The catalogue, with what a published run has seen of each known failure."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from torchmatrix.runs.model import Run, StackResult
from torchmatrix_probe import verdicts
from torchmatrix_probe.cases import Case


def describe_failures(cases: Sequence[Case], published: Run | None) -> list[dict[str, Any]]:
    """A failure is `measured` once its plain form was seen on a stack that is no stand-in."""
    failures = {case.failure.id: case.failure for case in cases if case.failure}
    described = []
    for failure in failures.values():
        red = _stacks_with(verdicts.KNOWN_FAILURE, failure.id, published)
        green = _stacks_with(verdicts.PASS, failure.id, published)
        described.append(
            asdict(failure)
            | {
                "evidence": "measured" if any(not stack.stand_in for stack in red) else "reported",
                "red_on": [_versions(stack) for stack in red],
                "green_on": [_versions(stack) for stack in green],
                "cases": [case.to_json() for case in cases if case.failure is failure],
            }
        )
    return described


def _stacks_with(verdict: str, case_id: str, run: Run | None) -> list[StackResult]:
    return [
        stack
        for stack in (run.stacks if run else ())
        if any(cell.id == case_id and cell.verdict == verdict for cell in stack.cases)
    ]


def _versions(stack: StackResult) -> dict[str, str]:
    names = ("torch", "torchvision", *stack.pins)
    versions = {name: stack.packages[name] for name in names if name in stack.packages}
    more = {
        "python": stack.python,
        "cuda": stack.torch and stack.torch.cuda,
        "stand-in": stack.stand_in,
    }
    return versions | {name: value for name, value in more.items() if value}
