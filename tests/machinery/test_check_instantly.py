"""check --no-run, on real files and the bundled knowledge."""

import itertools
import json
import socket
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchmatrix.check.known_failures import add_known_failures
from torchmatrix.check.model import Check, is_named
from torchmatrix.check.output import github
from torchmatrix.check.pin_arguments import read_pin_arguments
from torchmatrix.cli import main
from torchmatrix.errors import InputError
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.findings import Finding, Location, Unchecked
from torchmatrix.uses.triggers import Site, Trigger
from user import Answer

LOADS = "import torch\n\nstate = torch.load('model.pt')\n"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    def refuse(*arguments, **options):
        raise AssertionError("the instant answer starts no process and opens no connection")

    def run(pins, code, *options, shown="--json"):
        (tmp_path / "requirements.txt").write_text(pins.replace(" ", "\n"))
        if code:
            (tmp_path / "train.py").write_text(code)
        code = main(["check", ".", "--no-run", shown, *options])
        return Answer(code, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket, "socket", refuse)
    monkeypatch.setattr(subprocess, "Popen", refuse)
    return run


def ids(answer, key):
    return [each["id"] for each in answer.json[key]]


def moves(answer):
    return {each["name"]: each["after"] for each in answer.json["moves"]}


def test_a_break_has_its_place_and_grade_and_the_rest_is_folded(check):
    answer = check("torch==2.5.1", LOADS, "--to", "torch==2.6.0")
    found = {each["id"]: each for each in answer.json["breaks"]}["torch-load-weights-only"]
    assert found["file"] == "train.py"
    assert found["line"] == 3
    assert found["evidence"] == "measured"
    assert "extension-dispatch-tensor-type" in ids(answer, "folded")
    assert answer.json["current"].keys() >= {"python", "cuda", "torch"}
    assert answer.code == 3


def test_what_no_code_of_the_project_fits_is_folded(check):
    no_code = check("torch==2.5.1", "", "--to", "torch==2.6.0")
    assert "torch-load-weights-only" in ids(no_code, "folded")
    stopped = check("torch==2.15.0", "import detectron2.modeling", "--to", "torch==2.16.0")
    assert "jit-script-removed" in ids(stopped, "breaks")
    answer = check("torch==2.5.1", "import torch, some_library", "--to", "torch==2.6.0")
    assert "torch-load-weights-only" in ids(answer, "folded")
    assert answer.json["unpinned"][0]["package"] == "some-library"


def test_a_move_that_touches_nothing_is_green_and_says_how_little_that_is(check):
    answer = check(
        "torch==2.5.1", "import torch, tqdm", "--to", "torch==2.6.0", shown="--format=text"
    )
    assert answer.code == 0, answer
    assert "your code at run time" in " ".join(answer.stdout.split())


def test_it_moves_what_it_must_and_no_more(check):
    pins = "torch==1.9.0+cu111 torchvision==0.10.0+cu111 transformers==4.8.2 numpy==1.21.0"
    code = "import torch\ntorch.use_deterministic_algorithms(True)"
    answer = check(pins, code, "--from", "python==3.8", "--to", "torch==2.5.1")
    moved = moves(answer)
    assert moved["torchvision"] == "0.20.1"
    assert moved["python"] == "3.9"
    assert moved["cuda"] == "12.4"
    assert not moved.keys() & {"transformers", "numpy"}
    fixed = {each["id"]: each["evidence"] for each in answer.json["fixes"]}
    assert fixed["deterministic-index-put"] == "reported", "no GPU has measured it"


def test_torch_makes_way_for_a_python_that_it_has_no_wheel_for(check):
    answer = check("torch==2.1.2 torchvision==0.16.2", "", "--to", "python==3.12")
    assert moves(answer)["torch"] == "2.2.2"
    assert moves(answer)["torchvision"] == "0.17.2"
    answer = check("torch==2.2.2 numpy==1.24.4", "", "--to", "python==3.12")
    assert moves(answer)["numpy"] == "1.26.0"


def test_pins_that_cannot_go_together_are_a_break(check):
    answer = check("torch==2.4.1", "import torch", "--to", "torch==2.5.1 torchvision==0.19.1")
    assert "uninstallable" in ids(answer, "breaks")


