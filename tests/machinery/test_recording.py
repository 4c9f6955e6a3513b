"""What is on disk while a run goes on, and what earlier runs say of it."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from made_up import column, passing, unfinished
from torchmatrix.results import pass_index
from torchmatrix.results.model import Cell
from torchmatrix.results.outcome import exit_code
from torchmatrix.results.store import read_run
from torchmatrix.run import recording as module
from torchmatrix.run.recording import Recording
from torchmatrix_probe.records.reasons import Reason

LARGE = 400


@pytest.fixture(autouse=True)
def _a_pause_never_ends(monkeypatch):
    monkeypatch.setattr(module, "_PAUSE", 1e12)


def finished_on_disk(out):
    return [stack.name for stack in read_run(out).stacks if not stack.problem]


def started(out, names, cases, run_id=None):
    recording = Recording(out, run_id)
    recording.add([unfinished(name, cases) for name in names])
    return recording


def test_a_small_run_is_written_after_every_stack(tmp_path):
    recording = started(tmp_path, "abc", 3)
    for count, name in enumerate("abc", 1):
        assert exit_code(read_run(tmp_path)) == 3
        recording.add([column(name, *passing(3))])
        assert finished_on_disk(tmp_path) == list("abc"[:count])
    assert read_run(tmp_path) == recording.run


def test_a_large_run_waits_but_never_looks_complete_and_ends_whole(tmp_path):
    recording = started(tmp_path, "abc", LARGE)
    for name in "abc":
        assert finished_on_disk(tmp_path) == []
        assert exit_code(read_run(tmp_path)) == 3
        recording.add([column(name, *passing(LARGE))])
    assert exit_code(read_run(tmp_path)) == 0


def test_what_would_spoil_a_green_file_never_waits(tmp_path):
    recording = Recording(tmp_path, None)
    recording.add([column(name, *passing(LARGE)) for name in "abc"])
    recording.add([unfinished("d")])
    assert exit_code(read_run(tmp_path)) == 3


def test_closing_a_run_that_was_cut_short_keeps_what_finished(tmp_path):
    recording = started(tmp_path, "abc", LARGE)
    recording.add([column("a", *passing(LARGE))])
    recording.close()
    assert finished_on_disk(tmp_path) == ["a"]
    assert exit_code(read_run(tmp_path)) == 3


def test_threads_and_recordings_with_one_id_make_one_run(tmp_path):
    first, second = (started(tmp_path, names, 2, "shared") for names in ("abcd", "efgh"))
    other = started(tmp_path, "z", 2)
    work = [*zip([first, second] * 4, "aebfcgdh", strict=True), (other, "z")]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: job[0].add([column(job[1], *passing(2))]), work))
    assert finished_on_disk(tmp_path / "runs" / "shared.json") == list("abcdefgh")
    assert [stack.name for stack in first.run.stacks] == list("abcd")
    assert read_run(tmp_path / "runs" / f"{other.run.id}.json") == other.run


def is_lost_after(out, verdict, case_id="a.py::test"):
    added = column("one", Cell(case_id, verdict, ""))
    Recording(out, None).add([added])
    return added.result.cases[0].lost


@pytest.mark.parametrize(
    ("earlier", "lost"),
    [
        (["pass", "error", "not run"], True),
        (["pass", "known failure"], False),
        (["pass", "known failure", "pass"], True),
    ],
)
@pytest.mark.parametrize("index", ["kept", "deleted", "damaged"])
def test_lost_coverage_does_not_depend_on_its_index(tmp_path, earlier, lost, index):
    for verdict in earlier:
        is_lost_after(tmp_path, verdict)
    for file in (tmp_path / "runs" / ".index").iterdir() if index == "damaged" else ():
        file.write_text("{")
    if index == "deleted":
        shutil.rmtree(tmp_path / "runs" / ".index")
    assert is_lost_after(tmp_path, "not run") == lost


def test_a_run_that_was_edited_or_deleted_counts_as_it_is_now(tmp_path):
    is_lost_after(tmp_path, "known failure")
    [file] = (tmp_path / "runs").glob("*.json")
    file.write_text(file.read_text().replace('"known failure"', '"pass"'))
    assert is_lost_after(tmp_path, "not run", "a.py")
    for file in (tmp_path / "runs").glob("*.json"):
        file.unlink()
    assert not is_lost_after(tmp_path, "not run")


def test_earlier_runs_are_not_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(pass_index, "read_run", pytest.fail)
    for verdict in ("pass", "error", "error"):
        is_lost_after(tmp_path, verdict)
    assert is_lost_after(tmp_path, "not run")


@pytest.mark.parametrize(("reason", "code"), [(Reason.NO_STACK, 3), (Reason.NO_GPU, 0)])
def test_a_stored_run_says_why_a_case_was_not_run(tmp_path, reason, code):
    cells = *passing(1), Cell("unrun", "not run", "", reason=reason)
    Recording(tmp_path, None).add([column("one", *cells)])
    assert exit_code(read_run(tmp_path)) == code
