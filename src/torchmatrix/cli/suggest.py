"""torchmatrix suggest."""

import argparse
from dataclasses import replace
from pathlib import Path

from torchmatrix.cli.check import add_project_flags, request_from, tools_for
from torchmatrix.cli.flags import add_json, release_range
from torchmatrix.errors import InputError

# By flag, its name among the arguments.
_FOR_A_GPU = {f"--{it}": it for it in ("gpu", "driver", "python", "uv")} | {"--with": "packages"}
_FOR_A_PROJECT = {"--from": "start"} | {
    f"--{it}": it
    for it in (
        "package",
        "fix",
        "range",
        "constraints",
        "tests",
        "command",
        "setup",
        "share",
        "accept",
        "checkpoint",
    )
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `suggest`."""
    add = parser.add_argument
    add_project_flags(parser, needs_a_path=False)
    asked = parser.add_mutually_exclusive_group()
    purpose = "find the newest and oldest working release of this package (default: torch)"
    asked.add_argument("--package", metavar="NAME", help=purpose)
    asked.add_argument("--fix", metavar="ID", help="find the smallest move that ends this failure")
    add("--range", default="", metavar="RANGE", help="only these releases, such as '>=2.0,<2.6'")
    purpose = "write the pins of the newest stack, or of the fix, there"
    add("--constraints", type=Path, metavar="FILE", help=purpose)
    add_json(parser)
    add = parser.add_argument_group("with no PATH: what to install on a GPU").add_argument
    purpose = "such as 'RTX 5090', A100 or 8.6 (default: this machine's)"
    add("--gpu", metavar="NAME", help=purpose)
    add("--driver", metavar="VERSION", help="such as 570 or 535.104.05 (default: this machine's)")
    add("--python", metavar="VERSION", help="default: the one nearest to 3.12 that fits")
    purpose = "packages to install beside torch, each with a version or a range if you like"
    add("--with", dest="packages", action="extend", nargs="+", metavar="PACKAGE", help=purpose)
    add("--uv", action="store_true", default=None, help="write the command for uv, not pip")


def main(arguments: argparse.Namespace) -> int:
    """Suggest pins for a project, or with no project a stack for a GPU."""
    foreign = _FOR_A_GPU if arguments.path else _FOR_A_PROJECT
    for flag in (flag for flag, name in foreign.items() if getattr(arguments, name, None)):
        if arguments.path:
            raise InputError(f"{flag} is for a new environment, with no project; leave out PATH")
        raise InputError(f"{flag} is for a project; give its PATH, such as '.'")
    return _for_a_project(arguments) if arguments.path else _for_a_gpu(arguments)


def _for_a_gpu(arguments: argparse.Namespace) -> int:
    from torchmatrix.check.install_request import read_install_request
    from torchmatrix.check.output.install_text import of_advice
    from torchmatrix.check.suggest_install import suggest_install
    from torchmatrix.cli.progress import terminal_progress
    from torchmatrix.cli.shared import print_json

    request = replace(
        read_install_request(
            arguments.gpu, arguments.driver, arguments.python, arguments.packages or ()
        ),
        runs=not arguments.no_run,
        uses_uv=bool(arguments.uv),
        cases=arguments.cases,
        timeout=arguments.timeout,
        fresh=arguments.fresh,
    )
    with terminal_progress() as progress:
        advice = suggest_install(request, progress.toolbox(arguments))
    if arguments.json:
        print_json(advice)
    else:
        print(of_advice(advice), end="", flush=True)
    return advice.exit_code


def _for_a_project(arguments: argparse.Namespace) -> int:
    """Search for pins, print them and write the constraints if they were asked for."""
    from torchmatrix.check.output import text as check_text
    from torchmatrix.check.output.json_document import as_json
    from torchmatrix.check.suggest import suggest_pins
    from torchmatrix_probe.records.cases import canonical_name

    with tools_for(arguments) as tools:
        found = suggest_pins(
            request_from(arguments),
            tools,
            package=canonical_name(arguments.package or "torch"),
            specifier=release_range(arguments),
            fix=arguments.fix,
            output=arguments.constraints,
        )
    print(as_json(found) if arguments.json else check_text.of_suggestion(found), end="", flush=True)
    if arguments.constraints and found.stacks:
        arguments.constraints.write_text(check_text.constraints(found.stacks[0]), "utf-8")
    return found.exit_code
