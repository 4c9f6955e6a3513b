"""Read one release from its files on an index, without running any of its code."""

import io
import re
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from zipfile import ZipFile

from msgspec.structs import replace
from packaging.metadata import RawMetadata, parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchmatrix.errors import Unfinished
from torchmatrix.matrix.markers import can_hold
from torchmatrix.releases.builds import compiled_code, needed_torch
from torchmatrix.releases.builds.model import EXTENSIONS, PACKAGES, Release
from torchmatrix.releases.builds.store import Store
from torchmatrix.releases.package_index import File, Index
from torchmatrix.releases.wheels import open_wheel, wheel_of
from torchmatrix.versions import can_meet, joined, release

# Later Pythons exist only as names, and should not outvote those that a release was made for.
_PYTHONS_THAT_COUNT = 7


class ReleaseReader:
    """Reads the releases of one package. `store` has the torches that they are compared with."""

    def __init__(self, index: Index, store: Store, name: str) -> None:
        self._index, self._store, self._name = index, store, name
        self.files: dict[Version, list[File]] = {}
        for file in index.files(name):
            if file.is_for_linux or not file.tags:
                self.files.setdefault(Version(file.version.public), []).append(file)

    def has_changed(self, known: Release) -> bool:
        """Whether a release was yanked, or got wheels for more Pythons, after it was read."""
        files = self.files.get(Version(known.version), [])
        more = set(_pythons_named(files, known.requires_python)) - set(known.wheels)
        return bool(files and (more or known.is_yanked != all(file.yanked for file in files)))

    def read(self, version: Version) -> Release | None:
        """The release, or None if the index has nothing of it that Linux can install."""
        if not (files := self.files.get(version)):
            return None
        if not (file := wheel_of(self._index, self._name, str(version))):
            return _described(self._name, files, self._metadata_of_source(files[0]))
        with open_wheel(self._index, file) as wheel:
            found = _described(self._name, files, _metadata_of(wheel))
            is_extension = self._name in EXTENSIONS or (
                self._name not in PACKAGES and "torch" in found.requires
            )
            if is_extension or self._name == "torch":
                cuda = compiled_code.cuda_in(wheel, self._name.replace("-", "_"))
                found = replace(found, cuda=cuda, cudas=compiled_code.cudas_in(wheel))
            # torch names its triton, and bitsandbytes loads its libraries without torch.
            links_to_torch = is_extension and self._name != "triton" and not found.cudas
            if links_to_torch and not found.requires.get("torch", "").startswith("=="):
                return needed_torch.settled(found, wheel, self._newest_readme(), self._store)
            return found

    def _newest_readme(self) -> str:
        """A release is often missing from its own table of versions, and is in the next one's."""
        if not (file := wheel_of(self._index, self._name, str(max(self.files)))):
            return ""
        with open_wheel(self._index, file) as wheel:
            return _metadata_of(wheel).get("description", "")

    def _metadata_of_source(self, file: File) -> RawMetadata:
        content = io.BytesIO(self._index.content_of(file.link.url))
        try:
            with tarfile.open(fileobj=content, mode="r|*") as archive:
                for member in archive:
                    is_metadata = re.fullmatch(r"[^/]+/PKG-INFO", member.name) and member.isfile()
                    if is_metadata and (text := archive.extractfile(member)):
                        return parse_email(text.read())[0]
        except (tarfile.TarError, zlib.error, EOFError) as error:
            raise Unfinished(f"{file.link.filename} is not a readable archive: {error}") from None
        raise Unfinished(f"{file.link.filename} has no PKG-INFO")


def _metadata_of(wheel: ZipFile) -> RawMetadata:
    for name in wheel.namelist():
        if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
            return parse_email(wheel.read(name))[0]
    raise Unfinished("the wheel has no METADATA")


def _described(name: str, files: Sequence[File], metadata: RawMetadata) -> Release:
    try:
        requires_python = str(SpecifierSet(metadata.get("requires_python", "")))
    except InvalidSpecifier:  # pip ignores it too.
        requires_python = ""
    uploaded = min((file.uploaded for file in files if file.uploaded), default=None)
    found = Release(
        name,
        files[0].version.public,
        date=uploaded.date().isoformat() if uploaded else "",
        requires_python=requires_python,
        wheels=_pythons_named(files, requires_python),
        is_yanked=all(file.yanked for file in files),
    )
    listed = list(_requirements(metadata.get("requires_dist", [])))
    pythons = found.pythons
    by_python = {python: _needs(listed, python) for python in pythons}
    votes = Counter(
        need for python in pythons[:_PYTHONS_THAT_COUNT] for need in by_python[python].items()
    )
    # Of a package's ranges for different Pythons, the commonest is kept.
    requires = dict(sorted(dict(need for need, _ in reversed(votes.most_common())).items()))
    holds_on = {
        needed: tuple(it for it in pythons if by_python[it].get(needed) == specifier)
        for needed, specifier in requires.items()
    }
    with_extra = _needs(listed, pythons[0], "torch") if pythons else {}
    return replace(
        found,
        requires=requires,
        only_on={needed: on for needed, on in holds_on.items() if len(on) < len(pythons)},
        optional={needed: span for needed, span in with_extra.items() if needed not in requires},
    )


def _pythons_named(files: Iterable[File], requires_python: str) -> tuple[str, ...]:
    named = set()
    for tag in (tag for file in files for tag in file.tags if not tag.abi.endswith("t")):
        if found := re.fullmatch(r"(cp|py)3(\d*)", tag.interpreter):
            python = f"3.{found[2] or 0}"
            if found[1] == "py" or tag.abi == "abi3":
                named.add(f"{python}+")
            elif can_meet(requires_python, f"=={python}.*"):
                named.add(python)
    return tuple(sorted(named, key=lambda python: (release("python", python), python)))


def _requirements(lines: Iterable[str]) -> Iterable[Requirement]:
    for line in lines:
        try:
            # Old wheels have `>=1.8.*`, which pip once took, and some name a build of torch.
            yield Requirement(re.sub(r"([<>]=?\s*[\d.]+)\.\*|(?<=\d)\+\w[\w.]*", r"\1", line))
        except InvalidRequirement:
            if name := re.fullmatch(r"(\w[\w.-]*)[^;]*", line):
                yield Requirement(name[1].rstrip("._-"))


def _needs(listed: Iterable[Requirement], python: str, extra: str = "") -> dict[str, str]:
    needs: dict[str, str] = {}
    for each in listed:
        marker = str(each.marker or "")
        # Hundreds of requirements are for other extras, and evaluating each is slow.
        is_for_another_extra = "extra ==" in marker and f'extra == "{extra}"' not in marker
        if not is_for_another_extra and can_hold(marker, python, extra):
            name = canonicalize_name(each.name)
            needs[name] = joined(needs.get(name, ""), str(each.specifier))
    return needs
