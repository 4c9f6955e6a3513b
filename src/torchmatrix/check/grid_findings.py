"""What the grid says of a candidate, as far as the project's code uses what fails."""

import re
from collections.abc import Iterator
from dataclasses import replace

from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.model import BEYOND_THE_MAP, Check
from torchmatrix.check.pairing import needs_torch
from torchmatrix.evidence.compatibility import Reason, Versions, bundled_judge
from torchmatrix.evidence.estimates import Estimate
from torchmatrix.evidence.nearest_working import working_alternatives
from torchmatrix.findings import Finding, Location, Unchecked
from torchmatrix.project.code.distributions import likely_distributions
from torchmatrix_probe.records.case_id import CaseId

# For each check that is no import: the names that surely do what it does, and those that may.
_MET_BY = {
    "health-bert-training-step": (r"\.Bert(Model|For)", r"Model|For[A-Z]|\.pipeline|Trainer"),
    "health-bert-save-load": (
        r"Trainer\b",
        r"(Model|For[A-Z]).*\.(save|from)_pretrained|\.pipeline",
    ),
    "health-gpt2-generate": (r"\.generate\b", r"CausalLM|LMHead|Seq2Seq|Generation|\.pipeline"),
    "llama": (r"\.Llama(Model|For)", r"AutoModelForCausalLM"),
    "vision": (r"\.ViT(Model|For)", r"AutoModelForImage"),
    "bin-weights": (None, r"(Model|For[A-Z]).*\.from_pretrained"),
    "pipeline": (r"\.pipelines?\b", None),
    "trainer": (r"Trainer\b", None),
    "health-faster-rcnn-training-step": (r"(?i)faster_?rcnn", r"\.models\.detection"),
    "diffusers-stable-diffusion": (r"\.StableDiffusion", r"Pipeline"),
}
_IS_AN_IMPORT = re.compile(r"\bimport\b")
# Each has releases that stop working on a later torch, and that no name gives away.
_WORTH_SAYING = ("transformers", "timm")


def add_what_the_grid_says(
    check: Check, upgrade: Upgrade, before: Estimate, after: Estimate
) -> None:
    """Add the checks that failed on the candidate's releases, and what the grid leaves open."""
    judge, modules = bundled_judge(), _modules_by_package(upgrade)
    packages = {name for name in modules if judge.measured(name) or name in _WORTH_SAYING}
    # It is as good as imported when a package that is imported uses it.
    is_met = "transformers" in after.stated and any(map(judge.uses_transformers, packages))
    packages |= {"transformers"} if is_met else set()
    versions = _versions(after, packages)
    # What the names tell has been looked up for the project's own imports.
    reasons = judge.compatibility(versions, reads_names=False).reasons
    old = judge.failed_checks(before.versions) if upgrade.knows_current else []
    failed_before = {(each.package, name) for each, _ in old for name in each.checks}
    for reason in reasons:
        if not reason.checks:
            _add_doubt(check, reason, versions, upgrade, is_used=reason.package in packages)
        elif reason.package in packages and not _is_told_by_its_record(reason, check):
            is_stated = {"torch", reason.package} <= after.stated
            graded = reason if is_stated else replace(reason, evidence="inferred")
            is_old = {(reason.package, name) for name in reason.checks} <= failed_before
            for place, is_sure in _where_it_is_met(reason, modules.get(reason.package), upgrade):
                is_fatal = is_sure and reason.status == "broken"
                found = check.existing if is_old and not is_fatal else check.breaks
                found.append(_finding(graded, versions, place, certain=is_sure))


def _is_told_by_its_record(reason: Reason, check: Check) -> bool:
    """A record knows better which code meets it, but cannot excuse a core that fails."""
    folded = check.folded if reason.status == "partly" else []
    ids = [each.id for each in (*check.breaks, *check.existing, *folded)]
    ids += [each.what for each in check.unchecked]
    return any(CaseId.parse(each).failure == reason.failure for each in ids)


