"""The nearest versions that work, for versions that do not."""

from dataclasses import dataclass

from torchmatrix.evidence.compatibility import Judge, Status, Versions
from torchmatrix.evidence.estimates import partner_of
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.releases import builds
from torchmatrix.versions import last_of_each_minor, minor, release


@dataclass(frozen=True)
class Alternative:
    """Versions that differ from those asked about in one pin and its partners."""

    status: Status
    moved: Versions
    pins: Versions
    extra_pins: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join(f"{name}=={version}" for name, version in self.moved.items())


def working_alternatives(
    versions: Versions, judge: Judge, *, or_unknown: bool = False
) -> list[Alternative]:
    """For each package that may be at fault, the smallest move that works. torch's comes last.

    With `or_unknown`, versions that fail and have no such move get those not known to fail.
    """
    found = judge.compatibility(versions)
    involved = {name for each in found.reasons if each.status != "works" for name in each.involves}
    names = sorted(involved & versions.keys() - {"python", "cuda"}, key=lambda n: (n == "torch", n))
    # A partner that is itself in the conflict has a move of its own.
    partners = [name for name in TORCH_FAMILY[1:] if name in versions and name not in involved]

    def nearest(name: str, wanted: Status) -> Alternative | None:
        for version in _nearest_first(name, versions[name], judge):
            moved = {name: version}
            for partner in partners if name == "torch" else ():
                moved[partner] = partner_of(version, partner) or versions[partner]
            pins = {**versions, **moved}
            # Reading names is slow, and can only make an answer worse.
            if judge.compatibility(pins, reads_names=False).status == wanted:
                there = judge.compatibility(pins)
                if there.status == wanted:
                    return Alternative(wanted, moved, pins, tuple(there.extra_pins))
        return None

    ways = [way for name in names if (way := nearest(name, "works"))]
    if or_unknown and found.faults and not ways:
        return [way for name in names if (way := nearest(name, "unknown"))]
    return ways


def _nearest_first(name: str, version: str, judge: Judge) -> list[str]:
    """A package's other releases, by how many minors away they are, and then the newest first."""
    indexed = [each.version for each in builds.releases_of(name)] or judge.measured(name)
    # Of another minor only the last patch counts, but an extension may need any patch of torch.
    lasts = indexed if name == "torch" else last_of_each_minor(indexed)
    here = release(name, version)

    def steps(other: str) -> tuple[int, bool]:
        return abs(minors.index(minor(other)) - own), release(name, other) < here

    minors = sorted({*map(minor, indexed), minor(version)}, key=lambda it: release(name, it))
    own = minors.index(minor(version))
    every = [it for it in reversed(indexed) if it in lasts or minor(it) == minor(version)]
    return sorted((each for each in every if each != version), key=steps)
