"""torchmatrix merge-gpu."""

import argparse
from pathlib import Path

from torchmatrix import errors


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="what scripts/run_gpu_cases.py wrote")
    add("--map", type=Path, default="reports/published", metavar="DIR", help="default: %(default)s")
    add("--stand-in", action="store_true", help="allow a run on the CPU, in a copy of the map")


def main(arguments: argparse.Namespace) -> int:
    """Merge the file, and say what was added and which verdicts were not expected."""
    from torchmatrix.cli.shared import tell
    from torchmatrix.nightly.merge_gpu import merge_gpu
    from torchmatrix.results.gpus import count_gpu_cells
    from torchmatrix_probe.redaction import without_secrets

    run = merge_gpu(arguments.file, arguments.map, tell, allows_a_stand_in=arguments.stand_in)
    if not run:
        print(f"{arguments.map} has these results already.")
        return errors.NOTHING_TO_ACT_ON
    [stack] = run.stacks
    surprises = [cell for cell in stack.cases if cell.surprise]
    for cell in surprises:
        tell(": ".join(filter(None, ["Not expected", cell.id, cell.verdict, cell.message])))
    added = f"Added verdicts for {count_gpu_cells(run)} of {len(stack.cases)} GPU cases"
    where = f"torch {stack.packages.get('torch')} on {stack.name}"
    print(without_secrets(f"{added} to {arguments.map}: {where}."))
    return errors.FINDING if surprises else errors.NOTHING_TO_ACT_ON
