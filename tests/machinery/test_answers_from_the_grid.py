"""lookup, check, explain and doctor answer from one grid, which here is made up."""

import pytest

from in_process import call
from torchmatrix.doctor.known_failures import examine_versions
from torchmatrix.evidence import compatibility
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.explain.explain_log import explain
from torchmatrix.results.grid import Cell, Grid

ODD = "ValueError: the widget is sideways (transformers/widget.py)"
PYTREE = "AttributeError: module 'torch.utils._pytree' has no attribute 'register_pytree_node'"
BERT = "from transformers import BertConfig, BertModel\nmodel = BertModel(BertConfig())\n"


def cell(pins, status="works", *extra_pins, beside=None, **failures):
    versions = dict(pin.split("==") for pin in pins.split())
    checks = {name.replace("_", "-"): error for name, error in failures.items()}
    subject = list(versions)[1]
    more = {"extra_pins": extra_pins, "beside": beside or {}, "failures": checks}
    return Cell(subject, versions, status, "2026-01-02", "3.11", **more)


CELLS = [
    cell("torch==2.0.1 transformers==4.30.2", "works", "numpy<2", "packaging<22"),
    cell("torch==2.1.2 transformers==4.55.4", "works", "numpy<2"),
    cell("torch==2.1.2 transformers==4.56.2", "broken", health_import_transformers=PYTREE),
    cell("torch==2.2.2 transformers==4.56.2", "works", "numpy<2"),
    cell("torch==2.4.1 transformers==4.43.4"),
    cell("torch==2.4.1 transformers==4.44.2", "partly", trainer=ODD),
    cell("torch==2.4.1 transformers==4.45.2", "broken", health_import_transformers=ODD),
    cell("torch==2.4.1 transformers==4.46.1", "broken", health_gpt2_generate=ODD),
    cell("torch==2.4.1 transformers==4.46.2"),
    cell("torch==2.4.1 transformers==4.46.3"),
    cell("torch==2.4.1 transformers==4.47.1", "not run"),
    cell("torch==2.4.1 transformers==4.51.3"),
    cell("torch==2.4.1 transformers==5.10.4"),
    cell("torch==2.5.1 transformers==4.45.2"),
    cell("torch==2.4.1 peft==0.17.1", beside={"transformers": "4.46.3"}),
    cell("torch==2.5.1 peft==0.17.1 transformers==4.46.3"),
    cell("torch==2.5.1 peft==0.17.1 transformers==4.43.4", "broken", peft_import=ODD),
    cell("torch==2.6.0 kornia==0.8.1"),
    cell("torch==2.7.1 kornia==0.8.1", "broken", kornia_import=ODD),
]


@pytest.fixture(autouse=True)
def made_up_grid(monkeypatch):
    monkeypatch.setattr(compatibility, "bundled_grid", lambda: Grid(CELLS))
    compatibility.bundled_judge.cache_clear()
    yield
    compatibility.bundled_judge.cache_clear()


@pytest.fixture
def lookup(tmp_path):
    cache = {"TORCHMATRIX_CACHE": str(tmp_path / "cache")}
    return lambda pins, *more: call(["lookup", "--offline", *pins.split(), *more], tmp_path, cache)


@pytest.fixture
def check(tmp_path):
    def run(pins, code, *options):
        (tmp_path / "requirements.txt").write_text(pins.replace(" ", "\n"))
        (tmp_path / "train.py").write_text(code)
        return call(["check", ".", "--no-run", "--json", *options], tmp_path, {}).json

    return run


