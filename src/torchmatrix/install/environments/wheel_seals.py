"""Install from uv's cache without ever taking a file that was changed there."""

import base64
import csv
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from torchmatrix.errors import Unfinished
from torchmatrix.files import digest, sha256_of
from torchmatrix.install.cache.entries import remove_tree
from torchmatrix.install.cache.seals import Seal
from torchmatrix.install.toolbox import Toolbox


@dataclass(frozen=True)
class _Installed:
    name: str
    info: Path
    # Each file that came from the wheel, and the hash that its RECORD gives.
    hashes: Mapping[str, str]
    seal: Seal

    def matches_its_record(self) -> bool:
        return all(_hash(self.info.parent / file) == given for file, given in self.hashes.items())


def install_unchanged(
    install: Callable[[], object],
    target: Path,
    tools: Toolbox,
    caches: Mapping[str, Path] | None = None,
    just_fetched: Collection[str] = (),
) -> None:
    """Call `install`, and again after dropping each cached wheel whose files have changed.

    `target` is an environment or a folder of packages. `caches` has the packages that are not in
    the shared cache.
    """
    install()
    with tools.cache.shared("seals") as seals:
        changed = []
        for each in _installed_in(target, seals):
            if each.seal.holds():
                continue
            if each.name in just_fetched or each.matches_its_record():
                each.seal.record()
            else:
                changed.append(each)
        if not changed:
            return
        names = ", ".join(each.name for each in changed)
        if tools.settings.offline:
            raise Unfinished(f"the cached files of {names} have changed; run once online")
        tools.tell(f"fetching {names} again, as the cached files differ from the wheel's list")
        for each in changed:
            tools.uv.check("cache", "clean", each.name, cache_folder=(caches or {}).get(each.name))
            remove_tree(each.info)
        install()
        # Some wheels come with a wrong list, and some overwrite each other's files.
        for each in _installed_in(target, seals):
            if not each.seal.holds():
                each.seal.record()


def changed_wheels(prefix: Path, tools: Toolbox) -> list[str]:
    """The packages in an environment whose files have changed since they were installed."""
    with tools.cache.shared("seals") as seals:
        sealed = [each for each in _installed_in(prefix, seals) if each.seal.path.exists()]
        return [each.name for each in sealed if not each.seal.holds()]


def _installed_in(target: Path, seals: Path) -> Iterator[_Installed]:
    sites = {site.resolve() for site in target.glob("lib/python3*/site-packages")} or {target}
    for installer in (file for site in sites for file in site.glob("*.dist-info/INSTALLER")):
        info = installer.parent
        if installer.read_text().strip() == "uv":
            rows = csv.reader((info / "RECORD").read_text("utf-8").splitlines())
            # These are written anew for each environment.
            written = (f"{info.name}/", "../../../bin/", "bin/")
            hashes = {
                row[0]: row[1].rstrip("=")
                for row in rows
                if row[1:] and row[1] and not row[0].startswith(written)
                # Some wheels bring bytecode, which Python replaces at the first import.
                if "__pycache__" not in row[0].split("/")
            }
            seal = Seal(seals / digest(info.name, hashes), info.parent, sorted(hashes))
            yield _Installed(canonicalize_name(info.name.partition("-")[0]), info, hashes, seal)


def _hash(file: Path) -> str | None:
    if not file.is_file():
        return None
    return "sha256=" + base64.urlsafe_b64encode(sha256_of(file)).decode().rstrip("=")
