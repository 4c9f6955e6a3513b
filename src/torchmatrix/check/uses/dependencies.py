"""Pinned packages that the project's code does not import, and that the move keeps from loading."""

from collections.abc import Iterator

from torchmatrix.findings import Finding
from torchmatrix.project.code.distributions import likely_distributions
from torchmatrix.project.code.model import Scan
from torchmatrix.releases.names.packages import PACKAGES
from torchmatrix.uses.across_releases import AcrossReleases
from torchmatrix.uses.indexed import Releases

# Importing these packages loads next to nothing. With no code to go by, these stand for its uses.
_ENTRY_POINTS = {
    "transformers": ("PreTrainedModel", "pipeline", "Trainer"),
    "diffusers": ("DiffusionPipeline", "ModelMixin"),
}


def broken_dependencies(
    scan: Scan, current: Releases | None, candidate: Releases
) -> Iterator[Finding]:
    """Each such package that needs a name which another one lacks on the candidate.

    It is to review, unless no code was given and the whole package fails.
    """
    index = AcrossReleases(candidate.names, candidate.versions)
    imported = {name for module in scan.modules for name in likely_distributions(module)}
    pinned = candidate.versions.keys() - {*candidate.guessed, *imported}
    for package in sorted(pinned & PACKAGES.keys()):
        top = PACKAGES[package].top_level
        entries = [(top, name) for name in _ENTRY_POINTS.get(top, ()) if not scan.files]
        for route in [(top,), *entries]:
            failure = candidate.import_failure(route)
            if failure and not (current and current.import_failure(route)):
                name = ".".join(route)
                yield Finding(
                    f"import-fails[{name}]",
                    f"{name} does not import: {failure.error}",
                    index.versions_with(failure.lacks, top),
                    kind="install",
                    evidence="inferred",
                    certain=name == top and not scan.files,
                )
                break