@pytest.mark.parametrize(
    ("pins", "status", "evidence", "exit_code"),
    [
        ("torch==2.4 transformers==4.46", "works", "measured", 0),
        ("torch==2.4.0 transformers==4.46.3", "works", "inferred", 0),
        ("torch==2.4.1+cu118 transformers==4.46.3", "works", "inferred", 0),
        ("torch==2.4.1+cu121 transformers==4.46.3", "works", "measured", 0),
        ("torch==2.4 transformers==4.46 python==3.9", "works", "inferred", 0),
        ("torch==2.4 transformers==4.46 python==3.13", "uninstallable", "measured", 1),
        ("torch==1.1.0 python==3.6", "unknown", None, 3),
        ("torch==1.9.1 python==3.6", "unknown", None, 3),
        # A file that it cannot write for other stacks says nothing against a torch.
        ("torch==2.16.0", "works", "measured", 0),
        ("torch==2.4 transformers==4.46.0", "broken", "inferred", 1),
        ("torch==2.4 transformers==4.44", "partly", "measured", 1),
        ("torch==2.4 transformers==4.47", "unknown", None, 3),
        ("torch==2.4 transformers==4.46 einops==0.8.0", "unknown", None, 3),
        ("torch==2.9.1 torchvision==0.20.1", "uninstallable", "measured", 1),
        ("torch==2.4 transformers==4.46 tokenizers==0.15.0", "uninstallable", "measured", 1),
        # A record knows of this patch, though the minor's last is green.
        ("torch==2.4 transformers==5.10.0", "broken", "inferred", 1),
        # Not in the grid, and it imports a name that this transformers lacks.
        ("torch==2.4 peft==0.17 transformers==5.10", "broken", "inferred", 1),
        # The green cell took numpy<2 and packaging<22.
        ("torch==2.0 transformers==4.30 numpy==1.26.4", "works", "inferred", 0),
        ("torch==2.0 transformers==4.30 numpy==2.0.2", "broken", "inferred", 1),
        ("torch==2.0 transformers==4.30 packaging==24.0", "unknown", None, 3),
        ("torch==2.4 peft==0.17", "works", "measured", 0),
        ("torch==2.4 peft==0.17 transformers==4.43", "broken", "inferred", 1),
        ("torch==2.4 peft==0.17 transformers==4.51", "unknown", None, 3),
    ],
)
def test_the_status_of_pins(lookup, pins, status, evidence, exit_code):
    answer = lookup(pins, "--json")
    assert (answer.json["status"], answer.code) == (status, exit_code), answer
    # Whether a record was reproduced on these very versions depends on the map.
    is_a_record = answer.json["details"][0]["failure"] and not answer.json["details"][0]["checks"]
    assert answer.json["evidence"] == evidence or is_a_record
    assert answer.json["reasons"]


def test_the_pins_to_copy_hold_the_extra_pins(lookup):
    answer = lookup("torch==2.0 transformers==4.30", "--json").json
    assert answer["pins"] == {"torch": "2.0.1", "transformers": "4.30.2", "numpy": "1.26.4"}
    assert answer["install"].endswith('transformers==4.30.2 "numpy<2" "packaging<22"')


def test_the_command_is_for_the_build_that_was_asked_about(lookup):
    assert lookup("torch==2.4 cuda==12.1", "--json").json["install"] == "pip install torch==2.4.1"
    install = lookup("torch==2.4 torchvision cuda==11.8", "--json").json["install"]
    assert install.startswith("pip install torch==2.4.1+cu118 torchvision==0.19.1+cu118 --extra")


def test_a_broken_pair_names_its_record_and_the_nearest_that_work(lookup):
    answer = lookup("torch==2.1 transformers==4.56")
    assert answer.stdout.startswith("torch 2.1.2 with transformers 4.56.2 is broken (measured).")
    assert answer.stdout.count("[transformers-register-pytree-node]") == 1
    assert answer.stdout.splitlines()[-2:] == [
        '  pip install torch==2.1.2 transformers==4.55.4 "numpy<2"',
        '  pip install torch==2.2.2 transformers==4.56.2 "numpy<2"',
    ]


def test_an_error_with_no_record_is_given_as_it_is(lookup):
    assert ODD in lookup("torch==2.4 transformers==4.45").stdout


def test_with_no_torch_the_newest_that_works_is_taken(lookup):
    assert lookup("kornia==0.8.1", "--json").json["pins"]["torch"] == "2.6.0"


@pytest.mark.parametrize(
    ("pins", "said"),
    [
        ("torch==2.4.7", "the nearest are 2.4.1 and 2.5.0"),
        ("torch==2.4 torch==2.5", "given twice"),
        ("torch=2.4", "did you mean torch==2.4?"),
        ("torch==2.4 torch.cholesky", "look up a name alone"),
        ("torch==2.4 python>=3.9", "not one release"),
        ("torch==2.4 cuda==13.0", "not built for CUDA 13.0"),
        ("torch>=99", "no release of torch>=99"),
        ("torch==2.4 --keyword=dim", "for one name"),
    ],
)
def test_bad_pins_are_refused(lookup, pins, said):
    answer = lookup(pins)
    assert (answer.code, said in answer.stderr) == (2, True), answer


