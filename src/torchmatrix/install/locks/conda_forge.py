"""Stacks whose torch comes from conda-forge, with their other packages from the index on top."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import rattler
from msgspec.structs import replace as replace_fields
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchmatrix.errors import Conflict, Uninstallable
from torchmatrix.families import BUILT_WITH_TORCH
from torchmatrix.install.locks import cuda, releases, wheels
from torchmatrix.install.locks.model import CondaPackage, Lock
from torchmatrix.install.locks.releases import Choice
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools.conda import Record
from torchmatrix.matrix.model import Kind, Stack
from torchmatrix.versions import minor

_DAYS_TO_WAIT = (0, 90, 270, 630)
_PYPI_NAMES = {"pytorch": "torch", "matplotlib-base": "matplotlib"}


def resolve(
    stack: Stack, choices: Sequence[Choice], request: wheels.Requirements, tools: Toolbox
) -> Lock:
    """Lock a stack with torch from conda-forge, and its other packages from the index."""
    gpu_cuda = _cuda_of_the_driver() if stack.cuda is None else None
    variant = _variant(stack.cuda) if stack.cuda else "cuda" if gpu_cuda else "cpu"
    ranges = {c.pin.name: _range(c) for c in choices if c.pin.name in BUILT_WITH_TORCH}
    anchors = _anchors(stack, {"torch": "", **ranges}, variant, tools)
    # Only torch's own build is held to the exact CUDA: the others follow it.
    specs = ["pip", _spec("pytorch", ranges.pop("torch", ""), variant)]
    specs += [_spec(name, text, variant.rstrip("0123456789")) for name, text in ranges.items()]
    others = [choice for choice in choices if choice.pin.name not in BUILT_WITH_TORCH]
    failures = []
    for python, cutoff, wishes in _attempts(stack, anchors, others, request.cutoff):
        try:
            usable = stack.cuda if variant != "cpu" else None
            records = tools.conda.solve([*specs, python], wishes, cutoff, usable or gpu_cuda)
            return _with_wheels(records, others, replace(request, cutoff=cutoff), tools)
        except Conflict as error:
            failures.append(error)
    raise failures[-1]


def cuda_builds(torch: Version, tools: Toolbox) -> list[str | None]:
    """The CUDA of each of conda-forge's builds of this torch."""
    records = _fitting(tools.conda.builds("pytorch"), f"=={torch.public}")
    return [_cuda_in(str(record.build)) for record in records]


def _anchors(stack: Stack, ranges: dict[str, str], variant: str, tools: Toolbox) -> list[Record]:
    """The builds that decide the Python and the date: detectron2's if wanted, else torch's."""
    torches = _fitting(tools.conda.builds("pytorch"), ranges["torch"])
    ours = [record for record in torches if str(record.build).startswith(variant)]
    asked = f"torch {pin.text}" if (pin := stack.pin("torch")) else "torch"
    if "detectron2" not in ranges:
        if not ours:
            involves = ["torch", "cuda"] if variant.removeprefix("cuda").isdigit() else ["torch"]
            raise Conflict(f"conda-forge has no {variant} build of {asked}", involves=involves)
        return ours
    every = tools.conda.builds("detectron2")
    builds = _fitting(every, ranges["detectron2"])
    from_source = "or build it from source: detectron2: git+https://github.com/facebookresearch/detectron2.git"
    if not builds:
        versions = ", ".join(sorted({str(record.version) for record in every}))
        raise Uninstallable(
            f"conda-forge has detectron2 {versions} only; use that, {from_source}",
            package="detectron2",
        )
    if torches and not ours:
        found = cuda.listed(_cuda_in(str(record.build)) for record in torches)
        raise Conflict(
            f"detectron2 needs conda-forge's {asked}, whose builds are {found}",
            involves=["torch", "cuda"],
        )
    builds = [record for record in builds if str(record.build).startswith(variant[:3])]
    fitting = [record for record in builds if any(map(_torch_of(record).matches, ours))]
    if not fitting:
        minors = {
            m for record in builds for m in re.findall(r">=(\d+\.\d+)", str(_torch_of(record)))
        }
        raise Conflict(
            f"conda-forge has no detectron2 for {asked}; it has one for torch "
            f"{', '.join(sorted(minors, key=Version))}. Use one of those, {from_source}",
            package="detectron2",
            involves=["torch"],
        )
    return fitting


