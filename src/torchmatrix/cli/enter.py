"""torchmatrix shell, and torchmatrix exec."""

import argparse
import os
import signal
import subprocess
from collections.abc import Sequence

from torchmatrix.cli.shared import tell, toolbox
from torchmatrix.errors import InputError
from torchmatrix.install.enter import Inside, entered
from torchmatrix.install.planning import Planner


def shell(arguments: argparse.Namespace) -> int:
    program = os.environ.get("SHELL") or "/bin/sh"
    # A start-up file would put conda's or pyenv's python back in front of the stack's.
    options = {"bash": ["--norc"], "zsh": ["--no-rcs"], "fish": ["--no-config"]}
    return _run_inside(arguments, [program, *options.get(os.path.basename(program), [])])


def execute(arguments: argparse.Namespace) -> int:
    return _run_inside(arguments, arguments.command)


def _run_inside(arguments: argparse.Namespace, command: Sequence[str]) -> int:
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
