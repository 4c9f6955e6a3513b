"""conda-forge, through py-rattler, so that nobody has to install conda."""

import asyncio
import os
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import rattler
from rattler import exceptions

from torchmatrix.errors import Conflict, TorchmatrixError, Unfinished, Unreachable, pins_named_by
from torchmatrix.install.cache.entries import Cache
from torchmatrix.releases.index_settings import Settings
from torchmatrix_probe.redaction import without_credentials

Answer = TypeVar("Answer")
Record = rattler.RepoDataRecord


@dataclass(frozen=True)
class Conda:
    settings: Settings
    cache: Cache
    _gateways: list[rattler.Gateway] = field(default_factory=list)

    def builds(self, name: str) -> list[Record]:
        """Every build of a package for Linux x86_64."""
        with self._gateway() as gateway:
            query = gateway.query([self._channel], ["linux-64"], [name], recursive=False)
            return [record for records in self._await(query) for record in records]

    def solve(
        self,
        specs: Sequence[str],
        constraints: Sequence[str] = (),
        cutoff: datetime | None = None,
        cuda: str | None = None,
    ) -> list[Record]:
        """Choose the packages that satisfy `specs`.

        `cuda` lets a CUDA build be chosen on a host with no driver.
        """
        host = [package.into_generic() for package in rattler.VirtualPackage.detect()]
        virtual = [package for package in host if package.name.normalized != "__cuda"]
        if cuda:
            name = rattler.PackageName("__cuda")
            virtual.append(
                rattler.GenericVirtualPackage(name, rattler.Version(cuda), rattler.BuildString("0"))
            )
        with self._gateway() as gateway:
            solving = rattler.solve(
                [self._channel],
                specs,
                gateway=gateway,
                constraints=constraints,
                virtual_packages=virtual,
                exclude_newer=cutoff,
            )
            return self._await(solving)

    def record(self, file: str, sha256: str, size: int, noarch: str | None) -> Record:
        """What installing needs to know of `linux-64/name-version-build.conda`."""
        subdir, _, filename = file.partition("/")
        name, version, build = (
            filename.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
        )
        package = rattler.PackageRecord(
            name, version, rattler.BuildString(build), 0, subdir, size=size
        )
        package.sha256 = bytes.fromhex(sha256)
        if noarch:
            package.noarch = rattler.NoArchType("python" if noarch == "python" else "generic")
        channel = self.settings.conda_forge
        return Record(package, filename, f"{channel}/{file}", without_credentials(channel))

    def install(self, records: Sequence[Record], prefix: Path, downloads: Path) -> None:
        """Install the packages at `prefix`, keeping their files in `downloads`."""
        self._export_network_settings()
        if self.settings.offline and not all((downloads / _stem(r)).is_dir() for r in records):
            raise Unfinished("conda-forge's packages are not in the cache; run once online")
        installing = rattler.install(
            list(records), prefix, downloads, show_progress=False, execute_link_scripts=False
        )
        self._await(installing)
        for note in (prefix / "conda-meta").glob("*.json"):  # They hold each package's URL.
            note.write_text(without_credentials(note.read_text("utf-8"), {}), "utf-8")

    @property
    def _channel(self) -> rattler.Channel:
        return rattler.Channel(self.settings.conda_forge)

    @contextmanager
    def _gateway(self) -> Iterator[rattler.Gateway]:
        self._export_network_settings()
        offline = self.settings.offline
        with self.cache.shared("repodata") as folder:
            if not self._gateways:  # It holds what it has parsed, which takes a second each time.
                action: Any = "use-cache-only" if offline else "cache-or-fetch"
                config = rattler.SourceConfig(cache_action=action)
                self._gateways.append(rattler.Gateway(cache_dir=folder, default_config=config))
            yield self._gateways[0]

    def _export_network_settings(self) -> None:
        # rattler runs in this process, and reads these from its variables.
        given = {"HTTPS_PROXY": self.settings.proxy, "SSL_CERT_FILE": self.settings.certificate}
        for name, value in given.items():
            if value:
                os.environ.setdefault(name, value)

    def _await(self, work: Coroutine[Any, Any, Answer]) -> Answer:
        try:
            return asyncio.run(work)
        except exceptions.SolverError as error:
            detail = without_credentials(str(error))
            raise _failure(Conflict, detail, 600) from None
        except Exception as error:  # rattler's exceptions have no base class of their own.
            detail = without_credentials(str(error))
            raise _failure(Unreachable, detail, 300) from None


def _failure(kind: type[TorchmatrixError], detail: str, longest: int) -> TorchmatrixError:
    said = " ".join(detail.split())[:longest]
    package = "detectron2" if "detectron2" in said else None
    return kind(f"conda-forge: {said}", detail, package=package, involves=pins_named_by(said))


def _stem(record: Record) -> str:
    return f"{record.name.normalized}-{record.version}-{record.build}"
