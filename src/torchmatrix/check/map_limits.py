"""What only a run can tell: versions of which the indexes and the published runs say nothing."""

from collections.abc import Iterator
from datetime import date, timedelta

from torchmatrix.catalogue import bundled
from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.forecast import Forecast
from torchmatrix.check.model import BEYOND_THE_MAP, Check
from torchmatrix.check.pairing import needed_packages
from torchmatrix.evidence.estimates import Estimate, exact_versions
from torchmatrix.families import CORE, ON_TORCHS_INTERNALS, leader_of
from torchmatrix.findings import Unchecked
from torchmatrix.matrix.model import Kind
from torchmatrix.project.code.distributions import likely_distributions
from torchmatrix.releases import builds
from torchmatrix.releases.names import View
from torchmatrix.versions import cuda_of, is_same, release

_UNRELEASED = (Kind.PRE, Kind.NIGHTLY, Kind.URL)


def beyond_the_map(moved: Forecast, after: Estimate) -> Iterator[Unchecked]:
    """Note each version that was asked for, or that everything rests on, and is not known."""
    upgrade = moved.upgrade
    core = [name for name in CORE if name in upgrade.present and name in after.versions]
    for name in dict.fromkeys([*upgrade.asked, *core]):
        if name != "cuda" and (why := _why_unknown(name, moved, after)):
            yield Unchecked(f"{BEYOND_THE_MAP}[{name}]", why, location=upgrade.place_of(name))


def _why_unknown(name: str, moved: Forecast, after: Estimate) -> str:
    pin, version = moved.stack.pin(name), after.versions.get(name)
    named = f"{name} {moved.stack.pins_as_text.get(name, version)}"
    is_foreign = pin and "+" in pin.specifier and not cuda_of(pin.specifier)  # Such as for ROCm.
    is_unreleased = name != "python" and (not pin or pin.kind in _UNRELEASED or is_foreign)
    if name in moved.upgrade.asked and is_unreleased:
        return f"only a run can tell what {named} holds"
    measured = list(moved.upgrade.knowledge.releases.get(name, {}).values())
    is_indexed = bool(builds.releases_of(name))
    if not version or not (is_indexed or (measured and name in _judged(moved.upgrade))):
        return f"nothing is known about {named} without a run"
    if is_indexed and not builds.release(name, version):
        is_newer = release(name, version) > release(name, builds.releases_of(name)[-1].version)
        advice = f". {bundled.how_to_update()[:-1]}" if is_newer else ""
        return f"{name} {version} is not a known release{advice}"
    if measured and name in ("python", *CORE):
        oldest, here, newest = (release(name, v) for v in (measured[0], version, measured[-1]))
        if here > newest or here[:2] < oldest[:2]:
            span = f"{measured[0]} to {measured[-1]}"
            return f"{name} {version} is outside the measured releases, {span}"
    return ""


def _judged(upgrade: Upgrade) -> set[str]:
    return {"python", *upgrade.knowledge.packages}


def left_behind(before: Estimate, moved: Forecast, after: Estimate) -> Iterator[Unchecked]:
    """Note the pins that are made for one torch, when the index cannot tell which."""
    torch, exact = after.versions.get("torch", ""), exact_versions(moved.stack)
    if is_same("torch", before.versions.get("torch", ""), torch):
        return
    tied = {name: version for name, version in exact.items() if leader_of(name) == "torch"}
    for name in (name for name in builds.unknown(tied | {"torch": torch}) if name != "torch"):
        why = f"only a run can tell whether {name} {tied[name]} works with torch {torch}"
        yield Unchecked("tied-to[torch]", why, location=moved.upgrade.place_of(name))


def built_on_an_old_torch(
    before: Estimate, moved: Forecast, after: Estimate
) -> Iterator[Unchecked]:
    """Note the exact pins that use torch's private names, when torch moves by over a year."""
    old, new = (builds.release("torch", it.versions.get("torch", "")) for it in (before, after))
    if not (old and old.date and new and new.date):
        return
    if date.fromisoformat(new.date) - date.fromisoformat(old.date) > timedelta(days=365):
        for name, version in exact_versions(moved.stack).items():
            if name in ON_TORCHS_INTERNALS and name not in moved.upgrade.asked:
                why = f"only a run can tell whether {name} {version} works with {new}"
                yield Unchecked("tied-to[torch]", why, location=moved.upgrade.place_of(name))


def add_pins_on_another_python(check: Check, moved: Forecast) -> None:
    """Note the exact pins that are not indexed. It is a doubt when the project's Python moves."""
    python = next((move for move in check.moves if move.name == "python"), None)
    exact = exact_versions(moved.stack)
    kept = [name for name in exact if not builds.release(name, exact[name])]
    if not (kept and python):
        return
    listed = ", ".join(kept[:4]) + (f" and {len(kept) - 4} more" if kept[4:] else "")
    what = f"whether the pins of {listed} install on Python {python.after}"
    if python.cause == "drifted":
        check.not_checked.append(what)
    else:
        check.unchecked.append(Unchecked("wheels", f"only a run can tell {what}"))


def not_looked_up(
    before: Estimate, after: Estimate, upgrade: Upgrade, names: View
) -> Iterator[Unchecked]:
    """Note torch, or a package that was asked to move, when the index does not have its names."""
    imported = {likely_distributions(module)[0]: module for module in upgrade.scan.modules}
    if upgrade.scan.files and needed_packages(upgrade):  # What they need of it is looked up too.
        imported["torch"] = "torch"
    for name in sorted({"torch", *upgrade.asked} & after.versions.keys()):
        version, module = after.versions[name], imported.get(name)
        if module and not names.has(module):
            why = f"the index has no names of {name} {version}, so its uses were not looked up"
            yield Unchecked(f"{BEYOND_THE_MAP}[{name}]", why)
        # Only what the standard library has lost is known, and not what it has gained.
        elif name == "python" and release(name, version) < release(
            name, before.versions.get(name, "")
        ):
            why = f"only a run can tell whether the project uses what Python {version} lacks"
            yield Unchecked("downgrade[python]", why)
