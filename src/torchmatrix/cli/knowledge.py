"""torchmatrix knowledge."""

import argparse

from torchmatrix import errors


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    purpose = "fetch the published knowledge, or reset to the copy that came with torchmatrix"
    add("action", nargs="?", choices=("fetch", "reset"), help=purpose)
    add("source", nargs="?", metavar="URL|FILE", help="the knowledge.zip to fetch")


def main(arguments: argparse.Namespace) -> int:
    """Say how old the knowledge is, fetch the published one, or go back to the bundled one."""
    from torchmatrix.catalogue import bundled

    if not arguments.action:
        from torchmatrix.releases import builds

        folder = bundled.IN_USE
        where = "came with torchmatrix" if folder == bundled.SHIPPED else f"is in {folder.root}"
        known = (builds.releases_of(name) for name in ("torch", "transformers"))
        print(f"The knowledge {where}, and is {bundled.age()}.")
        print(f"Its newest releases are {' and '.join(str(it[-1]) for it in known if it)}.")
        return errors.NOTHING_TO_ACT_ON
    from torchmatrix.nightly.knowledge_fetching import fetch, reset

    if arguments.action == "fetch":
        date, is_new = fetch(arguments.source)
        print(f"{'Fetched' if is_new else 'This copy already has'} the knowledge of {date[:10]}.")
    elif arguments.source:
        raise errors.InputError("reset takes no URL")
    else:
        print("Deleted the fetched knowledge." if reset() else "No knowledge was fetched.")
    return errors.NOTHING_TO_ACT_ON
