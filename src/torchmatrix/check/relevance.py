"""Whether a project comes to what triggers a known failure, on either side of a move."""

from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.known_failures import TriggerFinder
from torchmatrix.check.uses.comparison import Comparison
from torchmatrix.uses.fitting import CodeSearch
from torchmatrix.uses.triggers import Site, Trigger, is_triggered
from torchmatrix_probe.records.cases import KnownFailure


def trigger_finder(upgrade: Upgrade, uses: Comparison) -> TriggerFinder:
    """A function that finds how the project comes to a known failure, and keeps its answers."""
    scan, search = upgrade.scan, CodeSearch(upgrade.scan)
    sides = {"current": uses.current, "candidate": uses.candidate}
    known: dict[tuple[str, str], Trigger | None] = {}

    def find(failure: KnownFailure, name: str) -> Trigger | None:
        if failure.id == upgrade.focus:
            return Trigger("project", [Site(None, "it was named with --fix")])
        side = sides[name]
        return is_triggered(failure, scan, side, search) if side and scan.files else None

    def trigger_of(failure: KnownFailure, side: str) -> Trigger | None:
        if (failure.id, side) not in known:
            known[failure.id, side] = find(failure, side)
        return known[failure.id, side]

    return trigger_of
