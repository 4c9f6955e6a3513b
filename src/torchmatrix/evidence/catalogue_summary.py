"""The catalogue, with what a published run has seen of each known failure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from torchmatrix.results.boundaries import Boundary
from torchmatrix.results.model import Run, StackResult
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.cases import Case

_NEIGHBOURS = ("numpy", "pillow", "setuptools", "protobuf", "tokenizers", "huggingface-hub")


def describe_failures(
    cases: Sequence[Case], published: Run | None, boundaries: Sequence[Boundary]
) -> list[dict[str, Any]]:
    """A failure is `measured` once its plain form was seen on a stack that is no stand-in."""
    failures = {case.failure.id: case.failure for case in cases if case.failure}
    seen: dict[tuple[str, str], dict[str, dict[str, str]]] = defaultdict(dict)
    for stack in published.stacks if published else ():
        versions = _versions(stack)
        for cell in stack.cases:
            seen[cell.id.partition("@")[0], cell.verdict][stack.name] = versions
    described = []
    for failure in failures.values():
        red = list(seen[failure.id, verdicts.KNOWN_FAILURE].values())
        green = list(seen[failure.id, verdicts.PASS].values())
        own = [boundary for boundary in boundaries if boundary.case == failure.id]
        for probe in (probe for each in own for probe in (each.before, each.after)):
            (red if probe.state == "bad" else green).append(probe.stack)
        described.append(
            asdict(failure)
            | {
                "evidence": "measured" if any("stand-in" not in s for s in red) else "reported",
                "red_on": red,
                "green_on": green,
                "boundaries": own,
                "cases": [case.to_json() for case in cases if case.failure is failure],
            }
        )
    return described


def _versions(stack: StackResult) -> dict[str, str]:
    names = ("torch", "torchvision", *stack.pins, *_NEIGHBOURS)
    versions = {name: stack.packages[name] for name in names if name in stack.packages}
    more = {
        "python": stack.python,
        "cuda": stack.torch and stack.torch.cuda,
        "stand-in": stack.stand_in,
    }
    return versions | {name: value for name, value in more.items() if value}
