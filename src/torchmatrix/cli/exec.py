"""torchmatrix exec."""

from __future__ import annotations

import argparse
import signal
import subprocess
from collections.abc import Sequence
from typing import TYPE_CHECKING

from torchmatrix.cli.flags import add_install_options, add_matrix
from torchmatrix.errors import InputError

if TYPE_CHECKING:
    from torchmatrix.install.enter import Inside


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_stack_flags(parser)
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="put -- before it")


def main(arguments: argparse.Namespace) -> int:
    return run_inside(arguments, arguments.command)


def run_inside(arguments: argparse.Namespace, command: Sequence[str]) -> int:
    """Run a command in a private copy of the stack's environment, and return its status."""
    from torchmatrix.cli.shared import tell, toolbox
    from torchmatrix.install.enter import entered
    from torchmatrix.install.planning import Planner

    planner = Planner(arguments.matrix, toolbox(arguments))
    [stack] = planner.stacks([arguments.stack])
    with entered(stack, planner, with_set_up=not arguments.no_setup) as inside:
        tell(f"Inside {stack.name} ({stack.summary}). What you install lasts until you leave.")
        if inside.project_copy:
            tell("The working directory is a copy of the project, so edits there are not kept.")
        return _wait_for(command, inside, f"({stack.name}) $ ")


def _wait_for(command: Sequence[str], inside: Inside, prompt: str) -> int:
    try:
        process = subprocess.Popen(
            command, env=inside.variables | {"PS1": prompt}, cwd=inside.project_copy
        )
    except OSError as error:
        raise InputError(f"cannot run '{command[0]}': {error.strerror}") from None
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the command's to handle.
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    status = process.wait()
    return status if status >= 0 else 128 - status


def add_stack_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `exec` and `shell` share."""
    add_matrix(parser)
    add_install_options(parser)
    parser.add_argument("--no-setup", action="store_true", help="skip the project's set-up")
    parser.add_argument("stack", metavar="STACK")
