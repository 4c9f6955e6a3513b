"""Indexed packages that a project needs and whose version nothing states."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from torchmatrix.evidence.estimates import Estimate
from torchmatrix.families import CORE, TORCH_FAMILY
from torchmatrix.findings import Finding
from torchmatrix.matrix.model import Kind, Stack
from torchmatrix.project.code.model import Scan
from torchmatrix.releases import builds
from torchmatrix.releases.names import NameIndex
from torchmatrix.uses.indexed import Releases
from torchmatrix.uses.outcomes import Side
from torchmatrix.versions import release, within

# A repository's main branch is at least as new as any release.
_MAIN_BRANCHES = (None, "", "HEAD", "main", "master")


def installed_today(scan: Scan, stack: Stack, guess: Estimate, names: NameIndex) -> dict[str, str]:
    """The newest release that fits, where the estimate has none or an older one.

    It is given for the packages that the code imports, and for those that they require.
    """
    modules = (it for it in scan.modules if it not in scan.maybe_own)
    imported = list(filter(None, map(names.package_of, modules)))
    needed, known = list(imported), dict(guess.versions)
    for package in needed:  # It grows.
        may_lag = package in imported and package not in (*guess.stated, *CORE, *TORCH_FAMILY)
        if package not in known or may_lag:
            newest = _newest(package, stack, known, names)
            if newest and release(package, newest) > release(package, known.get(package, "0")):
                known[package] = newest
        own = builds.release(package, known[package]) if package in known else None
        if own and package not in TORCH_FAMILY:
            needed += [it for it in own.requires if it not in needed and names.releases(it)]
    return {name: it for name, it in known.items() if it != guess.versions.get(name)}


def _newest(package: str, stack: Stack, known: Mapping[str, str], names: NameIndex) -> str | None:
    pin = stack.pin(package)
    sources = [it for it in stack.sources if it.name == package]
    is_held = any(it.path or it.ref not in _MAIN_BRANCHES for it in sources)
    if is_held or (pin and pin.kind is Kind.URL):
        return None
    beside = {n: v for n, v in known.items() if n in ("torch", "python") or stack.pin(n)}
    is_indexed = bool(builds.releases_of(package))
    allowed = builds.fitting(package, beside) if is_indexed else names.releases(package)
    specifiers = [pin.specifier] if pin else []
    askers = filter(None, (builds.release(*each) for each in known.items()))
    specifiers += [each.requires.get(package, "") for each in askers]
    return next(reversed(within(",".join(filter(None, specifiers)), allowed)), None)


def doubted(
    findings: Iterable[Finding], side: Side, assumed: Mapping[str, str], estimated: Releases
) -> Iterator[Finding]:
    """What fails only on an assumed release is to review, as the user may keep an older one.

    torchaudio is an exception: it has to move with torch.
    """
    at_fault = {}
    for use, outcome in zip(side.uses, side.outcomes, strict=True):
        for name in filter(None, [use.name, outcome.answer.lacks]):
            package = estimated.names.package_of(name.partition(".")[0]) or ""
            is_assumed = package in assumed and package not in TORCH_FAMILY
            if is_assumed and estimated.view.find(name).state != "missing":
                at_fault[use.location] = package
    for each in findings:
        if each.location and each.location in at_fault:
            package = at_fault[each.location]
            why = f"{package} has no exact pin, and an install today gets {assumed[package]}"
            yield replace(each, message=f"{each.message} ({why})", certain=False)
        else:
            yield each
