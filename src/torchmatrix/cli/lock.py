"""torchmatrix lock."""

import argparse

from torchmatrix.cli.flags import add_install_options, add_matrix, add_stacks
from torchmatrix.errors import InputError


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_matrix(parser)
    add_stacks(parser)
    parser.add_argument("--upgrade", action="store_true", help="resolve again, and show what moved")
    add_install_options(parser)


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.cli.shared import tell, toolbox
    from torchmatrix.install.lock_matrix import lock_matrix
    from torchmatrix.install.planning import Planner
    from torchmatrix_probe.redaction import without_secrets

    if arguments.upgrade and arguments.offline:
        raise InputError("--upgrade asks the index what is new, so it cannot be --offline")
    planner = Planner(arguments.matrix, toolbox(arguments), upgrade=arguments.upgrade)
    outcome = lock_matrix(planner, arguments.stack)
    for name, locked in outcome.locked.items():
        moves = outcome.moves.get(name)
        new = f"locked {len(locked.versions)} packages on Python {locked.python}"
        print(f"{name}: {new if moves is None else 'moved' if moves else 'unchanged'}")
        for move in moves or ():
            print(f"  {without_secrets(str(move))}")
    for name, reason in outcome.dropped.items():
        tell(f"{name}: dropped: {reason}")
    for name, error in outcome.problems.items():
        tell(f"{name}: not locked: {error.message}")
    print(f"Wrote {planner.lock_path}")
    return max((error.exit_code for error in outcome.problems.values()), default=0)
