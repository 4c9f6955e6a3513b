"""torchmatrix cases."""

import argparse
from typing import Any

from torchmatrix.cli.flags import add_json
from torchmatrix.cli.shared import print_json
from torchmatrix.evidence.catalogue_summary import describe_failures
from torchmatrix.evidence.judging import describe, pins_that_matter
from torchmatrix.evidence.knowledge import Knowledge, bundled_knowledge
from torchmatrix_probe.records.cases import Case


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    """List the known failures with their cases, and then the health cases."""
    knowledge = bundled_knowledge()
    cases, failures = knowledge.cases, describe_failures(knowledge)
    others = [case.to_json() for case in cases if not case.failure]
    if arguments.json:
        print_json({"failures": failures, "health": others})
        return 0
    groups = [(_heading(each, knowledge), each["cases"]) for each in failures]
    width = max(len(case.id) for case in cases)
    for heading, rows in (*groups, ("Expected to pass everywhere", others)):
        print(heading)
        for row in rows:
            kind = "Workaround. " if row["workaround"] else ""
            print(f"  {row['id']:<{width}}  {kind}{row['title']}")
    return 0


def _heading(failure: dict[str, Any], knowledge: Knowledge) -> str:
    """Each form has its own versions, and a boundary holds beside the pins that it was found on."""
    lines = [f"{failure['title']} ({failure['evidence']})"]
    forms: dict[str, list[Case]] = {}
    for case in (case for case in knowledge.cases_of(failure["id"]) if case.fails_on):
        forms.setdefault(describe(case.fails_on), []).append(case)
    for affected, cases in forms.items():
        lines.append(f"{f'{cases[0].id} ' if len(forms) > 1 else ''}fails on {affected}")
        for each in failure["boundaries"]:
            if each.case in {case.id for case in cases}:
                held = each.after.stack
                others = [it for it in pins_that_matter(cases[0]) if it != each.package]
                beside = ", ".join(f"{name} {held[name]}" for name in others if name in held)
                lines.append(f"{each} (with {beside})" if beside else str(each))
    moves = [f"move to {' or '.join(failure['move'])}"] if failure["move"] else []
    return "\n  ".join([*lines, *moves])
