"""torchmatrix shell."""

import argparse
import os

from torchmatrix.cli.exec import add_stack_flags, run_inside


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_stack_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    program = os.environ.get("SHELL") or "/bin/sh"
    # A start-up file would put conda's or pyenv's python back in front of the stack's.
    options = {"bash": ["--norc"], "zsh": ["--no-rcs"], "fish": ["--no-config"]}
    return run_inside(arguments, [program, *options.get(os.path.basename(program), [])])
