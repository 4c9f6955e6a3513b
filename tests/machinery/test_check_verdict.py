"""check's three verdicts, and the current stack that it does not invent."""

import json
from pathlib import Path

import pytest

from in_process import call
from torchmatrix import api
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.releases.names import View

BERT = "from transformers import BertConfig, BertModel\nmodel = BertModel(BertConfig())\n"
LOADS = "import torch\nstate = torch.load('model.pt')\n"
SIX = "import torch\nfrom torch._six import inf\n"


@pytest.fixture
def check(tmp_path):
    def run(pins, code, *options, **variables):
        (tmp_path / "requirements.txt").write_text(pins.replace(" ", "\n"))
        if code:
            (tmp_path / "train.py").write_text(code)
        return call(["check", ".", "--no-run", *options], tmp_path, variables)

    return run


def ids(answer, key):
    return [each["id"] for each in answer.json[key]]


def moves(answer):
    return {each["name"]: each["after"] for each in answer.json["moves"]}


def environment(folder: Path, **versions):
    for name, version in versions.items():
        (folder / f"lib/python3.10/site-packages/{name}-{version}.dist-info").mkdir(parents=True)
    (folder / "pyvenv.cfg").touch()


@pytest.mark.parametrize(
    ("code", "verdict", "exit_code", "first_line"),
    [
        (SIX, "breaks", 1, "torch 1.13.1 -> 2.6.0 breaks this project in 1 place."),
        (LOADS, "could not tell", 3, "Could not tell whether torch 1.13.1 -> 2.6.0 is safe: 1 to"),
        ("import torch", "safe", 0, "torch 1.13.1 -> 2.6.0 is safe as far as was checked."),
    ],
)
def test_every_format_leads_with_the_same_verdict(
    check, tmp_path, code, verdict, exit_code, first_line
):
    files = ("--json-file=check.json", "--markdown-file=check.md")
    answer = check("torch==1.13.1", code, "--to=torch==2.6.0", *files)
    assert answer.stdout.startswith(first_line), answer
    assert len(answer.stdout.splitlines()) <= 10
    document = json.loads((tmp_path / "check.json").read_text())
    assert document["verdict"] == verdict
    assert document["exit_code"] == answer.code == exit_code
    assert (tmp_path / "check.md").read_text().startswith(f"## torchmatrix check: {verdict}\n")
    annotations = check("torch==1.13.1", code, "--to=torch==2.6.0", "--format=github").stdout
    assert first_line in annotations.splitlines()[0]
    assert ("::error" in annotations) == (verdict == "breaks")
    assert api.check(tmp_path, to=["torch==2.6.0"], run=False).verdict == verdict


def test_the_background_is_shown_only_with_verbose(check):
    asked = ("torch==2.5.1", "import torch", "--to=torch==2.6.0")
    assert "Assumed:" not in check(*asked).stdout
    assert "Assumed:" in check(*asked, "--verbose").stdout


def test_a_safe_verdict_says_what_was_accepted(check):
    answer = check("torch==2.5.1", LOADS, "--to=torch==2.6.0", "--accept=torch-load-*")
    assert answer.code == 0
    assert "apart from 1 accepted finding" in answer.stdout


@pytest.mark.parametrize(
    ("code", "options", "unchecked"),
    [("", [], "code"), ("import torch", ["--command=true"], "tests")],
)
def test_no_code_or_tests_that_did_not_run_are_not_safe(check, code, options, unchecked):
    answer = check("torch==2.5.1", code, "--to=torch==2.6.0", "--json", *options)
    assert ids(answer, "unchecked") == [unchecked]
    assert answer.code == 3


def test_no_gpu_is_a_doubt_only_when_the_code_meets_a_known_failure_there(check):
    to = ("--to=torch==1.9.1+cu111", "--json")
    assert check("torch==1.8.1", "import torch", *to).code == 0
    answer = check("torch==1.8.1", "import torch\ntorch.use_deterministic_algorithms(True)", *to)
    assert "deterministic-index-put" in ids(answer, "breaks")
    assert answer.code == 3


def published_pairs():
    """One stack for each way in which the published pairs work or do not."""
    kinds = {}
    for stack in bundled_knowledge().stacks:
        health = [
            stack.verdicts.get(f"health-{n}") for n in ("import-transformers", "bert-save-load")
        ]
        if "transformers" in stack.versions and stack.verdicts["health-import-torch"] == "pass":
            kinds[stack.versions["transformers"][:3], tuple(health)] = (stack.versions, *health)
    return [
        pytest.param(*it, id=f"{it[0]['torch']}-{it[0]['transformers']}") for it in kinds.values()
    ]


@pytest.mark.parametrize(("versions", "imports", "saves"), published_pairs())
def test_two_lines_of_bert_get_the_verdict_that_the_pair_was_measured_to_have(
    check, versions, imports, saves
):
    pins = " ".join(
        f"{n}=={versions[n]}" for n in ("torch", "transformers", "huggingface-hub") if n in versions
    )
    is_before_the_grid = versions["transformers"].startswith("3.")
    expected = 1 if imports != "pass" else 3 if saves != "pass" or is_before_the_grid else 0
    answer = check(pins, BERT)
    assert answer.code == expected, answer


def test_a_pair_that_does_not_work_is_a_break_though_the_current_one_does_not_either(check):
    answer = check("torch==2.2.2 transformers==5.2.0", BERT, "--to=torch==2.3.1", "--json")
    assert ids(answer, "breaks") == ["transformers-disables-old-torch"]
    assert answer.code == 1


