"""The known failures that stop a whole package, whatever the project's code does with it."""

import re
from collections.abc import Collection

from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.known_failures import Pair
from torchmatrix.evidence.compatibility import is_about_the_pair, stops_every_use
from torchmatrix.evidence.judging import Judgement
from torchmatrix.findings import Finding, Location

# Each has one way in, so what stops that stops every use.
_WHOLE = ("torch", "torchvision", "transformers", "timm")
_WITHOUT_TORCH = re.compile(r"Tokenizer|Config\b|\.logging\b|__version__")


def needed_packages(upgrade: Upgrade) -> dict[str, Location | None]:
    """The packages that the code imports, each with where. With no code, those that it pins."""
    if not upgrade.scan.files:
        return {name: upgrade.place_of(name) for name in _WHOLE if name in upgrade.named}
    imports = upgrade.scan.modules
    return {name: imports[name].location for name in _WHOLE if name in imports}


def failures_of_the_stack(pairs: Collection[Pair], upgrade: Upgrade) -> list[Finding]:
    """What is wrong with the candidate as a whole. It counts even if the current stack has it too.

    A package that cannot be imported or is disabled is a break. A pair of releases that failed
    another health check, such as saving a model, is to review.
    """
    found: dict[str, Finding] = {}
    for package, place in needed_packages(upgrade).items():
        ours = [after for _, after in pairs if after.state == "fails"]
        ours = [each for each in ours if package in each.failure.blocks]
        fatal = [each for each in ours if stops_every_use(each.case, package)]
        partial = [
            each
            for each in ours
            if is_about_the_pair(each.case, package)
            and each.failure.id in upgrade.knowledge.blockers
        ]
        # One cause is enough. Only the first to strike was ever seen to block the health checks.
        fatal.sort(key=lambda each: each.failure.id not in upgrade.knowledge.blockers)
        for each in fatal[:1] or partial:
            is_met = package in each.failure.triggers or needs_torch(package, upgrade)
            finding = _finding(each, place, upgrade, certain=bool(fatal) and is_met)
            found.setdefault(each.failure.id, finding)
    return list(found.values())


def needs_torch(package: str, upgrade: Upgrade) -> bool:
    """False when the code takes only what works with no torch, such as a tokenizer."""
    names = [name for name in upgrade.scan.by_package.get(package, ()) if name != package]
    return not names or not all(map(_WITHOUT_TORCH.search, names))


def _finding(
    judgement: Judgement, place: Location | None, upgrade: Upgrade, *, certain: bool
) -> Finding:
    failure = judgement.failure
    moves = [f"Pin {' or '.join(failure.move)}."] if failure.move else []
    workarounds = [each.text for each in upgrade.knowledge.workarounds(failure.id)]
    fix, *others = [*moves, *workarounds, *failure.advice] or [""]
    return Finding(
        failure.id,
        failure.title,
        fix,
        "known failure",
        judgement.why,
        judgement.evidence,
        other_fixes=tuple(others),
        location=place,
        certain=certain,
        trigger="project",
    )
