"""Get the Python files of a surrounding package's release. None of its code is run."""

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import zstandard
from packaging.version import Version

from torchmatrix.errors import Unfinished
from torchmatrix.evidence.install_lines import SOURCES
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.project.code.distributions import likely_distributions
from torchmatrix.project.code.sources import LARGEST_FILE
from torchmatrix.releases.package_index import File
from torchmatrix.releases.wheels import open_wheel, wheel_of

# Users never import these. transformers and diffusers generate other files from the modular ones.
_NOT_FOR_USERS = re.compile(r"/(tests?/|(test|convert)_[^/]*$)|/models/.*/modular_[^/]*$")


class Archive(NamedTuple):
    """The file that holds a release's source."""

    name: str
    version: str
    url: str
    wheel: File | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


def newest_archive(name: str, by: datetime | None, tools: Toolbox) -> Archive | None:
    """The newest final release at that time, or with None today. None if there was none yet."""

    def was_out(uploaded: datetime | None) -> bool:
        return not (by and uploaded) or uploaded <= by

    if name in SOURCES:
        builds = [it for it in tools.conda.builds(name) if was_out(it.timestamp)]
        last = max(builds, key=lambda it: (it.version, it.build_number, it.file_name), default=None)
        return Archive(name, str(last.version), last.url) if last else None
    files = [
        it
        for it in tools.index.files(name)
        if (it.is_for_linux or not it.tags) and was_out(it.uploaded)
        if not (it.yanked or it.version.is_prerelease)
    ]
    if not files:
        return None
    newest = max(files, key=lambda it: Version(it.version.public))
    wheel = wheel_of(tools.index, name, newest.version.public)
    return Archive(name, newest.version.public, (wheel or newest).link.url, wheel)


def python_files(archive: Archive, tools: Toolbox) -> dict[str, bytes]:
    """The package's own modules, by their paths as they are installed."""
    try:
        files = dict(_members(archive, tools))
    except (tarfile.TarError, zipfile.BadZipFile, zstandard.ZstdError, zlib.error, EOFError):
        raise Unfinished("its archive is damaged") from None
    paths = [PurePosixPath(it) for it in files if not it.startswith("/") and ".." not in it]
    packages = [
        it.parent
        for it in paths
        if it.name == "__init__.py" and archive.name in likely_distributions(it.parent.name)
    ]
    if not packages:
        raise Unfinished("it has no Python package of its own name")
    top = min(packages, key=lambda it: len(it.parts))
    own = {str(it.relative_to(top.parent)): files[str(it)] for it in paths if top in it.parents}
    return {path: text for path, text in own.items() if not _NOT_FOR_USERS.search(path)}


def unpack(files: Mapping[str, bytes], folder: Path) -> None:
    """Write the files under a folder."""
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text)


def _members(archive: Archive, tools: Toolbox) -> Iterator[tuple[str, bytes]]:
    if archive.wheel:
        with open_wheel(tools.index, archive.wheel) as wheel:
            yield from _in_zip(wheel)
        return
    content = io.BytesIO(tools.index.content_of(archive.url))
    if archive.url.endswith(".zip"):
        yield from _in_zip(zipfile.ZipFile(content))
    elif archive.url.endswith(".conda"):
        outer = zipfile.ZipFile(content)
        for inner in (it for it in outer.namelist() if it.startswith("pkg-")):
            stream = zstandard.ZstdDecompressor().stream_reader(outer.open(inner))
            with tarfile.open(fileobj=stream, mode="r|") as tar:
                yield from _in_tar(tar)
    else:
        with tarfile.open(fileobj=content) as tar:
            yield from _in_tar(tar)


def _in_zip(archive: zipfile.ZipFile) -> Iterator[tuple[str, bytes]]:
    for member in archive.infolist():
        if member.filename.endswith(".py") and member.file_size <= LARGEST_FILE:
            yield str(PurePosixPath(member.filename)), archive.read(member)


def _in_tar(archive: tarfile.TarFile) -> Iterator[tuple[str, bytes]]:
    for member in archive:
        is_wanted = member.isfile() and member.name.endswith(".py") and member.size <= LARGEST_FILE
        if is_wanted and (opened := archive.extractfile(member)):
            yield str(PurePosixPath(member.name)), opened.read()
