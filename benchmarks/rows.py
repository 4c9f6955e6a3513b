"""Each row of the table: what is measured, against what, and its goal."""

import ast
import json
import secrets
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contenders import Peers, Result, Torchmatrix
from benchmarks.workload import Spoiled, Workload
from torchmatrix.cache.budget import format_size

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
        ours, peer = self._ours.from_scratch, self._peers.with_pip
        passed = f"{sum(ours.passed.values())} of {len(ours.passed)} cells pass"
        work = f"build and run {len(self._workload.timed_stacks)} stacks ({passed})"
        return _race(work, ours, "nox + pip + pytest", peer, goal=10)

    def isolated(self) -> Row:
        ours, peer = self._ours.from_scratch, self._peers.with_uv
        name = "nox --parallel + uv + a process per case"
        return _race("the same, each case in its own process", ours, name, peer, goal=3)

    def again(self) -> Row:
        first = self._run_again()
        repeats = [self._run_again() for _ in range(self._repeats)]
        for repeat in repeats:
            _check_agreement(first, "its next run", repeat)
        seconds = statistics.median(repeat.seconds for repeat in repeats)
        ran = max(len(repeat.passed) - len(repeat.recalled) for repeat in repeats)
        ours = f"{seconds:.2f} s; {ran} cells ran"
        return Row("run again, nothing changed", ours, "under 2 s", seconds < 2)

    def edited(self) -> Row:
        before = self._run_again()
        case = _edit_one_case(self._ours.cases)
        after = self._run_again()
        _check_agreement(before, "its run after the edit", after)
        ran = {key for key in after.passed if key not in after.recalled}
        due = {key for key in after.passed if key[1].partition("[")[0] == case}
        if not due or due - ran:
            raise Spoiled(f"{case} was edited, and did not run again on every stack")
        names = sorted({name for _, name in ran})
        listed = ", ".join(f"`{name}`" for name in names[:3]) + (", ..." if names[3:] else "")
        ours = f"{after.seconds:.1f} s; {len(ran)} of {len(after.passed)} cells ran: {listed}"
        return Row(f"run again, `{case}` edited", ours, "only that case runs", ran == due)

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

    def _run_again(self) -> Result:
        return self._ours.run(self._workload.timed_stacks)

    def _median_seconds(self, *arguments: str) -> float:
        runs = (
            self._workload.python("-m", "torchmatrix", *arguments) for _ in range(self._repeats)
        )
        return statistics.median(run.seconds for run in runs)


# In the order that they are measured. The last two need no quiet machine.
ROWS: dict[str, Callable[[Bench], Row]] = {
    row.__name__: row
    for row in (
        *(Bench.build, Bench.isolated, Bench.again, Bench.edited, Bench.start),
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


def _edit_one_case(folder: Path) -> str:
    """Add a statement that no earlier run has seen to the first case, and return its id."""
    for file in sorted(folder.rglob("test_*.py")):
        lines = file.read_text("utf-8").split("\n")
        for node in ast.parse("\n".join(lines)).body:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                last = node.body[-1]
                if not lines[last.lineno - 1][: last.col_offset].strip():
                    statement = f"{' ' * last.col_offset}_edited = {secrets.token_hex(8)!r}"
                    lines.insert(last.end_lineno or last.lineno, statement)
                    file.write_text("\n".join(lines), "utf-8")
                    return f"{file.relative_to(folder)}::{node.name}"
    raise Spoiled("there is no test function to edit")
