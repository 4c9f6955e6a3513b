"""What may be replaced or deleted in an output folder, and what may be published over what."""

import json
import shutil

import pytest
from msgspec.structs import replace

from in_process import typed
from made_up import column, merged, night, passing, unfinished
from torchmatrix.catalogue import bundled
from torchmatrix.errors import InputError
from torchmatrix.results import lost_coverage
from torchmatrix.results.model import Cell
from torchmatrix.results.store import read_run, save_run
from torchmatrix.run.recording import Recording
from torchmatrix_probe import run_files
from user import PASSING

THEIRS = {
    "index.html": "<!doctype html><title>torchmatrix</title>My notes",
    "summary.md": "# torchmatrix: my notes\n",
    "junit.xml": '<?xml version="1.0"?><testsuites name="pytest tests"/>',
    "feed.json": '{"stale_after": 3}',
    "badges/status.svg": '<svg height="20"><clipPath id="c"></clipPath></svg>',
    "badges/stack-today.svg": "<svg/>",
    "run.json": '{"format": 1, "id": "mine", "loss": 0.1}',
    "history.json": "[0.9, 0.4]",
    "plan.json": "{",
}
EXPORTS = list(THEIRS)[:6]
WRITTEN = {
    "report night": EXPORTS,
    "merge night": [*EXPORTS, "run.json"],
    "publish night": [*(name for name in EXPORTS if name != "junit.xml"), *list(THEIRS)[6:8]],
    "run --cases cases": ["index.html", "run.json"],
    "plan": ["plan.json"],
}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("command", WRITTEN)
def test_a_users_file_stops_the_command_before_it_does_anything(user, command):
    user.stack()
    save_run(night(1, "2.0"), user.folder / "night")
    for name in WRITTEN[command]:
        file = user.write(f"out/{name}", THEIRS[name])
        answer = typed(user, *command.split(), "--out", "out")
        assert answer.code == 2, answer
        assert f"recognise: out/{name};" in answer.stderr, answer
        assert "resolving" not in answer.stderr
        assert contents(user.folder / "out") == {file: THEIRS[name].encode()}
        file.unlink()


def test_files_that_are_not_in_the_way_are_not_deleted(user):
    for name in EXPORTS[1:]:
        user.write(f"out/{name}", THEIRS[name])
    before = contents(user.folder / "out")
    Recording(user.folder / "out", None).add([column("today", *passing(1))])
    assert contents(user.folder / "out").items() > before.items()


def test_a_link_is_the_users_whatever_it_leads_to(user):
    save_run(night(1, "2.0"), user.folder / "reports")
    (user.folder / "reports/index.html").symlink_to(bundled.PUBLISHED_RUN.with_name("index.html"))
    assert typed(user, "report").code == 2


def test_an_earlier_publication_is_replaced_even_if_a_formatter_has_been_over_it(user):
    site = shutil.copytree(bundled.PUBLISHED_RUN.parent, user.folder / "site")
    for name in ("run.json", "feed.json", "history.json"):
        (site / name).write_text(json.dumps(json.loads((site / name).read_text()), sort_keys=True))
    save_run(night(9000, "2.0"), user.folder / "reports")
    assert typed(user, "publish", "--out", "site").code == 0
    assert {file.stem for file in site.glob("badges/*")} == {"pin", "status", "stack-today"}


@pytest.mark.parametrize("name", ["run.json", "index.html"])
def test_a_file_that_appears_during_a_run_costs_neither_it_nor_the_run(tmp_path, name):
    recording = Recording(tmp_path, "tonight")
    recording.add([unfinished("a"), unfinished("b")])
    (tmp_path / name).write_text(THEIRS[name])
    for stack in "ab":
        recording.add([column(stack, *passing(1))])
    with pytest.raises(InputError, match=name):
        recording.close()
    assert (tmp_path / name).read_text() == THEIRS[name]
    assert read_run(tmp_path / "runs/tonight.json") == recording.run


