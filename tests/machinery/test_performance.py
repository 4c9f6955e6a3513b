"""Time and peak memory: what counts as a change, how many runs it takes, and what is measured."""

import os
import random
import sys

import pytest

from in_process import typed
from tiny_wheels import wheel
from torchmatrix.check.model import Check
from torchmatrix.check.observers import observer_variables
from torchmatrix.check.performance import report, take_turns
from torchmatrix.check.performance_samples import Sample, measure
from torchmatrix_probe.runner.processes import supervise
from torchmatrix_probe.runner.variables import STARTUP
from user import PYTHON

STEADY = [10, 10.1, 9.9, 10, 10.2, 10]


def judged(old, new, repeat=None, slower=None, memory=None, sizes=(5e8, 5e8), imports=(2, 2)):
    """The answer for runs of these lengths, and how many were made on each stack."""

    def side(times, at):
        return (Sample(each, imports[at], sizes[at], 0) for each in times).__next__

    limits, check = {"slower": slower, "more-memory": memory}, Check({}, {}, True)
    rounds = take_turns([side(old, 0), side(new, 1)], repeat, limits)
    report(check, rounds, limits)
    check.settle(())
    return check, len(rounds)


def test_a_slowdown_is_confirmed_and_fails_only_at_the_users_limit():
    slow = [2.5 * each for each in STEADY]
    check, runs = judged(STEADY, slow)
    assert (check.verdict, runs) == ("safe", 6)
    assert "2.50 times" in check.notes[0]
    assert [each.id for each in judged(STEADY, slow, slower=0.2)[0].sure_breaks] == ["slower"]
    assert judged(STEADY, slow, slower=2)[0].verdict == "safe"
    assert judged(STEADY, slow, slower=0.2, repeat=2)[0].verdict == "could not tell"


def test_a_cold_first_run_and_slower_imports_are_no_slowdown():
    check, runs = judged(STEADY, [40, *STEADY], slower=0.1, imports=(2, 9))
    assert (check.verdict, check.notes, runs) == ("safe", [], 3)


def test_a_long_command_runs_once_more_and_claims_nothing():
    check, runs = judged([100], [300])
    assert (check.verdict, runs) == ("safe", 1)
    assert "may be noise" in check.notes[0]


def test_steady_memory_needs_no_more_runs():
    check, runs = judged(STEADY, STEADY, memory=0.5, sizes=(5e8, 9e8))
    assert ([each.id for each in check.sure_breaks], runs) == (["more-memory"], 3)


def test_a_limit_that_noise_hides_is_unchecked():
    check, _ = judged([10, 10, 30, 10, 12, 11], [10, 20, 20, 11, 25, 21], slower=0.2)
    assert [each.what for each in check.open_unchecked] == ["slower"]


def test_runs_that_overlap_are_not_called_alike_when_their_medians_are_far_apart():
    check, runs = judged([10, 10, 22, 10, 10, 10], [25, 21, 25, 25, 25, 25])
    assert (check.notes, runs) == ([], 6)
    assert "vary too much" in check.checked[0]


def test_a_noisy_host_seldom_gives_a_false_alarm():
    noise = random.Random(0)
    checks = [
        judged(*([10 * noise.uniform(1, 3) for _ in range(6)] for _ in "ab"), slower=0.2)[0]
        for _ in range(1000)
    ]
    assert sum(bool(check.notes or check.breaks) for check in checks) <= 10


WORKERS = """
import os, time, slow_library
shared = b"x" * 60_000_000
for _ in range(2):
    if not os.fork():
        own = b"y" * 60_000_000
        time.sleep(1.5)
        os._exit(0)
os.wait(), os.wait()
"""


@pytest.mark.slow
def test_imports_are_set_apart_and_workers_count_with_shared_pages_once(tmp_path):
    for name in ("project", "notes"):
        (tmp_path / name).mkdir()
    (tmp_path / "slow_library.py").write_text("import time; time.sleep(0.5)")
    (tmp_path / "project/train.py").write_text(WORKERS)

    def run(observers):
        given = observer_variables(observers, tmp_path / "project")
        given["PYTHONPATH"] = os.pathsep.join([STARTUP, str(tmp_path)])
        return supervise([sys.executable, "-c", "import train"], given, cwd=tmp_path / "project")

    sample = measure(run, tmp_path / "notes")
    assert sample.imports >= 0.5
    assert sample.work >= 1.5
    assert 180e6 < sample.memory < 260e6


def test_check_times_the_command_in_a_fresh_copy_each_time(user, index):
    grow = "def work(): return b'x' * {}"
    index.wheels += [wheel("lib", f"{n}.0", code=grow.format(n**8 * 10**6)) for n in (1, 2)]
    user.write("cases/test_it.py", "def test_fine(): pass")
    user.write("project/requirements.txt", "lib==1.0\n")
    user.write("project/.python-version", PYTHON)
    user.write("project/train.py", "import lib, os\nos.mkdir('output')\nlib.work()\n")
    options = ["--to", "lib==2.0", "--command", "python train.py", "--cases", "cases", "--json"]
    answer = typed(user, "check", "project", *options, "--max-memory-growth", "50%", "--repeat", 3)
    assert [each["id"] for each in answer.json["breaks"]] == ["more-memory"], answer
    assert min(answer.json["performance"]["memory"]["candidate"]) > 256e6