def _attempts(
    stack: Stack, anchors: Sequence[Record], others: Sequence[Choice], cutoff: datetime | None
) -> Iterator[tuple[str, datetime | None, list[str]]]:
    """Each Python, cutoff and set of wishes to try, best first."""
    minors = {
        int(minor) for record in anchors for minor in re.findall(r"py3(\d+)", str(record.build))
    }
    pythons = [stack.python] if stack.python else [f"3.{m}" for m in sorted(minors, reverse=True)]
    pythons = [python for python in pythons if python in stack.pythons] or pythons
    wishes = [_spec(c.pin.name, _range(c)) for c in others if _range(c) and not c.pin.marker]
    for python in pythons or ["3"]:
        cutoffs = [cutoff]
        if cutoff and not stack.as_of:
            # conda-forge builds a release, and then its partners, weeks or months late.
            tag = "py" + "".join(python.split(".")[:2])
            built = [r.timestamp for r in anchors if r.timestamp and tag in str(r.build)]
            first = min(built, default=cutoff)
            later = [releases.settled(first + timedelta(days=days)) for days in _DAYS_TO_WAIT]
            cutoffs = [*(when and max(when, cutoff) for when in later), None]
        for when in dict.fromkeys(cutoffs):
            # A pin that conda-forge cannot meet is installed over it, as pip would.
            for wished in [wishes, []] if wishes else [[]]:
                yield f"python {python}.*", when, wished


def _with_wheels(
    records: Sequence[Record],
    others: Sequence[Choice],
    request: wheels.Requirements,
    tools: Toolbox,
) -> Lock:
    provided = _python_packages(records)
    by_name = {record.name.normalized: record for record in records}
    python = minor(str(by_name["python"].version))
    pinned = {choice.pin.name for choice in others if choice.pin.kind is not Kind.ANY}
    request = replace(
        request, excluded=(*request.excluded, *BUILT_WITH_TORCH), exempt=tuple(provided)
    )
    kept = [f"{name}=={version}" for name, version in provided.items() if name not in pinned]
    try:
        lock = wheels.resolve(
            replace(request, constraints=(*request.constraints, *kept)), python, tools
        )
    except Conflict:  # Let the rest move, but not the numpy that the binaries were built with.
        numpy = [constraint for constraint in kept if constraint.startswith("numpy==")]
        lock = wheels.resolve(
            replace(request, constraints=(*request.constraints, *numpy)), python, tools
        )
    return replace_fields(
        lock,
        cuda=_cuda_in(str(by_name["pytorch"].build)),
        packages=tuple(p for p in lock.packages if provided.get(p.name) != Version(p.version)),
        conda=tuple(sorted(map(to_package, records), key=lambda package: package.name)),
    )


def to_package(record: Record) -> CondaPackage:
    """One of conda-forge's records, as a lock stores it."""
    noarch = "python" if record.noarch.python else "generic" if record.noarch.generic else None
    sha256 = record.sha256.hex() if record.sha256 else ""
    return CondaPackage(f"{record.subdir}/{record.file_name}", sha256, record.size or 0, noarch)


def _python_packages(records: Sequence[Record]) -> dict[str, Version]:
    provided = {}
    for record in records:
        name, version = record.name.normalized, _version(record)
        if version and any(need.split()[0] == "python" for need in record.depends):
            provided[str(canonicalize_name(_PYPI_NAMES.get(name, name)))] = version
    return provided


def _fitting(records: Sequence[Record], specifier: str) -> list[Record]:
    within = SpecifierSet(specifier)
    return [record for record in records if (version := _version(record)) and version in within]


def _version(record: Record) -> Version | None:
    try:
        return Version(str(record.version))
    except InvalidVersion:
        return None


def _range(choice: Choice) -> str:
    """A series stays open: conda-forge skips some patch releases."""
    if choice.pin.kind is Kind.URL:
        return ""
    is_settled = choice.version and choice.pin.kind is not Kind.SERIES
    return f"=={choice.version.public}" if choice.version and is_settled else choice.pin.specifier


def _spec(name: str, specifier: str, variant: str = "") -> str:
    version = re.sub(r"==([\d.]+\*)", r"\1", specifier).replace("===", "==") or "*"
    return f"{name} {version} {variant}*"


def _torch_of(record: Record) -> rattler.MatchSpec:
    needs = [need for need in record.depends if need.startswith("pytorch >")]
    return rattler.MatchSpec(needs[0] if needs else "pytorch")


def _variant(build: str) -> str:
    return "cpu" if build == "cpu" else "cuda" + build.replace(".", "")


def _cuda_in(build: str) -> str | None:
    found = re.match(r"cuda(\d+)(\d)", build)
    return f"{found[1]}.{found[2]}" if found else "cpu" if build.startswith("cpu") else None


def _cuda_of_the_driver() -> str | None:
    host = (package.into_generic() for package in rattler.VirtualPackage.detect())
    return next((str(p.version) for p in host if p.name.normalized == "__cuda"), None)
