"""`suggest` with no project: what to install on a GPU, and how far each claim was verified."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import Struct
from packaging.specifiers import SpecifierSet

from torchmatrix import errors
from torchmatrix.check.install_request import InstallRequest
from torchmatrix.errors import TorchmatrixError, Uninstallable
from torchmatrix.evidence.compatibility import pins_to_copy
from torchmatrix.evidence.conflicting_demands import Clash, clash_among
from torchmatrix.evidence.gpu_results import GpuResult, results_for
from torchmatrix.evidence.judging import Evidence
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.evidence.stack_choice import Choice, Chooser, Demands, with_package
from torchmatrix.install.locks.model import Lock
from torchmatrix.install.planning import Plan
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Pin, Stack
from torchmatrix.matrix.pins import parse_package
from torchmatrix.releases.builds import BuildIndex, TorchBuild
from torchmatrix.releases.builds.gpus import first_driver
from torchmatrix.releases.builds.reported import kernels_of
from torchmatrix.versions import cuda_tag, last_of_each_minor, minor
from torchmatrix_probe.records import ranges, verdicts
from torchmatrix_probe.runner.contents import has_kernels

# How many torches are tried, when the resolver or the health checks refuse one after another.
_MOST_TRIED = 6
# Of a package that is not indexed, more and more releases are read until one fits: the newest
# ones, and then the last patch of earlier minors.
_NEWEST_READ, _MINORS_READ = 24, 8
_READ_AT_EACH_TRY = (1, 8, _NEWEST_READ + _MINORS_READ)


class Claim(Struct):
    """One thing that a stack has to do, and how that is known."""

    # kernels, driver, resolves, works, health or gpu.
    about: str
    # None when it was not verified.
    evidence: Evidence | None
    message: str
    source: str = ""


class Offer(Struct):
    """One stack to install."""

    # Exact versions, with `python` and `cuda`.
    pins: dict[str, str]
    install: str
    # Every Python that the index of builds allows.
    pythons: list[str]
    claims: list[Claim]
    notes: list[str]


class Advice(Struct):
    """What `suggest` found for a GPU."""

    gpus: dict[str, str]
    driver: str | None
    stacks: list[Offer] = []
    # When nothing fits: the demands that conflict, and why.
    conflict: Clash | None = None
    notes: list[str] = []
    exit_code: int = errors.NOTHING_TO_ACT_ON


def suggest_install(request: InstallRequest, tools: Toolbox) -> Advice:
    """Choose a stack, resolve it, and if the request says so build it and run the health checks."""
    demands = request.demands
    advice = Advice(dict(demands.gpus), demands.driver, notes=list(request.notes))
    chooser = _chooser_for(demands, tools, advice)
    refused: dict[TorchBuild, str] = {}

    def is_left(build: TorchBuild) -> bool:
        return all(minor(build.version) != minor(each.version) for each in refused)

    while len(refused) < _MOST_TRIED and (choices := chooser.stacks(demands, is_left)):
        try:
            advice.stacks, advice.exit_code = _verified(choices, request, chooser, tools, refused)
        except Uninstallable:
            continue
        advice.notes += [
            f"torch {it.version} was passed over: {why}" for it, why in refused.items()
        ]
        return advice
    advice.exit_code = errors.FINDING
    if refused:
        first, why = next(iter(refused.items()))
        asked = [name + span for name, span in demands.packages.items() if name != "torch"]
        advice.conflict = Clash([*asked, f"torch {first.version}"], [why])
    else:
        advice.conflict = clash_among(demands, chooser)
    return advice


def _chooser_for(demands: Demands, tools: Toolbox, advice: Advice) -> Chooser:
    """The bundled index, or that and the newest releases of the packages that it lacks.

    A resolver would take a release from years ago, if the newer ones require another torch.
    """
    chooser = Chooser()
    lacking = {
        name: span
        for name, span in demands.packages.items()
        if not (chooser.index.releases_of(name) or tools.settings.offline)
    }
    for count in _READ_AT_EACH_TRY if lacking else ():
        try:
            with tools.cache.shared("builds") as folder:
                index = BuildIndex(folder, tools.index)
                for name, span in lacking.items():
                    for version in _worth_reading(name, span, tools)[:count]:
                        tools.status(f"reading {name} {version}")
                        index.release(name, version)
                chooser = Chooser(index)
                if chooser.best(demands):
                    break
        except errors.Unfinished as error:
            advice.notes.append(f"What {', '.join(lacking)} requires was not read: {error.message}")
            break
    return chooser


def _worth_reading(name: str, specifier: str, tools: Toolbox) -> list[str]:
    if not tools.index.files(name):
        tools.index.confirm_it_is_an_index(["torch"])
        raise errors.InputError(f"--with: your package index has no package called {name}")
    every = [str(each) for each in tools.index.releases(name) if not each.is_prerelease]
    allowed = list(SpecifierSet(specifier).filter(every))
    lasts = last_of_each_minor(allowed[:-_NEWEST_READ])
    return [*lasts, *allowed[-_NEWEST_READ:]][::-1]


def _verified(
    choices: Sequence[Choice],
    request: InstallRequest,
    chooser: Chooser,
    tools: Toolbox,
    refused: dict[TorchBuild, str],
) -> tuple[list[Offer], int]:
    """The offers and the exit code. Raises Uninstallable, once it has noted what was refused."""
    offers: list[Offer] = []
    for choice in choices:
        offer = _offer(choice, request, chooser)
        try:
            _add_gpu_results(offer, request.demands)
            plan = _resolve(choice, request, offer, tools)
            if plan and request.runs and _is_healthy(plan, request, offer, tools):
                return [offer, *offers], errors.NOTHING_TO_ACT_ON
        except Uninstallable as error:
            if not offers:
                refused[choice.build] = error.message
                raise
        else:
            offers.append(offer)
    return offers, errors.COULD_NOT_TELL if request.runs else errors.NOTHING_TO_ACT_ON


def _offer(choice: Choice, request: InstallRequest, chooser: Chooser) -> Offer:
    """A choice, with all that can be said of it offline."""
    versions = {"python": choice.python, "cuda": choice.build.cuda} | choice.versions
    pins = pins_to_copy(versions, choice.compatibility.extra_pins)
    install = choice.install(uses_uv=request.uses_uv, extras=request.extras)
    claims = [*_on_the_gpus(choice, request.demands), *_on_working(choice)]
    notes = [*_held_back(choice, request.demands, chooser)]
    for each in choice.compiled:
        is_prebuilt = minor(choice.build.version) in each.prebuilt_for
        how = f"is reported to build with torch {minor(choice.build.version)}"
        notes.append(
            f"{each} has no wheel on PyPI, so its step needs a CUDA {choice.build.cuda} toolkit "
            f"with nvcc. It {how if is_prebuilt else 'is not known to compile with this torch'}, "
            "and torchmatrix did not install it."
        )
    return Offer(pins, install, list(choice.pythons), claims, notes)


def _on_the_gpus(choice: Choice, demands: Demands) -> Iterator[Claim]:
    build = choice.build
    for gpu in dict.fromkeys(demands.gpus.values()):
        said = f"torch {build} has kernels for compute capability {gpu}."
        yield Claim("kernels", build.evidence, said, build.source or "its wheel")
        for own in choice.releases.values():
            if not (kernels := kernels_of(own)):
                continue
            listed = kernels.architectures.split()
            evidence: Evidence | None = "inferred" if own.wheels else "reported"
            if not listed:
                evidence, said = None, f"{own} has no kernels of its own: see {kernels.source}."
            elif has_kernels([each for each in listed if each.startswith("sm_")], gpu):
                said = f"{own} has kernels for it."
            else:
                said = f"{own} has only PTX for it, which the driver compiles at first use."
            yield Claim("kernels", evidence, said, kernels.source)
    needs = [build.least_driver or "", *map(first_driver, demands.gpus.values())]
    if least := max(needs, key=ranges.numbers):
        given = f"and yours is {demands.driver}" if demands.driver else "and yours is not known"
        said = f"It needs driver {least} or later, {given}."
        yield Claim("driver", "reported" if demands.driver else None, said)


def _add_gpu_results(offer: Offer, demands: Demands) -> None:
    """Say what the GPU cases did on such cards. Raises Uninstallable if nothing worked on it."""

    def is_this_card(result: GpuResult) -> bool:
        return any(result.is_of(*gpu) for gpu in demands.gpus.items())

    alike = [it for it in bundled_knowledge().on_gpus if it.capability in demands.gpus.values()]
    own = results_for(offer.pins, alike)
    for result in own:
        branches = {it.partition(".")[0] for it in (result.driver, demands.driver) if it}
        if not is_this_card(result):
            said = f"Not known to be your card, but of the same compute capability. {result}"
            offer.claims.append(Claim("gpu", "inferred", said))
        elif len(branches) > 1:
            offer.claims.append(Claim("gpu", "inferred", f"With another driver. {result}"))
        elif result.failed_checks and not result.health(verdicts.PASS):
            raise Uninstallable(str(result))
        else:
            offer.claims.append(Claim("gpu", "measured", str(result)))
    if not any(map(is_this_card, own)):
        offer.notes += [
            f"Other versions were run on this card. {it}" for it in filter(is_this_card, alike)
        ]


def _on_working(choice: Choice) -> Iterator[Claim]:
    reasons = choice.compatibility.reasons
    yield from (Claim("works", each.evidence, each.message) for each in reasons if each.evidence)
    unknown = [each.package for each in reasons if not each.evidence]
    if unknown := list(dict.fromkeys([*unknown, *choice.unindexed])):
        said = f"Not in the grid with this torch, and not known to be broken: {', '.join(unknown)}."
        yield Claim("works", None, said)


def _held_back(choice: Choice, demands: Demands, chooser: Chooser) -> Iterator[str]:
    """Say why a package that was asked for, or else torch, is not at its newest release."""
    for name, span in (demands.packages or {"torch": ""}).items():
        newest = next((each.version for each in chooser.releases_of(name, span)), None)
        if newest and newest != choice.versions[name]:
            with_it = with_package(demands, name, f"=={newest}")
            if not chooser.best(with_it):
                yield f"The newest {name} does not fit: {clash_among(with_it, chooser)}."


def _resolve(choice: Choice, request: InstallRequest, offer: Offer, tools: Toolbox) -> Plan | None:
    """Resolve the command's pins as of today. None when our side could not."""
    from torchmatrix.install.locks import cuda, resolution  # They are slow to import.

    compiled = [each.name for each in choice.compiled]
    spans = {n: f"=={v}" for n, v in choice.versions.items() if n not in compiled}
    texts = [n + request.extras.get(n, "") + s for n, s in {**spans, **choice.unindexed}.items()]
    parsed = (parse_package(text, Path()) for text in [*texts, *choice.compatibility.extra_pins])
    pins = tuple(pin for pin in parsed if isinstance(pin, Pin))
    stack = Stack("suggested", choice.python, choice.build.cuda, pins, as_of="today")
    try:
        if tools.settings.offline:
            raise errors.Unfinished("you gave --offline")
        tools.tell(f"resolving torch {choice.build}")
        # PyPI's build of the same release shows whether the requirements can be met.
        lock = resolution.resolve_stack(replace(stack, cuda=None), tools)
    except Uninstallable:
        raise
    except TorchmatrixError as error:
        said = f"The requirements in the index agree. It was not resolved: {error.message}."
        offer.claims.append(Claim("resolves", "inferred", said))
        return None
    _pin_the_rest(offer, choice, lock)
    if not choice.build.is_on_pypi:
        try:
            if not cuda.pytorch_files(cuda_tag(choice.build.cuda), "torch", tools):
                raise errors.Unreachable("it lists no such build")
            lock = resolution.resolve_stack(stack, tools)
            if lock.conda:
                raise Uninstallable(f"PyTorch's index lacks {choice.build}, or one of its partners")
        except errors.Unfinished:
            said = "It resolves with PyPI's build of this torch. PyTorch's index was not reached."
            offer.claims.append(Claim("resolves", "inferred", said))
            return None
    without = f", without {' and '.join(compiled)}" if compiled else ""
    said = f"It resolves to {len(lock.packages)} packages on Python {lock.python} today{without}."
    offer.claims.append(Claim("resolves", "measured", said))
    return Plan(stack, lock)


