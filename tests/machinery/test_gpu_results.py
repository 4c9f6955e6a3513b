"""From a GPU host to the map. The torch, its GPUs and nvidia-smi are stand-ins."""

import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import replace

import msgspec
import pytest

import patients
from browsing import go, page, tab  # noqa: F401
from in_process import call
from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.loading import load_cases
from torchmatrix.evidence import compatibility
from torchmatrix.evidence.gpu_results import read_gpu_results
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.results.gpu_runs import read_gpu_runs
from torchmatrix_probe.scripts.gpu_file import STAND_IN, checksum, code_digest
from user import CHECKOUT, PASSING, eventually, is_running

CASES = """
import os, platform, time
from pathlib import Path
from torchmatrix_probe import case

@case(id="two", gpus=2, bare=True)
def test_two(): pass

@case(id="absent", gpus=1, needs=["detectron2"], bare=True)
def test_absent(): pass

@case(id="fails", gpus=1, bare=True)
def test_fails():
    raise OSError(f"/scratch/ada/x.so on {platform.node()} 10.1.2.3 {os.environ['HF_TOKEN']}")

@case(id="health-first", gpus=1)
def test_first():
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "0" and "NCCL_DEBUG" not in os.environ

@case(id="on-the-cpu", bare=True)
def test_cpu(): pass
"""
HANGS = """
@case(id="hangs", gpus=1, bare=True)
def test_hangs():
    Path(os.environ["PID_FILE"]).write_text(str(os.getpid()))
    time.sleep(600)

@case(id="after", gpus=1, bare=True)
def test_after(): pass
"""
TOKEN = "hf_" + "aB3d" * 8
FIRST, CUMSUM = "health-gpu-training-step", "deterministic-cumsum-cuda"


@pytest.fixture
def host(user):
    """Starts the script in a Python that has only a stand-in for torch, and pytest."""
    python = user.virtual_environment(patients.torch("2.5.1", "12.4"))
    (user.folder / "lent").mkdir()
    site = os.path.dirname(os.path.dirname(pytest.__file__))
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py.py"):
        (user.folder / "lent" / name).symlink_to(f"{site}/{name}")
    for name in ("exceptiongroup", "tomli", "typing_extensions.py") * (sys.version_info < (3, 11)):
        (user.folder / "lent" / name).symlink_to(f"{site}/{name}")
    user.write("bin/nvidia-smi", "#!/bin/sh\necho 'Pretend GPU, 550.54.15, 7.0'").chmod(0o755)
    user.write("cases/test_it.py", CASES)
    user.variables.pop("CUDA_VISIBLE_DEVICES", None)
    user.variables |= {"PATH": f"{user.folder}/bin:/usr/bin:/bin", "PYTHONPATH": "lent"}
    user.variables |= {"PRETEND_GPUS": "7.0 6.0", "HF_TOKEN": TOKEN, "NCCL_DEBUG": "INFO"}

    def start(*arguments, **variables):
        command = [python, CHECKOUT / "scripts/run_gpu_cases.py", "--cases=cases", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=user.folder, env=user.variables | variables, **pipes)

    return start


def ended(process):
    said = process.communicate()[0]
    assert 'run_gpu_cases.py", line' not in said, said
    return process.returncode, said


def verdicts_in(user):
    [stack] = json.loads((user.folder / "gpu-results.json").read_text())["gpu_run"]["stacks"]
    return {cell["id"]: cell["verdict"] for cell in stack["cases"]}


