"""Which torch and transformers a release may go with, judged by what it declares and imports.

Nothing here is measured. A version outside a range is ruled out; one inside may still fail.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from torchmatrix.errors import TorchmatrixError
from torchmatrix.releases import builds
from torchmatrix.releases.names import NameIndex
from torchmatrix.releases.names.packages import PACKAGES
from torchmatrix.versions import is_same, last_of_each_minor, minor, satisfies

# Takes a package and a version, and gives what that release requires, if it is known.
ReleaseOf = Callable[[str, str], builds.Release | None]
# Importing these packages loads next to nothing, so these names stand for their use.
_ENTRY_POINTS = {
    "transformers": ("PreTrainedModel",),
    "diffusers": ("DiffusionPipeline", "ModelMixin"),
    "trl": ("SFTTrainer",),
}


@dataclass(frozen=True)
class InferredRange:
    """The releases of one package that another's requirements and imports do not rule out."""

    # Such as `peft 0.5.0`.
    asker: str
    # torch or transformers.
    package: str
    # The pip range that the asker requires of it. None when its requirements could not be read.
    declared: str | None
    # The names in it that the asker imports under no `if` or `try`.
    imported: Sequence[str]
    names: NameIndex

    def is_declared(self, version: str) -> bool:
        """Whether the asker's requirements allow this version."""
        return satisfies(self.declared or "", version)

    def excludes(self, version: str) -> str | None:
        """Why this version is ruled out, if it is."""
        if not self.is_declared(version):
            return f"{self.asker} requires {self.package}{self.declared}."
        view = self.names.at({self.package: version})
        for name in self.imported:
            found = view.find(name)
            if found.state == "missing" and not found.is_tentative:
                lacked = ".".join(name.split(".")[: found.at + 1])
                return f"{self.asker} imports {lacked}, which {self.package} {version} lacks."
        return None

    def spans(self) -> list[tuple[str, str]]:
        """The first and last minor of each run of indexed minors that are not ruled out."""
        indexed = self.names.releases(self.package)
        allowed = last_of_each_minor(filter(self.is_declared, indexed))
        runs = groupby(allowed, key=lambda it: self.excludes(it) is None)
        kept = (list(map(minor, run)) for is_in, run in runs if is_in)
        return [(run[0], run[-1]) for run in kept]

    def __str__(self) -> str:
        spans = [first if first == last else f"{first} to {last}" for first, last in self.spans()]
        left = f"{self.package} {', and '.join(spans)}" if spans else f"no indexed {self.package}"
        basis = "imports" if self.declared is None else "requirements and imports"
        return f"Inferred, not run: the {basis} of {self.asker} allow {left}."


def infer_ranges(
    package: str, version: str, names: NameIndex, release_of: ReleaseOf = builds.release
) -> dict[str, InferredRange]:
    """The ranges of torch and transformers, for those of the two that a release asks for.

    A release that is not indexed is read from its wheel, if `names` is online. The result is
    empty when its names cannot be had.
    """

    def is_indexed() -> bool:
        return any(is_same(package, it, version) for it in names.releases(package))

    top = PACKAGES[package].top_level if package in PACKAGES else package.replace("-", "_")
    release = None
    with suppress(TorchmatrixError):
        if names.is_online and not is_indexed():
            names.add(package, version)
        release = release_of(package, version)
    view = names.at({package: version})
    if not (is_indexed() and view.has(top)):
        return {}
    entries = [top, *(f"{top}.{name}" for name in _ENTRY_POINTS.get(package, ()))]
    needed = sorted({name for entry in entries for name in view.needs(entry)})
    requires = release.requires if release else {}
    ranges = {}
    for other in ("torch", "transformers"):
        imported = [name for name in needed if name.partition(".")[0] == other]
        if imported or other in requires:
            declared = requires.get(other, "") if release else None
            ranges[other] = InferredRange(f"{package} {version}", other, declared, imported, names)
    return ranges