def _pin_the_rest(offer: Offer, choice: Choice, lock: Lock) -> None:
    names = [*choice.unindexed, *(ranges.split(pin)[0] for pin in choice.compatibility.extra_pins)]
    offer.pins |= {name: lock.versions[name] for name in names if name in lock.versions}


def _is_healthy(plan: Plan, request: InstallRequest, offer: Offer, tools: Toolbox) -> bool:
    """Build the stack and run the health checks. Raises Uninstallable if one fails."""
    from torchmatrix.catalogue.selection import Selection
    from torchmatrix.run.pool import run_stacks
    from torchmatrix.run.run_matrix import Options, describe_job

    job = describe_job(
        Options(cases=request.cases, timeout=request.timeout, fresh=request.fresh), None
    )
    health = [
        case.id
        for case in job.catalogue.cases
        if not (case.failure or case.reads or case.writes or case.gpus)
        and set(case.needs) <= offer.pins.keys()
    ]
    tools.tell(f"installing torch {offer.pins['torch']}, and running its health checks")
    job = replace(job, selection=Selection(lambda _: True, health))
    [column] = run_stacks([plan], job, tools)
    result = column.result
    if result.problem and result.problem.verdict == verdicts.UNINSTALLABLE:
        raise Uninstallable(result.problem.message)
    for cell in result.cases:
        if cell.verdict in (*verdicts.FAILURES, verdicts.BLOCKED):
            raise Uninstallable(f"{cell.id} failed here: {cell.message}")
    passed = sum(cell.verdict == verdicts.PASS for cell in result.cases)
    doubts = [c.message for c in result.cases if c.verdict in (verdicts.ERROR, verdicts.FLAKY)]
    if result.problem or doubts or not passed:
        why = result.problem.message if result.problem else next(iter(doubts), "none was run")
        offer.claims.append(Claim("health", None, f"The health checks gave no verdict: {why}"))
        return False
    said = f"It was installed here, and passed {passed} health checks on the CPU."
    offer.claims.append(Claim("health", "measured", said))
    return True
