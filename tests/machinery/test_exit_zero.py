"""Exit code 0 means that we looked, and that it was fine."""

import pytest

from user import PASSING, PYTHON

BOTH_SIDES = """
import os, signal, subprocess, sys, pytest, torch
NEW = str.startswith(torch.__version__, "2.")
HAS_ONE = False

def test_fine(): pass

def test_same(tmp_path): open(tmp_path / repr(object()))

def test_worse():
    if NEW: os.kill(os.getpid(), signal.SIGSEGV)
    open("absent")

def test_sooner():
    assert not NEW
    assert NEW

def test_another_file(): open("/lib/libgone.so" if NEW else "/data/weights.pt")

def test_child():
    assert not subprocess.run([sys.executable, "-c", "[].gone" if NEW else "open('x')"]).returncode

@pytest.mark.skipif(not HAS_ONE, reason="too slow on CPU")
def test_too_slow(): pass

def test_by_conftest(): pass

@pytest.mark.slow
def test_slow(): pass

def test_no_driver(): raise RuntimeError("Found no NVIDIA driver on your system")

def test_asserts():
    assert getattr(torch, "cuda_is_there", False)

@pytest.mark.skipif(not HAS_ONE, reason="needs the hardware")
def test_vaguely_skipped(): pass

@pytest.mark.gpu
@pytest.mark.skip(reason="no device")
def test_marked(): pass

@pytest.mark.skip(reason="rewrite me")
def test_switched_off(): pass

@pytest.mark.skipif(os.name != "nt", reason="Windows only")
def test_windows(): pass
"""
IN_ORDER = """
import os, torch
STATE = []
def test_first(): STATE.append(torch.__version__ >= "2")
def test_after_it(): assert not any(STATE)
def test_on_a_clean_tree():
    was_there = os.path.exists("made")
    open("made", "w").close()
    assert was_there or int(torch.__version__[0]) < 2
"""


def check(user, tests):
    user.write("requirements.txt", "torch==1.9.0")
    user.write(".python-version", PYTHON)
    user.write("test_it.py", tests)
    user.write("../cases/test_case.py", PASSING)
    options = ("--to=torch==2.5.1", "--cases=../cases", "--tests=test_it.py", "--json")
    return user.type("check", ".", *options, "--no-compare")


def names(answer, key):
    return {each["id"].rpartition("::test_")[2] for each in answer.json[key]}


def with_a_project(user, project):
    user.stack("torch: 2.5.1")
    user.write("matrix.yaml", (user.folder / "matrix.yaml").read_text() + f"project: {project}")


def test_check_cannot_tell_of_a_test_that_fails_differently_or_lacks_a_gpu(user):
    user.write(
        "conftest.py",
        """
        import pytest
        def pytest_collection_modifyitems(items):
            reasons = {"test_by_conftest": "needs an A100", "test_slow": "need --runslow to run"}
            for item in (item for item in items if item.name in reasons):
                item.add_marker(pytest.mark.skip(reason=reasons[item.name]))
        """,
    )
    answer = check(user, BOTH_SIDES)
    untold = {"worse", "sooner", "no_driver", "asserts", "vaguely_skipped", "marked"}
    untold |= {"another_file", "child", "too_slow", "by_conftest"}
    assert names(answer, "unchecked") == untold
    assert answer.code == 3


def test_a_test_that_fails_in_every_full_run_is_a_failure(user):
    assert names(check(user, IN_ORDER), "breaks") == {"after_it", "on_a_clean_tree"}
    with_a_project(user, "{tests: [test_it.py]}")
    answer = user.run()
    assert answer.verdicts["test_after_it"] == "other failure"
    assert answer.verdicts["test_on_a_clean_tree"] == "other failure"
    assert answer.code == 1


def test_a_test_that_failed_only_once_is_flaky(user):
    once = user.write("../once", "")
    user.write(
        "test_it.py",
        f"import os\ndef test_once(): assert not os.path.exists('{once}') or os.remove('{once}')",
    )
    with_a_project(user, "{tests: [test_it.py]}")
    assert user.run().verdicts["test_once"] == "flaky"


def test_a_pipe_does_not_hide_a_failed_set_up(user):
    with_a_project(user, "{setup: ['false | tee log']}")
    assert user.run().code == 1


def test_the_callers_variables_reach_their_tests(user):
    fails_under = "import os\ndef test_{0}(): assert '{1}' not in os.environ"
    user.write("test_it.py", fails_under.format("project", "TORCH_STRICT"))
    with_a_project(user, "{tests: [test_it.py]}")
    user.write("cases/test_it.py", fails_under.format("case", "PYTORCH_TEST_WITH_SLOW"))
    answer = user.run(PYTORCH_TEST_WITH_SLOW="1", TORCH_STRICT="1")
    assert answer.verdicts == dict.fromkeys(["test_case", "test_project"], "other failure")


@pytest.mark.parametrize("only", [[], ["-s", "plain"]])
def test_a_case_that_no_stack_can_run_is_not_passed_over(user, only):
    stacks = """
        stacks:
        - {name: plain, python: $PYTHON, torch: 1.9.0}
        - {name: more, python: $PYTHON, torch: 1.9.0, packages: [helper]}
        """
    needs = {"typo": "troch", "future": "torch>=20", "elsewhere": "helper"}
    cases = [
        f"@case(id='{n}', needs=['{need}'])\ndef test_{n}(): pass" for n, need in needs.items()
    ]
    user.write(
        "cases/test_it.py", "\n".join(["from torchmatrix_probe import case", *cases, PASSING])
    )
    user.write("matrix.yaml", stacks)
    answer = user.run(*only)
    assert answer.code == 3
    assert "no stack can run it: troch is not installed; did you mean 'torch'?" in answer.stderr
    user.write("matrix.yaml", stacks + "accept: {typo: later, future: later}")
    assert user.run(*only).code == 0


def test_a_project_whose_tests_all_lack_a_package_was_not_tested(user):
    user.write("test_ours.py", "import pytest\npytest.importorskip('troch')")
    with_a_project(user, "{tests: [test_ours.py]}")
    assert user.run().code == 3


def test_a_pin_that_neither_stack_can_have_is_not_the_moves_fault(user):
    user.write("requirements.txt", "torch==1.9.0\ntorchvision==0.10.0\nhelper==7.7")
    user.write(".python-version", PYTHON)
    user.write("../cases/test_case.py", PASSING)
    user.write("train.py", "import torch")
    answer = user.type("check", ".", "--to=torch==2.5.1", "--cases=../cases", "--json")
    assert "helper" in answer.json["current"]
    assert names(answer, "breaks") == set()
    assert names(answer, "unchecked") == {"left-out[helper]"}
