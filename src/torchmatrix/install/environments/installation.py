"""Install a lock on disk."""

import re
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from torchmatrix.errors import Conflict, Unfinished, Uninstallable
from torchmatrix.install.cache.budget import format_size
from torchmatrix.install.cache.copying import break_hard_links
from torchmatrix.install.cache.entries import Entry, remove_tree
from torchmatrix.install.environments import bytecode, downloads
from torchmatrix.install.environments.wheel_seals import install_unchanged
from torchmatrix.install.locks.model import Lock, Package
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools import pythons
from torchmatrix.install.tools.uv import Uv, cutoff_options, requirements_file
from torchmatrix.matrix.repinning import constrained

_PARALLEL_DOWNLOADS = 4


@dataclass(frozen=True)
class Installation:
    lock: Lock
    tools: Toolbox
    # The stack's own URLs: a lock holds them without their credentials.
    urls: Mapping[str, str]
    built_wheels: Sequence[Path] = ()
    # Set while sources remain to be built, so some dependencies are rightly missing.
    is_partial: bool = False
    # The packages whose requirements need not be met, nor the requirements on them.
    no_deps: Collection[str] = ()

    @property
    def builds(self) -> list[str]:
        """The cache keys of the built wheels."""
        return [wheel.parent.name for wheel in self.built_wheels]

    @property
    def entry(self) -> Entry:
        return downloads.environment_entry(self.lock, self.tools.cache, self.builds)

    @contextmanager
    def shared(self) -> Iterator[Path]:
        """The cached environment, which nothing may change."""
        with self._installed(self.entry) as prefix:
            yield prefix
            bytecode.harvest(self.lock, prefix, self.tools.cache)

    @contextmanager
    def private(self) -> Iterator[Path]:
        """An environment whose files may be changed, which is removed afterwards."""
        with scratch_entry(self.tools) as entry, self._installed(entry) as prefix:
            break_hard_links(prefix, self.tools.make_room)
            yield prefix

    @contextmanager
    def layers(self, packages: Collection[Package], prefix: Path) -> Iterator[dict[Package, Path]]:
        """Install each of these other packages in a folder of its own, for this environment's path.

        Environments share a layer, and the bytecode that is compiled in it.
        """
        parts = {p: downloads.layer_part(p, self.lock, self.tools.cache) for p in packages}

        def install(package: Package) -> tuple[Package, Path]:
            def into(folder: Path) -> None:
                # With a uv cache that is thrown away, evicting the layer frees its room.
                self._uv_install(
                    [package], prefix, f"--target={folder}", cache_folder=folder / ".uv"
                )
                remove_tree(folder / ".uv")

            return package, parts[package].entry.fill(into)

        with ExitStack() as held:
            for part in parts.values():
                held.enter_context(part.entry.held())
            if needed := sum(part.disk for part in parts.values() if not part.entry.is_complete):
                self.tools.make_room(needed)
            with ThreadPool(_PARALLEL_DOWNLOADS) as pool:
                folders = dict(pool.imap_unordered(install, packages))
            yield folders

    @contextmanager
    def _installed(self, entry: Entry) -> Iterator[Path]:
        lock, tools = self.lock, self.tools
        with ExitStack() as held:
            for each in (entry, *(part.entry for part in downloads.heavy_parts(lock, tools.cache))):
                held.enter_context(each.held())
            python = (
                None if lock.conda else held.enter_context(pythons.python_at(lock.python, tools))
            )
            if (
                python
                and entry.is_complete
                and (entry.path / "bin/python").resolve() != python.resolve()
            ):
                entry.mark_incomplete()  # Its Python was removed or replaced.
            is_new = not entry.is_complete
            if is_new:
                tools.make_room(
                    sum(part.disk for part in downloads.missing_parts(lock, tools.cache))
                )
            prefix = entry.fill(lambda prefix: self._install(prefix, python))
            if tools.disk_budget is not None:
                tools.make_room(0)  # The estimate may have been low, or the budget is new.
            yield prefix

    def _install(self, prefix: Path, python: Path | None) -> None:
        lock, tools, started = self.lock, self.tools, prefix.stat().st_mtime
        if python:
            tools.uv.check("venv", "--no-project", f"--python={python}", prefix)
        else:
            self._install_conda(prefix)
        heavy = list(filter(downloads.is_heavy, lock.packages))
        missing = [
            p.name for p in heavy if not downloads.wheel_entry(p, lock, tools.cache).is_complete
        ]
        with ThreadPool(_PARALLEL_DOWNLOADS) as pool:
            largest_first = sorted(heavy, key=lambda package: -package.size)
            folders = dict(pool.imap_unordered(lambda p: self._download(p, prefix), largest_first))
        if count := len(lock.packages) + len(self.built_wheels):
            tools.tell(f"installing {count} packages")
        caches = {package.name: folder for package, folder in folders.items()}
        link = partial(self._link_packages, folders, prefix, started)
        install_unchanged(link, prefix, tools, caches, just_fetched=missing)
        bytecode.lend(lock, prefix, tools.cache)
        # conda-forge leaves out dependencies that packages declare.
        if not (lock.conda or self.is_partial):
            self._check_dependencies(prefix)

    def _link_packages(self, heavy: Mapping[Package, Path], prefix: Path, started: float) -> None:
        self._link_heavy(heavy, prefix, started)
        light = [package for package in self.lock.packages if package not in heavy]
        self._link_or_fetch([package for package in light if not package.from_sdist], prefix)
        sdists = [package for package in light if package.from_sdist]
        # The cutoff gives an old sdist the build tools of its time.
        cutoff = cutoff_options(self.lock.as_of, [package.name for package in sdists])
        self._uv_install(sdists, prefix, *cutoff)
        if wheels := self.built_wheels:
            self.tools.uv.check("pip", "install", "--no-deps", f"--python={prefix}", *wheels)

    def _link_heavy(self, folders: Mapping[Package, Path], prefix: Path, started: float) -> None:
        for position, (package, folder) in enumerate(folders.items()):
            try:
                self._uv_install([package], prefix, "--offline", cache_folder=folder)
            except Unfinished:  # It was downloaded through another index.
                self._uv_install([package], prefix, cache_folder=folder)
            if not position:
                self.tools.uv.share_interpreters(folder, [*folders.values()][1:], since=started)

    def _link_or_fetch(self, wheels: Sequence[Package], prefix: Path) -> None:
        """Online, uv asks the index about each wheel, even one that it holds."""
        if all(wheel.sha256 for wheel in wheels):  # Else the one that it holds may be stale.
            with suppress(Unfinished):
                self._uv_install(wheels, prefix, "--offline")
                return
        # Without --refresh, uv would keep a wheel that has since been rebuilt under its name.
        self._uv_install(wheels, prefix, *([] if self.tools.settings.offline else ["--refresh"]))

    def _install_conda(self, prefix: Path) -> None:
        conda, entry = self.tools.conda, downloads.conda_entry(self.lock, self.tools.cache)
        records = [conda.record(p.file, p.sha256, p.size, p.noarch) for p in self.lock.conda]
        self.tools.tell(f"installing {len(records)} packages from conda-forge")
        entry.fill(lambda folder: conda.install(records, prefix, folder))
        if not (prefix / "conda-meta").exists():
            conda.install(records, prefix, entry.path)

    def _download(self, package: Package, prefix: Path) -> tuple[Package, Path]:
        def download(folder: Path) -> None:
            self.tools.tell(
                f"downloading {package.name} {package.version} ({format_size(package.size)})"
            )
            self._uv_install(
                [package], prefix, f"--target={folder / 'unpacked'}", cache_folder=folder / "uv"
            )
            remove_tree(folder / "unpacked")

        entry = downloads.wheel_entry(package, self.lock, self.tools.cache)
        return package, entry.fill(download) / "uv"

    def _uv_install(
        self,
        packages: Sequence[Package],
        prefix: Path,
        *options: str,
        cache_folder: Path | None = None,
    ) -> None:
        """Each package is asked only of the index that the lock took it from."""
        for key in dict.fromkeys(package.index for package in packages):
            own = [package for package in packages if package.index == key]
            # A source archive is built with tools that its own index may lack.
            uv = self.tools.uv if key and own[0].from_sdist else self.tools.uv_on(key)
            self._install_with(uv, own, prefix, options, cache_folder)

    def _install_with(
        self,
        uv: Uv,
        packages: Sequence[Package],
        prefix: Path,
        options: Sequence[str],
        cache_folder: Path | None,
    ) -> None:
        names = {package.name for package in packages}
        pages = [page for page in self.lock.pytorch_pages if page.rpartition("/")[2] in names]
        uv = uv.with_pages(pages)
        with requirements_file([self._line(package) for package in packages]) as file:
            arguments = [
                "pip",
                "install",
                "--no-deps",
                f"--python={prefix}",
                f"--requirements={file}",
            ]
            try:
                uv.check(*arguments, *options, cache_folder=cache_folder)
            except Conflict as error:  # It resolved once, so the stack is not at fault.
                if "--offline" not in options:
                    self.tools.index.confirm_absence(error.detail)
                advice = "if the lock is stale, run 'torchmatrix lock --upgrade'"
                raise Unfinished(
                    f"a locked file is not to be had; {advice}", error.detail
                ) from None

    def _line(self, package: Package) -> str:
        url = package.url and self.urls.get(package.name, package.url)
        wanted = f"{package.name} @ {url}" if url else f"{package.name}==={package.version}"
        return " ".join([wanted, *(f"--hash=sha256:{value}" for value in package.sha256)])

    def _check_dependencies(self, prefix: Path) -> None:
        """The wheels of one release do not always declare the same dependencies, as uv assumes."""
        output = self.tools.uv.run("pip", "check", f"--python={prefix}").output
        for package, need in re.findall(r"`([^`]+)` requires `([^`]+)`, but", output):
            if package in self.no_deps or constrained(need) in self.no_deps:
                continue
            if need.startswith("detectron2"):
                raise Uninstallable(
                    f"{package} requires detectron2, which is never taken from an index; "
                    "add 'detectron2:' to the stack"
                )
            if not need.startswith("Python"):
                raise Unfinished(f"{package} requires {need}, which the lock does not hold", output)


@contextmanager
def scratch_entry(tools: Toolbox) -> Iterator[Entry]:
    """Hold a new cache entry, and remove it afterwards."""
    entry = tools.cache.entry("scratch", secrets.token_hex(6))
    try:
        with entry.held():
            yield entry
    finally:
        entry.remove()
