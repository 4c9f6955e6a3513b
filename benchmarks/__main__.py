"""Measure torchmatrix beside its peers, and print a Markdown table."""

import argparse
import os
import sys
from importlib import metadata
from pathlib import Path

import platformdirs

from benchmarks.contenders import Peers
from benchmarks.rows import ROWS, Bench
from benchmarks.workload import (
    FUNCTIONS,
    PARAMETRIZED,
    TIMED_VARIANTS,
    Family,
    Spoiled,
    Workload,
    tell,
)
from torchmatrix_probe.runner.host import describe_host

FAMILIES = (
    "1.9.1:3.9:4.10.3,4.11.3,4.9.2,4.12.5",
    "1.10.2:3.8:4.15.0,4.16.2,4.14.1,4.17.0",
    "1.12.1:3.10:4.21.3,4.22.2,4.20.1,4.23.1",
)
METHOD = """\
Method: the same locked versions, interpreters and cases for all, whose verdicts must agree.
Downloads are warm and environments are built inside the timed part. torchmatrix keeps its wheels
and their bytecode, pip a wheelhouse, and uv its cache. The result cache is off except in the
"again" row. The peers are timed once; our times are medians of {repeats}."""


def main() -> int:
    arguments = _parser().parse_args()
    families = arguments.torch or list(map(Family.parse, FAMILIES))
    suites = {FUNCTIONS: arguments.cases.resolve()}
    if PARAMETRIZED in arguments.rows:
        suites[PARAMETRIZED] = Path(__file__).with_name(PARAMETRIZED)
    workload = Workload(families, suites, _claimed(arguments.work.resolve()))
    if arguments.download_only:
        peers = Peers(workload)
        for stack in workload.every_stack:
            peers.download(stack)
        return 0
    bench = Bench(workload, arguments.repeats)
    print(_heading(workload, arguments.repeats))
    print("| work | torchmatrix | peer | ratio | goal | met |\n|---|---|---|---|---|---|")
    failures = 0
    for name in (name for name in ROWS if name in arguments.rows):
        try:
            row = ROWS[name](bench)
        except Spoiled as error:  # The other rows took minutes, and are still good.
            tell(f"no figure for '{name}': {error}")
            failures += 1
            continue
        cells = [row.work, row.ours, row.peer, row.ratio, row.goal, "yes" if row.is_met else "no"]
        print(f"| {' | '.join(cells)} |", flush=True)
    return 1 if failures else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=list(ROWS), default=list(ROWS), help="default: all")
    add(
        "--torch",
        nargs="+",
        type=Family.parse,
        metavar="TORCH:PYTHON:TRANSFORMERS,...",
        help=f"a stack for each transformers, of which the first {TIMED_VARIANTS} are timed "
        f"(default: {' '.join(FAMILIES)})",
    )
    own = Path(__file__).with_name(FUNCTIONS)
    add("--cases", type=Path, default=own, metavar="DIR", help="plain pytest cases")
    add(
        "--work",
        type=Path,
        default=platformdirs.user_cache_path("torchmatrix-benchmark"),
        metavar="DIR",
        help="for the lock, the wheelhouse and the peers' files (default: %(default)s)",
    )
    add("--repeats", type=int, choices=range(1, 100), default=5, metavar="N", help="for medians")
    add("--download-only", action="store_true", help="lock and fill the wheelhouse, then stop")
    return parser


def _claimed(folder: Path) -> Path:
    """Folders such as reports/ are emptied in it, so it must be nobody else's."""
    marker = folder / ".torchmatrix-benchmark"
    folder.mkdir(parents=True, exist_ok=True)
    if not marker.exists() and any(folder.iterdir()):
        raise Spoiled(f"{folder} holds other files; give --work an empty folder")
    marker.touch()
    return folder


def _heading(workload: Workload, repeats: int) -> str:
    host = describe_host()
    tools = ", ".join(f"{name} {metadata.version(name)}" for name in ("torchmatrix", "nox", "uv"))
    stacks = "; ".join(
        f"torch {family.torch} on Python {family.python} with transformers "
        + ", ".join(family.transformers)
        for family in workload.families
    )
    return (
        f"Host: {host['cpu']}, {host['cores']} cores, {host['memory_bytes'] / 2**30:.0f} GiB, "
        f"{len(host['gpus'])} GPUs, load {os.getloadavg()[0]:.1f} at the start; {tools}.\n\n"
        f"Stacks: {stacks}. The first {TIMED_VARIANTS} of each torch are timed.\n\n"
        f"{METHOD.format(repeats=repeats)}\n"
    )


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Spoiled as error:
        sys.exit(str(error))
