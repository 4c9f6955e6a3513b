"""torchmatrix suggest."""

import argparse
from pathlib import Path

from torchmatrix.check.check_request import read_upgrade
from torchmatrix.check.output import text as check_text
from torchmatrix.check.output.json_document import as_json
from torchmatrix.check.suggest import Suggester
from torchmatrix.check.without_running import check_without_running
from torchmatrix.cli.check import (
    add_project_flags,
    check_outputs,
    examiner_for,
    request_from,
    spare_the_pins,
    write,
)
from torchmatrix.cli.flags import add_json, release_range
from torchmatrix.evidence.estimates import estimate
from torchmatrix.files import redacted
from torchmatrix_probe.records.cases import canonical_name


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_project_flags(parser)
    asked = parser.add_mutually_exclusive_group()
    purpose = "the package whose newest and oldest green release to find (default: torch)"
    asked.add_argument("--package", default="torch", metavar="NAME", help=purpose)
    asked.add_argument("--fix", metavar="ID", help="find the smallest move that ends this failure")
    add("--range", default="", metavar="RANGE", help="only these releases, such as '>=2.0,<2.6'")
    purpose = "write the pins of the newest stack, or of the fix, there"
    add("--constraints", type=Path, metavar="FILE", help=purpose)
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    check_outputs(arguments.constraints)
    within, package = release_range(arguments), canonical_name(arguments.package)
    upgrade = read_upgrade(request_from(arguments), loose_is_oldest=bool(arguments.fix))
    knowledge = upgrade.knowledge
    spare_the_pins(upgrade, arguments.constraints)

    def measured(name: str) -> list[str]:
        return list(knowledge.releases.get(name, {}).values())

    with examiner_for(arguments, upgrade) as examiner:
        if examiner:
            adviser = Suggester(upgrade, examiner.before, examiner.answer, examiner.releases, True)
        else:
            before = estimate(upgrade.current, knowledge).versions
            adviser = Suggester(upgrade, before, check_without_running, measured, False)
        found = adviser.fix(arguments.fix) if arguments.fix else adviser.span(package, within)
    found = redacted(found)
    write(as_json(found) if arguments.json else check_text.of_suggestion(found), None)
    if arguments.constraints and found.stacks:
        write(check_text.constraints(found.stacks[0]), arguments.constraints)
    return found.exit_code
