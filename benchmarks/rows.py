"""Each row of the table: what is measured, against what, and its goal."""

import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contenders import Peers, Result, Torchmatrix
from benchmarks.workload import FUNCTIONS, PARAMETRIZED, Spoiled, Workload
from torchmatrix.install.cache.budget import format_size

_SCALE = Path(__file__).with_name("scale.py")


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    goal: str
    is_met: bool
    peer: str = ""
    ratio: str = ""


class Bench:
    def __init__(self, workload: Workload, repeats: int) -> None:
        self._workload, self._repeats = workload, repeats
        self._ours, self._peers = Torchmatrix(workload, repeats), Peers(workload)

    def build(self) -> Row:
        return self._against_pip(FUNCTIONS, "")

    def parametrized(self) -> Row:
        return self._against_pip(PARAMETRIZED, " of one parametrized function")

    def isolated(self) -> Row:
        ours, peer = self._ours.from_scratch(FUNCTIONS), self._peers.with_uv
        name = "nox --parallel + uv + a process per case"
        return _race("the same, each case in its own process", ours, name, peer, goal=3)

    def again(self) -> Row:
        """Only the bundled catalogue is cached, so this row runs that, on the first stack."""
        stacks = self._workload.timed_stacks[:1]
        first, *repeats = (self._ours.run(stacks, suite=None) for _ in range(self._repeats + 1))
        for repeat in repeats:
            _check_agreement(first, "its next run", repeat)
        seconds = statistics.median(repeat.seconds for repeat in repeats)
        work = f"run the catalogue's {len(first.passed)} cases again on one stack"
        return Row(work, f"{seconds:.2f} s", "under 2 s", seconds < 2)

    def start(self) -> Row:
        listing = ("list", "--matrix", str(self._workload.locked_matrix))
        medians = [self._median_seconds(*arguments) for arguments in (("--help",), listing)]
        ours = ", ".join(f"{seconds:.2f} s" for seconds in medians)
        return Row("`--help`, `list`", ours, "under 0.3 s", max(medians) < 0.3)

    def memory(self) -> Row:
        said = json.loads(self._workload.python(_SCALE).output)
        work = f"driver's memory at {said['stacks']:,} stacks x {said['cases']} cases"
        ours = f"{said['peak_rss_mb']} MB ({said['cells']} cells, {said['seconds']:.0f} s)"
        return Row(work, ours, "under 300 MB", said["peak_rss_mb"] < 300)

    def disk(self) -> Row:
        ours, peer = self._ours.disk(), self._peers.disk()
        count, torches = len(self._workload.every_stack), len(self._workload.families)
        return Row(
            f"disk for {count} stacks over {torches} torch versions",
            format_size(ours),
            "0.3x",
            ours <= 0.3 * peer,
            f"{count} pip virtualenvs: {format_size(peer)}",
            f"{ours / peer:.2f}x",
        )

    def _against_pip(self, suite: str, of_what: str) -> Row:
        ours, peer = self._ours.from_scratch(suite), self._peers.with_pip[suite]
        passed = f"{sum(ours.passed.values())} of {len(ours.passed)} cells pass"
        work = f"build and run {len(self._workload.timed_stacks)} stacks{of_what} ({passed})"
        return _race(work, ours, "nox + pip + pytest", peer, goal=10)

    def _median_seconds(self, *arguments: str) -> float:
        runs = (
            self._workload.python("-m", "torchmatrix", *arguments) for _ in range(self._repeats)
        )
        return statistics.median(run.seconds for run in runs)


# In the order that they are measured. The last two need no quiet machine.
ROWS: dict[str, Callable[[Bench], Row]] = {
    row.__name__: row
    for row in (
        *(Bench.build, Bench.isolated, Bench.parametrized, Bench.again, Bench.start),
        *(Bench.memory, Bench.disk),
    )
}


def _race(work: str, ours: Result, name: str, peer: Result, goal: int) -> Row:
    _check_agreement(ours, name, peer)
    ratio = peer.seconds / ours.seconds
    return Row(
        work,
        f"{ours.seconds:.1f} s",
        f"{goal}x faster",
        ratio >= goal,
        f"{name}: {peer.seconds:.1f} s",
        f"{ratio:.1f}x faster" if ratio >= 1 else f"{1 / ratio:.1f}x slower",
    )


def _check_agreement(ours: Result, name: str, other: Result) -> None:
    words = {True: "passed", False: "did not pass", None: "has no outcome"}
    differences = [
        f"{' '.join(key)}: {words[ours.passed.get(key)]} with torchmatrix, "
        f"{words[other.passed.get(key)]} with {name}"
        for key in sorted(ours.passed.keys() | other.passed.keys())
        if ours.passed.get(key) != other.passed.get(key)
    ]
    if differences:
        raise Spoiled("\n".join(["the verdicts differ", *differences]))
    if not any(ours.passed.values()):
        raise Spoiled("no case passed")
