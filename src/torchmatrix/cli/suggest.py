"""torchmatrix suggest."""

import argparse
from pathlib import Path

from torchmatrix.cli.check import add_project_flags, request_from, tools_for
from torchmatrix.cli.flags import add_json, release_range


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `suggest`."""
    add = parser.add_argument
    add_project_flags(parser)
    asked = parser.add_mutually_exclusive_group()
    purpose = "find the newest and oldest working release of this package (default: torch)"
    asked.add_argument("--package", default="torch", metavar="NAME", help=purpose)
    asked.add_argument("--fix", metavar="ID", help="find the smallest move that ends this failure")
    add("--range", default="", metavar="RANGE", help="only these releases, such as '>=2.0,<2.6'")
    purpose = "write the pins of the newest stack, or of the fix, there"
    add("--constraints", type=Path, metavar="FILE", help=purpose)
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    """Search for pins, print them and write the constraints if they were asked for."""
    from torchmatrix.check.output import text as check_text
    from torchmatrix.check.output.json_document import as_json
    from torchmatrix.check.suggest import suggest_pins
    from torchmatrix_probe.records.cases import canonical_name

    with tools_for(arguments) as tools:
        found = suggest_pins(
            request_from(arguments),
            tools,
            package=canonical_name(arguments.package),
            specifier=release_range(arguments),
            fix=arguments.fix,
            output=arguments.constraints,
        )
    print(as_json(found) if arguments.json else check_text.of_suggestion(found), end="", flush=True)
    if arguments.constraints and found.stacks:
        arguments.constraints.write_text(check_text.constraints(found.stacks[0]), "utf-8")
    return found.exit_code