def _finding(
    reason: Reason, versions: Versions, place: Location | None, *, certain: bool
) -> Finding:
    ways = working_alternatives(versions, bundled_judge())
    return Finding(
        reason.failure or f"fails-together[{reason.package}]",
        reason.message,
        f"Pin {', or '.join(map(str, ways))}." if ways else "",
        "known failure",
        reason.error,
        reason.evidence,
        location=place,
        certain=certain,
        trigger="project",
    )


def _add_doubt(
    check: Check, reason: Reason, versions: Versions, upgrade: Upgrade, *, is_used: bool
) -> None:
    name, place = reason.package, upgrade.place_of(reason.package)
    if reason.status == "unknown" and name in _WORTH_SAYING:
        if _fails_at_its_import(name, check, upgrade):
            return
        what = f"whether {name} {versions[name]} works with torch {versions.get('torch')}"
        # Many measured pairs are broken, so an unmeasured one is not called safe.
        is_settled = check.sure_breaks or _is_doubted(name, check)
        if name == "transformers" and not is_settled:
            why = f"only a run can tell {what}: the pair was not measured"
            check.unchecked.append(Unchecked(f"unmeasured[{name}]", why, location=place))
        else:
            check.not_checked.append(what)
    elif reason.status == "unknown" and not is_used and name != "torch":
        check.unchecked.append(Unchecked(f"extra-pin[{name}]", reason.message, location=place))
    elif reason.status == "uninstallable" and name == "transformers" and not check.sure_breaks:
        check.unchecked.append(Unchecked("wheels", reason.message, location=place))


def _is_doubted(name: str, check: Check) -> bool:
    """Whether an unchecked item says already that the package is newer than what is known."""
    return any(each.what == f"{BEYOND_THE_MAP}[{name}]" for each in check.unchecked)


def _fails_at_its_import(module: str, check: Check, upgrade: Upgrade) -> bool:
    """Whether every import of the module is a break already."""
    failing = {it.location.whole_line for it in check.sure_breaks if it.location}
    uses = (use for same in upgrade.scan.by_package.get(module, {}).values() for use in same)
    imports = {use.location.whole_line for use in uses if use.kind == "import"}
    return bool(imports) and imports <= failing


def _modules_by_package(upgrade: Upgrade) -> dict[str, str]:
    """The packages that the code imports. With no code, those that it pins, with no module."""
    if not upgrade.scan.files:
        return dict.fromkeys(upgrade.named - {"torch"}, "")
    modules = (module for module in upgrade.scan.modules if module != "torch")
    return {likely_distributions(module)[0]: module for module in modules}


def _versions(guess: Estimate, packages: set[str]) -> Versions:
    """Those packages with torch, and the supporting packages that the project states."""
    stated = {name for name in guess.stated if bundled_judge().is_supporting(name)}
    wanted = {"torch", *packages, *stated} - {"python", "cuda"}
    return {name: version for name, version in guess.versions.items() if name in wanted}


def _where_it_is_met(
    reason: Reason, module: str | None, upgrade: Upgrade
) -> Iterator[tuple[Location | None, bool]]:
    """The first place in the code that does what failed, if any, and whether it surely does."""
    stops_the_import = any(map(_IS_AN_IMPORT.search, reason.checks))
    if not module:
        if reason.status == "broken":
            yield upgrade.place_of(reason.package), not upgrade.scan.files
        return
    imported = upgrade.scan.modules[module].location
    if stops_the_import:
        yield imported, needs_torch(module, upgrade)
        return
    uses = [use for use in upgrade.scan.uses if use.lookup.route[0] == module]
    for strength, is_sure in ((0, True), (1, False)):
        patterns = [
            it for name in reason.checks if (it := _MET_BY.get(name, (None, None))[strength])
        ]
        if met := [use for use in uses if any(re.search(it, use.name) for it in patterns)]:
            yield met[0].location, is_sure
            return
    if reason.status == "broken" and needs_torch(module, upgrade):
        yield imported, False
