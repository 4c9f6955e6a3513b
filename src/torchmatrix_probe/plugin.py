"""Makes plain `pytest tests/cases` isolate each case, give it a verdict and record the run."""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from _pytest.reports import TestReport  # pytest exports it from 7.0 on.

from torchmatrix_probe import DEFAULT_TIMEOUT
from torchmatrix_probe.records import reading, verdicts
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.runner import stand_ins, variables
from torchmatrix_probe.runner.attempts import Interpreter, Launcher, Suite
from torchmatrix_probe.runner.contents import Contents, examine, with_torch
from torchmatrix_probe.runner.measurement import Measurement
from torchmatrix_probe.runner.recorder import Recorder
from torchmatrix_probe.runner.scheduler import Scheduler


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("torchmatrix")
    group.addoption("--torchmatrix-out", metavar="DIR", help="where to record the run (reports)")
    group.addoption(
        "--torchmatrix-timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="each case's time limit",
    )
    group.addoption(
        "--torchmatrix-stand-in", choices=list(stand_ins.LABELS), help="imitate a vendor's patch"
    )


def pytest_configure(config: Any) -> None:
    if "TORCHMATRIX_PYTEST" in os.environ:  # A supervised process: isolation is already in force.
        return
    stand_in = config.getoption("torchmatrix_stand_in")
    interpreter = Interpreter(sys.executable, variables.of_the_caller(), stand_in)
    config.pluginmanager.register(Isolation(interpreter, config))
    if not hasattr(config, "workerinput"):  # Under xdist, only the controller records.
        config.pluginmanager.register(Recorder(interpreter, config))


class Isolation:
    """Takes over the tests under any folder called `cases`."""

    def __init__(self, interpreter: Interpreter, config: Any) -> None:
        self._interpreter = interpreter
        self._timeout = config.getoption("torchmatrix_timeout")
        self._rootdir = Path(str(config.rootdir))
        self._declared: dict[Path, list[Case]] = {}
        self._cases: dict[str, tuple[Path, Case]] = {}
        self._nodes: dict[str, str] = {}
        self._measurements: dict[Path, Measurement] = {}
        self._contents: Contents | None = None
        self._held = ExitStack()

    def pytest_unconfigure(self) -> None:
        self._held.close()

    def pytest_itemcollected(self, item: Any) -> None:
        file = reading.file_of(item)
        folders = [folder for folder in file.parents if folder not in self._rootdir.parents]
        root = next((folder for folder in folders if folder.name == "cases"), None)
        if root is None:
            return
        if root not in self._declared:
            try:
                self._declared[root] = reading.read_directory(root)
            except reading.RecordError as error:
                raise pytest.UsageError(str(error)) from None
        name = item.nodeid.partition("::")[2]
        node = CaseId.parse(f"{file}::{name}").failure
        known = next((case for case in self._declared[root] if case.node == node), None)
        case = reading.collected_case(file, name, root, known, reading.is_marked(item))
        twin = self._nodes.setdefault(case.id, item.nodeid)
        if twin != item.nodeid:
            raise pytest.UsageError(f"{item.nodeid} and {twin} have one id; rename one")
        self._cases[item.nodeid] = (root, case)
        item.extra_keyword_matches.add(case.id)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        if item.nodeid not in self._cases:
            return None
        root, case = self._cases[item.nodeid]
        measurement = self._measurement(root)
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        cell = measurement.cell(case)
        causes = [measurement.causes[cell["blocked_by"]]] if "blocked_by" in cell else []
        rows = [Recorder.row(each, measurement.cell(each)) for each in (case, *causes)]
        for when in ("setup", "call", "teardown"):
            item.ihook.pytest_runtest_logreport(report=_report(item, when, cell, rows))
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _measurement(self, root: Path) -> Measurement:
        if root not in self._measurements:
            scheduler = Scheduler()
            forks = self._held.enter_context(self._interpreter.forks(self._timeout, scheduler))
            self._contents = self._contents or with_torch(
                examine(self._interpreter, ask_torch=False), self._interpreter, forks
            )
            launcher = Launcher(self._interpreter, Suite(root), self._timeout, scheduler, forks)
            self._measurements[root] = Measurement(
                launcher, self._contents, self._declared[root], {str(root): "<cases>"}
            )
        return self._measurements[root]


def _report(item: Any, when: Any, cell: dict[str, Any], rows: list[Any]) -> TestReport:
    if when != "call":
        return TestReport(item.nodeid, item.location, {}, "passed", None, when)
    summary = f"{cell['id']}: {cell['verdict']}: {cell['message']}"
    outcome: Any
    text: Any
    if cell["verdict"] == verdicts.PASS:
        outcome, text = "passed", None
    elif cell["verdict"] == verdicts.NOT_RUN:
        outcome, text = "skipped", (item.location[0], item.location[1] or 0, summary)
    else:
        outcome, text = "failed", f"{summary}\n\n{cell['detail']}"
    return TestReport(
        item.nodeid, item.location, {}, outcome, text, when, duration=cell["seconds"], rows=rows
    )
