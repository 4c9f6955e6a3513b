"""A test that passed, and that pytest no longer collects, is lost coverage."""

import pytest
from msgspec.structs import replace

from in_process import typed
from made_up import night, stack
from torchmatrix.results.model import Cell, Problem, Row
from torchmatrix.results.store import read_run, save_run
from user import PASSING

BOTH = f"{PASSING}\ndef test_other():\n    pass\n"


def test_in_a_run_until_it_is_accepted_once(user):
    user.stack(cases=BOTH)
    user.write("elsewhere/test_else.py", PASSING)
    assert user.run().code == 0
    user.stack()
    assert user.run("-k", "fine").code == 0
    assert user.run("--case", "test_it.py::test_fine").code == 0
    assert user.run("--cases", "elsewhere").code == 0
    for _ in range(2):
        answer = user.run()
        assert answer.code == 3
        assert answer.cells["test_other"]["lost"] is True
    assert "no longer collects it. If that is on purpose, list its id under" in answer.stderr
    user.stack("torch: 1.9.0, accept: {'test_it.py::test_other': deleted}")
    assert user.run().code == 0
    user.stack()
    answer = user.run()
    assert answer.code == 0
    assert answer.verdicts == {"test_fine": "pass"}


def test_a_projects_test_in_shards_that_have_no_history(user):
    matrix = "stacks: [{name: one, python: $PYTHON, torch: 1.9.0}]\nproject: {tests: [unit]}\n"
    user.write("cases/test_it.py", PASSING)
    (user.folder / "site").mkdir()

    def nightly(number, tests, more=""):
        user.write("matrix.yaml", matrix + more)
        user.write("unit/test_mine.py", tests)
        assert user.run("--out", f"shard{number}").code == 0
        answer = typed(user, "merge", f"shard{number}", "--history", "site", "--out", f"n{number}")
        assert typed(user, "publish", f"n{number}", "--out", "site").code == 0
        return answer.code

    assert [nightly(1, BOTH), nightly(2, PASSING)] == [0, 3]
    assert nightly(3, PASSING, "accept: {'*::test_other': deleted}\n") == 0


def made(day, verdicts, suite="project"):
    cells = [Cell(name, verdict, "") for name, verdict in verdicts.items()]
    own = stack("one", *cells, fingerprint="f", suites=["project"])
    if set(verdicts.values()) == {"error"}:
        own.problem = Problem("error", "503")
    stacks = [own, stack("steady", Cell("a", "pass", ""))]
    rows = [Row(name, suite=suite) for name in verdicts]
    return replace(night(day, "2.0"), stacks=stacks, cases=rows)


def lost_after(user, *nights):
    (user.folder / "site").mkdir()
    for run in nights:
        save_run(run, user.folder / "shard")
        typed(user, "merge", "shard", "--history", "site", "--out", run.id)
        assert typed(user, "publish", run.id, "--out", "site").code == 0
    return [cell.id for cell in read_run(user.folder / "site").stacks[0].cases if cell.lost]


@pytest.mark.parametrize(
    ("before", "suite", "now", "lost"),
    [
        ("t.py::b[1]", "project", {"t.py::b[2]": "pass"}, ["t.py::b[1]"]),
        ("dropped-from-the-catalogue", "", {}, []),
        ("load@old", "project", {"load@new": "pass"}, []),
        ("t.py::b", "project", {"t.py": "not run"}, ["t.py"]),
        ("t.py::b", "project", {"t.py": "other failure"}, []),
        ("t.py::b[/home/me]", "project", {"t.py::b[/home/me]": "pass"}, []),
    ],
)
def test_what_counts_as_gone(user, before, suite, now, lost):
    first = made(1, {"a": "pass", before: "pass"}, suite)
    assert lost_after(user, first, made(2, {"a": "pass", **now})) == lost


def test_published_nights_of_errors_do_not_clear_what_had_passed(user):
    first = made(1, {"a": "pass", "gone": "pass", "gpu": "pass"})
    outages = [made(day, {"a": "error"}) for day in (2, 3)]
    outages[1].stacks[0].fingerprint = ""  # Its shard was missing.
    last = made(4, {"a": "pass", "gpu": "not run"})
    assert lost_after(user, first, *outages, last) == ["gone", "gpu"]


def test_a_variant_that_passes_does_not_make_its_plain_case_lost(user):
    cases = """
    from torchmatrix_probe import case
    @case(id="barrier", gpus=2)
    def test_plain(): pass
    @case("gloo", id="barrier")
    def test_variant(): pass
    """
    user.stack(cases=cases)
    assert [user.run().code for _ in range(2)] == [0, 0]
