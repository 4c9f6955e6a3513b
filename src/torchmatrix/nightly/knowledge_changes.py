"""What changed between two states of the knowledge, as the text of a pull request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torchmatrix.catalogue.bundled import Folder
from torchmatrix.evidence.compatibility import in_words
from torchmatrix.evidence.previews import stored_previews
from torchmatrix.nightly.latest_stacks import MOVED
from torchmatrix.releases.builds import model, store
from torchmatrix.releases.names.store import Store
from torchmatrix.report.exports.markdown import code
from torchmatrix.report.release_notes import as_markdown
from torchmatrix.results.grid import Cell, Grid, read_grid
from torchmatrix.results.model import StackResult
from torchmatrix.results.release_notes import Notes, read_notes
from torchmatrix.results.store import latest_run

_MOST_LISTED = 40


@dataclass(frozen=True)
class State:
    """What a folder of knowledge held at one moment, pre-releases included."""

    releases: set[str]
    previews: set[str]
    grid: Grid
    stacks: dict[str, StackResult]
    notes: list[Notes]

    @classmethod
    def of(cls, knowledge: Folder) -> "State":
        """Read it now."""
        builds, previews = store.Store(knowledge.index / "builds"), [*stored_previews(knowledge)]
        releases = {str(it) for name in model.PACKAGES for it in builds.releases(name)}
        for file in (knowledge.index / "names").glob("*.zip"):
            releases.update(f"{file.stem} {version}" for version in Store(file).releases)
        grids = (knowledge.grid, *(it.grid for it in previews))
        maps = {"": knowledge.map} | {f" with {it}": it.map for it in previews}
        stacks = {
            stack.name + label: stack
            for label, folder in maps.items()
            if (run := latest_run(folder))
            for stack in run.stacks
        }
        grid = Grid(cell for folder in grids for cell in read_grid(folder).cells)
        return cls(releases, set(map(str, previews)), grid, stacks, read_notes(knowledge.notes))


@dataclass(frozen=True)
class Changes:
    before: State
    after: State

    @property
    def releases(self) -> list[str]:
        """The releases and pre-releases that were indexed, torch's and transformers' first."""
        old, new = self.before, self.after
        added = (new.releases | new.previews) - old.releases - old.previews
        return sorted(added, key=lambda it: (it.split()[0] not in MOVED, it))

    @property
    def has_findings(self) -> bool:
        """Whether an old cell changed, or the catalogue met what no record expects."""
        return any(self._changed_cells()) or any(self._surprises())

    def as_markdown(self) -> str:
        """Empty if cells were only measured again, with the same results."""
        old, new = self.before, self.after
        sections = {
            "Indexed": list(map(code, self.releases)),
            "Cells that changed when they were measured again": [*self._changed_cells()],
            "Results of the catalogue that no record expects": [*self._surprises()],
            "New in the grid": [*self._new_cells()],
            "Measured for the map": [self._stack(name) for name in self._measured_stacks()],
            "Pre-releases that were dropped": list(map(code, sorted(old.previews - new.previews))),
        }
        told = [(it.release, it.cells) for it in old.notes]
        notes = [as_markdown(it) + "\n" for it in new.notes if (it.release, it.cells) not in told]
        listed = (section(title, lines) for title, lines in sections.items() if lines)
        return "\n".join([*notes, *listed])

    def _changed_cells(self) -> Iterator[str]:
        for cell in self.after.grid.cells:
            was = self.before.grid.at(cell.subject, cell.pins)
            if was and not was.agrees_with(cell):
                then = f"{code(_result(was))} on {code(was.date)}"
                yield f"{code(in_words(cell.pins))} was {then}, and is {code(_result(cell))}"

    def _new_cells(self) -> Iterator[str]:
        counts: dict[str, Counter[str]] = {}
        for cell in self.after.grid.cells:
            if not self.before.grid.at(cell.subject, cell.pins):
                own = f"{cell.subject} {cell.pins[cell.subject]}"
                counts.setdefault(own, Counter())[cell.status] += 1
        for own, statuses in counts.items():
            yield f"{code(own)}: " + ", ".join(f"{n} {it}" for it, n in statuses.most_common())

    def _measured_stacks(self) -> list[str]:
        old = {name: _gist(stack) for name, stack in self.before.stacks.items()}
        return [name for name, stack in self.after.stacks.items() if _gist(stack) != old.get(name)]

    def _stack(self, name: str) -> str:
        stack = self.after.stacks[name]
        return f"{code(name)}: {code(in_words(stack.packages, ['torch', 'transformers']))}"

    def _surprises(self) -> Iterator[str]:
        for name in self._measured_stacks():
            for cell in self.after.stacks[name].cases:
                if cell.surprise and not cell.accepted:
                    yield f"{code(name)}, {code(cell.id)}: {cell.verdict} {code(cell.message)}"


def section(title: str, lines: Sequence[str]) -> str:
    """A heading and a list, which is cut if it is long."""
    more = [f"and {len(lines) - _MOST_LISTED} more"] if lines[_MOST_LISTED:] else []
    return f"## {title}\n\n" + "".join(f"- {line}\n" for line in (*lines[:_MOST_LISTED], *more))


def _gist(stack: StackResult) -> object:
    return stack.packages, {(cell.id, cell.verdict, cell.surprise) for cell in stack.cases}


def _result(cell: Cell) -> str:
    why = next((f"{check}: {error}" for check, error in cell.failures.items()), cell.reason)
    return f"{cell.status} ({why})" if why else cell.status
