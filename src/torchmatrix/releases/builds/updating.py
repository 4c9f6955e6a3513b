"""Add the releases and builds that the index lacks."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.version import Version

from torchmatrix.errors import Unfinished, Unreachable
from torchmatrix.releases.builds.compiled_code import read_torch
from torchmatrix.releases.builds.model import EXTENSIONS, PACKAGES
from torchmatrix.releases.builds.reading import ReleaseReader
from torchmatrix.releases.builds.store import Store
from torchmatrix.releases.index_settings import read_settings
from torchmatrix.releases.package_index import File, Index
from torchmatrix.releases.wheels import open_wheel, wheel_of
from torchmatrix.versions import cuda_of

Tell = Callable[[str], None]
# Takes a package, and one of its versions or None for any.
Wanted = Callable[[str, str | None], bool]

_FIRST_TORCH = Version("1.7")
# A year before that torch, as its users had releases of other packages that were not new.
_FIRST_YEAR_AND_MONTH = (2019, 10)


def update(
    index: Index,
    folder: Path,
    tell: Tell,
    pytorch_index: str | None = None,
    wanted: Wanted = lambda name, version: True,
    failed: Callable[[Unfinished], None] | None = None,
) -> None:
    """Add what is missing to `folder`/builds, saving each release as soon as it has been read.

    PyTorch's own index is by default that of the user's settings, and may be out of reach.
    With `failed`, a package that cannot be read stops only those that are built against it.
    """
    store = Store(folder / "builds")
    # An extension is compared with the symbols of each torch, so those come first.
    has_torch = True
    for name in (name for name in PACKAGES if wanted(name, None)):
        try:
            if has_torch or name not in EXTENSIONS:
                _add_releases(name, index, store, tell, wanted)
            if name == "torch":
                _add_pypis_builds(index, store, tell)
        except Unfinished as error:
            if not failed:
                raise
            failed(error)
            has_torch &= name != "torch"
    if not wanted("torch", None):
        return
    try:
        for file in _pytorchs_own(pytorch_index or read_settings().pytorch_index, index, store):
            _add_build(file, index, store, tell, is_on_pypi=False)
    except Unreachable as error:
        tell(f"The builds on PyTorch's own index that were not read stay reported: {error.message}")


def _add_pypis_builds(index: Index, store: Store, tell: Tell) -> None:
    known = {build.version for build in store.builds if build.is_on_pypi}
    for torch in store.releases("torch"):
        if torch.version not in known and (file := wheel_of(index, "torch", torch.version)):
            _add_build(file, index, store, tell, is_on_pypi=True)


def _add_releases(name: str, index: Index, store: Store, tell: Tell, wanted: Wanted) -> None:
    reader = ReleaseReader(index, store, name)
    known = {
        Version(release.version)
        for release in store.releases(name)
        if not reader.has_changed(release)
    }
    missing = [
        version
        for version, files in sorted(reader.files.items())
        if version not in known and _is_wanted(name, version, files) and wanted(name, str(version))
    ]
    # What an extension needs may follow from its previous release, so that is saved first.
    with ThreadPoolExecutor(8) as pool:
        releases = (map if name in EXTENSIONS else pool.map)(reader.read, missing)
        for version in missing:
            try:
                release = next(releases)
            except Unfinished as error:
                raise error.prefixed(f"{name} {version}") from None
            if release:
                store.add_release(release)
                tell(f"Added the requirements of {release}")


def _is_wanted(name: str, version: Version, files: list[File]) -> bool:
    if version.is_prerelease:
        return False
    if name == "torch":
        return version >= _FIRST_TORCH
    dates = (file.uploaded for file in files if file.uploaded)
    return all((date.year, date.month) >= _FIRST_YEAR_AND_MONTH for date in dates)


def _add_build(file: File, index: Index, store: Store, tell: Tell, *, is_on_pypi: bool) -> None:
    with open_wheel(index, file) as wheel:
        build, exports = read_torch(wheel, file.version.public, is_on_pypi)
    store.add_build(build, exports)
    tell(f"Added the GPU architectures and {len(exports):,} symbols of torch {build}")


def _pytorchs_own(url: str, index: Index, store: Store) -> Iterator[File]:
    """One wheel of each CUDA build that is on PyTorch's index and has not been read."""
    releases = {release.version for release in store.releases("torch")}
    files = index.page(f"{url}/torch/", "torch", absent=(403, 404))
    builds = {it.version: it for it in files if it.is_for_linux and it.version.public in releases}
    for version, file in sorted(builds.items()):
        is_for_cuda = cuda_of(str(version)) not in (None, "cpu")
        if is_for_cuda and str(version) not in map(str, store.builds):
            yield file
