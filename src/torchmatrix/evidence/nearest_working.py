"""The nearest versions that work, for versions that do not."""

from dataclasses import dataclass

from torchmatrix.evidence.compatibility import Judge, Versions
from torchmatrix.evidence.estimates import partner_of
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.releases import builds
from torchmatrix.versions import minor, release


@dataclass(frozen=True)
class Alternative:
    """Versions that work, and that differ from those asked about in one pin and its partners."""

    moved: Versions
    pins: Versions
    extra_pins: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join(f"{name}=={version}" for name, version in self.moved.items())


def working_alternatives(versions: Versions, judge: Judge) -> list[Alternative]:
    """For each package that may be at fault, the smallest move that works. torch's comes last."""
    found = judge.compatibility(versions)
    involved = {name for each in found.reasons if each.status != "works" for name in each.involves}
    names = sorted(involved & versions.keys() - {"python", "cuda"}, key=lambda n: (n == "torch", n))
    return list(filter(None, (_nearest(name, versions, judge) for name in names)))


def _nearest(name: str, versions: Versions, judge: Judge) -> Alternative | None:
    indexed = [each.version for each in builds.releases_of(name)] or judge.measured(name)
    here = release(name, versions[name])
    # Of another minor, only the last patch is worth moving to.
    lasts = {minor(version): version for version in indexed}.values()
    every = [it for it in indexed if it in lasts or minor(it) == minor(versions[name])]
    newer = [each for each in every if release(name, each) > here]
    older = [each for each in reversed(every) if release(name, each) < here]
    steps = {version: step for side in (newer, older) for step, version in enumerate(side)}
    for version in sorted(steps, key=steps.__getitem__):
        moved = {name: version}
        for partner in (it for it in TORCH_FAMILY[1:] if name == "torch" and it in versions):
            moved[partner] = partner_of(version, partner) or versions[partner]
        pins = {**versions, **moved}
        # Reading names is slow, and can only turn an answer that works into one that does not.
        if judge.compatibility(pins, reads_names=False).status == "works":
            found = judge.compatibility(pins)
            if found.status == "works":
                return Alternative(moved, pins, tuple(found.extra_pins))
    return None
