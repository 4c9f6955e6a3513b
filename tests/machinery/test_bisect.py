"""bisect and new-case."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import manual
from in_process import typed
from tiny_wheels import wheel
from torchmatrix.bisect.binary_search import next_to_try
from user import PYTHON

CASE = """
from torchmatrix_probe import case, known_failure
known_failure(id="bug", title="", kind="", signature="the bug", cause="", sources=[])

@case(needs=["lib"], fails_on=[{"lib": "$RANGE"}], bare=True)
def test_it():
    import lib
    assert lib.__version__ not in ("3.0", "4.0", "6.0"), "the bug"
"""


@pytest.fixture
def bisect(user, index):
    for n in range(1, 8):
        index.wheels.append(wheel("lib", f"{n}.0", requires=["helper>9"] if n == 2 else []))

    def run(expected, *options):
        user.write("cases/test_it.py", CASE.replace("$RANGE", expected))
        python = f"--with=python=={PYTHON}"
        return typed(user, "bisect", "bug", "--package=lib", "--cases=cases", python, *options)

    return run


def test_it_steps_over_what_cannot_be_installed_and_finds_the_fix(bisect):
    answer = bisect(">=3,<5", "--range=<6")
    assert answer.code == 0, answer
    assert (
        "began: last good lib 1.0, first bad 3.0\n  lib 2.0: skipped (uninstallable"
        in answer.stdout
    )
    assert "fixed: last bad lib 4.0, first good 5.0" in answer.stdout

    scanned = bisect(">=3,<5", "--scan", "--json")
    found = [(each["change"], each["after"]["version"]) for each in scanned.json["boundaries"]]
    assert found == [("began", "3.0"), ("fixed", "5.0"), ("began", "6.0"), ("fixed", "7.0")]
    assert scanned.code == 1, "the record does not know of 6.0"


def test_one_release_alone_cannot_show_that_there_is_no_boundary(bisect):
    assert bisect(">=3", "--range=<3").code == 3


def test_a_broken_index_is_no_boundary(bisect, index):
    index.wheels.append(wheel("lib", "8.0"))
    index.replaced["lib-8.0-py3-none-any.whl"] = b"cut"
    answer = bisect(">=8", "--range=>=7")
    assert answer.code == 3, answer
    assert answer.stdout == ""


@pytest.mark.parametrize(
    ("options", "said"),
    [(["--range=2"], "--range"), (["--package=lob"], "no package"), (["--with=a b"], "--with")],
)
def test_a_mistake_is_bad_input(bisect, options, said):
    answer = bisect("*", *options)
    assert answer.code == 2, answer
    assert said in answer.stderr


@given(st.lists(st.sampled_from(["good", "bad", "skipped"]), min_size=2, max_size=60))
def test_each_boundary_that_the_search_ends_with_is_a_real_one(states):
    seen = {}
    while (place := next_to_try(len(states), seen)) is not None:
        assert place not in seen
        seen[place] = states[place]
    decided = sorted(place for place in seen if states[place] != "skipped")
    for low, high in pairwise(decided):
        assert states[low] == states[high] or set(states[low + 1 : high]) <= {"skipped"}
    assert {0, len(states) - 1} <= set(seen)


@given(st.integers(1, 199))
def test_one_boundary_takes_few_tries(first_bad):
    seen = {}
    while (place := next_to_try(200, seen)) is not None:
        seen[place] = "bad" if place >= first_bad else "good"
    assert {first_bad - 1, first_bad} <= set(seen)
    assert len(seen) <= 10


def test_a_new_case_joins_the_matrix_and_is_not_green_until_written(user):
    user.write("matrix.yaml", "stacks: [{python: $PYTHON, torch: 1.9.0}]\nproject: {cases: [ours]}")
    assert typed(user, "new-case", "our-bug", "--cases", "ours").code == 0
    assert typed(user, "new-case", "our-bug", "--cases", "ours").code == 2
    answer = typed(user, "run", "-k", "our-bug", "--json")
    assert answer.verdicts == dict.fromkeys(["our-bug", "our-bug[workaround]"], "other failure")


def test_it_takes_a_projects_own_test(user):
    user.write(".python-version", PYTHON)
    user.write("requirements.txt", "torch==1.9.1\ntorchvision==0.10.1\n")
    tests = "import torch\ndef test_step(): assert torch.__version__ < '2'\ndef test_red(): 1 / 0\n"
    user.write("tests/test_model.py", tests)
    [command] = manual.commands("bisect.md", holding="--tests")
    answer = typed(user, *command)
    assert "began: last good torch 1.10.2, first bad 2.5.1" in answer.stdout, answer
    assert typed(user, "bisect", "--package=torch").code == 2
    assert "is empty" in typed(user, "bisect", "--package=torch", "--command= ").stderr


def test_the_pages_first_command_names_a_case_and_needs_two_releases(user):
    [command] = manual.commands("bisect.md", holding="torch-load")
    assert "fewer than two releases" in typed(user, *command).stderr
