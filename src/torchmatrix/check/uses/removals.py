"""Removed names that a record about another package mentions, as np.float in detectron2's.

A project's own use of one is a plain finding, and has nothing to do with that package.
"""

from collections.abc import Iterator
from typing import NamedTuple

from torchmatrix.check.model import at_use
from torchmatrix.check.uses.evaluation import Unknown
from torchmatrix.check.uses.guard_evaluation import VersionFacts
from torchmatrix.findings import Finding
from torchmatrix.project.code.handlers import is_caught
from torchmatrix.project.code.model import Scan
from torchmatrix.versions import within


class Removal(NamedTuple):
    """A name that some versions of a distribution lack."""

    distribution: str
    # The versions that lack it, as its record's cases have them.
    missing_in: str
    replacement: str


REMOVALS = {
    "numpy.bool": Removal("numpy", ">=1.24,<2", "Use `bool`."),
    "numpy.int": Removal("numpy", ">=1.24", "Use `int`."),
    "numpy.float": Removal("numpy", ">=1.24", "Use `float`."),
    "PIL.Image.LINEAR": Removal("pillow", ">=10", "Use `Image.BILINEAR`."),
    "PIL.Image.ANTIALIAS": Removal("pillow", ">=10", "Use `Image.LANCZOS`."),
    "huggingface_hub.HfFolder": Removal("huggingface-hub", ">=1", "Use `get_token` and `login`."),
    "pkg_resources.packaging": Removal("setuptools", ">=70,<71", "Use `import packaging`."),
    "pkg_resources": Removal(
        "setuptools", ">=82", "Use `importlib.metadata`, `importlib.resources` or `packaging`."
    ),
}


def findings(scan: Scan, current: VersionFacts, candidate: VersionFacts) -> Iterator[Finding]:
    """The uses of names that the move removes. One that the project patches is left to a run."""
    for name, removal in REMOVALS.items():
        if not _lacks(candidate, removal) or _lacks(current, removal):
            continue
        by_name = scan.by_package.get(name.partition(".")[0], {})
        uses = [it for used in by_name if f"{used}.".startswith(f"{name}.") for it in by_name[used]]
        depth = name.count(".") + 1
        for use in () if any(it.kind == "assignment" for it in uses) else uses:
            is_imported = depth <= use.lookup.imported
            error = "ModuleNotFoundError" if depth == 1 else "ImportError"
            if use.kind == "test" or (is_imported and use.kind != "import"):
                continue
            if is_caught(error if is_imported else "AttributeError", use.guard.catches):
                continue
            if candidate.runs(use.guard):
                message = f"{name} does not exist in {removal.distribution} {removal.missing_in}"
                yield at_use(
                    use.location, f"name-gone[{name}]", message, removal.replacement, "inferred"
                )


def _lacks(side: VersionFacts, removal: Removal) -> bool:
    try:
        return bool(within(removal.missing_in, [side.version_of(removal.distribution)]))
    except Unknown:
        return False
