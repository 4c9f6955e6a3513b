"""Add the releases that the release index lacks."""

import gc
import json
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from torchmatrix.errors import InputError, TorchmatrixError, Unfinished, suggestion
from torchmatrix.evidence.lacking_imports import write_lacking_imports
from torchmatrix.evidence.previews import Preview
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.nightly.imported_names import answers_of, listing_of
from torchmatrix.releases.builds import updating as builds
from torchmatrix.releases.names.listings import with_listing
from torchmatrix.releases.names.model import Modules
from torchmatrix.releases.names.packages import PACKAGES, Indexed
from torchmatrix.releases.names.store import FORMAT, Store, Writer
from torchmatrix.releases.names.strips import strips_file, write_strips
from torchmatrix.releases.names.wheel_names import WheelReader
from torchmatrix.releases.wheels import open_wheel, wheel_of
from torchmatrix.versions import last_of_each_minor

# In place of a package, it asks for the index of builds.
BUILDS = "builds"
_SECONDS_BETWEEN_SAVES = 600


@dataclass
class Update:
    """The releases that were added, and why others could not be."""

    added: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def update_index(folder: Path, packages: Sequence[str], tools: Toolbox) -> Update:
    """Add to the index in `folder` what it lacks of these packages, or of all."""
    for name in (name for name in packages if name not in (*PACKAGES, BUILDS)):
        raise InputError(f"'{name}' is not indexed; {suggestion(name, [*PACKAGES, BUILDS])}")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; run this in a clone, or give --index")
    if BUILDS in packages or not packages:
        builds.update(tools.index, folder, tools.tell, tools.settings.pytorch_index)
    return _add_all_names(folder, lambda name, _: name in packages or not packages, tools, Update())


def add_releases(folder: Path, wanted: builds.Wanted, tools: Toolbox) -> Update:
    """Add the builds and the names of the wanted releases. One that fails stops no other."""
    update = Update()

    def failed(error: Unfinished) -> None:
        update.left_out.append(error.message)

    try:
        builds.update(tools.index, folder, tools.tell, tools.settings.pytorch_index, wanted, failed)
    except Unfinished as error:
        failed(error)
    return _add_all_names(folder, wanted, tools, update)


def add_preview(preview: Preview, tools: Toolbox) -> None:
    """Read a pre-release's names as a release's are read, into its own folder."""
    tools.tell(f"reading the names of {preview}")
    package, version = PACKAGES[preview.package], preview.version
    released = preview.knowledge.index / "names" / f"{package.name}.zip"
    names = _names_of(package, version, WheelReader(), Writer(released), tools)
    writer = Writer(preview.folder / f"format-{FORMAT}" / package.name / f"{version}.zip")
    writer.add(version, names)
    writer.save()


def _add_all_names(folder: Path, wanted: builds.Wanted, tools: Toolbox, update: Update) -> Update:
    names, outdated = folder / "names", []
    for package in (it for it in PACKAGES.values() if wanted(it.name, None)):
        file = names / f"{package.name}.zip"
        _add_names(package, file, wanted, tools, update)
        if file.exists() and Store(file).releases != _releases_on_the_page(package.name, names):
            outdated.append(package.name)
    # The strips go last, so that they show whether a run that was stopped has left this undone.
    if outdated:
        write_lacking_imports(names)
    for name in outdated:
        tools.tell(f"listing the names of {name} for the page")
        write_strips(name, names)
    return update


def _releases_on_the_page(package: str, names: Path) -> object:
    file = strips_file(package, names)
    return file.exists() and json.loads(zlib.decompress(file.read_bytes()))["releases"]


def _add_names(
    package: Indexed, file: Path, wanted: builds.Wanted, tools: Toolbox, update: Update
) -> None:
    indexed = Store(file).releases if file.exists() else []
    released = _releases_of(package, tools)
    missing = [it for it in released if it not in indexed and wanted(package.name, it)]
    if not missing:
        return
    gc.disable()  # Parsing makes millions of objects and no cycles. This saves a third of the time.
    writer, reader, saved = Writer(file), WheelReader(), time.monotonic()
    try:
        for version in missing:
            tools.tell(f"reading the names of {package.name} {version}")
            try:
                writer.add(version, _names_of(package, version, reader, writer, tools))
                update.added.append(f"{package.name} {version}")
            except TorchmatrixError as error:
                update.left_out.append(f"{package.name} {version}: {error}")
            if time.monotonic() > saved + _SECONDS_BETWEEN_SAVES:
                writer.save()
                saved = time.monotonic()
            gc.collect(0)
    finally:
        gc.enable()
    if writer.releases != indexed:
        writer.save()


def _releases_of(package: Indexed, tools: Toolbox) -> list[str]:
    """A pin still installs a yanked release, but a compiled one is yanked for not working."""
    files = [it for it in tools.index.files(package.name) if it.is_for_linux]
    versions = {it.version for it in files if not (it.yanked and package.is_compiled)}
    final = [it for it in sorted(versions) if not it.is_prerelease and it >= Version(package.since)]
    texts = list(dict.fromkeys(it.public for it in final))
    return texts if package.has_every_patch else last_of_each_minor(texts)


def _names_of(
    package: Indexed, version: str, reader: WheelReader, writer: Writer, tools: Toolbox
) -> Modules:
    # numpy leaves numpy.distutils out of its wheels for newer Pythons.
    file = wheel_of(tools.index, package.name, version, oldest=True)
    if not file:
        raise Unfinished("it has no wheel for Linux")
    with open_wheel(tools.index, file) as wheel:
        read = reader.read(wheel)
    read.modules = {
        name: entries
        for name, entries in read.modules.items()
        if name.partition(".")[0] == package.top_level
    }
    if package.is_compiled:
        return with_listing(read, listing_of(package.name, version, tools))
    if package.keeps_old_names_since and Version(version) >= Version(package.keeps_old_names_since):
        lost = _lost(writer.before(version), read.modules)
        return with_listing(read, answers_of(package.name, version, lost, tools))
    return read.modules


def _lost(before: Modules, now: Modules) -> list[str]:
    """The modules and the lazy exports that the source no longer shows."""
    names = [
        f"{module}:{name}"
        for module in before.keys() & now.keys()
        for name, entry in before[module].items()
        if entry.when == "lazily" and name not in now[module]
    ]
    return sorted([*names, *(f"{module}:" for module in before.keys() - now.keys())])