@pytest.mark.parametrize(
    "to",
    [
        *("torch==9.0", "torch==1.2.0", "torch==nightly", "torch>=9", "torch==2.5.2rc1"),
        *("torch==2.5.7", "torch==2.6.0+rocm6.2"),
        *("pandas==1.5", "detectron2==0.1"),
    ],
)
def test_beyond_the_map_is_never_safe(check, to):
    answer = check("torch==2.5.1", "import torch\n", "--to", to)
    assert answer.code == 3, answer
    assert ids(answer, "unchecked")[0].startswith("beyond-the-map")


@pytest.mark.parametrize("to", ["cuda==11.8", "pandas<1.5"])
def test_a_move_that_the_records_cannot_judge_is_never_safe(check, to):
    assert check("torch==2.5.1", "import torch", "--to", to).code == 3


def test_a_downgrade_breaks_only_what_uses_a_newer_name(check):
    assert check("torch==2.5.1", "import torch", "--to", "torch==2.4.1").code == 0
    answer = check(
        "torch==2.5.1", "import torch.nn.attention.flex_attention", "--to", "torch==2.4.1"
    )
    assert answer.code == 1, answer


def test_an_old_pin_is_not_taken_to_install_on_a_far_newer_python(check):
    moves = ("--from", "python==3.8", "--to", "torch==2.12.1")
    answer = check("torch==1.9.0 transformers==4.30.2 pandas==1.1.5", "import torch", *moves)
    assert "wheels" in ids(answer, "unchecked")


def test_a_pin_that_is_tied_to_what_moves_is_not_taken_to_stay(check):
    answer = check("torch==2.5.1 mmcv==2.1.0", "import torch", "--to", "torch==2.6.0")
    assert answer.code == 3, answer
    assert ids(answer, "unchecked") == ["tied-to[torch]"]


def test_accepting_that_it_does_not_install_does_not_make_it_safe(check):
    to = ("--to", "torch==2.5.1 torchvision==0.19.1")
    assert check("torch==2.4.1", "import torch", *to, "--accept=*").code == 3


def test_a_file_to_move_to_is_taken_whole(tmp_path):
    (tmp_path / "held.txt").write_text("numpy<2")
    lines = ["-c held.txt", "lib==2; python_version>='3.10'", "lib==1; python_version<'3.10'"]
    (tmp_path / "new.txt").write_text("\n".join(lines))
    before = read_pin_arguments(["lib==0.5"], "--from").stack
    after = read_pin_arguments([str(tmp_path / "new.txt")], "--to").over(before)
    assert {pin.text for pin in after.pins} == {"1", "2"}
    assert after.constraints == ("numpy<2",)


def test_no_credential_is_shown_and_the_json_stays_whole(check):
    url = "lib @ https://me:hunter22@example.org/lib-1.0-py3-none-any.whl?token=hunter22"
    answer = check("torch==2.5.1", "import torch", "--to", url)
    assert "hunter22" not in answer.stdout
    assert ids(answer, "unchecked") == ["beyond-the-map[lib]"]


@pytest.mark.parametrize(("pins", "code"), [("torch==2.5.1 ==what", ""), ("torch==2.5.1", "def (")])
def test_what_could_not_be_read_is_never_safe(check, pins, code):
    answer = check(pins, code or "import torch", "--to", "torch==2.5.1")
    assert answer.code == 3
    assert answer.json["unchecked"][0]["line"]


def test_loose_pins_are_not_taken_for_the_newest(check):
    answer = check("torch>=1.9", "import torch._six\n", "--to", "torch==2.5.1")
    assert "torch-six-removed" in ids(answer, "breaks")
    assert answer.json["current"]["torch"] == ">=1.9"
    assert not [line for line in answer.json["assumptions"] if line.startswith("requirements.txt")]


def test_accepted_findings_are_shown_and_do_not_fail_it(check, tmp_path):
    options = ("--to", "torch==2.6.0")
    assert check("torch==2.5.1", LOADS, *options, "--accept", "torch-load-weights*").code == 0
    (tmp_path / "matrix.yaml").write_text("accept: {torch-load-weights-only: only tensors}")
    answer = check("torch==2.5.1", LOADS, *options)
    assert answer.code == 0, answer
    assert {each["accepted"] for each in answer.json["breaks"]} == {True}