def test_plain_pytest_refuses_before_any_case_runs(user):
    user.write("cases/test_it.py", PASSING)
    user.write("unit/test_other.py", PASSING)
    file = user.write("reports/run.json", THEIRS["run.json"])
    plugin = ["-p", "torchmatrix_probe.plugin", "--rootdir=."]
    answer = user.type(*plugin, "cases", module="pytest")
    assert answer.code == 4, answer
    assert "--torchmatrix-out" in answer.stderr, answer
    assert "passed" not in answer.stdout
    assert user.type(*plugin, "unit", module="pytest").code == 0
    assert contents(file.parent) == {file: THEIRS["run.json"].encode()}


@pytest.mark.parametrize("left", ["everything", "the history"])
def test_an_older_run_is_not_published_over_a_newer_one(user, left):
    def published(day):
        save_run(night(day, "2.0"), user.folder / "reports")
        return typed(user, "publish", "--out", "site")

    assert [published(day).code for day in (1, 3, 3)] == [0, 0, 0]
    if left == "the history":
        (user.folder / "site/run.json").unlink()
    before = contents(user.folder / "site")
    answer = published(2)
    assert answer.code == 3
    assert "this one is older" in answer.stderr
    assert contents(user.folder / "site") == before


def test_a_shard_that_arrives_late_does_not_make_its_night_older(user):
    first = merged()
    late = replace(first.parts[0], id="late", started="2026-01-02T01:00:00Z")
    again = replace(first, id="again", started=late.started, parts=[*first.parts, late])
    for run in (first, again):
        save_run(run, user.folder / "reports")
        assert typed(user, "publish").code == 0


def test_one_stacks_error_is_no_verdict_and_does_not_hold_the_others_back(user, index):
    user.stack()
    user.lock()
    user.write(
        "matrix.yaml",
        """
        stacks:
        - {name: one, python: $PYTHON, torch: 1.9.0}
        - {name: two, python: $PYTHON, torch: 1.10.2}
        """,
    )
    assert user.run("-s", "one").code == 0
    index.status = 503
    assert user.run("-s", "two").code == 3
    assert typed(user, "publish").code == 3
    assert user.run().code == 3
    answer = typed(user, "publish")
    assert answer.code == 0, answer
    assert "two is published with an error" in answer.stderr, answer
    feed = json.loads((user.folder / "reports/published/feed.json").read_text())
    standings = {stack["name"]: stack["standing"] for stack in feed["stacks"]}
    assert standings == {"one": "healthy", "two": "unknown"}
    assert feed["status"] == "could not tell"


def test_old_runs_are_deleted_aloud_and_what_they_passed_is_not_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr(run_files, "RUNS_KEPT", 2)
    save_run(replace(night(1, "2.0"), id="0-of-an-older-release"), tmp_path)
    (tmp_path / "runs/0-notes.json").write_text("{}")

    def record(number, *cells):
        recording = Recording(tmp_path, f"{number}")
        recording.add([column("one", *cells)])
        return recording.run.stacks[0].cases, lost_coverage.prune(tmp_path)

    record(1, Cell("gpu", "pass", ""), Cell("mended", "pass", ""))
    shutil.copy(tmp_path / "runs/1.json", tmp_path / "runs/baseline.json")
    assert record(2, Cell("mended", "known failure", ""))[1] == ""
    for number in (3, 4, 5):
        assert "Deleted 1 old run from" in record(number, *passing(1))[1]
    shutil.rmtree(tmp_path / "runs/.index")
    cells, _ = record(6, Cell("gpu", "not run", ""), Cell("mended", "not run", ""))
    assert [cell.lost for cell in cells] == [True, False]
    left = {file.stem for file in tmp_path.glob("runs/*.json")}
    assert left == {"0-of-an-older-release", "0-notes", "baseline", "5", "6"}


def test_plain_pytest_keeps_to_the_limit_too(user):
    user.write("cases/test_it.py", PASSING)
    out = user.folder / "reports"
    for number in range(run_files.RUNS_KEPT):
        save_run(replace(night(1, "2.0"), id=f"1{number:03}"), out)
        run_files.let_expire(out, f"1{number:03}", "pytest")
    answer = user.type("-p", "torchmatrix_probe.plugin", "cases", module="pytest")
    assert "Deleted 1 old run" in answer.stdout
    assert [(out / f"runs/{name}.json").exists() for name in (1000, 1001)] == [False, True]
