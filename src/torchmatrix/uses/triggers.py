"""The places where a project's own code fits a known failure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from torchmatrix.findings import Location
from torchmatrix.project.code.handlers import is_caught
from torchmatrix.project.code.model import LEFT_NONE, UNBOUND, Scan, Use
from torchmatrix.uses.fitting import CodeSearch, tests_of
from torchmatrix.uses.matching_failures import steps_beyond
from torchmatrix.uses.outcomes import Side, UsesByName
from torchmatrix_probe.records.cases import KnownFailure


class Site(NamedTuple):
    """One place that fits a known failure."""

    location: Location | None
    message: str
    # The record says that such code always fails, and nothing here leaves that open.
    certain: bool = False


@dataclass(frozen=True)
class Trigger:
    """How a project comes to a known failure. `unknown`: its record lists no triggers."""

    how: Literal["project", "unknown"]
    sites: Sequence[Site]


def is_triggered(
    failure: KnownFailure,
    scan: Scan,
    side: Side,
    search: CodeSearch,
    uses: UsesByName | None = None,
) -> Trigger | None:
    """Every place that fits the failure on this side of the move, or None if none does.

    Unless `uses` has it, a use that the lookup has shown to fail is left out, as that is a
    finding already.
    """
    if not failure.triggers:
        return Trigger("unknown", [Site(None, "its record does not say what code triggers it")])
    tests = tests_of(failure, side.facts.versions)
    always_fails = failure.certain or failure.kind == "name-gone"
    lacks_keyword = any(it.place == "keyword" and not it.is_wanted for it in tests)
    sites: dict[Location, Site] = {}
    # A faulty test of a version is a finding of its own, and any other is harmless.
    for name in (it for it in failure.triggers if not it.endswith(".__version__")):
        for command in scan.commands.get(name, ()):
            if all(search.fits(command, test) for test in tests):
                message = f"runs python -m {name}"
                sites[command.location] = Site(command.location, message, always_fails)
        for use in _uses_of(name, failure, side.undecided if uses is None else uses):
            if all(search.fits(use, test) for test in tests):
                is_open = lacks_keyword and not use.lookup.is_complete
                certain = always_fails and not is_open and side.facts.runs(use.guard) is True
                place = use.location.whole_line if use.kind == "import" else use.location
                sites.setdefault(place, Site(use.location, f"uses {use.name}", certain))
    if not sites:
        return None
    surest = max(sites.values(), key=lambda it: it.certain)
    shown = [place for test in tests if test.is_the_site for place in search.places_of(test)]
    message = f"{surest.location} {surest.message}"
    if not shown:
        return Trigger("project", [sites[place] for place in sorted(sites)])
    running = {place: side.facts.runs(scan.guard_at(place)) for place in shown}
    moved = [
        Site(place, message, surest.certain and bool(runs))
        for place, runs in running.items()
        if runs is not False
    ]
    return Trigger("project", moved) if moved else None


def _uses_of(name: str, failure: KnownFailure, among: UsesByName) -> Iterator[Use]:
    stops_imports = failure.kind == "name-gone" or bool(failure.blocks)
    for spelling, uses in among.get(name.partition(".")[0], {}).items():
        if (beyond := steps_beyond(spelling, name)) is None:
            continue
        for use in uses:
            written = use.name.count(".") + 1
            is_imported = stops_imports and written - beyond <= use.lookup.imported
            if use.kind == "assignment" or (use.followed and (beyond or is_imported)):
                continue
            # The import counts, and what follows does only where a `try` hides the import.
            is_left_without = UNBOUND in use.guard.tests or LEFT_NONE in use.guard.tests
            is_meant = (
                use.kind == "import" or is_left_without if is_imported else use.kind != "import"
            )
            if is_meant and not _is_handled(use, name, failure):
                yield use


def _is_handled(use: Use, name: str, failure: KnownFailure) -> bool:
    """Whether the project catches the error. It cannot catch a change of behaviour."""
    parent, _, last = name.rpartition(".")
    is_the_missing_name = failure.matches(f"module '{parent}' has no attribute '{last}'")
    if "No module named" in failure.signature:
        error = "ModuleNotFoundError"
    elif "cannot import" in failure.signature or (is_the_missing_name and use.kind == "import"):
        error = "ImportError"
    elif failure.kind == "name-gone" or "has no attribute" in failure.signature:
        error = "AttributeError"
    elif failure.certain:
        error = "TypeError" if "argument" in failure.signature else "RuntimeError"
    else:
        return False
    return is_caught(error, use.guard.catches)
