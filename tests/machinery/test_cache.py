import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from local_index import Fault
from tiny_wheels import torch_wheel
from torchmatrix.install.cache import locking
from torchmatrix.install.cache.entries import Cache
from user import eventually

MEASURES_THE_CACHE = """
import os, subprocess
def test_within_the_budget():
    assert int(subprocess.check_output(["du", "-sB1", os.environ["WATCHED"]]).split()[0]) < 60e6
"""


@pytest.fixture
def heavy_matrix(user, index):
    """Six stacks over three torches of 20 MB, in the worst order for sharing."""
    for minor in range(3):
        ballast = {"torch/ballast": os.urandom(20_000_000)}
        index.wheels.append(torch_wheel(f"3.{minor}.0", "2025-01-01", files=ballast))
    axes = "python: $PYTHON, torchvision: none, helper: [1.0, 2.0], torch: [3.0, 3.1, 3.2]"
    user.write("matrix.yaml", f"axes: {{{axes}}}")
    user.write("cases/test_it.py", MEASURES_THE_CACHE)
    user.variables["WATCHED"] = str(user.cache)


def test_a_matrix_larger_than_the_budget_finishes(user, heavy_matrix):
    answer = user.run("--disk-budget", "60MB")
    assert answer.code == 0
    assert len(answer.json["stacks"]) == 6
    assert "evicted" in answer.stderr
    assert answer.stderr.count("downloading torch") == 3


def test_a_stack_larger_than_the_budget_is_an_error(user, heavy_matrix):
    answer = user.run("--disk-budget", "10MB")
    assert answer.code == 3
    assert "the disk budget is 10 MB" in answer.stderr


def test_cleaning_deletes_only_what_it_created(user):
    theirs = [user.cache / "notes.txt", user.cache / "environments" / "mine" / "data"]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    user.stack()
    user.run()
    names = [entry["name"] for entry in user.type("cache", "--json").json["entries"]]
    assert any(name.startswith("environments/torch1.9.0") for name in names)
    assert user.type("cache", "clean", "--json").json["bytes"] == 0
    assert sorted(file for file in user.cache.rglob("*") if file.is_file()) == sorted(theirs)


def test_an_entry_in_use_is_not_removed(tmp_path):
    entry = Cache(tmp_path).entry("wheels", "x")
    with entry.held():
        entry.fill()
        assert not entry.remove()
    assert entry.remove()


def test_a_half_built_environment_is_never_used(user):
    user.stack(cases="def test_import():\n import torch")
    user.run()
    [entry] = [entry for entry in Cache(user.cache).entries() if entry.kind == "environments"]
    next(entry.path.glob("lib/*/site-packages/torch")).rename(entry.path / "lost")
    entry.mark_incomplete()
    assert user.run().verdicts == {"test_import": "pass"}


def test_an_environment_is_built_again_without_asking_the_index(user, index):
    user.stack()
    user.lock()
    assert user.run().code == 0
    [entry] = [entry for entry in Cache(user.cache).entries() if entry.kind == "environments"]
    assert entry.remove()
    index.requests.clear()
    again = user.run("--fresh")
    assert again.verdicts == {"test_fine": "pass"}
    assert index.requests == []


def waits_for_a_lock(pid):
    return re.search(rf"-> FLOCK +\w+ +\w+ +{pid} ", Path("/proc/locks").read_text())


def test_two_runs_at_once_share_one_cache_and_one_folder(user, index):
    user.stack()
    user.lock()
    download = Fault("/files/torch-", "stall")
    index.faults = [download]
    processes = [user.start("run", "--cases", "cases")]
    assert eventually(lambda: download.hits)
    processes.append(user.start("run", "--cases", "cases"))
    assert eventually(lambda: waits_for_a_lock(processes[1].pid))
    index.resume()
    said = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0], said
    assert said.count("downloading torch") == 1
    assert len(list((user.folder / "reports" / "runs").glob("*.json"))) == 2


def test_a_long_wait_for_a_lock_is_said(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(locking, "SILENT_SECONDS", 0)

    def take_it():
        with locking.exclusively(tmp_path / "lock"):
            return "taken"

    said = []
    with ThreadPoolExecutor() as threads, locking.exclusively(tmp_path / "lock"):
        waiting = threads.submit(take_it)
        assert eventually(lambda: said.append(capsys.readouterr().err) or any(said))
    assert waiting.result() == "taken"
    assert f"waiting for {tmp_path}" in "".join(said)
