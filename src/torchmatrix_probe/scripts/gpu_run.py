"""Run the GPU cases in this Python within a total time limit, and keep the verdicts in one file."""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import sys
import threading
from collections import Counter
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

from torchmatrix_probe import __version__, run_files
from torchmatrix_probe.records import reading, verdicts
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.runner import processes, variables
from torchmatrix_probe.runner.attempts import Interpreter, Launcher, Suite
from torchmatrix_probe.runner.contents import Contents, SurveyError, examine
from torchmatrix_probe.runner.host import describe_host
from torchmatrix_probe.runner.measurement import Cell, Measurement
from torchmatrix_probe.scripts import gpu_file

_CPU_FOR_GPU = "TORCHMATRIX_CPU_FOR_GPU"
_NOT_REACHED = "the run ended before it had a verdict"
_SECONDS_TO_CLEAN_UP = 15
_FINDING, _COULD_NOT_TELL = 1, 3
# Besides those that a case needs. The names of the others may be private.
_RECORDED = re.compile(r"numpy|(pytorch-)?triton|nvidia-(cudnn|cublas|nccl)(-cu\d+)?")
_PRIVATE = (
    (r"(?:\w+:/|~|<\w+>|\.+|(?<![\w)\]]))/[\w.@+~-][^\s'\"(),;]*", "<path>"),
    (r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\b(?:[\w-]+\.)+[a-z]{2,}(?=:\d)", "<host>"),
)


class CannotRun(Exception):
    """This host or this Python cannot run any GPU case."""


def main(catalogue: Path) -> int:
    """Run the cases until they or the time are used up, and return the exit code."""
    arguments, declared = _read_arguments(catalogue)
    session = _Session(arguments, declared)
    ended: Future[None] = Future()

    def work() -> None:
        try:
            session.measure()
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

    # The limit is kept from outside, so it holds whatever a case, torch or the driver waits for.
    threading.Thread(target=work, daemon=True).start()
    with suppress(KeyboardInterrupt):
        wait([ended], arguments.budget)
    processes.interruption.set()
    wait([ended], _SECONDS_TO_CLEAN_UP)
    try:
        with suppress(KeyboardInterrupt):
            if ended.done():
                ended.result()
        return session.conclude()
    except (CannotRun, SurveyError, OSError) as error:
        print(f"The GPU cases cannot run: {error}.", file=sys.stderr)
        return _COULD_NOT_TELL


def _read_arguments(catalogue: Path) -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(description=__doc__)

    def seconds(text: str) -> float:
        if not 0 < float(text) < 1e6:
            raise ValueError(text)
        return float(text)

    def add(flag: str, kind: Any, default: object, purpose: str) -> None:
        name = "SECONDS" if kind is seconds else "PATH"
        parser.add_argument(flag, type=kind, default=default, metavar=name, help=purpose)

    add("--out", Path, "gpu-results.json", "the file to write (%(default)s)")
    add("--budget", seconds, 450, "the time limit of the whole run (%(default)s)")
    add("--timeout", seconds, 120, "each case's time limit (%(default)s)")
    add("--cases", Path, catalogue, "another folder of cases")
    purpose = "try the health cases on the CPU; the results say nothing of any GPU"
    parser.add_argument("--stand-in", action="store_true", help=purpose)
    arguments = parser.parse_args()
    out, arguments.cases = arguments.out, arguments.cases.resolve()
    try:
        if out.exists() and not (out.is_file() and b'"gpu_run"' in out.read_bytes()[:100]):
            parser.error(f"{out} is not a file of GPU results; name another with --out")
        return arguments, reading.read_directory(arguments.cases)
    except (reading.RecordError, OSError) as error:
        parser.error(str(error))


class _Session:
    def __init__(self, arguments: argparse.Namespace, declared: Sequence[Case]) -> None:
        self._arguments, self._declared = arguments, declared
        # Health cases go first. Those with several GPUs go last, since some hang by design.
        self._cases = sorted(
            (case for case in declared if case.gpus),
            key=lambda case: (case.gpus, bool(case.failure), not case.id.startswith("health-")),
        )
        self._cells = {case.id: _not_run(case, _NOT_REACHED) for case in self._cases}
        self._document: dict[str, Any] = {}

    def measure(self) -> None:
        """Try each case once, and then repeat those whose verdict was not expected."""
        interpreter, contents, host = _survey(self._arguments.stand_in)
        self._document = _describe(self._cases, contents, host, self._arguments.stand_in)
        self._save()
        name = self._document["stacks"][0]["name"]
        print(f"torch {contents.packages['torch']} on {name}", flush=True)
        root = self._arguments.cases
        launcher = Launcher(interpreter, Suite(root), self._arguments.timeout)
        measurement = Measurement(launcher, contents, self._declared, {str(root): "<cases>"})
        tried = {}
        for case in self._cases:
            if not self._arguments.stand_in:
                tried[case.id] = case
            elif _CPU_FOR_GPU in case.file.read_text("utf-8"):
                tried[case.id] = replace(case, gpus=0)
            else:
                self._keep(_not_run(case, "it needs a real GPU"))
                continue
            self._keep(measurement.unconfirmed_cell(tried[case.id]))
        for case in (case for case in tried.values() if self._cells[case.id]["surprise"]):
            print(f"Repeating {case.id}", flush=True)
            self._keep(measurement.cell(case))

    def conclude(self) -> int:
        """Print the totals, and return the exit code."""
        if not self._document:
            raise CannotRun("the run ended before torch and the driver had answered")
        cells = list(self._cells.values())
        counts = Counter(cell["verdict"] for cell in cells)
        totals = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        print(f"{totals}. Written to {self._arguments.out}")
        left = sum(cell["message"] == _NOT_REACHED for cell in cells)
        if left:
            print(f"The run was cut short, and {left} of the cases were not reached.")
        if left or counts[verdicts.ERROR] or counts[verdicts.NOT_RUN] == len(cells):
            return _COULD_NOT_TELL
        is_odd = counts[verdicts.FLAKY] or counts[verdicts.BLOCKED]
        return _FINDING if is_odd or any(cell["surprise"] for cell in cells) else 0

    def _keep(self, cell: Cell) -> None:
        """A traceback is only printed: it is full of paths, and the file has to be small."""
        is_new = cell["verdict"] != self._cells[cell["id"]]["verdict"]
        kept = {key: cell[key] for key in ("id", "verdict", "expected", "surprise", "seconds")}
        self._cells[cell["id"]] = {**kept, "message": _without_places(cell["message"])}
        self._save()
        marks = [cell["message"], "(not expected)" if cell["surprise"] else ""]
        print("  ".join(filter(None, [f"{cell['verdict']:<13}", cell["id"], *marks])), flush=True)
        if is_new and cell["surprise"] and cell["detail"]:
            print(cell["detail"][-2000:], flush=True)

    def _save(self) -> None:
        self._document["stacks"][0]["cases"] = list(self._cells.values())
        # Wrapped, or `merge` and `publish` would show it as a stack that ran the whole catalogue.
        checksum = gpu_file.checksum(self._document)
        document = {"format": run_files.FORMAT, "checksum": checksum, "gpu_run": self._document}
        run_files.write_whole(self._arguments.out, json.dumps(document, indent=1).encode())


def _survey(is_a_stand_in: bool) -> tuple[Interpreter, Contents, dict[str, Any]]:
    """Find the GPUs. The cases see only those of one model, so that one label fits them all."""
    settings = variables.for_the_project()  # Such as NCCL_*, which would change the verdicts.
    given = {name: text for name, text in variables.of_the_caller().items() if name not in settings}
    if given.get("PYTHONPATH"):  # Each case has a working directory of its own.
        folders = given["PYTHONPATH"].split(os.pathsep)
        given["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders))
    contents = examine(Interpreter(sys.executable, given))
    torch = contents.torch
    if not torch:
        why = "does not import" if "torch" in contents.packages else "is not installed"
        raise CannotRun(f"torch {why} in {sys.executable}")
    host = {**describe_host(), "id": ""}
    if is_a_stand_in:
        contents = replace(contents, torch={**torch, "gpus": []}, gpu_ids=[])
        interpreter = Interpreter(sys.executable, {**given, _CPU_FOR_GPU: "1"})
        return interpreter, contents, {**host, "gpus": [], "driver": None}
    shortage = contents.gpu_shortage(1)
    if shortage:
        raise CannotRun(f"there is no usable GPU here (each case {shortage})")
    if not host["driver"]:
        raise CannotRun("nvidia-smi does not name the driver, which the results must carry")
    seen = zip(contents.devices(given), torch["gpus"])
    usable = [(device, gpu) for device, gpu in seen if device.is_usable]
    devices, gpus = zip(*(pair for pair in usable if pair[1] == usable[0][1]))
    given["CUDA_VISIBLE_DEVICES"] = ",".join(device.name for device in devices)
    torch = {**torch, "gpus": list(gpus)}
    contents = replace(contents, torch=torch, gpu_ids=[device.uuid for device in devices])
    return Interpreter(sys.executable, given), contents, {**host, "gpus": list(gpus)}


def _describe(
    cases: Sequence[Case], contents: Contents, host: dict[str, Any], is_a_stand_in: bool
) -> dict[str, Any]:
    """A run in the usual format, with a digest of each case's code, and as yet no verdict."""
    needed = {name for case in cases for name in ("torch", *case.needs)}
    name = "the CPU, as a stand-in for a GPU"
    stack = {
        "name": name if is_a_stand_in else f"{host['gpus'][0]['name']}, driver {host['driver']}",
        "pins": {},
        "stand_in": gpu_file.STAND_IN if is_a_stand_in else None,
        "python": contents.python,
        "packages": {
            package: version
            for package, version in contents.packages.items()
            if package in needed or _RECORDED.fullmatch(package)
        },
        "torch": contents.torch_to_json(),
    }
    return {
        "format": run_files.FORMAT,
        "id": run_files.new_run_id(),
        "started": run_files.timestamp(),
        "torchmatrix": __version__,
        "host": host,
        "failures": [],
        "cases": [{"id": case.id, "title": case.title, "gpus": case.gpus} for case in cases],
        "stacks": [stack],
        "code": {case.id: gpu_file.code_digest(case) for case in cases},
    }


def _not_run(case: Case, why: str) -> Cell:
    unmeasured = {"expected": "pass", "surprise": False, "seconds": 0.0}
    return {"id": case.id, "verdict": verdicts.NOT_RUN, "message": why, **unmeasured}


def _without_places(message: str) -> str:
    for pattern, label in _PRIVATE:
        message = re.sub(pattern, label, message)
    for name in filter(None, (platform.node(), platform.node().partition(".")[0])):
        message = re.sub(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", "<host>", message)
    return message
