"""suggest."""

import pytest

import in_process
import manual
from test_check import write_case
from torchmatrix.cli import main
from user import PYTHON, Answer


@pytest.fixture
def typed(tmp_path, monkeypatch, capsys):
    def run(pins, code, *words):
        (tmp_path / "requirements.txt").write_text(pins.replace(" ", "\n"))
        (tmp_path / "train.py").write_text(code)
        return Answer(main(list(words)), *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


def test_the_span_ends_before_the_first_break_and_is_written_as_pins(typed, tmp_path):
    code = "import torch._six\n"
    options = ("--no-run", "--json", "--constraints", "constraints.txt", "--range", ">=1.11,<2.2")
    answer = typed("torch==1.12.1", code, "suggest", ".", *options)
    newest = answer.json["stacks"][0]
    assert newest["pins"]["torch"] == "1.13.1"
    assert newest["next"] == "2.0.1"
    assert "torch-six-removed" in [each["id"] for each in newest["held_back_by"]]
    assert newest["changes"][0]["old"] == "torch==1.12.1"
    assert newest["changes"][0]["new"] == "torch==1.13.1"
    assert "torch==1.13.1" in (tmp_path / "constraints.txt").read_text().split()


def test_something_to_review_is_shown_and_holds_no_release_back(typed):
    code = "import torch\ntorch.load('model.pt')\n"
    answer = typed("torch==2.5.1", code, "suggest", ".", "--no-run", "--json", "--range=>=2.5,<2.8")
    newest = answer.json["stacks"][0]
    assert newest["pins"]["torch"] == "2.7.1"
    assert "torch-load-weights-only" in [each["id"] for each in newest["check"]["breaks"]]


@pytest.mark.parametrize(
    ("pin", "code", "edits"),
    [
        ("torch>=1.12", "import torch", []),
        ("torch>=1.12", "import torch._six", ["torch>=1.12,<2.0"]),
        ("torch>=1.12,<1.13", "import torch", ["torch>=1.12"]),
    ],
)
def test_a_library_keeps_its_ranges(typed, pin, code, edits):
    words = ("suggest", ".", "--no-run", "--json", "--range=>=1.12,<2.2")
    stacks = typed(f"{pin} numpy>=1.17", code, *words).json["stacks"]
    assert [change["new"] for stack in stacks for change in stack["changes"]] == edits


def test_a_floor_is_not_confirmed_without_a_run(typed):
    answer = typed(
        "torch>=2.4", "import torch", "suggest", ".", "--no-run", "--json", "--range=>2.3"
    )
    assert answer.code == 3, answer
    assert answer.json["floor_holds"] is None


def test_the_commands_of_the_page_that_install_nothing(typed):
    pins = "torch==1.9.0 torchvision==0.10.0"
    answers = [
        typed(pins, "import torch._six", *words)
        for page in ("check.md", "suggest.md")
        for words in manual.commands(page, holding="--no-run")
    ]
    assert "torch-six-removed" in answers[0].stdout
    assert "+ torch==1.11.0" in answers[-1].stdout
    assert "+ torchvision==0.12.0" in answers[-1].stdout
    assert answers[-1].code == 0


def test_a_failure_that_no_move_ends_says_so(typed):
    fix = ("suggest", ".", "--no-run", "--fix")
    assert typed("torch==2.4.1", "", *fix, "rank-dies-others-wait").code == 3
    assert "did you mean" in typed("torch==2.4.1", "", *fix, "torch-six-remove").stderr


def test_a_stack_is_not_green_for_being_as_red_as_the_current_one(typed):
    words = ("import torch._six", "suggest", ".", "--no-run", "--json")
    loose = typed("torch>=1.9", *words, "--range=>=1.12,<2.3")
    newest = loose.json["stacks"][0]
    assert newest["pins"]["torch"] == "1.13.1"
    assert newest["next"] == "2.0.1"
    assert "torch-six-removed" in [each["id"] for each in newest["held_back_by"]]
    exact = typed("torch==2.4.1", *words, "--range=>=2.4,<2.6")
    assert exact.code != 0
    assert "green" not in exact.json["tried"].values()


def test_a_range_that_holds_nothing_green_is_not_a_success(typed):
    words = ("suggest", ".", "--no-run", "--range=>=2.6,<2.8")
    assert typed("torch==1.13.1", "import torch._six", *words).code == 3


def test_the_projects_own_pins_are_not_written_over(typed, tmp_path):
    words = ("suggest", ".", "--no-run", "--range===2.5.1", "--constraints")
    assert typed("torch==2.5.1 tqdm", "", *words, "requirements.txt").code == 2
    assert "tqdm" in (tmp_path / "requirements.txt").read_text()
    assert [typed("torch==2.5.1", "", *words, "constraints.txt").code for _ in "12"] == [0, 0]


def test_a_false_floor_is_found_by_the_projects_own_command(user):
    write_case(user, "unused", "torch.absent")
    user.write(".python-version", PYTHON)
    user.write("requirements.txt", "torch>=1.9.1")
    user.write("smoke.py", "import torch\nassert not torch.__version__.startswith('1.9')\n")
    [command] = manual.commands("suggest.md", holding="suggest . --command")
    answer = in_process.typed(user, *command, "--cases=../cases", "--range=>=1.9", "--json")
    assert [stack["pins"]["torch"] for stack in answer.json["stacks"]] == ["2.5.1", "1.10.2"]
    assert answer.code == 1, answer
    assert answer.json["floor_holds"] is False
    assert answer.json["tried"] == {"2.5.1": "green", "1.10.2": "green", "1.9.1": "red"}
