"""The list of commands, grouped by use.

A command's file has `add_flags(parser)` and `main(arguments)`, which returns the exit code. Only
the file of the command that was typed is imported, so that `--help` and `list` stay quick. For
the sake of `COMMAND --help`, the file imports its feature inside `main`.
"""

import argparse
from collections.abc import Sequence
from importlib import import_module

from torchmatrix_probe import __version__

GROUPS = {
    "Upgrade a project": {
        "check": "say what an upgrade breaks in your project",
        "suggest": "find versions for your project, or what to install on a GPU",
        "bisect": "find the release in which a test starts or stops failing",
    },
    "Diagnose a failure": {
        "explain": "say what went wrong in a log, and how to fix it",
        "doctor": "examine an environment, its machine or a job's ranks",
        "lookup": "say which releases have a name, or whether versions work together",
        "cases": "show the catalogue of known failures",
    },
    "Test a matrix of versions": {
        "list": "show the stacks (sets of versions); installs nothing",
        "run": "install the stacks, run the cases and write the report",
        "lock": "write exact versions and hashes to matrix.lock",
        "shell": "open a shell in a stack's environment",
        "exec": "run a command in a stack's environment",
        "cache": "show the cache, or clean it",
    },
    "Read and publish results": {
        "report": "write a run's page, Markdown, JUnit and badges",
        "publish": "write the report to a folder, with the run and its history",
        "diff": "show what changed between two runs",
    },
    "Run every night, on several machines": {
        "init": "write a matrix, a noxfile and a nightly GitHub workflow",
        "plan": "resolve the stacks once, and split them into shards",
        "merge": "join the runs of shards and machines into one",
        "submit": "run the shards and their merge on Slurm",
        "history": "keep the published folder on a git branch",
        "notify": "open, update or close the GitHub issue about the nightly run",
    },
    "Add to what torchmatrix knows": {
        "knowledge": "say how old this copy's knowledge is, or fetch the published one",
        "night": "index and measure the new releases, and publish the result",
        "propose": "open or update the pull request with a night's results",
        "update-index": "add the releases that the release index lacks",
        "update-grid": "measure the pairs of releases that the grid lacks",
        "update-notes": "write what a new release breaks",
        "new-case": "write a starting file for a known failure",
        "update-map": "measure the cells that the published map lacks, and add them",
        "merge-gpu": "add the results of a GPU host to the published map",
    },
}
_EXIT_CODES = "Exit codes: 0 nothing to act on; 1 a finding; 2 bad input; 3 no answer was reached."


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Read a command line. The result's `handler` is the command's `main`."""
    parser = argparse.ArgumentParser(
        prog="torchmatrix",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        description=_overview(),
        epilog=f"'torchmatrix COMMAND --help' shows a command's options.\n{_EXIT_CODES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"torchmatrix {__version__}")
    commands = parser.add_subparsers(
        prog="torchmatrix", required=True, metavar="COMMAND", help=argparse.SUPPRESS
    )
    typed = next((word for word in argv if not word.startswith("-")), None)
    for group in GROUPS.values():
        for name, purpose in group.items():
            own = commands.add_parser(name, description=purpose, allow_abbrev=False)
            if name == typed:
                file = "listing" if name == "list" else name.replace("-", "_")
                module = import_module(f"torchmatrix.cli.{file}")
                own.set_defaults(handler=module.main, offline=False, disk_budget=None)
                module.add_flags(own)
    return parser.parse_args(argv)


def _overview() -> str:
    lines = ["Measure which versions of torch and the packages around it work together."]
    for use, group in GROUPS.items():
        lines += ["", f"{use}:", *(f"  {name:<14}{purpose}" for name, purpose in group.items())]
    return "\n".join(lines)
