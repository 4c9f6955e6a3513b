"""Writes the run of a plain pytest session."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any, Iterable, Sequence

import pytest

from torchmatrix_probe import __version__, run_files
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.reading import file_of
from torchmatrix_probe.redaction import Redactor, without_secrets
from torchmatrix_probe.runner import variables
from torchmatrix_probe.runner.attempts import Interpreter
from torchmatrix_probe.runner.contents import examine
from torchmatrix_probe.runner.host import describe_host
from torchmatrix_probe.runner.measurement import Cell

_WRITER = "pytest"


class Recorder:
    def __init__(self, interpreter: Interpreter, config: Any) -> None:
        self._interpreter = interpreter
        out = config.getoption("torchmatrix_out")
        self._out = Path(out) if out else Path(str(config.rootdir), "reports")
        self._started = run_files.timestamp()
        self._rows: dict[str, dict[str, Any]] = {}
        self._closing_lines: list[str] = []

    @staticmethod
    def row(case: Case, cell: Cell) -> dict[str, Any]:
        """Pack a case and its cell as plain data, which xdist can send to its controller."""
        failure = asdict(case.failure) if case.failure else None
        return {"case": case.to_json(), "failure": failure, "cell": cell}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        # Under xdist the workers collect, and pytest 6's controller has no `items`.
        self._check_the_folder(session.config, map(file_of, getattr(session, "items", ())))

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        files = {Path(str(node.config.rootdir), each.partition("::")[0]) for each in ids}
        self._check_the_folder(node.config, files)

    def _check_the_folder(self, config: Any, files: Iterable[Path]) -> None:
        """Refuse a folder that holds a user's run.json, before any case runs."""
        depth = len(Path(str(config.rootdir)).parts) - 1
        if any("cases" in file.parts[depth:] for file in files) and not config.option.collectonly:
            try:
                run_files.check_replaceable(self._out, [run_files.LATEST])
            except run_files.NotOurs as error:
                raise pytest.UsageError(f"{error} with --torchmatrix-out") from None

    def pytest_runtest_logreport(self, report: Any) -> None:
        stand_in = self._interpreter.stand_in
        options = ["--torchmatrix-stand-in", stand_in] if stand_in else []
        repeat = " ".join(map(shlex.quote, ["pytest", report.nodeid, *options]))
        for row in getattr(report, "rows", ()):
            self._rows[row["cell"]["id"]] = {**row, "cell": {**row["cell"], "repeat": repeat}}

    def pytest_collectreport(self, report: Any) -> None:
        parts = report.nodeid.split("/")
        if not report.passed and "cases" in parts:
            name = "/".join(parts[parts.index("cases") + 1 :]) or report.nodeid
            verdict = verdicts.NOT_RUN if report.skipped else verdicts.OTHER_FAILURE
            self._add(name, verdict, "pytest could not collect it")

    def _add(self, name: str, verdict: str, message: str) -> None:
        surprise = verdicts.is_surprise(verdict, expected_to_fail=False)
        cell = {"id": name, "verdict": verdict, "message": message, "surprise": surprise}
        self._rows[name] = self.row(Case(name, Path(name), ""), cell)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        if self._rows:
            # pytest's 0, 1 and 5 mean that it came to its end, unless -x stopped it.
            if exitstatus not in (0, 1, 5) or session.shouldfail or session.shouldstop:
                self._add("unfinished", verdicts.ERROR, "pytest stopped before every case had run")
            run_id = run_files.new_run_id()
            document = json.dumps(self._document(run_id), indent=1).encode()
            try:
                said = f"Recorded in {run_files.save(self._out, run_id, [document])}"
            except run_files.NotOurs as error:
                said, session.exitstatus = str(error), pytest.ExitCode.USAGE_ERROR
            run_files.let_expire(self._out, run_id, _WRITER)
            expired = run_files.expired(self._out, _WRITER)
            self._closing_lines = [said, run_files.delete_runs(self._out, expired, _WRITER)]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._closing_lines:
            return
        stand_in = self._interpreter.stand_in
        terminalreporter.section("verdicts" + (f" with stand-in {stand_in}" if stand_in else ""))
        cells = [row["cell"] for _, row in sorted(self._rows.items())]
        for cell in cells:
            note = "  (surprise)" if cell["surprise"] else ""
            if cell["verdict"] == verdicts.NOT_RUN:
                note = f"  ({cell['message']})"
            terminalreporter.line(without_secrets(f"{cell['verdict']:<14} {cell['id']}{note}"))
        counts = Counter(cell["verdict"] for cell in cells)
        totals = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        terminalreporter.line(f"{totals}. " + "\n".join(filter(None, self._closing_lines)))

    def _redacted_rows(self) -> list[dict[str, Any]]:
        redactor, rows = Redactor(), []
        taken: Counter[str] = Counter()
        for _, row in sorted(self._rows.items()):
            case, cell = redactor.document(row["case"]), redactor.document(row["cell"])
            taken[cell["id"]] += 1
            # Two ids must not become one, or a pass could hide a failure.
            if taken[cell["id"]] > 1:
                case["id"] = cell["id"] = f"{cell['id']} ({taken[cell['id']]})"
            rows.append({**row, "case": case, "cell": cell})
        return rows

    def _document(self, run_id: str) -> dict[str, Any]:
        contents = examine(self._interpreter)
        rows = self._redacted_rows()
        failures = {row["failure"]["id"]: row["failure"] for row in rows if row["failure"]}
        stack = {
            "name": "this-environment",
            "pins": {},
            "stand_in": self._interpreter.stand_in,
            "variables": Redactor().document(variables.to_record(self._interpreter.variables, {})),
            "python": contents.python,
            "packages": contents.packages,
            "torch": contents.torch_to_json(),
            "cases": [row["cell"] for row in rows],
        }
        return {
            "format": run_files.FORMAT,
            "id": run_id,
            "started": self._started,
            "torchmatrix": __version__,
            "host": describe_host(),
            "failures": list(failures.values()),
            "cases": [row["case"] for row in rows],
            "stacks": [stack],
        }
