"""torchmatrix cases."""

import argparse
from typing import Any

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.folders import read_folder
from torchmatrix.cli.flags import add_json
from torchmatrix.cli.shared import print_json
from torchmatrix.evidence.catalogue_summary import describe_failures
from torchmatrix.results.boundaries import read_boundaries
from torchmatrix.results.store import read_run


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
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
