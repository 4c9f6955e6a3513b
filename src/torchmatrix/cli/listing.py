"""torchmatrix list, and torchmatrix cases."""

import argparse
from typing import Any

from torchmatrix.catalogue import bundled
from torchmatrix.cli.shared import print_json, toolbox
from torchmatrix.install.planning import Planner
from torchmatrix.matrix.model import Stack
from torchmatrix_probe.redaction import without_secrets


def list_stacks(arguments: argparse.Namespace) -> int:
    stacks = Planner(arguments.matrix, toolbox(arguments)).stacks()
    if arguments.json:
        print_json({"stacks": [_as_json(stack) for stack in stacks]})
        return 0
    width = max(len(stack.name) for stack in stacks)
    for stack in stacks:
        print(f"{stack.name:<{width}}  {without_secrets(stack.summary)}")
    return 0


def list_cases(arguments: argparse.Namespace) -> int:
    from torchmatrix.catalogue.folders import read_folder
    from torchmatrix.evidence.catalogue_summary import describe_failures
    from torchmatrix.results.boundaries import read_boundaries
    from torchmatrix.results.store import read_run

    cases = read_folder(bundled.CASES).cases
    published = read_run(bundled.PUBLISHED_RUN) if bundled.PUBLISHED_RUN.exists() else None
    boundaries = read_boundaries(bundled.BOUNDARIES)
    failures = describe_failures(cases, published, boundaries)
    others = [case.to_json() for case in cases if not case.failure]
    if arguments.json:
        print_json({"failures": failures, "health": others})
        return 0
    groups = [(_heading(each), each["cases"]) for each in failures]
    width = max(len(case.id) for case in cases)
    for heading, rows in (*groups, ("Expected to pass everywhere", others)):
        print(heading)
        for row in rows:
            print(
                f"  {row['id']:<{width}}  {'Workaround. ' * bool(row['workaround'])}{row['title']}"
            )
    return 0


def _heading(failure: dict[str, Any]) -> str:
    lines = [f"{failure['title']} ({failure['evidence']})", *map(str, failure["boundaries"])]
    moves = [f"move to {' or '.join(failure['move'])}"] if failure["move"] else []
    return "\n  ".join([*lines, *moves])


def _as_json(stack: Stack) -> dict[str, object]:
    return {
        "name": stack.name,
        "pins": stack.pins_as_text,
        "as_of": stack.as_of,
        "interpreter": str(stack.interpreter) if stack.interpreter else None,
        "stand_in": stack.stand_in,
        "required": stack.required,
    }
