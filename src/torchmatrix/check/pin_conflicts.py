"""Pins that cannot go together, as findings that say which of them to change."""

from collections.abc import Iterator

from torchmatrix.check.forecast import Forecast, only_lacks_a_wheel
from torchmatrix.check.model import UNINSTALLABLE
from torchmatrix.families import MADE_FOR_ONE_TORCH
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.releases import builds
from torchmatrix.releases.builds import Conflict


def conflicting_pins(found: Forecast) -> Iterator[Finding]:
    """The conflicts that surely keep the candidate from installing or importing."""
    upgrade = found.upgrade
    for each in (each for each in found.conflicts if _is_sure(each, found)):
        needy = builds.release(each.name, each.version)
        fix, *others = list(_ways_out(each, found)) or [""]
        yield Finding(
            UNINSTALLABLE,
            str(each),
            fix,
            "install",
            needy.source if needy else "",
            needy.evidence if needy else "reported",
            other_fixes=tuple(others),
            location=upgrade.place_of(each.name) or upgrade.place_of(each.needs),
        )


def doubtful_pins(found: Forecast) -> Iterator[Unchecked]:
    """The conflicts that an installer may get round, by compiling or by another release."""
    if any(_is_sure(each, found) for each in found.conflicts):
        return  # The others may well follow from it.
    for each in found.conflicts:
        place = found.upgrade.place_of(each.name)
        if only_lacks_a_wheel(each):
            why = f"{each.name} {each.version} has no wheel for Python {each.has}"
            yield Unchecked("wheels", f"{why}, so it would have to be compiled", location=place)
        else:
            why = f"no known releases fit together: {each}"
            yield Unchecked(f"tied-to[{each.needs}]", why, location=place)


def _is_sure(conflict: Conflict, found: Forecast) -> bool:
    pins = found.stack.pins_as_text
    # For a bare vllm, every release was tried.
    is_any_release = conflict.name in MADE_FOR_ONE_TORCH and conflict.needs == "torch"
    parties = [conflict.needs] if is_any_release else [conflict.name, conflict.needs]
    are_pinned = all(pins.get(name, "any") != "any" for name in parties)
    return are_pinned and not only_lacks_a_wheel(conflict)


def _ways_out(conflict: Conflict, found: Forecast) -> Iterator[str]:
    if conflict.needs == "python":
        torch = found.likely.versions.get("torch", "")
        if (pythons := builds.pythons_of(torch)) and conflict.name != "torch":
            yield f"Change one of them: torch {torch} is for Python {pythons[0]} to {pythons[-1]}."
        return
    pair = {conflict.name: conflict.version, conflict.needs: conflict.has}
    pins = [
        f"{name}=={fitting[-1]}"
        for name in pair
        if conflict.needs != "cuda" and (fitting := builds.fitting(name, pair))
    ]
    if pins:
        yield f"Pin {', or '.join(pins)}."
