"""torchmatrix diff, and the history that publishing keeps."""

import json
from itertools import product
from typing import get_args

import pytest
from msgspec.structs import replace

from made_up import merged, night, passing, run, stack
from torchmatrix.cli import main
from torchmatrix.errors import InputError
from torchmatrix.report.publish import publish
from torchmatrix.results import timeline
from torchmatrix.results.differences import compare
from torchmatrix.results.model import Cell, Problem, Verdict
from torchmatrix.results.store import save_run


@pytest.fixture
def diff(tmp_path, capsys):
    def diff(before, after, *flags):
        save_run(before, tmp_path / "a")
        save_run(after, tmp_path / "b")
        code = main(["diff", str(tmp_path / "a"), str(tmp_path / "b/run.json"), *flags])
        return code, capsys.readouterr().out

    return diff


def entries_in(folder):
    return json.loads((folder / "history.json").read_text())["entries"]


def test_it_names_what_turned_and_what_moved_in_each_form(diff):
    nights = night(1, "1.26"), night(2, "2.0", "crash")
    code, said = diff(*nights)
    assert code == 1
    assert said.splitlines()[1:] == [
        *("Turned red:", "  today: b: pass -> crash (surprise)"),
        *("Package changes:", "  numpy 1.26 -> 2.0: today"),
    ]
    found = json.loads(diff(*nights, "--json")[1])
    assert found["moves"] == [
        {"package": "numpy", "before": "1.26", "after": "2.0", "stacks": ["today"]}
    ]
    assert found["counts"] == {"turned red": 1}
    assert found["compared"] == 2
    assert "- `today` `b`: `pass` → `crash` **surprise**" in diff(*nights, "--markdown")[1]
    code, said = diff(*reversed(nights))
    assert code == 0
    assert "1 turned green" in said


def test_a_pass_that_is_no_more_never_exits_0():
    for before, after in product([*get_args(Verdict), None], repeat=2):
        runs = (
            run(stack("s", *passing(1), *[Cell("x", v, "")] * bool(v))) for v in (before, after)
        )
        found = compare(*runs)
        assert ("turned green" in found.counts) <= (after == "pass")
        if before == "pass":
            unmeasured = after in ("not run", "error", "flaky", None)
            assert found.exit_code == (3 if unmeasured else after != "pass"), after
            assert bool(found.changes) == (after != "pass")


def test_stacks_that_come_go_or_stop_installing(diff):
    a, b = (stack(name, *passing(2)) for name in "ab")
    surprising = stack("b", Cell("x", "hang", "", surprise=True))
    assert diff(run(a), run(a, b))[0] == 0
    assert diff(run(a), run(a, surprising))[0] == 1
    assert diff(run(a, b), run(a))[0] == 3
    assert diff(run(a), run(stack("a", problem=Problem("uninstallable", "conflict"))))[0] == 1
    assert diff(run(), run())[0] == 3
    code, said = diff(run(a), run(b))
    assert code == 0
    assert "no verdict changed" in said


def test_what_is_new_or_untold_counts_though_no_verdict_turned(diff):
    a = stack("a", *passing(1))
    failed = run(a, stack("b", Cell("x", "error", "no disk")))
    code, said = diff(failed, failed)
    assert code == 3
    assert "missing results in the later run: 1" in said
    assert diff(run(a), failed)[0] == diff(merged(), merged())[0] == 3
    assert diff(run(a), run(a, stack("b", problem=Problem("uninstallable", "conflict"))))[0] == 1
    expected, surprising = (
        run(stack("a", Cell("x", "known failure", "", surprise=flag))) for flag in (False, True)
    )
    assert diff(expected, surprising)[0] == 1
    assert diff(surprising, surprising)[0] == 0
    imitated = night(2, "2.0")
    imitated.stacks[0].stand_in = "debugger"
    assert "stand-in absent -> debugger" in diff(night(1, "2.0", "hang"), imitated)[1]


def test_a_history_without_its_run_is_kept_and_is_not_shown_as_news(tmp_path):
    publish(night(1, "1.26", "hang"), tmp_path)
    publish(night(2, "2.0"), tmp_path)
    (tmp_path / "run.json").unlink()
    publish(night(3, "2.0"), tmp_path)
    assert [each["counts"] for each in entries_in(tmp_path)] == [{}, {"turned green": 1}]


def test_a_year_of_nights_stays_small_and_keeps_its_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(timeline, "_MOST_ENTRIES", 20)
    for day in range(1, 25):
        made = night(day, f"2.{day}")
        made.stacks[0].cases += [replace(c, verdict=["pass", "hang"][day % 2]) for c in passing(50)]
        publish(made, tmp_path)
    entries = entries_in(tmp_path)
    assert [each["after"]["id"] for each in entries] == [f"night-{n:03}" for n in range(24, 4, -1)]
    assert {sum(each["counts"].values()) for each in entries} == {50}
    assert len(entries[0]["changes"]) == 50
    assert len(entries[-1]["changes"]) == 10
    assert entries[-1]["moves"][0]["after"] == "2.5"


def test_publishing_again_adds_nothing_even_after_an_interruption(tmp_path):
    publish(night(1, "1.26"), tmp_path)
    first = (tmp_path / "run.json").read_bytes()
    publish(night(2, "2.0"), tmp_path)
    files = {file: file.read_bytes() for file in tmp_path.glob("*.*")}
    for is_cut_short in (False, True):
        if is_cut_short:
            (tmp_path / "run.json").write_bytes(first)
        publish(night(2, "2.0"), tmp_path)
        assert {file: file.read_bytes() for file in files} == files
    assert main(["report", str(tmp_path), "--out", str(tmp_path / "again")]) == 0
    assert (tmp_path / "again/index.html").read_bytes() == files[tmp_path / "index.html"]


@pytest.mark.parametrize("name", ["history.json", "run.json"])
def test_a_damaged_publication_is_not_overwritten(tmp_path, name):
    publish(night(1, "1.26"), tmp_path)
    (tmp_path / name).write_text("<<<<<<< HEAD")
    files = {file: file.read_bytes() for file in tmp_path.glob("*.*")}
    with pytest.raises(InputError, match=f"cannot recognise: .*{name}"):
        publish(night(2, "2.0"), tmp_path)
    assert {file: file.read_bytes() for file in files} == files


def test_report_compares_with_the_last_run_that_shares_a_cell(tmp_path):
    elsewhere = replace(run(stack("other", *passing(1))), id="night-002")
    chosen = night(3, "2.0", "hang")
    del chosen.stacks[0].cases[0]
    for each in (night(1, "1.26"), elsewhere, chosen):
        save_run(each, tmp_path)
    assert main(["report", "--out", str(tmp_path)]) == 0
    changes = json.loads((tmp_path / "feed.json").read_text())["changes"]
    assert changes["before"]["id"] == "night-001"
    assert changes["counts"] == {"turned red": 1}
