"""The catalogue, with what a published run has seen of each known failure."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from torchmatrix.evidence.judging import describe
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.evidence.stack_health import NEIGHBOURS, is_expected_to_fail
from torchmatrix.results.model import StackResult
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.case_id import CaseId


def describe_failures(knowledge: Knowledge) -> list[dict[str, Any]]:
    """Each known failure as `cases --json` lists it, with where it failed and passed.

    It failed on a stack if any of its forms did. It passed if its plain form did, and no form
    failed or was expected to. It is `measured` once it has failed on a stack that is no stand-in.
    """
    stacks = knowledge.run.stacks if knowledge.run else []
    versions = {stack.name: _versions(stack) for stack in stacks}
    cases = {case.id: case for case in knowledge.cases}
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for stack in stacks:
        for cell in stack.cases:
            case = cases.get(CaseId.parse(cell.id).case)
            if not (case and case.failure):
                continue
            if case.fails_on and cell.verdict == verdicts.KNOWN_FAILURE:
                seen[case.failure.id, "red"].add(stack.name)
            elif case.id == case.failure.id and cell.verdict == verdicts.PASS:
                seen[case.failure.id, "green"].add(stack.name)
            elif cell.verdict != verdicts.PASS and is_expected_to_fail(cell, case, stack):
                seen[case.failure.id, "in doubt"].add(stack.name)
    described = []
    for failure in knowledge.failures.values():
        failed, passed, in_doubt = (seen[failure.id, it] for it in ("red", "green", "in doubt"))
        red = [versions[name] for name in versions if name in failed]
        green = [versions[name] for name in versions if name in passed - failed - in_doubt]
        forms = {case.id: case for case in knowledge.cases_of(failure.id) if case.fails_on}
        own = [boundary for boundary in knowledge.boundaries if boundary.case in forms]
        for probe in (probe for each in own for probe in (each.before, each.after)):
            if probe.state == "bad":
                red.append(probe.stack)
            elif len({describe(case.fails_on) for case in forms.values()}) == 1:
                green.append(probe.stack)  # Only one form was bisected.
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