@pytest.mark.parametrize(
    ("transformers", "code", "verdict"),
    [
        ("4.46.3", BERT, "safe"),
        ("4.45.2", BERT, "breaks"),
        ("4.45.2", "import torch", "safe"),
        ("4.44.2", BERT, "safe"),
        ("4.44.2", f"{BERT}from transformers import Trainer\nTrainer(model).train()", "breaks"),
        ("4.46.1", BERT, "could not tell"),
        ("4.46.1", f"{BERT}model.generate()", "breaks"),
    ],
)
def test_check_counts_a_failed_check_as_far_as_the_code_uses_it(check, transformers, code, verdict):
    found = check("torch==2.4.1 transformers==4.43.4", code, f"--to=transformers=={transformers}")
    assert found["verdict"] == verdict, found
    assert all(each["id"] == "fails-together[transformers]" for each in found["breaks"])


def test_check_says_what_to_pin_and_lists_a_record_once(check):
    [found] = check("torch==2.4.1 transformers==4.45.2", BERT)["breaks"]
    assert found["advice"] == ["Pin transformers==4.46.3, or torch==2.5.1."]
    found = check("torch==2.1.2 transformers==4.56.2 numpy<2", BERT)["breaks"]
    assert [each["id"] for each in found].count("transformers-register-pytree-node") == 1


def test_check_is_not_reassured_by_a_cell_that_needed_another_pin(check):
    found = check("torch==2.0.1 transformers==4.30.2 packaging==24.0", BERT)
    assert [each["id"] for each in found["unchecked"]] == ["extra-pin[packaging]"]


def test_check_says_that_a_pair_was_not_measured(check):
    found = check("torch==2.4.1 transformers==4.47.1", BERT)
    assert found["verdict"] == "could not tell"
    assert [each["id"] for each in found["unchecked"]] == ["unmeasured[transformers]"]


def test_check_minds_a_broken_transformers_that_is_used_through_peft(check):
    found = check(
        "torch==2.4.1 transformers==4.45.2 peft==0.17.1", "import peft", "--from=torch==2.5.1"
    )
    assert "fails-together[transformers]" in [each["id"] for each in found["breaks"]]


def test_explain_knows_the_grids_error_and_only_suspects_a_broken_pair_of_another():
    versions = {"torch": "2.4.1", "transformers": "4.45.2"}
    [same] = explain("ValueError: the widget is sideways", versions).matches
    assert (same.certain, same.fix) == (True, "pip install transformers==4.46.3")
    [other] = explain("KeyError: 'label'", versions).matches
    assert (other.id, other.certain) == ("fails-together[transformers]", False)
    assert not explain("KeyError: 'label'", versions | {"transformers": "4.44.2"}).matches


def test_doctor_lists_each_package_that_failed_on_this_torch():
    versions = {"torch": "2.7.1+cu126", "kornia": "0.8.1", "torchvision": "0.20.1"}
    found = {each.id: each for each in examine_versions(versions, bundled_knowledge())}
    assert found["fails-together[kornia]"].fix == "Install torch==2.6.0."


def test_suggest_keeps_clear_of_what_is_broken_or_works_only_partly(tmp_path):
    def pins(*packages):
        flags = ["--gpu=A100", "--driver=580", "--no-run", "--offline", "--json", "--with"]
        answer = call(
            ["suggest", *flags, *packages], tmp_path, {"TORCHMATRIX_CACHE": str(tmp_path)}
        )
        return answer.json["stacks"][0]["pins"]

    assert pins("torch==2.4", "transformers<4.46")["transformers"] == "4.43.4"
    assert pins("torch==2.4", "transformers==4.44")["transformers"] == "4.44.2"
    assert pins("torch<2.8", "kornia")["torch"] == "2.6.0"


def test_a_release_of_xformers_is_not_judged_by_another():
    pins = {"torch": "2.5.1", "xformers": "0.0.36"}
    judge = compatibility.Judge(
        Grid([Cell("xformers", pins, "uninstallable", "2026-01-02")]), bundled_knowledge()
    )
    assert judge.compatibility({**pins, "xformers": "0.0.28.post3"}).status == "unknown"
