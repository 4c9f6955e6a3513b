"""The catalogue, with what a published run has seen of each known failure."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.evidence.stack_health import NEIGHBOURS
from torchmatrix.results.model import StackResult
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.case_id import CaseId


def describe_failures(knowledge: Knowledge) -> list[dict[str, Any]]:
    """Each known failure as `cases --json` lists it, with where it failed and passed.

    A failure is `measured` once its plain form has failed on a stack that is no stand-in.
    """
    seen: dict[tuple[str, str], dict[str, dict[str, str]]] = defaultdict(dict)
    for stack in knowledge.run.stacks if knowledge.run else ():
        versions = _versions(stack)
        for cell in stack.cases:
            seen[CaseId.parse(cell.id).case, cell.verdict][stack.name] = versions
    described = []
    for failure in knowledge.failures.values():
        red = list(seen[failure.id, verdicts.KNOWN_FAILURE].values())
        green = list(seen[failure.id, verdicts.PASS].values())
        own = [boundary for boundary in knowledge.boundaries if boundary.case == failure.id]
        for probe in (probe for each in own for probe in (each.before, each.after)):
            (red if probe.state == "bad" else green).append(probe.stack)
        described.append(
            asdict(failure)
            | {
                "evidence": "measured" if any("stand-in" not in s for s in red) else "reported",
                "red_on": red,
                "green_on": green,
                "boundaries": own,
                "cases": [case.to_json() for case in knowledge.cases_of(failure.id)],
            }
        )
    return described


def _versions(stack: StackResult) -> dict[str, str]:
    names = ("torch", "torchvision", *stack.pins, *NEIGHBOURS)
    versions = {name: stack.packages[name] for name in names if name in stack.packages}
    more = {
        "python": stack.python,
        "cuda": stack.torch and stack.torch.cuda,
        "stand-in": stack.stand_in,
    }
    return versions | {name: value for name, value in more.items() if value}
