"""Hold a lock to the hashes that a project's files give."""

import hashlib
import re
from collections.abc import Sequence

from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from torchmatrix.errors import Unfinished
from torchmatrix.families import MOVE_WITH_TORCH
from torchmatrix.install.locks import cuda
from torchmatrix.install.locks.model import Lock, Package
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Kind, Stack
from torchmatrix.releases.package_index import File
from torchmatrix_probe.redaction import without_credentials


class SourceGuard:
    """Keeps a source archive from the resolver, which would run it, unless its hash is right."""

    def __init__(self, stack: Stack, tools: Toolbox) -> None:
        self._stack, self._index = stack, tools.index
        # uv sees only an HTTP status, so the reason is kept here.
        self.refusal: Unfinished | None = None

    def covers(self, name: str, file: File) -> bool:
        """Whether this is the source archive of a release that the project gives hashes for."""
        return not file.tags and bool(_accepted(name, file.version, self._stack))

    def checked(self, name: str, file: File) -> bytes:
        """The archive, whose own bytes are hashed: the index may list another hash, or none."""
        try:
            return self._checked(name, file.version, file.link.url)
        except Unfinished as error:
            self.refusal = error
            raise

    def check_urls(self) -> None:
        """Check the archives that the stack pins by URL, which come from no index."""
        for pin in (pin for pin in self._stack.pins if pin.kind is Kind.URL):
            url = pin.specifier.removeprefix(" @ ")
            if ".whl" not in url and _accepted(pin.name, None, self._stack):
                self._checked(pin.name, None, url)

    def _checked(self, name: str, version: Version | None, url: str) -> bytes:
        content = self._index.content_of(url)
        sha256 = hashlib.sha256(content).hexdigest()
        if not all(sha256 in accepted for accepted in _accepted(name, version, self._stack)):
            raise _mismatch(name, version or "from its URL", [sha256])
        return content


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


def _accepted(name: str, version: Version | None, stack: Stack) -> list[set[str]]:
    """What each file that speaks of this release accepts."""
    pin = stack.pin(name)
    url = without_credentials(pin.text, {}) if pin and pin.kind is Kind.URL else None
    # A stack chooses torch's build, and another build has other files.
    versions = {version} if version else set()
    if version and not MOVE_WITH_TORCH.fullmatch(name):
        versions.add(Version(version.public))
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