def test_a_host_writes_one_private_file_which_joins_a_map_and_outlives_an_update(user, host):
    code, said = ended(host())
    assert code == 1, said
    assert list(verdicts_in(user).items()) == [
        ("health-first", "pass"),
        ("absent", "not run"),
        ("fails", "other failure"),
        ("two", "not run"),  # The second GPU is of another model.
    ]
    text = (user.folder / "gpu-results.json").read_text()
    assert "OSError: <path> on <host> <host> ****" in text
    assert not [it for it in (TOKEN, f'"{platform.node()}"', "/tmp", "ada") if it in text]

    user.bundle_the_cases()
    user.write("map.yaml", "stacks: [{name: one, python: $PYTHON, torch: 1.9.0}]")
    user.write("others/test_first.py", PASSING)
    assert user.type("run", "--matrix=map.yaml", "--cases=others").code == 0
    assert user.type("publish", "--out=site").code == 0
    merged = user.type("merge-gpu", "gpu-results.json", "--map=site")
    assert (merged.code, "Not expected: fails" in merged.stderr) == (1, True), merged
    assert "2 of 4 GPU cases to site: torch 2.5.1 on Pretend GPU, driver 550.54.15" in merged.stdout
    user.write("others/test_second.py", PASSING)
    assert "Added 1 cell" in user.type("update-map", "--cases=others", "--map=site").stdout
    assert "Pretend GPU, driver 550.54.15" in (user.folder / "site/index.html").read_text()


@pytest.mark.parametrize("end", ["the budget", "a kill"])
def test_a_run_that_is_cut_short_keeps_what_it_had_and_leaves_no_process(user, host, end):
    user.write("cases/test_it.py", CASES + HANGS)
    pid = user.folder / "pid"
    budget = 15 if end == "the budget" else 600
    process = host(f"--budget={budget}", "--timeout=600", PID_FILE=str(pid))
    if end == "a kill":
        assert eventually(lambda: pid.exists() and pid.read_text())
        process.kill()
    code, said = ended(process)
    seen = verdicts_in(user)
    assert (seen["hangs"], seen["after"]) == ("not run", "not run")
    assert (code, "cut short" in said) == ((3, True) if end == "the budget" else (-9, False))
    if pid.exists():  # On a very busy machine, the budget may end before this.
        assert seen["health-first"] == "pass"
        assert eventually(lambda: not is_running(pid.read_text()))


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"PRETEND_GPUS": ""}, "no usable GPU here (each case needs a GPU; torch sees none)"),
        ({"PRETEND_GPUS": "9.0"}, "this build has no kernels for Pretend GPU (9.0)"),
        ({"PATH": "/nowhere"}, "nvidia-smi does not name the driver"),
    ],
)
def test_a_host_without_a_usable_gpu_says_so_and_writes_nothing(user, host, variables, said):
    code, output = ended(host(**variables))
    assert (code, said in output) == (3, True), output
    assert not (user.folder / "gpu-results.json").exists()


def test_another_file_is_never_replaced(user, host):
    notes = user.write("notes.json", "{}")
    assert ended(host("--out=notes.json"))[0] == 2
    assert notes.read_text() == "{}"


@pytest.fixture
def the_map(tmp_path, monkeypatch):
    """A copy of the map with no GPU results, which the commands take for the bundled one."""
    folder = tmp_path / "map"
    folder.mkdir()
    shutil.copy(bundled.PUBLISHED_RUN, folder)
    monkeypatch.setattr(bundled, "PUBLISHED_RUN", folder / "run.json")
    yield folder
    forget()


def forget():
    bundled_knowledge.cache_clear()
    for each in vars(compatibility).values():
        getattr(each, "cache_clear", lambda: None)()


def typed(the_map, *arguments):
    forget()
    return call(arguments, the_map.parent, {"TORCHMATRIX_CACHE": str(the_map.parent / "cache")})


def made_up(verdicts, *, torch="2.6.0", card="NVIDIA GeForce RTX 3080 Ti", stand_in=None, id="a"):
    """A run as a host would write it. No GPU measured these verdicts."""
    cases = {case.id: case for case in bundled_knowledge().cases}
    gpus = [] if stand_in else [{"name": card, "capability": "8.6"}]
    host = {"id": "", "os": "Linux", "machine": "x86_64", "glibc": "2.39", "cpu": "", "cores": 1}
    stack = {"name": f"{card}, driver 570.1", "pins": {}, "stand_in": stand_in, "python": "3.12.3"}
    stack["packages"] = {"torch": torch}
    stack["torch"] = {"version": torch, "cuda": "12.4", "architectures": [], "gpus": gpus}
    stack["cases"] = [{"id": name, "verdict": it, "message": ""} for name, it in verdicts.items()]
    return {
        **{"format": 1, "id": id, "started": "2026-12-01T00:00:00Z", "torchmatrix": "0.1.0"},
        "host": host | {"memory_bytes": 1, "driver": "570.1", "gpus": gpus},
        "failures": [],
        "cases": [{"id": name, "gpus": 1} for name in verdicts],
        "stacks": [stack],
        "code": {name: code_digest(cases[name]) for name in verdicts},
    }


