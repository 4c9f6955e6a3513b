"""Answer which releases go together, and what each build of torch has."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchmatrix import versions as rules
from torchmatrix.catalogue import bundled
from torchmatrix.matrix.markers import PYTHONS
from torchmatrix.releases.builds import reported, symbols
from torchmatrix.releases.builds.model import EXTENSIONS, Conflict, Release, TorchBuild
from torchmatrix.releases.builds.store import Store
from torchmatrix.versions import cuda_of, minor

if TYPE_CHECKING:
    from torchmatrix.releases.package_index import Index

_satisfies = cache(rules.satisfies)


class BuildIndex:
    """The bundled index, and what `cache_folder` holds besides.

    With `index` too, a release that neither has is read from its wheel when it is asked for.
    In a mapping of versions, the names are canonical, and may include `python` and `cuda`.
    """

    def __init__(
        self,
        cache_folder: Path | None = None,
        index: Index | None = None,
        *,
        folder: Path = bundled.INDEX / "builds",
    ) -> None:
        self._store = Store(folder)
        self._cached = Store(cache_folder / "builds") if cache_folder else None
        self._index = index
        self._releases: dict[str, dict[Version, Release]] = {}
        self._pythons_with_its_needs = cache(self._find_pythons_with_its_needs)
        self._pythons_in_range = cache(self._find_pythons_in_range)

    def releases_of(self, name: str) -> list[Release]:
        """A package's releases, oldest first, without the yanked. Empty when it is not indexed."""
        return [each for each in self._all(name).values() if not each.is_yanked]

    def release(self, name: str, version: str) -> Release | None:
        """One release, yanked or not. A suffix such as `+cu118` is ignored."""
        try:
            wanted = Version(version.partition("+")[0])
        except InvalidVersion:
            return None
        name = canonicalize_name(name)
        if wanted not in self._all(name) and self._index and self._cached:
            from torchmatrix.releases.builds.reading import ReleaseReader

            if found := ReleaseReader(self._index, self._store, name).read(wanted):
                self._cached.add_release(found)
                del self._releases[name]
        return self._all(name).get(wanted)

    def conflicts(self, versions: Mapping[str, str]) -> list[Conflict]:
        """The needs that these versions leave unmet. None found is no proof: see `unknown`."""
        return [each for it in self._among(versions) for each in self._unmet(it, versions)]

    def unknown(self, versions: Mapping[str, str]) -> list[str]:
        """The packages that are not indexed at that version, or not known to suit that torch."""
        return [
            name
            for name, version in versions.items()
            if name not in ("python", "cuda")
            and not ((it := self.release(name, version)) and self._is_torch_known(it, versions))
        ]

    def fitting(self, name: str, versions: Mapping[str, str]) -> list[str]:
        """The versions of a package that are known to go with these others, oldest first."""
        name = canonicalize_name(name)
        others = {other: version for other, version in versions.items() if other != name}
        askers = self._among(others)
        extensions = [other for other in others if name == "torch" and other in EXTENSIONS]
        askers_of_torch = askers if name == "torch" else []

        def fits(candidate: Release) -> bool:
            together = {**others, name: candidate.version}
            involved = (name, "cuda") if name == "torch" else (name,)
            return not (
                any(self._unmet(candidate, together))
                or any(
                    conflict.needs in involved
                    for asker in askers
                    if name in asker.requires or name == "torch"
                    for conflict in self._unmet(asker, together)
                )
                or not all(
                    _has_its_optional_torch(it, together) for it in (candidate, *askers_of_torch)
                )
                or {name, *extensions} & set(self.unknown(together))
            )

        return [candidate.version for candidate in self.releases_of(name) if fits(candidate)]

    def torch_builds(self, version: str) -> list[TorchBuild]:
        """The CUDA builds of a release of torch, by CUDA. Empty when it is not indexed."""
        if not (torch := self.release("torch", version)):
            return []
        read = [build for build in self._store.builds if build.version == torch.version]
        # Of a release that was read on demand, only the CUDA is known.
        named = [TorchBuild(torch.version, torch.cuda, is_on_pypi=True)] if torch.cuda else []
        by_cuda = {it.cuda: it for it in [*reported.builds_of(torch.version), *named, *read]}
        return [
            msgspec.structs.replace(by_cuda[cuda], least_driver=reported.least_driver(cuda))
            for cuda in sorted(by_cuda.keys() - {"cpu"}, key=float)
        ]

    def builds_with_symbols(self, needed: Collection[str]) -> list[TorchBuild]:
        """Of the builds of torch that were read, those that export all of these, oldest first."""
        return self._store.builds_with(needed)

    def torches_with_symbol(self, symbol: str) -> list[str] | None:
        """The releases of torch whose PyPI wheel exports a mangled name, oldest first.

        None when the name is not of a kind that torch exports, such as one of libstdc++'s.
        """
        symbol = symbol.partition("@")[0]
        if not symbols.is_torchs(symbol):
            return None
        return [build.version for build in self.builds_with_symbols([symbol]) if build.is_on_pypi]

    def pythons_of(self, torch: str) -> list[str]:
        """The Pythons that have wheels of both a torch and its torchvision. Empty if not known."""
        if not (found := self._nearest_torch(torch)):
            return []
        partners = [
            vision
            for vision in self.releases_of("torchvision")
            if (needed := vision.requires.get("torch")) and _satisfies(needed, found.version)
        ]
        shared = {python for vision in partners for python in vision.pythons}
        return [python for python in found.pythons if python in shared or not shared]

    def pythons_for(self, versions: Mapping[str, str]) -> list[str]:
        """The Pythons that these releases are made for, as is some release of all that they need.

        A package that is not indexed rules out none.
        """
        each = [self._pythons_with_its_needs(it.name, it.version) for it in self._among(versions)]
        return [python for python in PYTHONS if all(python in own for own in each)]

    def cudas_of(self, torch: str) -> list[str]:
        """Every CUDA that a torch was built for. Empty when PyTorch's own builds are not known."""
        found = self._nearest_torch(torch)
        known = self.torch_builds(found.version) if found else []
        return [build.cuda for build in known] if any(not it.is_on_pypi for it in known) else []

    def first_with_wheel(self, name: str, python: str) -> str | None:
        """The oldest release that has a wheel for a Python."""
        found = (it for it in self.releases_of(name) if it.wheels and minor(python) in it.pythons)
        return next((it.version for it in found), None)

    def _all(self, name: str) -> dict[Version, Release]:
        name = canonicalize_name(name)
        if name not in self._releases:
            stores = [
                it for it in (self._cached, self._store) if it and re.fullmatch(r"[\w-]+", name)
            ]
            found = [release for store in stores for release in store.releases(name)]
            found += reported.releases_of(name)
            by_version = {Version(it.version): reported.with_prebuilt(it) for it in found}
            self._releases[name] = dict(sorted(by_version.items()))
        return self._releases[name]

    def _find_pythons_with_its_needs(self, name: str, version: str) -> set[str]:
        own = self._all(name)[Version(version)]
        pythons = set(own.pythons)
        for other, specifier in own.requires.items():
            if other != "torch" and (allowed := self._pythons_in_range(other, specifier)):
                pythons -= set(own.only_on.get(other, pythons)) - allowed
        return pythons

    def _find_pythons_in_range(self, name: str, specifier: str) -> set[str]:
        every = {it.version: it for it in self.releases_of(name)}
        return {python for it in rules.within(specifier, every) for python in every[it].pythons}

    def _among(self, versions: Mapping[str, str]) -> list[Release]:
        packages = (name for name in versions if name not in ("python", "cuda"))
        return [found for name in packages if (found := self.release(name, versions[name]))]

    def _nearest_torch(self, version: str) -> Release | None:
        """A vendor's build, or a patch that is not indexed, is taken to be like its minor."""
        series = [it for it in self.releases_of("torch") if minor(it.version) == minor(version)]
        wanted = rules.release("torch", version)
        earlier = [it for it in series if rules.release("torch", it.version) <= wanted]
        return earlier[-1] if earlier else next(iter(series), None)

    def _unmet(self, release: Release, versions: Mapping[str, str]) -> Iterator[Conflict]:
        python = minor(versions.get("python") or "")
        if python and (specifier := _python_needed(release, python)):
            yield Conflict(release.name, release.version, "python", specifier, python)
        for name, has in versions.items():
            specifier = release.requires.get(name, "")
            applies = not python or python in release.only_on.get(name, [python])
            if specifier and applies and not _satisfies(specifier, has):
                yield Conflict(release.name, release.version, name, specifier, has)
        cuda = self._cuda_of_torch(versions)
        if cuda and (specifier := self._cuda_needed(release, versions, cuda)):
            yield Conflict(release.name, release.version, "cuda", specifier, cuda)

    def _cuda_needed(self, release: Release, versions: Mapping[str, str], cuda: str) -> str | None:
        """The range of CUDA that a release needs, if torch's `cuda` is not in it."""
        if release.cudas and _major(cuda) not in map(_major, release.cudas):
            return f">={_major(release.cudas[0])},<{_major(release.cudas[-1]) + 1}"
        own = _own_cuda(release, versions)
        numbers = reported.cuda_numbers_compared(release)
        if own and own.split(".")[:numbers] != cuda.split(".")[:numbers]:
            return f"=={'.'.join(own.split('.')[:numbers])}.*"
        return None

    def _cuda_of_torch(self, versions: Mapping[str, str]) -> str | None:
        torch = versions.get("torch", "")
        cuda = versions.get("cuda") or cuda_of(torch)
        if not cuda and "+" not in torch and (found := self.release("torch", torch)):
            cuda = found.cuda
        return minor(cuda) if cuda and cuda[0].isdigit() else None

    def _is_torch_known(self, release: Release, versions: Mapping[str, str]) -> bool:
        """Whether the index can tell if a release suits the torch among these versions."""
        if release.name not in EXTENSIONS or not (torch := versions.get("torch")):
            return True
        needed = release.requires.get("torch")
        if needed and not _satisfies(needed, torch):
            return True
        if not release.wheels:
            return minor(torch) in release.prebuilt_for
        if cuda := self._cuda_of_torch(versions):
            if self._cuda_needed(release, versions, cuda):
                return True
            if release.cudas and cuda not in release.cudas:
                return False
            # It then needs a runtime that torch does not bring, and that the host may have.
            if _major(_own_cuda(release, versions) or cuda) != _major(cuda):
                return False
        asker = self.release("torch", torch)
        return bool(needed or (asker and asker.requires.get(release.name)))


