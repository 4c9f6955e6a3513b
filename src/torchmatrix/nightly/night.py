"""One night: index the new releases, measure them, measure some old cells again, and publish.

Each step does only what the knowledge lacks and stores it as it goes, so a night that was stopped
is finished by the next.
"""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path

from packaging.utils import canonicalize_name

from torchmatrix.catalogue.bundled import Folder
from torchmatrix.errors import InputError, TorchmatrixError, suggestion
from torchmatrix.evidence.previews import Preview, coming_release, stored_previews
from torchmatrix.grid import update_grid as grid
from torchmatrix.grid.subjects import Subjects
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.news import write_notes as news
from torchmatrix.nightly import update_index as index
from torchmatrix.nightly import update_map as maps
from torchmatrix.nightly.knowledge_archive import NAME, draw_the_page, pack, stamp
from torchmatrix.nightly.knowledge_changes import Changes, State, section
from torchmatrix.nightly.latest_stacks import MOVED
from torchmatrix.releases import builds
from torchmatrix.releases.builds import model
from torchmatrix.releases.names import NameIndex
from torchmatrix.releases.names.packages import PACKAGES
from torchmatrix.report.exports.markdown import code
from torchmatrix.results.grid import Grid, read_grid
from torchmatrix.results.release_notes import earlier_notes, read_notes
from torchmatrix.run import run_matrix
from torchmatrix.versions import satisfies
from torchmatrix_probe import run_files
from torchmatrix_probe.redaction import without_secrets

_INDEXED = sorted({*PACKAGES, *model.PACKAGES})
_RECENT = timedelta(days=14)
# For each package.
_NOTES_KEPT = 20


@dataclass(frozen=True)
class Options:
    knowledge: Folder
    checks: Path
    # Its matrix is the map's. With None, the catalogue is not run.
    run: run_matrix.Options | None
    out: Path
    seconds: float
    # With none, every package that is indexed or has checks.
    packages: Sequence[str] = ()
    # The ranges of the releases that are indexed and measured.
    within: Sequence[tuple[str, str]] = ()
    # How many old cells are measured again.
    recheck: int = 0


@dataclass
class Night:
    """What a night did, as Markdown, and what it has left for the next."""

    summary: str = ""
    has_findings: bool = False
    left_out: list[str] = field(default_factory=list)


class _OutOfTime(KeyboardInterrupt):
    """Every step already stops cleanly at Ctrl-C."""


def run_night(options: Options, tools: Toolbox, progress: run_matrix.Progress) -> Night:
    """Bring the knowledge up to date in place, and write its archive and a summary to `out`."""
    steps, before = _Steps(options, tools, progress), State.of(options.knowledge)
    night = steps.night
    try:
        with _at_most(options.seconds):
            steps.index_releases()
            steps.measure_grid()
            steps.write_notes()
            steps.measure_map()
            steps.measure_previews()
    except _OutOfTime:
        night.left_out.append("The time ran out. The next night goes on from here.")
    changes = Changes(before, State.of(options.knowledge))
    stamp(options.knowledge)
    pack(options.knowledge, options.out / NAME)
    draw_the_page(options.knowledge)
    left = [code(without_secrets(why)) for why in night.left_out]
    night.summary = changes.as_markdown() or "Nothing is new.\n"
    night.summary += "\n" + section("Left for the next night", left) if left else ""
    night.has_findings = changes.has_findings
    run_files.write_whole(options.out / "summary.md", night.summary.encode())
    return night


