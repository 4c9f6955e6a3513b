"""Run a random sample of the grid's pairs again, from empty environments, and compare.

    python benchmarks/grid_sample.py WORK [--count 40]

It shares only the checks with `update-grid`: no layers, no fork, and none of torchmatrix's
installing. It also times the floor that `update-grid` has to beat, which is one fresh Python for
each pair in an environment that is already built. Results are kept in WORK, so it can be resumed.
"""

import argparse
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from packaging.version import Version
from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[1]
HEALTH = ROOT / "tests/cases/health/test_transformers_health.py"
BEYOND = ROOT / "tests/grid/test_transformers_beyond_the_core.py"
CHECKS = f"""
import os, runpy, sys
sys.path.append({str(ROOT / "src")!r})
version = tuple(map(int, sys.argv[1].split(".")[:2]))
core, other = runpy.run_path({str(HEALTH)!r}), runpy.run_path({str(BEYOND)!r})

def passes(check):
    try:
        check()
    except Exception:
        return False
    return True

names = ["import", "bert_training_step", "bert_save_and_load", "gpt2_generate"]
if not all(passes(core["test_" + name]) for name in names):
    sys.exit(11)
names = ["llama"][: version >= (4, 28)] + ["vision"][: version >= (4, 5)]
results = [passes(other["test_" + name]) for name in [*names, "bin_weights", "pipeline", "trainer"]]
sys.exit(0 if all(results) else 12)
"""
STATUSES = {0: "works", 11: "broken", 12: "partly"}
PYTHONS = [f"3.{minor}" for minor in range(7, 16)]


def last_patches():
    """The cell of the last patch of each pair of minors, or None where the grid has none."""
    files = (ROOT / "reports/grid").glob("torch-*.json")
    cells = [cell for file in files for cell in json.loads(file.read_text())["cells"]]
    pairs = {}
    for cell in sorted((c for c in cells if c["subject"] == "transformers"), key=versions):
        pairs[tuple(version.release[:2] for version in versions(cell))] = cell
    axes = [sorted(set(axis)) for axis in zip(*pairs, strict=True)]
    return [pairs.get(minors) for minors in product(*axes)]


def versions(cell):
    return [Version(cell["pins"][name]) for name in ("torch", "transformers")]


def uv(*arguments, work, **options):
    command = [find_uv_bin(), *arguments, "-q", "--system-certs", f"--cache-dir={work / 'uv'}"]
    return subprocess.run(command, text=True, capture_output=True, **options)


def measure(cell, work):
    """The status of a cell, and the CPU seconds of its checks once their bytecode is there."""
    pins = [f"{name}=={version}" for name, version in cell["pins"].items()]
    if cell["status"] == "uninstallable":
        resolve = ["pip", "compile", "-", "--only-binary=tokenizers"]
        for python in PYTHONS:
            ended = uv(*resolve, f"--python-version={python}.99", work=work, input="\n".join(pins))
            if "No solution found" not in ended.stderr:
                ended.check_returncode()
                return "installable", 0
        return "uninstallable", 0
    with tempfile.TemporaryDirectory(dir=work) as name:
        python = f"{name}/bin/python"
        minor = ".".join(cell["python"].split(".")[:2])
        uv("venv", f"--python={minor}", name, work=work, check=True)
        wanted = [*pins, *cell.get("extra_pins", ()), *cell["beside"], "setuptools<=79.0.1"]
        install = ["pip", "install", f"--python={python}", "--only-binary=tokenizers"]
        uv(*install, *wanted, work=work, check=True)
        variables = {"HF_HUB_OFFLINE": "1", "HF_HOME": name, "PATH": os.defpath}
        command = [python, "-c", CHECKS, cell["pins"]["transformers"]]
        for _ in range(2):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            with tempfile.TemporaryDirectory(dir=work) as folder:
                ended = subprocess.run(command, cwd=folder, env=variables, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        return STATUSES.get(ended.returncode, f"exit {ended.returncode}"), round(seconds, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    work, cells = arguments.work.resolve(), last_patches()
    work.mkdir(exist_ok=True)
    file = work / "results.json"
    done = json.loads(file.read_text()) if file.exists() else {}
    sample = random.Random(arguments.seed).sample(cells, arguments.count)
    agreeing = seconds = 0
    cached = None
    for cell in sorted(filter(None, sample), key=versions):
        pair = " ".join(map(str, versions(cell)))
        if pair not in done:
            if cached != cell["pins"]["torch"]:  # One torch on the disk at a time.
                shutil.rmtree(work / "uv", ignore_errors=True)
                cached = cell["pins"]["torch"]
            done[pair] = measure(cell, work)
            file.write_text(json.dumps(done))
        print(pair, cell["status"], *done[pair], sep="\t", flush=True)
        agreeing += done[pair][0] == cell["status"]
        seconds += done[pair][1]
    floor = seconds / len(sample) * len(cells) / 60
    print(
        f"{agreeing} of {len(sample)} agree. The floor for {len(cells)} pairs: {floor:.0f} CPU-min."
    )
    return agreeing != len(sample)


if __name__ == "__main__":
    sys.exit(main())