def _own_cuda(release: Release, versions: Mapping[str, str]) -> str | None:
    """The CUDA of the build of an extension that these versions stand for, if it has one."""
    own = cuda_of(versions[release.name])
    # Where a CUDA is asked for, a plain version may stand for that build on PyTorch's index.
    if not (own or versions.get("cuda") or cuda_of(versions.get("torch", ""))):
        own = release.cuda
    return None if own == "cpu" else own


def _has_its_optional_torch(release: Release, versions: Mapping[str, str]) -> bool:
    """pip lets this pass, and it may even work, but the package's makers do not say so."""
    specifier = release.optional.get("torch")
    return not (specifier and "torch" in versions) or _satisfies(specifier, versions["torch"])


def _python_needed(release: Release, python: str) -> str | None:
    """The range of Pythons that a release is for, if `python` is not one of them."""
    if python in release.wheels:
        return None
    if not rules.can_meet(release.requires_python, f"=={python}.*"):
        return release.requires_python
    if not release.wheels:
        return None
    oldest = release.wheels[0].rstrip("+")
    if later := [f">={wheel[:-1]}" for wheel in release.wheels if wheel.endswith("+")]:
        return None if _satisfies(later[0], python) else f">={oldest}"
    numbers = [int(wheel[2:]) for wheel in release.wheels]
    gaps = [f"!=3.{it}.*" for it in range(numbers[0], numbers[-1]) if it not in numbers]
    return ",".join([f">={oldest}", *gaps, f"<3.{numbers[-1] + 1}"])


def _major(cuda: str) -> int:
    return int(cuda.partition(".")[0])