class _Steps:
    def __init__(self, options: Options, tools: Toolbox, progress: run_matrix.Progress) -> None:
        self._options, self._tools, self._progress = options, tools, progress
        self._knowledge, self.night = options.knowledge, Night()
        subjects = Subjects(options.checks).all
        known = list(dict.fromkeys([*_INDEXED, *subjects]))
        self._packages = [str(canonicalize_name(name)) for name in options.packages] or known
        for name in (it for it in (*self._packages, *dict(options.within)) if it not in known):
            raise InputError(f"'{name}' is not indexed or measured; {suggestion(name, known)}")
        chosen = [name for name in subjects if name in self._packages]
        self._grid = grid.Options(self._knowledge.grid, options.checks, chosen, options.within)

    def index_releases(self) -> None:
        with self._step("the index"):
            update = index.add_releases(self._knowledge.index, self._is_wanted, self._tools)
            self.night.left_out += update.left_out

    def measure_grid(self) -> None:
        self._update_grid(replace(self._grid, recheck=self._options.recheck))

    def write_notes(self) -> None:
        """Write the notes that a package's newest release, or a recent one, lacks."""
        folder, cells = self._knowledge.notes, read_grid(self._knowledge.grid)
        names, stored = NameIndex(bundled=self._knowledge.index / "names"), read_notes(folder)
        since = str(date.today() - _RECENT)
        for package in filter(self._is_wanted, news.PACKAGES_WITH_NOTES):
            indexed = names.releases(package)
            own = [it for it in stored if it.package == package and it.version in indexed]
            chosen = [it for it in indexed[1:] if self._is_within(package, it)]
            recent = {it.version for it in builds.releases_of(package) if it.date >= since}
            for version in (it for it in chosen if it in recent or it == chosen[-1]):
                if not earlier_notes(package, version, folder):
                    self._write_notes(package, version, names, cells)
            # Cells that an outage left out come in the nights after a release.
            for notes in (it for it in own if it.date >= since):
                news.with_new_cells(notes, cells, folder)
            for notes in own[_NOTES_KEPT:]:
                (folder / f"{package}-{notes.version}.json").unlink()

    def _write_notes(self, package: str, version: str, names: NameIndex, cells: Grid) -> None:
        subjects = self._grid.subjects if self._options.packages else ()
        with self._step(f"the notes of {package} {version}"):
            news.write_notes(
                package,
                version,
                folder=self._knowledge.notes,
                names=names,
                grid=cells,
                tools=self._tools,
                subjects=subjects,
            )

    def measure_map(self) -> None:
        with self._step("the map"):
            if (run := self._options.run) and (versions := self._newest()):
                update = maps.add_latest(
                    versions, run, self._knowledge.map, self._tools, self._progress
                )
                self.night.left_out += update.left_out

    def measure_previews(self) -> None:
        stored = list(stored_previews(self._knowledge))
        for package in (name for name in self._packages if name in _INDEXED):
            with self._step(f"the pre-release of {package}"):
                version = coming_release(package, self._tools)
                for old in (it for it in stored if it.package == package and it.version != version):
                    old.drop()
                if version and self._is_wanted(package, version):
                    self._measure_preview(Preview(self._knowledge, package, version))

    def _measure_preview(self, preview: Preview) -> None:
        package, version = preview.package, preview.version
        if package in model.PACKAGES:
            preview.add_requirements(self._tools)
        if package in PACKAGES and version not in preview.names().releases(package):
            index.add_preview(preview, self._tools)
        if package in ("torch", *self._grid.subjects):
            own = grid.Preview(package, version, preview.grid)
            self._update_grid(replace(self._grid, preview=own))
        if notes := earlier_notes(package, version, self._knowledge.notes):
            news.with_new_cells(notes, preview.whole_grid(), self._knowledge.notes)
        elif package in news.PACKAGES_WITH_NOTES:
            self._write_notes(package, version, preview.names(), preview.whole_grid())
        if (run := self._options.run) and package in MOVED and self._newest():
            versions, folders = (
                self._newest() | {package: version},
                (self._knowledge.map, preview.map),
            )
            update = maps.add_preview(versions, run, *folders, self._tools, self._progress)
            self.night.left_out += update.left_out

    def _update_grid(self, options: grid.Options) -> None:
        with self._step("the grid"):
            if options.subjects:
                self.night.left_out += grid.update_grid(options, self._tools).left_out.values()

    def _newest(self) -> dict[str, str]:
        """The newest indexed torch, and the newest transformers that can be installed with it.

        Empty if this night is limited to other releases.
        """
        cells = read_grid(self._knowledge.grid)
        versions: dict[str, str] = {}
        for name in MOVED:
            for version in (each.version for each in builds.releases_of(name)):
                cell = cells.at(name, versions | {name: version})
                if not cell or cell.status != "uninstallable":
                    versions[name] = version
        is_chosen = all(self._is_within(name, version) for name, version in versions.items())
        return versions if "torch" in versions and is_chosen else {}

    def _is_wanted(self, package: str, version: str | None = None) -> bool:
        return package in self._packages and (not version or self._is_within(package, version))

    def _is_within(self, package: str, version: str) -> bool:
        return all(satisfies(it, version) for name, it in self._options.within if name == package)

    @contextmanager
    def _step(self, what: str) -> Iterator[None]:
        """A step that fails on our side leaves its work for the next night, and stops no other."""
        try:
            yield
        except InputError:
            raise
        except (TorchmatrixError, OSError) as error:
            self.night.left_out.append(f"{what}: {error}")


@contextmanager
def _at_most(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise _OutOfTime

    earlier = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
