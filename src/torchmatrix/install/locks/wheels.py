"""Resolve requirements with uv, on the newest Python that takes them all."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name
from packaging.version import Version

from torchmatrix.errors import Conflict, HostLacks, Uninstallable
from torchmatrix.files import read_toml, sha256_of
from torchmatrix.install.locks import releases
from torchmatrix.install.locks.hashes import SourceGuard
from torchmatrix.install.locks.model import Lock, Package
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools.pythons import is_the_drivers, python_at
from torchmatrix.install.tools.uv import BuildFailed, cutoff_options, requirements_file
from torchmatrix.matrix.indexes import has_its_own_index
from torchmatrix_probe.redaction import without_credentials

# The newest that `python -m venv` ever came with. Later ones drop what old torch imports.
_SEEDED_SETUPTOOLS = "setuptools<=79.0.1"
_SIZES_AT_ONCE = 6


@dataclass(frozen=True)
class Requirements:
    requirements: tuple[str, ...]
    cutoff: datetime | None
    constraints: tuple[str, ...] = ()
    # Supplied some other way.
    excluded: tuple[str, ...] = ()
    # Not subject to the cutoff.
    exempt: tuple[str, ...] = ()
    pytorch_pages: tuple[str, ...] = ()
    # The project replaces the user's indexes for these, and for all that only they depend on.
    private: frozenset[str] = frozenset()
    guard: SourceGuard | None = None
    # Whether to take these requirements alone, without what they require.
    no_deps: bool = False


def resolve_on_best_python(request: Requirements, pythons: Sequence[str], tools: Toolbox) -> Lock:
    """Resolve on the first of these Pythons that needs nothing compiled.

    A Python is too new when a package that has wheels for others would have to be compiled.
    """
    compiling: list[Lock] = []
    failures: list[Uninstallable | HostLacks] = []
    for python in pythons:
        try:
            lock = _resolve_seeded(request, python, tools)
        except (Uninstallable, HostLacks) as error:
            failures.append(error.prefixed(f"on Python {python}"))
            continue
        if not any(has_other_wheels(package, tools) for package in lock.packages):
            return lock
        compiling.append(lock)
    if compiling:
        return compiling[0]
    # A reason that is not about one Python's wheels is the one that holds for all of them.
    general = [error for error in failures if "python" not in error.involves]
    raise (general or failures)[0]


def resolve(request: Requirements, python: str, tools: Toolbox) -> Lock:
    """Resolve the requirements for one Python."""
    # uv reads "3.9" as 3.9.0, which some packages exclude.
    version = python if python.count(".") == 2 else f"{python}.99"
    # Else uv starts every Python on PATH, in search of that patch.
    ours = [f"--python={sys.executable}"] if is_the_drivers(python) else []
    try:
        entries = _compile(request, [f"--python-version={version}", *ours], tools)
    except (BuildFailed, HostLacks):
        # An old setup.py, with the setuptools of its time, may not run on the driver's Python.
        with python_at(python, tools) as interpreter:
            entries = _compile(request, [f"--python={interpreter}"], tools)
    with ThreadPool(_SIZES_AT_ONCE) as pool:  # The router gives no sizes, so each is asked for.
        packages = tuple(pool.map(lambda entry: _package(entry, tools), entries))
    return Lock(
        python=python,
        as_of=releases.timestamp(request.cutoff),
        packages=packages,
        pytorch_pages=request.pytorch_pages,
    )


def _resolve_seeded(request: Requirements, python: str, tools: Toolbox) -> Lock:
    """Add what `python -m venv` would: packages of the time rely on setuptools unasked."""
    seeds = {"pip": "pip"}
    if int(python.split(".")[1]) < 12:
        seeds["setuptools"] = _SEEDED_SETUPTOOLS
    wanted = [seed for name, seed in seeds.items() if tools.index.files(name)]
    try:
        return resolve(
            replace(request, requirements=(*request.requirements, *wanted)), python, tools
        )
    except Conflict as error:
        if not re.search(r"\b(pip|setuptools)\b", " ".join(error.involves)):
            raise
    return resolve(request, python, tools)


def _compile(request: Requirements, python: Sequence[str], tools: Toolbox) -> list[dict[str, Any]]:
    public = _public_names(request, python, tools) if request.private else None
    uv = tools.uv_within(public, request.guard).with_pages(request.pytorch_pages)
    exempt = [*request.exempt, *(page.rpartition("/")[2] for page in request.pytorch_pages)]
    with (
        requirements_file(request.requirements) as requirements,
        requirements_file(request.constraints) as constraints,
        requirements_file([*request.excluded, *_barred(request, tools)]) as excluded,
    ):
        output = requirements.with_name("pylock.toml")
        ended = uv.run(
            *("pip", "compile", requirements, "--no-sources"),
            *python,
            *(["--no-deps"] if request.no_deps else []),
            *(f"--constraints={constraints}", f"--excludes={excluded}", f"--output-file={output}"),
            *cutoff_options(releases.timestamp(request.cutoff), exempt),
        )
        if request.guard and request.guard.refusal:
            raise request.guard.refusal
        undated = _undated(ended.output, exempt, tools)
        if undated:
            return _compile(replace(request, exempt=(*request.exempt, *undated)), python, tools)
        if not ended.succeeded:
            failure = uv.failure(ended)
            if isinstance(failure, Conflict) or uv.is_routed:
                absent = tools.index.confirm_absence(failure.detail, public)
                if absent and isinstance(failure, Conflict):
                    raise tools.index.absence_of(absent, failure.detail)
            raise _with_the_cutoff_named(failure, request)
        return list(read_toml(output).get("packages", []))


def _public_names(request: Requirements, python: Sequence[str], tools: Toolbox) -> set[str]:
    """What the stack holds beside the project's own packages, such as the torch that it tries."""
    others = tuple(text for text in request.requirements if name_in(text) not in request.private)
    beside = replace(request, requirements=others, private=frozenset())
    return {entry["name"] for entry in _compile(beside, python, tools)} if others else set()


