"""What several commands do alike."""

import argparse
import sys
from collections.abc import Callable

import msgspec

from torchmatrix.files import to_json
from torchmatrix.install.cache.entries import Cache
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.releases.index_settings import read_settings
from torchmatrix_probe.redaction import Redactor, without_secrets


def tell(text: str) -> None:
    """Print a line on stderr, with its secrets removed."""
    sys.stderr.write(f"{without_secrets(text)}\n")  # In one piece, since threads call this too.


def toolbox(arguments: argparse.Namespace, progress: Callable[[str], None] = tell) -> Toolbox:
    """Make the installers' tools from the user's settings and the command's flags."""
    settings = read_settings(arguments.offline)
    return Toolbox(settings, Cache.of_this_user(), progress, arguments.disk_budget)


def print_json(document: object) -> None:
    """Write one JSON document to stdout, with its secrets removed."""
    sys.stdout.buffer.write(to_json(Redactor().document(msgspec.to_builtins(document))))
    sys.stdout.flush()
