"""Summarise the grid as Markdown for docs/grid.md, or its packages for docs/packages.md.

python benchmarks/grid_summary.py [FOLDER] [--packages]
"""

import argparse
from collections import Counter, defaultdict
from itertools import groupby, pairwise, product
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.evidence.compatibility import bundled_judge
from torchmatrix.grid.planning import is_an_edge
from torchmatrix.grid.subjects import Subjects
from torchmatrix.releases import builds
from torchmatrix.results.grid import read_grid
from torchmatrix.versions import minor, release, satisfies, within

NAME = "transformers"
CHECKS = Path(__file__).parents[1] / "tests/grid"
STATUSES = ("works", "partly", "broken", "uninstallable")


class Axis:
    """The releases of one package that the grid covers, and the last patch of each minor."""

    def __init__(self, name, specifier):
        self.every = within(specifier, (each.version for each in builds.releases_of(name)))
        self.last = list({minor(version): version for version in self.every}.values())

    def spans(self, versions):
        """These last patches as runs of minors, such as `1.8 to 1.13, 2.4`."""
        runs = [list(run) for held, run in groupby(self.last, lambda it: it in versions) if held]
        return ", ".join(" to ".join(dict.fromkeys(map(minor, (it[0], it[-1])))) for it in runs)


class Summary:
    def __init__(self, grid):
        subject = Subjects(CHECKS).all[NAME]
        self.torch, self.own = Axis("torch", subject.torch), Axis(NAME, f">={subject.since}")
        self.cells = {(cell.pins["torch"], cell.pins[NAME]): cell for cell in grid.of(NAME)}
        self.pairs = list(product(self.torch.last, self.own.last))
        self.last = {pair: self.cells[pair] for pair in self.pairs if pair in self.cells}

    def counts(self):
        count = Counter(cell.status for cell in self.last.values())
        unmeasured = len(self.pairs) - sum(count[status] for status in STATUSES)
        yield from table(
            ["pairs of minors", *(f"`{status}`" for status in STATUSES), "unmeasured"],
            [[f"{n:,}" for n in (len(self.pairs), *map(count.__getitem__, STATUSES), unmeasured)]],
        )

    def edges(self):
        lines = [[(torch, it) for it in self.own.every] for torch in self.torch.last]
        lines += [[(it, own) for it in self.torch.every] for own in self.own.last]
        count = bisected = confirmed = 0
        for line in lines:
            # A last patch that is not measured yet parts its neighbours.
            known = [at for at, it in enumerate(line) if it in self.cells or self._is_last(it)]
            for before, after in pairwise(known):
                one, other = self.cells.get(line[before]), self.cells.get(line[after])
                if one and other and is_an_edge(one, other):
                    count += 1
                    bisected += after - before == 1
                    confirmed += after - before == 1 and one.is_confirmed and other.is_confirmed
        yield (
            f"There are {count} edges between a broken cell and a working one. {bisected} are "
            f"bisected to the patch, and {confirmed} of those are confirmed in a fresh interpreter."
        )

    def causes(self):
        pairs_of = defaultdict(set)
        for pair, cell in self.cells.items():
            versions = {**cell.beside, **cell.pins, "python": cell.python}
            for error in cell.failures.values():
                failure = bundled_judge().record_for(error, versions)
                cause = f"`{failure.id}`" if failure else f"no record: `{error[:100]}`"
                pairs_of[cause.replace("|", r"\|")].add(pair)
        rows = []
        for cause, pairs in pairs_of.items():
            count = Counter(self.last[pair].status for pair in pairs if pair in self.last)
            torches, owns = zip(*pairs, strict=True)
            rows.append([cause, ends(torches), ends(owns), count["broken"], count["partly"]])
        yield (
            "The causes, by [their records](failures.md). The counts are of last patches, and a "
            "pair can have several causes."
        )
        yield ""
        rows.sort(key=lambda row: (-row[3], -row[4], row[0]))
        yield from table(["cause", "torch", NAME, "`broken`", "`partly`"], rows)

    def declarations(self):
        rows = []
        for specifier, owns in groupby(self.own.last, declared):
            owns = list(owns)
            allowed = {it for it in self.torch.last if satisfies(specifier, it)}
            wrong = [
                self._where("broken", allowed, owns),
                self._where("works", set(self.torch.last) - allowed, owns),
            ]
            if any(wrong):
                rows.append([self.own.spans(owns), f"`torch{specifier}`", *wrong])
        yield (
            "Where the range that transformers declares, in its `torch` extra, is wrong. Each "
            "entry gives the minors of torch, then those of transformers in brackets. Pairs that "
            "work `partly` are left out."
        )
        yield ""
        yield from table([NAME, "declares", "allowed, but `broken`", "excluded, but `works`"], rows)

    def _where(self, status, torches, owns):
        """The pairs of these releases that have a status, such as `2.4 (5.8); 2.5 (5.10)`."""
        found = {pair for pair, cell in self.last.items() if cell.status == status}
        owns_by_torches = defaultdict(list)
        for own in owns:
            if spans := self.torch.spans({it for it in torches if (it, own) in found}):
                owns_by_torches[spans].append(own)
        return "; ".join(f"{it} ({self.own.spans(own)})" for it, own in owns_by_torches.items())

    def _is_last(self, pair):
        return pair[0] in self.torch.last and pair[1] in self.own.last


def packages(grid):
    """For each package, the minors of torch on which its newest release has each status."""
    statuses, rows = (*STATUSES, "not run"), []
    for name, subject in Subjects(CHECKS).all.items():
        if subject.since or not (cells := grid.of(name)):
            continue
        newest = max((cell.pins[name] for cell in cells), key=lambda it: release(name, it))
        torches = defaultdict(set)
        for cell in cells:
            if cell.pins[name] == newest and NAME not in cell.pins:
                torches[cell.status].add(cell.pins["torch"])
        axis = Axis("torch", subject.torch)
        rows.append([f"{name} {newest}", *(axis.spans(torches[it]) for it in statuses)])
    yield from table(["newest release", *(f"`{it}`" for it in statuses)], rows)


def declared(version):
    """The range of torch that a release of transformers names. Empty if it names none."""
    found = builds.release(NAME, version)
    return found.requires.get("torch") or found.optional.get("torch", "")


def ends(versions):
    ordered = sorted(versions, key=lambda it: release(NAME, it))
    return " to ".join(dict.fromkeys((ordered[0], ordered[-1])))


def table(head, rows):
    yield f"| {' | '.join(head)} |"
    yield "|---" * len(head) + "|"
    yield from (f"| {' | '.join(map(str, row))} |" for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=bundled.GRID)
    parser.add_argument("--packages", action="store_true")
    arguments = parser.parse_args()
    summary = Summary(grid := read_grid(arguments.folder))
    if not summary.cells:
        parser.error(f"{arguments.folder} has no cells of {NAME}")
    parts = [summary.counts(), summary.edges(), summary.causes(), summary.declarations()]
    parts = [packages(grid)] if arguments.packages else parts
    print("\n\n".join("\n".join(part) for part in parts))


if __name__ == "__main__":
    main()