def as_a_file(run):
    return json.dumps({"format": 1, "checksum": checksum(run), "gpu_run": run})


def merge(the_map, text, *arguments):
    (the_map.parent / "results.json").write_text(text)
    return typed(the_map, "merge-gpu", "results.json", "--map=map", *arguments)


def store(the_map, *runs):
    """As a merge leaves them, without the seconds that drawing the page takes."""
    (the_map / "gpu.json").write_bytes(msgspec.json.encode({"format": 1, "runs": runs}))
    forget()


@pytest.mark.slow
def test_damaged_edited_and_stand_in_results_never_reach_the_map(the_map):
    run = made_up({FIRST: "other failure"})
    for text, said in [
        (as_a_file(run).replace("other failure", "pass"), "damaged or edited"),
        (as_a_file(run)[:-40], "not valid JSON"),
        (json.dumps(run), "not a file of GPU results"),
        (as_a_file(run | {"stacks": []}), "does not name one stack"),
        (as_a_file(run | {"code": {FIRST: "earlier"}}), f"or is not in the catalogue: {FIRST}."),
        (as_a_file(made_up({FIRST: "not run"})), "it has no verdict"),
        (as_a_file(made_up({FIRST: "pass"}, stand_in=STAND_IN)), "the CPU stood in"),
    ]:
        answer = merge(the_map, text, "--stand-in")
        assert (answer.code, said in answer.stderr) == (2, True), answer
    assert [file.name for file in the_map.iterdir()] == ["run.json"]
    assert typed(the_map, "merge", "results.json").code == 2, "it would be a healthy column"


def test_only_an_edit_to_the_code_or_the_signature_outdates_a_result(tmp_path):
    [case] = [case for case in load_cases(bundled.CASES, to_run=False) if case.id == CUMSUM]

    def is_kept(old, new):
        assert old in case.file.read_text()
        (tmp_path / "test_it.py").write_text(case.file.read_text().replace(old, new))
        [edited, *_] = load_cases(tmp_path, to_run=False)
        return code_digest(edited) == code_digest(case)

    assert is_kept('">=1.13,<2.6"', '">=1.13,<2.7"')
    assert is_kept("A deterministic kernel came", "The kernel came")
    assert not is_kept("== [1, 2, 3]", "!= [1, 2, 3]")
    assert not is_kept("torch.set_deterministic)(on)", "torch.set_deterministic)(False)")
    assert not is_kept('signature=r"cumsum_', 'signature=r"')


def test_runs_on_one_card_add_up_to_their_worst_and_cards_stay_apart(the_map):
    first, second = made_up({FIRST: "hang", CUMSUM: "not run"}), {FIRST: "pass", CUMSUM: "pass"}
    store(the_map, first, made_up(second, id="b"), made_up(second, id="c", card="NVIDIA A10"))
    cases = bundled_knowledge().cases
    found = {it.card: [c.verdict for _, c in it.cells] for it in read_gpu_results(the_map, cases)}
    assert found == {"NVIDIA A10": ["pass", "pass"], "NVIDIA GeForce RTX 3080 Ti": ["hang", "pass"]}
    edited = [replace(case, name="test_other") if case.id == FIRST else case for case in cases]
    assert [len(it.cells) for it in read_gpu_results(the_map, edited)] == [1, 1]


