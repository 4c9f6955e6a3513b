"""A lock, as stored in matrix.lock and in runs. It has no index's URL, so any mirror serves."""

import platform
import sys
from typing import Annotated

from msgspec import Meta, Struct

from torchmatrix.errors import HostLacks

PLATFORM = "linux-x86_64"

# These reach command lines and cache paths, so a lock that was edited cannot stretch them.
Name = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9-]*$")]
VersionText = Annotated[str, Meta(pattern=r"^[0-9][0-9A-Za-z.!+_-]*$")]
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$")]


def check_platform() -> None:
    """Raise HostLacks unless stacks can be built on this machine."""
    if f"{sys.platform}-{platform.machine()}" != PLATFORM:
        raise HostLacks("stacks are built on Linux x86_64 only; here, use 'interpreter:'")


class Package(Struct, frozen=True, omit_defaults=True):
    """A package that uv installs."""

    name: Name
    version: VersionText
    sha256: tuple[Sha256, ...] = ()
    size: int = 0
    from_sdist: bool = False
    url: str | None = None
    # The key of the project's own index that it comes from. Null means the user's indexes.
    index: str | None = None


class CondaPackage(Struct, frozen=True, omit_defaults=True):
    """A file on conda-forge."""

    file: Annotated[str, Meta(pattern=r"^[\w-]+/[\w.!+-]+-[\w.!+]+-[\w.+]+\.(conda|tar\.bz2)$")]
    sha256: Sha256
    size: int
    noarch: str | None = None

    @property
    def name(self) -> str:
        return self.file.partition("/")[2].rsplit("-", 2)[0]

    @property
    def version(self) -> str:
        return self.file.rsplit("-", 2)[1]


class BuiltPackage(Struct, frozen=True, omit_defaults=True):
    """A package built from source against the stack's torch."""

    name: Name
    version: VersionText
    source: str
    commit: Annotated[str, Meta(pattern=r"^[0-9a-f]{40,64}$")] | None = None
    # Of the files, when the source is a folder.
    digest: str | None = None


class Lock(Struct, frozen=True):
    """A stack resolved to exact files."""

    python: VersionText
    platform: str = PLATFORM
    # Nothing uploaded after this time was considered. Null means the day it was resolved.
    as_of: str | None = None
    cuda: str | None = None
    packages: tuple[Package, ...] = ()
    # Pages of PyTorch's index that supply some of the packages, such as `cu118/torch`.
    pytorch_pages: tuple[str, ...] = ()
    conda: tuple[CondaPackage, ...] = ()
    built: tuple[BuiltPackage, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def versions(self) -> dict[str, str]:
        conda = {"torch" if p.name == "pytorch" else p.name: p.version for p in self.conda}
        return (
            conda
            | {p.name: p.version for p in self.packages}
            | {p.name: p.version for p in self.built}
        )
