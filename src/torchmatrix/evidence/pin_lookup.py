"""`lookup PINS`: from pins as they are typed to whether they work, and what to install."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torchmatrix.catalogue import bundled
from torchmatrix.errors import InputError
from torchmatrix.evidence.compatibility import (
    Judge,
    Reason,
    Status,
    Versions,
    pins_to_copy,
)
from torchmatrix.evidence.gpu_results import results_for
from torchmatrix.evidence.install_lines import SOURCES, index_options, pip_install
from torchmatrix.evidence.judging import Evidence
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.evidence.nearest_working import working_alternatives
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.matrix.model import Kind, Pin
from torchmatrix.releases import builds
from torchmatrix.versions import cuda_of, cuda_tag, minor, release, within


@dataclass(frozen=True)
class ToInstall:
    """Exact versions, and the command that installs them."""

    status: Status
    pins: Versions
    extra_pins: Sequence[str]
    install: str


@dataclass(frozen=True)
class PinAnswer:
    """Whether some pins work together."""

    status: Status
    evidence: Evidence | None
    # As sentences, and then with their parts.
    reasons: Sequence[str]
    details: Sequence[Reason]
    # The versions that were judged.
    asked: Versions
    # Those, and the releases that the extra pins give.
    pins: Versions
    extra_pins: Sequence[str]
    # None when they are known not to work.
    install: str | None
    python: str | None
    nearest: Sequence[ToInstall]
    # A sentence for each card on which this torch was run. The status is that on a CPU.
    on_gpus: Sequence[str]


def look_up_pins(pins: Mapping[str, Pin], judge: Judge) -> PinAnswer:
    """Judge the newest releases that these pins allow. With no torch among them, one is chosen."""
    versions: dict[str, str] = {}
    # What is stated goes first, so that a range can take the release that goes with it.
    for pin in sorted(pins.values(), key=lambda it: (not _is_stated(it), it.name != "torch")):
        versions[pin.name] = _release_for(pin, versions, judge)
    versions = {name: versions[name] for name in pins}
    if "torch" not in versions:
        versions = {"torch": _best_torch(versions, judge), **versions}
    _refuse_a_build_that_never_was(versions)
    found = judge.compatibility(versions)
    unrun = [it.package for it in found.reasons if it.status == found.status == "unknown"]
    ranges = [
        str(it) for name in unrun for it in judge.inferred_ranges(name, versions[name]).values()
    ]
    ways = working_alternatives(versions, judge, or_unknown=True)
    own = _to_install(found.status, versions, found.extra_pins)
    return PinAnswer(
        found.status,
        found.evidence,
        [*(each.message for each in found.reasons), *ranges, *_too_new(unrun, versions, judge)],
        found.reasons,
        versions,
        own.pins,
        own.extra_pins,
        None if found.status in ("broken", "uninstallable") else own.install,
        minor(versions.get("python") or found.python) or None,
        [_to_install(way.status, way.pins, way.extra_pins) for way in ways],
        list(map(str, results_for(versions, bundled_knowledge().on_gpus))),
    )


def _too_new(unrun: Sequence[str], versions: Versions, judge: Judge) -> list[str]:
    """How old the knowledge is, if the answer is unknown and a release is newer than all it has."""
    for name in versions if unrun else ():
        known = [each.version for each in builds.releases_of(name)] or judge.measured(name)
        if known and release(name, versions[name]) > release(name, known[-1]):
            return [bundled.how_to_update()]
    return []


def _refuse_a_build_that_never_was(versions: Versions) -> None:
    cuda, known = _cuda_among(versions), builds.cudas_of(versions["torch"])
    if known and cuda not in (None, "cpu", *known):
        torch = versions["torch"].partition("+")[0]
        raise InputError(
            f"torch {torch} was not built for CUDA {cuda}, only for {', '.join(known)}"
        )


def _cuda_among(versions: Versions) -> str | None:
    return minor(versions["cuda"]) if "cuda" in versions else cuda_of(versions["torch"])


def _is_stated(pin: Pin) -> bool:
    return pin.kind is Kind.EXACT or pin.name in ("python", "cuda")


def _release_for(pin: Pin, others: Versions, judge: Judge) -> str:
    typed = pin.specifier.removeprefix("==").removesuffix(".*")
    if pin.name in ("python", "cuda"):
        if pin.kind not in (Kind.EXACT, Kind.SERIES) or "." not in typed:
            raise InputError(
                f"'{pin.requirement()}' is not one release; write python==3.12, or cuda==12.4"
            )
        return typed
    indexed = [each.version for each in builds.releases_of(pin.name)]
    if pin.kind is Kind.EXACT and (known := builds.release(pin.name, typed)):
        return typed if "+" in typed else known.version
    allowed = within(pin.specifier, indexed or judge.measured(pin.name))
    if allowed and pin.kind is not Kind.EXACT:
        fitting = (it for it in reversed(allowed) if not builds.conflicts({**others, pin.name: it}))
        return next(fitting, allowed[-1])
    if pin.kind not in (Kind.EXACT, Kind.SERIES):
        example = f"give a version, such as {pin.name}=={(indexed or ['1.0'])[-1]}"
        raise InputError(f"no release of {pin.requirement()} is known; {example}")
    here = release(pin.name, typed)
    older = [each for each in indexed if release(pin.name, each) <= here]
    # A vendor's build, and a release from before or after the index, may well exist.
    if older and older != indexed and typed.replace(".", "").isdigit():
        nearest = f"{older[-1]} and {indexed[len(older)]}"
        raise InputError(f"there is no {pin.name} {typed}; the nearest are {nearest}")
    return typed


def _best_torch(versions: Versions, judge: Judge) -> str:
    """The newest on which these work, or else fail least."""
    order = ("works", "partly", "unknown", "broken", "uninstallable")

    def rank(torch: str) -> int:
        return order.index(
            judge.compatibility({"torch": torch, **versions}, reads_names=False).status
        )

    return min((each.version for each in reversed(builds.releases_of("torch"))), key=rank)


def _to_install(status: Status, versions: Versions, extra_pins: Sequence[str]) -> ToInstall:
    cuda, torch = _cuda_among(versions), builds.release("torch", versions["torch"])
    if torch and torch.cuda == cuda and "+" not in versions["torch"]:
        cuda = None  # PyPI's wheel is that build.
    suffix = f"+{cuda_tag(cuda)}" if cuda else ""
    words = [
        f"{name}=={version}{suffix if name in TORCH_FAMILY and '+' not in version else ''}"
        for name, version in versions.items()
        if name not in ("python", "cuda", *SOURCES)
    ]
    install = pip_install(*words, *extra_pins, *(index_options(cuda) if cuda else ()))
    for name in (name for name in SOURCES if name in versions):
        install += f" && {pip_install('--no-build-isolation', SOURCES[name])}"
    return ToInstall(status, pins_to_copy(versions, extra_pins), extra_pins, install)
