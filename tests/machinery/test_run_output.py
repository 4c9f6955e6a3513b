"""How much `run` and `report` print."""

import io
import threading

from rich.console import Console

from torchmatrix.cli.progress import TerminalProgress

CASES = "".join(f"def test_fine_{number}(): pass\n" for number in range(21))
CASES += "def test_broken(): raise OSError('it broke')\n"


def test_only_totals_and_what_needs_attention_are_printed_unless_verbose(user):
    user.stack(cases=CASES)
    quiet = user.type("run", "--cases", "cases")
    assert quiet.code == 1
    assert "[1/1] one: 21 pass, 1 other failure (1 surprise)" in quiet.stderr
    assert "Total: 21 pass, 1 other failure" in quiet.stdout
    assert "test_broken: other failure: OSError: it broke" in quiet.stdout
    assert "test_fine" not in quiet.stdout + quiet.stderr
    assert "test_fine" not in user.type("report").stdout
    assert user.type("report", "--verbose").stdout.count("test_fine") == 21
    assert user.type("run", "--cases", "cases", "--verbose").stderr.count("test_fine") == 21


def test_the_spinner_has_no_thread_until_there_is_something_to_show(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    before = set(threading.enumerate())
    progress = TerminalProgress(Console(file=io.StringIO(), force_terminal=True))
    assert set(threading.enumerate()) <= before
    progress.status("running a case")
    assert set(threading.enumerate()) - before
    progress.close()
