"""Whether a project comes to what triggers a known failure, as far as could be seen."""

from collections.abc import Iterable, Mapping

from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.known_failures import TriggerFinder
from torchmatrix.check.uses.dependencies import LoadedModules
from torchmatrix.check.uses.triggers import Trigger, is_triggered
from torchmatrix.families import LAYERS
from torchmatrix_probe.records.cases import KnownFailure

# These use none of the above.
_APART = {
    "cv2", "h5py", "matplotlib", "nltk", "numpy", "packaging", "pandas", "PIL", "pycocotools",
    "requests", "scipy", "seaborn", "setuptools", "skimage", "sklearn", "tabulate", "tqdm", "yaml",
}  # fmt: skip


def trigger_finder(
    upgrade: Upgrade,
    before: Mapping[str, str],
    after: Mapping[str, str],
    reached: LoadedModules | None,
) -> TriggerFinder:
    """A function that finds how the project comes to a known failure, and keeps its answers."""
    versions = {"current": before, "candidate": after}
    known: dict[tuple[str, str], Trigger | None] = {}

    def trigger_of(failure: KnownFailure, side: str) -> Trigger | None:
        if (failure.id, side) not in known:
            known[failure.id, side] = _find_trigger(upgrade, failure, versions[side], reached)
        return known[failure.id, side]

    return trigger_of


def _find_trigger(
    upgrade: Upgrade,
    failure: KnownFailure,
    versions: Mapping[str, str],
    reached: LoadedModules | None,
) -> Trigger | None:
    scan = upgrade.scan
    if failure.id == upgrade.focus:
        return Trigger("possible", "it was named with --fix")
    if not (scan.files or scan.unread):
        return Trigger("possible", "there is no code to look for its triggers in")
    if not (trigger := is_triggered(failure, scan, reached, versions)):
        return None
    if trigger.how != "unknown" or scan.unread or not failure.triggers:
        return trigger
    suspects = _may_use(reached.unseen if reached else scan.modules, failure)
    for module in (module for module in suspects if module in failure.blocks):
        use = scan.modules[module]
        return Trigger(
            "possible",
            f"imports {module}, which this failure keeps from importing",
            location=use.location,
        )
    listed = ", ".join(suspects[:4]) + (" and more" if suspects[4:] else "")
    return Trigger("unknown", f"{listed} could not be read") if suspects else None


def _may_use(modules: Iterable[str], failure: KnownFailure) -> list[str]:
    """Those that could call a trigger on the project's behalf."""
    owners = {name.partition(".")[0] for name in failure.triggers}
    harmless = {"torch", "numpy"} | (owners & _APART)
    if not owners & {*_APART, "pickle"}:
        lowest = min((LAYERS.index(owner) for owner in owners if owner in LAYERS), default=1)
        harmless |= {*_APART, *LAYERS[: lowest + 1]}
    return [module for module in modules if module not in harmless]
