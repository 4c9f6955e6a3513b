"""torchmatrix cases."""

import argparse
from typing import Any

from torchmatrix.cli.flags import add_json
from torchmatrix.cli.shared import print_json
from torchmatrix.evidence.catalogue_summary import describe_failures
from torchmatrix.evidence.knowledge import bundled_knowledge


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
    groups = [(_heading(each), each["cases"]) for each in failures]
    width = max(len(case.id) for case in cases)
    for heading, rows in (*groups, ("Expected to pass everywhere", others)):
        print(heading)
        for row in rows:
            kind = "Workaround. " if row["workaround"] else ""
            print(f"  {row['id']:<{width}}  {kind}{row['title']}")
    return 0


def _heading(failure: dict[str, Any]) -> str:
    lines = [f"{failure['title']} ({failure['evidence']})", *map(str, failure["boundaries"])]
    moves = [f"move to {' or '.join(failure['move'])}"] if failure["move"] else []
    return "\n  ".join([*lines, *moves])