def test_nothing_is_safe_when_torch_itself_was_not_looked_up(check, monkeypatch):
    monkeypatch.setattr(View, "has", lambda self, module: False)
    answer = check("torch==2.1.2", "import torch", "--to=torch==2.2.2", "--json")
    assert ids(answer, "unchecked") == ["beyond-the-map[torch]"]


def test_a_tokenizer_is_no_evidence_that_a_disabled_torch_breaks_the_project(check):
    code = "from transformers import AutoTokenizer"
    assert check("torch==2.2.2 transformers==5.2.0", code).code == 3


def test_what_surely_fails_is_a_break_once_the_pins_have_moved(check):
    assert check("torch==2.6.0", SIX, "--to=torch==2.6.0").code == 1
    assert check("torch==2.6.0", SIX).code == 1


@pytest.mark.parametrize("pins", ["", "torch", "torch>=1.9"])
def test_with_no_exact_pin_the_candidate_is_judged_alone(check, pins):
    answer = check(pins, SIX, "--to=torch==latest", "--json")
    assert answer.json["current"]["torch"] == (pins.removeprefix("torch") or "any")
    assert answer.json["current"]["python"] == "any"
    assert "judged alone" in answer.json["notes"][0]
    assert tuple(map(int, answer.json["candidate"]["torch"].split("."))) >= (2, 16)
    assert list(moves(answer)) == ["torch"]
    assert answer.code == 1


def test_a_change_before_the_projects_own_floor_is_not_new_to_it(check):
    assert check("torch>=2.5", LOADS, "--to=torch==2.9.1").code == 3
    assert check("torch>=2.6", LOADS, "--to=torch==2.9.1").code == 0


def test_a_guessed_python_does_not_hold_torch_back(check):
    for to in ("torch==latest", "torch>=2"):
        answer = check("torch==1.7.1", "import torch", "--to", to, "--json")
        assert tuple(map(int, moves(answer)["torch"].split("."))) >= (2, 16)


def test_with_no_pin_the_projects_own_environment_is_the_current_stack(check, tmp_path):
    environment(tmp_path / "env", torch="2.6.0+cu124", numpy="2.2.3")
    answer = check("torch", LOADS, "--to=torch==2.9.1", "--json")
    assert answer.json["current"]["torch"] == "2.6.0"
    assert answer.json["current"]["python"] == "3.10"
    assert answer.code == 0, answer
    stale = check("torch>=2.7", LOADS, "--to=torch==2.9.1", "--json")
    assert stale.json["current"]["torch"] == ">=2.7"


def test_an_activated_environment_is_used_from_inside_the_project(check, tmp_path_factory):
    environment(elsewhere := tmp_path_factory.mktemp("conda"), torch="2.4.1")
    answer = check("", LOADS, "--to=torch==2.5.1", "--json", CONDA_PREFIX=str(elsewhere))
    assert answer.json["current"]["torch"] == "2.4.1"


def test_an_image_that_is_not_known_is_not_given_a_torch(check, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM example.org/our-pytorch:7\n")
    answer = check("", "import torch", "--to=torch==2.9.1", "--json")
    assert answer.json["current"]["torch"] == "any"
    assert answer.code == 3
    assert check("", "import torch", "--from=torch==2.8.0", "--to=torch==2.9.1").code == 0


@pytest.mark.parametrize(
    ("pins", "said", "fix"),
    [
        ("torch==2.6.0 torchvision==0.22.0", "needs torch==2.7.0", "torchvision==0.21.0"),
        ("torch==2.6.0 torchaudio==2.5.1", "needs torch==2.5.1", "torchaudio==2.6.0"),
        ("torch==2.7.0 vllm==0.8.5", "needs torch==2.6.0", "torch==2.6.0"),
        ("torch==2.6.0 torchvision<0.20", "needs torch==2.4.1", "torchvision==0.21.0"),
    ],
)
def test_pins_that_cannot_go_together_are_a_break_with_no_move_asked_for(check, pins, said, fix):
    [found] = check(pins, "", "--json").json["breaks"]
    assert said in found["message"]
    assert fix in found["advice"][0]
    assert (found["file"], found["line"], found["certain"]) == ("requirements.txt", 2, True)


def test_what_is_made_for_one_torch_moves_with_it(check):
    pins = "torch==2.5.1 torchaudio==2.5.1 xformers==0.0.29"
    answer = check(pins, "import torch", "--to=torch==2.6.0", "--json")
    assert moves(answer)["torchaudio"] == "2.6.0"
    assert moves(answer)["xformers"].startswith("0.0.29.post")
    assert answer.code == 0, answer


def test_a_pin_that_a_dependency_of_the_new_release_rules_out_moves(check):
    pins = "torch==2.9.1 transformers==4.46.3 huggingface-hub==0.26.2"
    answer = check(pins, BERT, "--to=transformers==5.2.0", "--json")
    assert moves(answer)["huggingface-hub"].startswith("1.")


def test_a_pin_that_is_not_indexed_moves_to_what_torch_requires(check):
    answer = check("torch==2.4.1 sympy==1.12", "import torch", "--to=torch==2.6.0", "--json")
    assert moves(answer)["sympy"] == "1.13.1"
    assert answer.code == 0


def test_with_no_torch_pin_transformers_gets_a_torch_that_it_accepts(check):
    answer = check("transformers==5.2.0", BERT, "--json")
    assert "torch" not in answer.json["current"]
    assert answer.code == 0, answer
