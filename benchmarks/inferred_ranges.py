"""Hold the inferred ranges against real imports of older releases.

python benchmarks/inferred_ranges.py

Each package is taken as it was on two days, and its import check from the grid is run on an old
stack and a new one. Other packages are today's, as `pip install` would give them.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

from torchmatrix.cli.flags import add_install_options
from torchmatrix.cli.shared import toolbox
from torchmatrix.errors import Uninstallable
from torchmatrix.evidence.inferred_ranges import infer_ranges
from torchmatrix.grid.column import in_columns, measure_column
from torchmatrix.grid.resolving import for_the_grid, resolve_cell
from torchmatrix.grid.subjects import Subjects

PACKAGES = (
    *("accelerate", "diffusers", "kornia", "peft", "pytorch-lightning", "sentence-transformers"),
    *("timm", "torch-geometric", "torchmetrics"),
)
DAYS = ("2023-04-01", "2025-07-01")
TRANSFORMERS_BY_TORCH = {"2.1.2": "4.51.3", "2.16.0": "5.27.1"}


def newest_on(day, name, tools):
    files = [it for it in tools.index.files(name) if not (it.yanked or it.version.is_prerelease)]
    return str(max(it.version for it in files if f"{it.uploaded:%F}" < day))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_install_options(parser)
    tools = for_the_grid(toolbox(parser.parse_args()))
    subjects = Subjects(Path(__file__).parents[1] / "tests/grid")
    counts = Counter()

    def report(task, lock, outcome):
        ranges = infer_ranges(task.subject, task.pins[task.subject], tools.names, tools.release_of)
        reasons = [it.excludes(task.pins[name]) for name, it in ranges.items() if name in task.pins]
        inferred = "ruled out" if any(reasons) else "not ruled out" if ranges else "no range"
        counts[inferred, "fails" if outcome else "imports"] += 1
        print(f"{task}: {inferred}", *filter(None, reasons), outcome or "imports", sep=" | ")

    for torch, transformers in TRANSFORMERS_BY_TORCH.items():
        cells = []
        for name, day in ((name, day) for name in PACKAGES for day in DAYS):
            pins = {"torch": torch, name: newest_on(day, name, tools)}
            if "transformers" in subjects.task(name, pins).beside and name != "diffusers":
                pins["transformers"] = transformers
            task = subjects.task(name, pins)
            task = replace(task, core=task.core[:1], other=(), beside=())
            try:
                cells.append((task, resolve_cell(task, tools)))
            except Uninstallable as error:
                report(task, None, error.message)
        for column in in_columns(cells):
            measure_column(column, tools, 1, report)
    for (inferred, real), count in sorted(counts.items()):
        print(f"{count} {inferred}, and {real}")


if __name__ == "__main__":
    main()
