"""Whether the catalogue's forked and fresh verdicts agree, case by case.

python -m benchmarks.forks --matrix map.yaml -s torch1.9-released
The arguments go to `torchmatrix run`.
"""

import json
import subprocess
import sys
import tempfile

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.folders import read_folder


def cells_by_stack(*options: str) -> dict[str, dict[str, dict[str, object]]]:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "torchmatrix", "run", "--json", "--fresh", "--out", out]
        ended = subprocess.run([*command, *sys.argv[1:], *options], stdout=subprocess.PIPE)
    if not ended.stdout:
        sys.exit(ended.returncode)
    stacks = json.loads(ended.stdout)["stacks"]
    return {stack["name"]: {cell["id"]: cell for cell in stack["cases"]} for stack in stacks}


def main() -> int:
    fresh, agrees = cells_by_stack("--no-fork"), True
    # Cases are forked from a running pytest only where no bare case is among them.
    under_pytest = [case.id for case in read_folder(bundled.CASES).cases if not case.bare]
    ways = {"every case": [], "from a running pytest": [f"--case={name}" for name in under_pytest]}
    for way, options in ways.items():
        for stack, cells in cells_by_stack(*options).items():
            forked = sum(bool(cell["forked"]) for cell in cells.values())
            pairs = {
                name: (cell["verdict"], fresh[stack][name]["verdict"])
                for name, cell in cells.items()
            }
            differing = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
            print(f"{stack}, {way}: {len(cells)} cells, {forked} forked, {len(differing)} differ")
            for name, (one, other) in differing.items():
                print(f"  {name}: {one} with forks, {other} without")
            agrees &= bool(forked) and not differing
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