def test_accepting_one_variant_leaves_its_siblings_open():
    knowledge = bundled_knowledge()
    judged = [each for each in knowledge.judge({"torch": "2.6.0"}) if "[" in each.case.id]
    siblings = next(
        pair for pair in itertools.pairwise(judged) if pair[0].failure == pair[1].failure
    )
    pairs = [(replace(each, state="passes"), replace(each, state="fails")) for each in siblings]
    for accepted, left in itertools.permutations(each.case.id for each in siblings):
        found = Check({}, {}, ran=False)
        add_known_failures(
            found, pairs, lambda *_: Trigger("project", [Site(None, "used")]), knowledge, [accepted]
        )
        found.settle([accepted])
        assert [each.id for each in found.open_breaks] == [left]
        assert found.exit_code == 3


def test_a_pull_request_is_compared_with_its_base_in_one_run(check, tmp_path):
    (tmp_path / ".base").mkdir()
    (tmp_path / ".base/requirements.txt").write_text("torch==2.5.1\n")
    files = ("--markdown-file", "comment.md", "--json-file", "check.json")
    answer = check("torch==2.6.0", LOADS, "--from", ".base", *files, shown="--format=github")
    assert "::warning title=torch-load-weights-only,file=train.py,line=3::" in answer.stdout
    assert "`torch-load-weights-only`" in (tmp_path / "comment.md").read_text()
    assert json.loads((tmp_path / "check.json").read_text())["exit_code"] == answer.code == 3

    untouched = check("torch==2.5.1", LOADS, "--from", ".base")
    assert untouched.code == 0
    assert untouched.json["moves"] == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--to", "torch"], "has no version"),
        (["--to", "torch 2.5"], "did you mean torch==2.5"),
        (["--to", "torch==2.5.1", "torch==2.6.0"], "given twice"),
        (["--to", "python>=3.9"], "not one release"),
        (["--from", "freeze.txt"], "does not exist"),
        (["--from", "nowhere/python"], "not a program"),
        (["--to", "torch==2.6.0; os_name=='nt'"], "never holds"),
        (["--markdown-file", "requirements.txt"], "would be lost"),
        (["--command", " "], "is empty"),
        (["--json-file", "nowhere/check.json"], "cannot be written"),
    ],
)
def test_a_mistake_is_bad_input(check, options, said):
    answer = check("torch==2.5.1", "", *options)
    assert answer.code == 2, answer
    assert said in answer.stderr


def test_a_folder_with_no_pins_is_bad_input(check):
    assert check("", "print()", "--to", "torch==2.5.1").code == 2


@settings(max_examples=60)
@given(st.lists(st.text("torchpyn=<>,.[]12+u @;*", max_size=16), min_size=1, max_size=2))
def test_any_words_are_pins_or_a_clear_error(words):
    try:
        read_pin_arguments([f"t{word}" for word in words], "--to")
    except InputError as error:
        said = error.message
    else:
        said = "--to"
    assert said.startswith("--to")


def test_pins_may_share_one_word():
    stack = read_pin_arguments(["torch==2.1.0+cu118, numpy>=1.2,<2 timm[a,b]==1.0"], "--to").stack
    assert stack.pins_as_text.keys() == {"cuda", "torch", "numpy", "timm"}


@given(st.text("ab[]", max_size=6), st.text("ab[]", max_size=6), st.text("ab[]", max_size=6))
def test_a_star_stands_for_anything(first, middle, last):
    assert is_named(first + middle + last, f"{first}*{last}")
    assert not is_named(first + middle + last, f"{first}*c*{last}")


def test_a_projects_text_stays_text_on_github(tmp_path):
    nasty = "x\n::error::@team <img> `y` 100%"
    found = Check({}, {}, True, breaks=[Finding(nasty, nasty, location=Location("a,b.py", 1))])
    found.unchecked = [Unchecked(f"case-{number}", "x" * 200) for number in range(2000)]
    found.settle([])
    first = github.annotations(found, tmp_path.relative_to(tmp_path)).split("\n")[1]
    assert first.endswith("file=a%2Cb.py,line=1::x%0A::error::@team <img> `y` 100%25")
    comment = github.markdown(found)
    assert "`` x ::error::@team <img> `y` 100% ``" in comment
    assert len(comment) < 65_536
