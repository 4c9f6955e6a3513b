"""nox sessions, and the other ways into a stack: exec and shell."""

import json

import pytest

from user import PASSING

NOXFILE = """
from torchmatrix.sessions import each_stack, register_stacks

register_stacks()

@each_stack
def train(session):
    '''Our own command.'''
    session.install("transformers==4.8.2")
    session.run("python", "-c", "import torch, transformers; print('ran on', torch.__version__)")
"""


@pytest.fixture
def nox(user):
    user.write("noxfile.py", NOXFILE)
    user.write(
        "cases/test_it.py",
        PASSING + "def test_old():\n import torch\n assert torch.__version__ < '2'",
    )
    user.write(
        "matrix.yaml",
        """
        stacks:
        - {name: torch1.1, python: $PYTHON, torch: 1.1, torchvision: none}
        - {name: torch1.10, python: $PYTHON, torch: 1.10, tags: [quick]}
        - {name: new, python: $PYTHON, torch: 2.5.1}
        """,
    )
    return lambda *arguments: user.type(*arguments, module="nox")


def test_listing_and_tags_install_nothing(nox, index):
    def listed(*arguments):
        return [each["session"] for each in json.loads(nox("-l", "--json", *arguments).stdout)]

    assert listed()[:4] == ["torch1.1", "torch1.10", "new", "train(torch1.1)"]
    assert listed("-s", "torch1.1") == ["torch1.1"]
    assert listed("-t", "quick") == ["torch1.10", "train(torch1.10)"]
    assert listed("-t", "torch2.5") == ["new", "train(new)"]
    assert index.requests == []


def test_the_sessions_of_one_command_make_one_run(nox, user):
    answer = nox("-s", "torch1.10", "new", "--", "--cases", "cases")
    assert answer.code == 1
    assert "torch1.10: success" in answer.stderr
    by_nox = user.latest_run()["stacks"]
    by_command = user.run("-s", "torch1.10", "new").json["stacks"]
    assert [
        [cell["verdict"] for cell in stack["cases"]] for stack in (*by_nox, *by_command)
    ] == 2 * [
        ["pass", "pass"],
        ["pass", "other failure"],
    ]


def test_a_users_session_runs_in_the_stack_and_changes_no_later_run(nox, user):
    answer = nox("-s", "train(new)")
    assert answer.code == 0, answer
    assert answer.stdout == "ran on 2.5.1\n", answer
    assert "transformers" not in user.run("-s", "new").stack["packages"]


def test_install_only_runs_no_case(nox, user):
    assert nox("-s", "new", "--install-only").code == 0
    assert not (user.folder / "reports").exists()
    assert "To download: nothing" in user.run("-s", "new").stderr


def test_a_mistake_in_the_matrix_reaches_a_nox_user_without_a_traceback(nox, user):
    user.write("matrix.yaml", "stacks:\n- trch: 2.5")
    answer = nox("-l")
    assert answer.code == 2
    assert answer.stderr.count("\n") == 1
    assert "matrix.yaml:2:" in answer.stderr


def test_exec_and_shell_put_the_user_inside(user):
    user.stack("torch: 1.9.0, env: {GREETING: hello}")
    code = "import os, torch; print(os.environ['GREETING'], torch.__version__); exit(7)"
    ran = user.type("exec", "one", "--", "python", "-c", code)
    typed = user.type("shell", "one", typed=f'python -c "{code}"\n', SHELL="/bin/bash")
    assert (ran.code, ran.stdout) == (typed.code, typed.stdout) == (7, "hello 1.9.0\n")
    assert "did you mean 'one'" in user.type("shell", "onee").stderr
