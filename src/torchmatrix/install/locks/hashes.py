"""Hold a lock to the hashes that a project's files give."""

import re
from collections.abc import Sequence

from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from torchmatrix.errors import Unfinished
from torchmatrix.families import MOVE_WITH_TORCH
from torchmatrix.install.locks import cuda
from torchmatrix.install.locks.model import Lock, Package
from torchmatrix.install.locks.releases import Choice
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Kind, Stack
from torchmatrix.releases.package_index import File
from torchmatrix_probe.redaction import without_credentials


def check_before_resolving(choice: Choice, stack: Stack) -> None:
    """Refuse a source archive whose hash the project does not list.

    The resolver runs a source archive's setup.py, so one that is refused must not reach it.
    """
    listed = {file.link.sha256 for file in choice.files}
    if choice.version and all(listed) and not any(file.tags for file in choice.files):
        for accepted in _accepted(choice.pin.name, choice.version, stack):
            if not accepted & listed:
                raise _mismatch(choice.pin.name, choice.version, sorted(listed))


def held_to_hashes(lock: Lock, stack: Stack, tools: Toolbox) -> Lock:
    """The lock with only the files that the project accepts."""
    packages, unlisted = [], []
    for package in lock.packages:
        for accepted in _accepted(package.name, Version(package.version), stack):
            if held := _held(package, accepted, lock, tools):
                package = held
            else:
                unlisted.append(package.name)
        packages.append(package)
    note = (
        f"the project's hashes of {', '.join(dict.fromkeys(unlisted))} are for other Pythons than "
        f"{lock.python}, so that release's wheel for it is taken as the index lists it"
    )
    return replace(
        lock, packages=tuple(packages), notes=(*lock.notes, *([note] if unlisted else []))
    )


def _held(package: Package, accepted: set[str], lock: Lock, tools: Toolbox) -> Package | None:
    """None where the project vouches for this release's wheels, but only for other Pythons."""
    if not package.sha256:  # The index gives none, so uv will compare the file itself.
        fitting = {each for each in accepted if re.fullmatch(r"[0-9a-f]{64}", each)}
    else:
        fitting = accepted & set(package.sha256)
    if fitting:
        return replace(package, sha256=tuple(sorted(fitting)))
    known = [file for file in _files(package, lock, tools) if file.link.sha256 in accepted]
    wheels = [file for file in known if file.is_for_linux]
    if wheels and not any(file.suits(lock.python) for file in wheels):
        return None
    for sdist in (file for file in known if not file.tags):
        return replace(package, sha256=(sdist.link.sha256,), from_sdist=True)
    raise _mismatch(package.name, package.version, package.sha256)


def _files(package: Package, lock: Lock, tools: Toolbox) -> list[File]:
    if package.url:
        return []
    files = tools.index.files(package.name)
    for folder, _, name in (page.rpartition("/") for page in lock.pytorch_pages):
        files = cuda.pytorch_files(folder, name, tools) if name == package.name else files
    return [file for file in files if file.version == Version(package.version)]


def _accepted(name: str, version: Version, stack: Stack) -> list[set[str]]:
    """What each file that speaks of this release accepts."""
    pin = stack.pin(name)
    url = without_credentials(pin.text, {}) if pin and pin.kind is Kind.URL else None
    # A stack chooses torch's build, and another build has other files.
    versions = {version} if MOVE_WITH_TORCH.fullmatch(name) else {version, Version(version.public)}
    return [
        set(each.sha256)
        for each in stack.hashes
        if each.name == name and (each.release == url if url else _parsed(each.release) in versions)
    ]


def _parsed(release: str) -> Version | None:
    try:
        return Version(release)
    except InvalidVersion:
        return None


def _mismatch(name: str, version: object, found: Sequence[str]) -> Unfinished:
    theirs = f" (sha256:{found[0]})" if found else ""
    return Unfinished(
        f"{name} {version}{theirs} matches none of the hashes that the project gives for it, so it "
        "was not installed; if the hashes are out of date, make them again"
    )
