"""torchmatrix init."""

import argparse
from pathlib import Path


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", type=Path, default=Path(), metavar="PATH", help="default: this folder")
    add("--source", metavar="URL", help="where the workflow gets torchmatrix: https or git+https")
    kind = parser.add_mutually_exclusive_group().add_argument
    purpose = "test the declared range of torch (default: as the project's files suggest)"
    kind("--library", action="store_const", const=True, help=purpose)
    purpose = "test the project's pins and the next step up"
    kind("--application", dest="library", action="store_const", const=False, help=purpose)
    purpose = "also run on your GPU runners, and fail a night with no GPU (default: no GPU)"
    add("--gpu", action=argparse.BooleanOptionalAction, help=purpose)
    add("--cpu-builds", action="store_true", help="take CPU builds from PyTorch's own index")


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.errors import InputError
    from torchmatrix.nightly.first_matrix import Build
    from torchmatrix.nightly.init import InitOptions, init
    from torchmatrix_probe.redaction import printable

    def say(text: str) -> None:
        print(printable(text))

    if arguments.gpu and arguments.cpu_builds:
        raise InputError("a CPU build cannot use a GPU; leave out --gpu or --cpu-builds")
    build: Build = "gpu" if arguments.gpu else "cpu" if arguments.cpu_builds else None
    init(arguments.path, InitOptions(arguments.source, arguments.library, build), say)
    return 0
