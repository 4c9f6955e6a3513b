"""A folder of the index: a line of JSON for each release and build, and the files of symbols."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
from packaging.version import Version

from torchmatrix.errors import InputError
from torchmatrix.releases.builds import symbols
from torchmatrix.releases.builds.model import Release, TorchBuild
from torchmatrix_probe.run_files import write_whole

Row = TypeVar("Row", Release, TorchBuild)


class Store:
    """Reads each file once, when it is first needed. Adding a row leaves the others as they are."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._releases: dict[str, list[Release]] = {}
        self._differences: dict[str, bytes] = {}

    def releases(self, name: str) -> list[Release]:
        """A package's releases, oldest first."""
        if name not in self._releases:
            rows = _read_rows(self._folder / "releases" / f"{name}.jsonl", Release)
            self._releases[name] = sorted(rows, key=_order)
        return self._releases[name]

    @cached_property
    def builds(self) -> list[TorchBuild]:
        """The builds of torch that were read, each after its base."""
        return _read_rows(self._folder / "torch-builds.jsonl", TorchBuild)

    def builds_with(self, wanted: Collection[str]) -> list[TorchBuild]:
        """The builds that export all of these symbols, oldest first."""
        hashes = set(map(symbols.hash_of, wanted))
        had: dict[str | None, set[bytes]] = {None: set()}
        for build in self.builds:
            difference = self._difference(str(build))
            toggled = {each for each in hashes if symbols.holds(difference, each)}
            had[str(build)] = had[build.base] ^ toggled
        return sorted((build for build in self.builds if had[str(build)] == hashes), key=_order)

    def add_release(self, release: Release) -> None:
        """Save one more release, in place of an earlier reading of it."""
        file = self._folder / "releases" / f"{release.name}.jsonl"
        rows = {it.version: it for it in (*_read_rows(file, Release), release)}.values()
        write_whole(file, msgspec.json.Encoder().encode_lines(rows))
        self._releases[release.name] = sorted(rows, key=_order)

    def add_build(self, build: TorchBuild, exports: Collection[str]) -> None:
        """Save one more build. Its row is written last, so one that was cut short is read again."""
        earlier = [each for each in self.builds if _order(each) <= _order(build)]
        base = max(earlier, key=lambda each: (each.is_on_pypi, _order(each)), default=None)
        base_name = str(base) if base else None
        difference = set(map(symbols.hash_of, exports)) ^ self._hashes(base_name)
        write_whole(self._folder / "symbols" / f"{build}.bin", symbols.pack(difference))
        build = msgspec.structs.replace(build, base=base_name)
        _append(self._folder / "torch-builds.jsonl", build)
        self.builds.append(build)

    def _hashes(self, name: str | None) -> set[bytes]:
        bases = {str(build): build.base for build in self.builds}
        hashes: set[bytes] = set()
        while name:
            hashes ^= symbols.unpack(self._difference(name))
            name = bases[name]
        return hashes

    def _difference(self, name: str) -> bytes:
        if name not in self._differences:
            self._differences[name] = (self._folder / "symbols" / f"{name}.bin").read_bytes()
        return self._differences[name]


def _order(row: Release | TorchBuild) -> Version:
    return Version(row.version)


def _read_rows(file: Path, kind: type[Row]) -> list[Row]:
    try:
        return msgspec.json.Decoder(kind).decode_lines(file.read_bytes()) if file.exists() else []
    except msgspec.DecodeError as error:
        raise InputError(f"{file} is damaged ({error}); delete it and index it again") from None


def _append(file: Path, row: Release | TorchBuild) -> None:
    write_whole(
        file, (file.read_bytes() if file.exists() else b"") + msgspec.json.encode(row) + b"\n"
    )
