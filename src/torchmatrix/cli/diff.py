"""torchmatrix diff."""

import argparse
import sys
from pathlib import Path

from torchmatrix.cli.shared import print_json
from torchmatrix.report.changes import difference_lines
from torchmatrix.report.exports import markdown
from torchmatrix.report.public import public_verdicts
from torchmatrix.results.differences import compare
from torchmatrix.results.store import read_run
from torchmatrix_probe.redaction import without_secrets


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, metavar="A", help="the earlier run, or its folder")
    parser.add_argument("after", type=Path, metavar="B", help="the later one")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="write one JSON document to stdout")
    form.add_argument("--markdown", action="store_true", help="write Markdown to stdout")


def main(arguments: argparse.Namespace) -> int:
    """Print what changed between two runs, and exit with 1 if something turned red."""
    # Either may have been published, and the two must then name their stacks and cases alike.
    before, after = (
        public_verdicts(read_run(path)) for path in (arguments.before, arguments.after)
    )
    found = compare(before, after, pair_lone_stacks=True)
    if arguments.json:
        print_json(found)
    elif arguments.markdown:
        sys.stdout.buffer.write(markdown.difference(found).encode())
        sys.stdout.flush()
    else:
        print(without_secrets("\n".join(difference_lines(found))))
    return found.exit_code