def name_in(requirement: str) -> str:
    """The package that a requirement names."""
    return canonicalize_name(re.split(r"[^\w.-]", requirement)[0])


def _barred(request: Requirements, tools: Toolbox) -> list[str]:
    """detectron2's makers do not publish it on PyPI: what has that name there is a stranger's."""
    by_url = any(text.startswith("detectron2 @") for text in request.requirements)
    return [] if by_url or has_its_own_index("detectron2", tools.indexes) else ["detectron2"]


def _undated(output: str, exempt: Sequence[str], tools: Toolbox) -> list[str]:
    """Packages that only an extra index or a folder has, with no dates to cut off by."""
    files = re.findall(r"warning: `?([\w.-]+?)-\d\S* is missing an upload date", output)
    names = {str(canonicalize_name(name)) for name in files} - set(exempt)
    undated = sorted(n for n in names if not any(file.uploaded for file in tools.index.files(n)))
    for name in filter(tools.index.is_on_the_default_index, undated):
        raise releases.no_upload_dates(name)
    return undated


def _with_the_cutoff_named(error: Exception, request: Requirements) -> Exception:
    if isinstance(error, Conflict):
        reason = error.message.partition("dependencies: ")[2] or error.message
        reason = re.sub(r"\(>=(3\.\d+)\.99\)", r"(\1)", reason)
        then = f" (as of {request.cutoff:%Y-%m-%d})" if request.cutoff else ""
        return Conflict(reason.partition(" hint:")[0] + then, error.detail, involves=error.involves)
    return error


def _package(entry: dict[str, Any], tools: Toolbox) -> Package:
    archive = entry.get("archive")
    if not (archive or entry.get("wheels") or entry.get("sdist")):
        raise Uninstallable(
            f"{entry['name']} is required from git or a folder; list it under 'packages:' too",
            involves=[entry["name"]],
        )
    files = [archive] if archive else entry.get("wheels") or [entry["sdist"]]
    location = files[0].get("url") or Path(files[0]["path"]).resolve().as_uri()
    hashes = [file.get("hashes", {}).get("sha256") or _hash_if_local(file) for file in files]
    listed = tools.index.files(entry["name"]) if tools.indexes and not archive else []
    listed = [file for file in listed if file.version == Version(entry["version"])]
    return Package(
        name=entry["name"],
        version=entry["version"],
        sha256=tuple(sorted(set(hashes))) if all(hashes) else (),
        size=max(file.get("size", 0) for file in files) or tools.index.size_of(location),
        from_sdist=not (entry.get("wheels") or ".whl" in location),
        url=_shown(location) if archive else None,
        index=listed[0].index if listed else None,
    )


def _hash_if_local(file: dict[str, Any]) -> str:
    """A folder lists no hashes, and a wheel in it may be built again under the same version."""
    url = file.get("url", "")
    path = file.get("path") or (url.startswith("file:") and unquote(urlsplit(url).path))
    if not (path and os.path.isfile(path)):
        return ""
    return sha256_of(path).hex()


def _shown(url: str) -> str:
    return url.rpartition("/")[2] if url.startswith("file:") else without_credentials(url)


def has_other_wheels(package: Package, tools: Toolbox) -> bool:
    """Whether it would be compiled here, although other Pythons have a wheel."""
    if not package.from_sdist or package.url:
        return False
    files = [f for f in tools.index.files(package.name) if f.version == Version(package.version)]
    return any(tag.platform != "any" for f in files if f.is_for_linux for tag in f.tags)
