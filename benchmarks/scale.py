"""Time and memory of recording, the page and the terminal, for a very large run.

The cells are synthetic: no stack is built and no case is run. Everything after that is the real
code, in a child process of its own.

    python benchmarks/scale.py [STACKS [CASES]]
"""

import hashlib
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

PACKAGES = 70
TRACEBACK_BYTES = 2_000
FAILING = 0.2


def measure_scale(stacks=1_000, cases=100):
    """`seconds` is the child's whole life; `product_seconds` leaves out making up the cells."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, __file__, "--child", str(stacks), str(cases), out]
        started = time.monotonic()
        child = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        seconds = time.monotonic() - started
        return {
            "stacks": stacks,
            "cases": cases,
            "cells": "synthetic",
            "seconds": round(seconds, 2),
            **json.loads(child.stdout.splitlines()[-1]),
            "run_mb": round(Path(out, "run.json").stat().st_size / 1e6, 2),
            "page_mb": round(Path(out, "index.html").stat().st_size / 1e6, 2),
        }


def _drive(stacks, count, out):
    started = time.monotonic()
    from torchmatrix.cli.progress import console
    from torchmatrix.report.terminal import print_runs
    from torchmatrix.run.recording import Recording

    making_up = 0.0

    def made_up(make, number):
        nonlocal making_up
        before = time.monotonic()
        column = make(number, cases)
        making_up += time.monotonic() - before
        return column

    cases = made_up_cases(count)
    recording = Recording(out, None)
    recording.add([made_up(_unfinished, number) for number in range(stacks)])
    for number in range(stacks):
        recording.add([made_up(finished_column, number)])
    recording.close()
    print_runs([recording.run], console())
    seconds = time.monotonic() - started - making_up
    times = {"product_seconds": round(seconds, 2), "cpu_seconds": round(time.process_time(), 2)}
    print(json.dumps(times | {"peak_rss_mb": _peak_rss_mb()}))


def _peak_rss_mb():
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, ru_maxrss starts from the parent's peak.
        return round(int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6)
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)


def made_up_cases(count):
    from torchmatrix_probe.records.cases import Case, KnownFailure

    cases = {}
    for number in range(count):
        name = f"synthetic-failure-{number // 3}"
        sources = [f"https://example.org/{name}"]
        failure = KnownFailure(name, f"The title of {name}", "api", "gone", "Why. " * 60, sources)
        case_id = name + ("", "[another-form]", "[workaround]")[number % 3]
        cases[case_id] = Case(case_id, Path(), "", "What a user's code does here.", failure)
    return cases


def _unfinished(number, cases):
    from torchmatrix.results.model import Cell, Problem

    problem = Problem("error", "the run ended before this stack did")
    repeat = f"torchmatrix run -s stack-{number}"
    cells = [Cell(case_id, "error", problem.message, repeat=repeat) for case_id in cases]
    return _column(number, cases, cells, problem=problem)


def finished_column(number, cases):
    import msgspec

    from torchmatrix.results.model import Cell

    chance = random.Random(number)
    cells = [_cell(f"stack-{number}", case_id, chance) for case_id in cases]
    # Through JSON, so that no two cells share a string, as when they come from a process.
    cells = msgspec.json.decode(json.dumps(cells), type=list[Cell])
    column = _column(number, cases, cells, python="3.12")
    column.result.packages = column.result.lock.versions
    return column


def _cell(stack, case_id, chance):
    quoted = f"'{case_id}'" if "[" in case_id else case_id
    cell = {"id": case_id, "verdict": "pass", "message": "", "seconds": round(chance.random(), 2)}
    cell["repeat"] = f"torchmatrix run -s {stack} --case {quoted}"
    draw = chance.random()
    if draw > 0.85:
        return cell | {"verdict": "not run", "message": "detectron2 is not installed"}
    if draw > FAILING:
        return cell
    if draw < 0.01:
        message = f"RuntimeError: size {chance.randrange(999)} at {chance.getrandbits(48):#x}"
        cell |= {"verdict": "other failure", "surprise": True}
    else:
        message = f"AttributeError: what {case_id} uses is gone, form {chance.randrange(2)}"
        cell |= {"verdict": "known failure", "expected": "fail"}
    return cell | {"message": message, "detail": _traceback(case_id, chance) + message}


def _traceback(case_id, chance):
    """A case has the same frames on every stack, at lines that differ."""
    text = "Traceback (most recent call last):\n"
    while len(text) < TRACEBACK_BYTES:
        name = _digest(case_id, text.count("\n"))
        file = f"<environment>/lib/python3.12/site-packages/torch/{name[:8]}.py"
        text += f'  File "{file}", line {chance.randrange(3000)}, in {name[8:16]}\n'
        text += f"    return self.{name[16:28]}(input, *args, **kwargs)\n"
    return text


def _column(number, cases, cells, **more):
    from torchmatrix.install.locks.model import Lock, Package
    from torchmatrix.results.model import StackResult

    names = ["torch", *(f"package-{each}" for each in range(1, PACKAGES))]
    packages = tuple(
        Package(name, f"2.{number % 17}.0", (_digest(name, number),), 123_456) for name in names
    )
    pins = {"torch": packages[0].version}
    result = StackResult(
        f"stack-{number}", pins, cells, lock=Lock("3.12", packages=packages), **more
    )
    return SimpleNamespace(result=result, cases=dict(cases), suites={})


def _digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        _drive(int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
    else:
        print(json.dumps(measure_scale(*map(int, sys.argv[1:])), indent=1))
