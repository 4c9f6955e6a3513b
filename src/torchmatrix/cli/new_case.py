"""torchmatrix new-case."""

import argparse
import shlex
from pathlib import Path


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help="such as my-model-will-not-load")
    add("--package", default="torch", metavar="NAME", help="default: torch")
    add("--cases", type=Path, default=Path("cases"), metavar="DIR", help="default: cases")


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.catalogue import bundled
    from torchmatrix.catalogue.new_case import write_new_case

    case_id, package, folder = arguments.id, arguments.package.lower(), arguments.cases
    file = write_new_case(case_id, package, folder)
    print(f"Wrote {file}. Fill it in, then:")
    print(f"  torchmatrix bisect {case_id} --package {package} --cases {shlex.quote(str(folder))}")
    if folder.resolve().is_relative_to(bundled.CASES):
        print("It counts as reported until 'torchmatrix update-map' has measured it.")
    else:
        print(f"To run it with the catalogue, list {folder} under 'project: cases:' in matrix.yaml")
    return 0
