"""torchmatrix cache."""

from __future__ import annotations

import argparse
from datetime import datetime
from typing import TYPE_CHECKING

from torchmatrix.cli.flags import add_json, size
from torchmatrix.errors import InputError

if TYPE_CHECKING:
    from torchmatrix.install.cache.budget import Usage


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["show", "clean"], default="show")
    parser.add_argument("--keep", type=size, metavar="SIZE", help="clean down to this size only")
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.cli.shared import print_json
    from torchmatrix.install.cache.budget import Usage, format_size
    from torchmatrix.install.cache.entries import Cache

    if arguments.keep is not None and arguments.action != "clean":
        raise InputError("--keep goes with 'torchmatrix cache clean'")
    own = Cache.of_this_user()
    usage = Usage(own)
    if arguments.action == "clean":
        _clean(usage, arguments.keep)
    rows = [
        {
            "name": f"{entry.kind}/{entry.path.name}",
            "bytes": usage.size_of(entry),
            "last_used": datetime.fromtimestamp(entry.last_used).isoformat(" ", "minutes"),
        }
        for entry in usage.entries
    ]
    if arguments.json:
        print_json({"path": str(own.root), "bytes": usage.total, "entries": rows})
        return 0
    for row, entry in zip(rows, usage.entries, strict=True):
        print(f"{format_size(usage.size_of(entry)):>8}  {row['last_used']}  {row['name']}")
    print(f"{format_size(usage.total):>8}  in {own.root}, with shared files counted once")
    return 0


def _clean(usage: Usage, keep: int | None) -> None:
    from torchmatrix.cli.shared import tell
    from torchmatrix.install.cache.budget import format_size

    before = usage.total
    for entry in usage.entries:
        if (keep is None or usage.total > keep) and not usage.remove(entry):
            tell(f"Kept {entry.kind}/{entry.path.name}: a run is using it.")
    tell(f"Freed {format_size(before - usage.total)}.")