@pytest.mark.parametrize(
    ("torch", "verdict", "asked", "state", "evidence"),
    [
        ("2.6.0", "pass", {}, "passes", "inferred"),
        ("2.6.0", "known failure", {}, "fails", "inferred"),
        ("2.5.1", "pass", {}, "fails", "reported"),
        ("2.6.0", "known failure", {"cuda": "11.8"}, "passes", "reported"),
        ("2.6.0", "known failure", {"torch": "2.7.1"}, "passes", "reported"),
    ],
)
def test_a_card_is_evidence_and_never_a_measurement_of_the_askers(
    the_map, torch, verdict, asked, state, evidence
):
    store(the_map, made_up({CUMSUM: verdict}, torch=torch))
    knowledge = bundled_knowledge()
    judged = knowledge.judge_case(knowledge.cases_of(CUMSUM)[0], {"torch": torch} | asked)
    assert (judged.state, judged.evidence) == (state, evidence)
    assert ("RTX 3080 Ti, driver 570.1" in judged.why) == (not asked)


@pytest.mark.slow
def test_lookup_check_and_suggest_name_the_card(the_map):
    def claims(gpu, driver="570"):
        options = ["--driver", driver, "--with=torch==2.6.0", "--no-run", "--offline", "--json"]
        stacks = typed(the_map, "suggest", "--gpu", gpu, *options).json["stacks"]
        return [c["evidence"] for it in stacks[:1] for c in it["claims"] if c["about"] == "gpu"]

    stand_in = made_up({FIRST: "pass"}, torch="2.5.1", stand_in=STAND_IN, id="b")
    store(the_map, made_up({FIRST: "pass", "health-gpu-sdpa": "crash"}), stand_in)
    said = (
        "On NVIDIA GeForce RTX 3080 Ti, driver 570.1, with torch 2.6.0 and CUDA 12.4: "
        "1 of 2 GPU health checks passed; health-gpu-sdpa failed."
    )
    assert typed(the_map, "lookup", "torch==2.6.0", "--json").json["on_gpus"] == [said]
    for other in ("torch==2.5.1", "torch==2.6.0+cu118", "torch==2.6.0+cpu"):
        assert typed(the_map, "lookup", other, "--json").json["on_gpus"] == []
    (project := the_map.parent / "project").mkdir()
    (project / "requirements.txt").write_text("torch==2.5.1\n")
    (project / "main.py").write_text("import torch\n")
    checked = typed(the_map, "check", project, "--to=torch==2.6.0", "--no-run").stdout
    assert said in " ".join(checked.split())
    assert "anything on a GPU" in checked
    assert claims("rtx3080ti") == ["measured"]
    assert claims("RTX 3080") == claims("8.6") == claims("RTX 3080 Ti", "560") == ["inferred"]
    assert claims("H100") == []
    store(the_map, made_up({FIRST: "crash"}))
    answer = typed(the_map, "suggest", "--gpu=3080 Ti", "--with=torch<2.7", "--no-run", "--offline")
    assert "torch 2.6.0 was passed over" in answer.stdout, answer


def test_the_page_has_them_apart_and_a_second_merge_changes_nothing(the_map, page):  # noqa: F811
    def files():
        return {file: file.read_bytes() for file in the_map.rglob("*") if file.is_file()}

    text = as_a_file(made_up({FIRST: "pass", "health-gpu-sdpa": "crash", CUMSUM: "not run"}))
    run = bundled.PUBLISHED_RUN.read_bytes()
    assert merge(the_map, text).code == 0
    before = files()
    assert "has these results already" in merge(the_map, text).stdout
    assert files() == before
    assert (len(read_gpu_runs(the_map)), bundled.PUBLISHED_RUN.read_bytes()) == (1, run)
    page.goto((the_map / "index.html").as_uri() + "#gpus")
    section = page.get_by_role("region", name="RTX 3080 Ti, driver 570.1")
    assert "crash" in section.get_by_role("row").filter(has_text="health-gpu-sdpa").inner_text()
    go(page, "#mine?torch=2.6.0&gpu=8.6")
    assert "failed on NVIDIA GeForce RTX 3080 Ti" in page.locator(".outcome h2").inner_text()
    go(page, "#mine?torch=2.6.0&gpu=9.0")
    assert "not run on such a GPU" in page.locator(".outcome h2").inner_text()
