"""The pytest process that runs cases, and reports on each to its supervisor.

python -m torchmatrix_probe.runner.worker PYTEST-ARGUMENTS
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from time import monotonic
from typing import Any, Callable, Generator

from torchmatrix_probe.records.reading import file_of, is_marked
from torchmatrix_probe.records.verdicts import OUTPUT
from torchmatrix_probe.runner.events import Channel

# The working directory goes last, so that a project's sources do not hide what it installed.
sys.path.append(sys.path.pop(0))
# Appended: in front, pytest's own dependencies would replace the ones being measured.
sys.path += filter(None, [os.environ.get("TORCHMATRIX_PYTEST")])

import pytest


class Reporter:
    _channel: Channel

    def __init__(self) -> None:
        self._only: list[str] | None = None
        self._error: BaseException | None = None
        self._marks: list[str] = []
        self._written_marks: dict[str, list[str]] = {}

    def begin(self) -> None:
        """Open the channel to the supervisor, and report that pytest has started."""
        if "TORCHMATRIX_ONLY" in os.environ:
            with open(os.environ.pop("TORCHMATRIX_ONLY")) as file:
                self._only = json.load(file)
        self._channel = Channel()
        self._channel.send("ready")

    def end(self) -> None:
        """Report that pytest has come to its end."""
        if hasattr(self, "_channel"):
            self._channel.node = ""
            self._channel.send("stopped")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        # A project's addopts may ask for xdist, whose workers could not be supervised.
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
        # Nor may they leave tests out because others failed, now or on another stack.
        vars(config.option).update(maxfail=0, lf=False, stepwise=False, stepwise_skip=False)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        self._channel.node = f"{file_of(collector)}::"
        self._channel.send("collecting")
        outcome = yield
        self._channel.node = f"{file_of(collector)}::"
        if outcome.excinfo:
            return
        report = outcome.get_result()
        if report.skipped:
            self._channel.send("skipped", message=_skip_reason(report))
        elif report.failed:
            error = report.call.excinfo.value
            if isinstance(error, collector.CollectError):
                error = error.__cause__ or error
            self._channel.send_failure(error, report.longreprtext)

    @pytest.hookimpl(tryfirst=True)
    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Note its marks before a conftest adds a `skip`, whose condition cannot be seen."""
        self._written_marks[item.nodeid] = [mark.name for mark in item.iter_markers()]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._only is not None:
            wanted = set(self._only)
            items[:] = [item for item in items if _node_of(item) in wanted]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, None]:
        if not (yield).excinfo:  # Else the items are only those of the files before the fault.
            self._channel.node = ""
            nodes = {_node_of(item): is_marked(item) for item in session.items}
            self._channel.send("collected", nodes=nodes)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._channel.node = _node_of(item)
        self._channel.send("started")
        start = monotonic()
        if not (yield).excinfo:
            self._channel.send("ended", seconds=monotonic() - start)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> None:
        self._marks = self._written_marks.get(item.nodeid, [])
        self._error = call.excinfo.value if call.excinfo else None

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Only now is the outcome final: any plugin may have changed it."""
        is_a_subtest = hasattr(report, "context")
        if report.failed:
            text = report.longreprtext
            said = report.capstderr.strip()[-4000:]
            detail = f"{text}{OUTPUT}{said}" if said else text
            self._channel.send_failure(self._error or AssertionError(text), detail)
            if report.when == "teardown":
                self._channel.send("teardown failed")
        elif is_a_subtest:
            return
        elif report.skipped and hasattr(report, "wasxfail"):
            self._channel.send("xfailed", message=f"marked xfail: {report.wasxfail}".rstrip(": "))
        elif report.skipped:
            self._channel.send("skipped", message=_skip_reason(report), marks=self._marks)
        elif report.passed and report.when == "call":
            self._channel.send("passed")


class Pause:
    """Holds a session that has started and collected nothing, for a fork server to copy."""

    def __init__(self, wait_for_a_case: Callable[[], list[str]], reporter: Reporter) -> None:
        self._wait_for_a_case, self._reporter = wait_for_a_case, reporter

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config: Any = session.config
        # It slows every import down, and is only for the case's own file.
        rewriters = [f for f in sys.meta_path if type(f).__name__ == "AssertionRewritingHook"]
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder not in rewriters]
        config.args = config.option.file_or_dir = self._wait_for_a_case()
        sys.meta_path[:0] = rewriters
        given = config.invocation_params
        config.invocation_params = type(given)(
            args=tuple(sys.argv[1:]), plugins=given.plugins, dir=Path.cwd()
        )
        if "startdir" in vars(session):  # pytest 6 keeps a copy, and goes back there at the end.
            vars(session)["startdir"] = config.invocation_dir
        self._reporter.begin()


def _node_of(item: pytest.Item) -> str:
    return f"{file_of(item)}::{item.nodeid.partition('::')[2]}"


def _skip_reason(report: Any) -> str:
    reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
    return str(reason).replace("Skipped: ", "", 1)


def main(arguments: list[str], wait_for_a_case: Callable[[], list[str]] | None = None) -> int:
    """Run pytest with the reporter.

    In a fork server, `wait_for_a_case` returns in the case's own process, with the paths to
    collect.
    """
    reporter = Reporter()
    plugins: list[object] = [reporter]
    if wait_for_a_case:
        plugins.append(Pause(wait_for_a_case, reporter))
    else:
        reporter.begin()
    try:
        return int(pytest.main(arguments, plugins=plugins))
    finally:
        reporter.end()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
