"""`suggest` with no project: the choice, the command, and resolving and building it."""

import shlex
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from uv import find_uv_bin

from in_process import call, typed
from tiny_wheels import torch_wheel, wheel
from torchmatrix.errors import InputError
from torchmatrix.evidence.stack_choice import Chooser, Demands
from torchmatrix.project.pins.typed import read_typed_pins
from torchmatrix.releases import builds
from torchmatrix.releases.builds.gpus import capability_of, generations
from torchmatrix_probe.runner.contents import has_kernels
from user import PYTHON

HEALTH = "def test_imports():\n    import torch\n    assert torch.__version__ != '2.6.0'\n"


@pytest.fixture
def suggest(tmp_path):
    def run(words):
        variables = {"TORCHMATRIX_CACHE": str(tmp_path / "cache"), "PATH": str(tmp_path)}
        return call(["suggest", "--no-run", "--offline", *shlex.split(words)], tmp_path, variables)

    return run


@pytest.fixture(scope="module")
def chooser():
    return Chooser()


@pytest.mark.parametrize(
    ("capability", "names"),
    [
        ("12.0", "NVIDIA GeForce RTX 5090; rtx5070ti; RTX PRO 6000 Blackwell; sm_120; 12.0"),
        ("10.0", "NVIDIA B200"),
        ("9.0", "NVIDIA H100 80GB HBM3; h200"),
        ("8.9", "NVIDIA RTX 5000 Ada Generation; RTX 4000 SFF Ada; L40S; NVIDIA L4; 4090"),
        ("8.6", "NVIDIA RTX A6000; A10G; GeForce RTX 3080 Ti; NVIDIA A40; RTX A4500"),
        ("8.0", "NVIDIA A100-SXM4-80GB; A30"),
        ("7.5", "Tesla T4; Quadro RTX 5000; GTX 1660 SUPER; RTX 2080 Ti; TITAN RTX"),
        ("7.0", "Tesla V100-SXM2-16GB; TITAN V"),
        ("6.1", "GeForce GTX 1080 Ti; Tesla P40; TITAN X (Pascal)"),
        ("6.0", "Tesla P100-PCIE-16GB"),
        (None, "RTX 5000; GH200; Radeon RX 7900; RTX 6090; "),
    ],
)
def test_the_names_of_gpus(capability, names):
    assert {capability_of(name) for name in names.split("; ")} == {capability}


def test_an_rtx_5090_on_driver_570_gets_the_last_vllm_for_cuda_12(suggest):
    answer = suggest("--gpu 'RTX 5090' --driver 570 --with vllm xformers --json")
    [stack] = answer.json["stacks"]
    pins = stack["pins"]
    assert (pins["torch"], pins["cuda"], pins["vllm"]) == ("2.10.0", "12.8", "0.19.1")
    assert not builds.conflicts(pins)
    assert {f"{n}=={pins[n]}" for n in ("torch", "vllm", "xformers")} < {*stack["install"].split()}
    assert "index" not in stack["install"]
    # vllm names no upper bound, so transformers is held to its time.
    dates = [builds.release(name, pins[name]).date for name in ("transformers", "vllm")]
    assert dates == sorted(dates)
    graded = {(each["about"], each["evidence"]) for each in stack["claims"]}
    assert {("kernels", "measured"), ("driver", "reported"), ("resolves", "inferred")} < graded
    assert "driver 570 and vllm==" in stack["notes"][0]


@settings(max_examples=40)
@given(
    gpu=st.sampled_from([each.capability for each in generations()]),
    driver=st.sampled_from(["470.256.02", "535", "570", "580"]),
    python=st.sampled_from([None, "3.9", "3.13"]),
    packages=st.sets(
        st.sampled_from(["vllm", "xformers", "torchaudio", "bitsandbytes"]), max_size=2
    ),
)
def test_whatever_is_offered_meets_every_demand(chooser, gpu, driver, python, packages):
    for each in chooser.stacks(Demands({"gpu": gpu}, driver, python, dict.fromkeys(packages, ""))):
        assert has_kernels(each.build.architectures, gpu)
        assert int(driver[:3]) >= int(each.build.least_driver[:3])
        assert packages <= each.versions.keys()
        assert each.python == (python or each.python)
        assert not builds.conflicts(
            each.versions | {"python": each.python, "cuda": each.build.cuda}
        )


@pytest.mark.parametrize(
    ("words", "conflict"),
    [
        ("--gpu 'RTX 5090' --driver 535 --with timm", ["RTX 5090", "driver 535"]),
        ("--gpu 'RTX 5090' --driver 580 --with timm torch==2.5", ["RTX 5090", "torch==2.5.*"]),
        ("--gpu 'GTX 1080' --driver 580 --with vllm", ["GTX 1080", "vllm"]),
        ("--gpu T4 --driver 580 --with flash-attn", ["T4", "flash-attn"]),
        ("--gpu A100 --driver 470 --python 3.14", ["driver 470", "Python 3.14"]),
        ("--gpu A100 --with vllm==0.6.6 torch>=2.6", ["vllm==0.6.6", "torch>=2.6"]),
        ("--gpu A100 --with torch==2.0 numpy>=2", ["torch==2.0.*", "numpy>=2"]),
    ],
)
def test_when_nothing_fits_two_demands_are_named(suggest, words, conflict):
    answer = suggest(f"{words} --json")
    assert (answer.code, answer.json["stacks"]) == (1, [])
    assert answer.json["conflict"]["demands"] == conflict
    assert answer.json["conflict"]["reasons"]


def test_an_old_torch_gets_numpy_1_and_what_is_compiled_comes_second(suggest):
    [stack, *_] = suggest("--gpu A100 --with torch==2.2 flash-attn --json").json["stacks"]
    first, second = stack["install"].split(" && ")
    assert '"numpy<2"' in first
    assert stack["pins"]["numpy"] == "1.26.4"
    assert second == f"pip install --no-build-isolation flash-attn=={stack['pins']['flash-attn']}"


def test_the_gpus_and_the_driver_are_this_hosts(suggest, tmp_path):
    assert "No NVIDIA GPU was found here" in suggest("").stdout
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho 'Tesla P100, 470.57.02'; echo 'NVIDIA A10, 470.57.02'")
    program.chmod(0o755)
    found = suggest("--json").json
    assert found["gpus"] == {"Tesla P100": "6.0", "NVIDIA A10": "8.6"}
    assert (found["driver"], found["stacks"][0]["pins"]["cuda"]) == ("470.57.02", "11.8")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--gpu Radeon", "give its compute capability"),
        ("--gpu ''", "give its compute capability"),
        ("--driver 12.8", "not its 'CUDA Version'"),
        ("--python 3.1", "did you mean 3.10"),
        ("--with 'a;rm'", "is not a package"),
        ("--with torch==2.4.1+cu118", "chosen to suit the GPU"),
        (". --gpu T4", "leave out PATH"),
        ("--fix some-id", "give its PATH"),
    ],
)
def test_bad_demands_are_refused(suggest, words, said):
    answer = suggest(words)
    assert (answer.code, said in answer.stderr) == (2, True), answer


@given(st.lists(st.text("at0.1=<>!~,*[]+ ;@$'", max_size=12), max_size=2))
def test_typed_pins_are_read_or_refused_and_hold_nothing_for_a_shell(words):
    try:
        pins = read_typed_pins(words, "--with")
    except InputError:
        return
    assert not {*"$'; "} & {*"".join(pin.requirement() for pin in pins.values())}


def publish(index):
    runtime = ["nvidia-cuda-runtime-cu12==12.4.127"]
    index.wheels += [
        torch_wheel("2.6.0", "2025-01-29", cuda="12.4", requires=runtime),
        wheel("torchvision", "0.21.0", "2025-01-29", ["torch==2.6.0"]),
    ]


def test_a_package_that_is_not_indexed_keeps_its_newest_release(user, index):
    publish(index)
    index.wheels += [wheel("server", "1.0"), wheel("server", "2.0", requires=["torch==2.5.1"])]
    flags = ["suggest", "--gpu=T4", "--driver=550", "--no-run", "--json", "--with", "torch<2.7"]
    stack = typed(user, *flags, "server").stack
    assert (stack["pins"]["torch"], stack["pins"]["server"]) == ("2.5.1", "2.0")
    assert stack["claims"][-1]["evidence"] == "measured"
    assert typed(user, *flags, "sever").code == 2
    # Its first release names no torch, which does not make it fit.
    assert typed(user, *flags[:-1], "torch==2.6", "server").code == 1
    assert typed(user, *flags, "server<2").stack["pins"]["server"] == "1.0"


def test_the_command_installs_the_build_from_pytorchs_index(user, index):
    index.pytorch["cu118"] = [
        torch_wheel("2.5.1+cu118", cuda="11.8", requires=["helper>=2"]),
        wheel("torchvision", "0.20.1+cu118", requires=["torch==2.5.1"]),
        wheel("helper", "1.0"),
    ]
    flags = ["--gpu=A100", "--driver=470", "--no-run", "--json", "--uv", "--with=torch==2.5"]
    stack = typed(user, "suggest", *flags).stack
    assert stack["claims"][-1]["evidence"] == "measured"
    command = stack["install"].replace("https://download.pytorch.org", index.url)
    options = ["--target=site", f"--python={sys.executable}", f"--index-url={index.url}/simple"]
    words = [find_uv_bin(), *shlex.split(command)[1:], *options, "--no-cache"]
    subprocess.run(words, cwd=user.folder, env=user.variables, check=True)
    assert (user.folder / "site/torch-2.5.1+cu118.dist-info").is_dir()


def test_a_run_passes_over_a_torch_that_fails_its_health_checks(user, index):
    publish(index)
    user.write("cases/test_health.py", HEALTH)
    flags = ["--gpu=T4", "--driver=550", f"--python={PYTHON}", "--cases=cases", "--json"]
    answer = user.type("suggest", *flags, "--with=torch<2.7")
    assert (answer.code, answer.stack["pins"]["torch"]) == (0, "2.5.1"), answer
    assert answer.stack["claims"][-1]["about"] == "health"
    assert "torch 2.6.0 was passed over" in answer.json["notes"][0]


def test_an_index_that_fails_is_no_verdict_on_the_stack(user, index):
    index.status = 403
    answer = typed(user, "suggest", "--gpu=T4", "--driver=550", "--json", "--with=torch==2.5")
    assert (answer.code, answer.stack["claims"][-1]["evidence"]) == (3, "inferred"), answer


@pytest.mark.parametrize("vllm", ["vllm", "vllm==0.6.6", "vllm>=0.6,<0.7"])
def test_a_project_is_offered_only_a_torch_that_its_vllm_takes(tmp_path, vllm):
    (tmp_path / "requirements.txt").write_text(f"torch==2.5.1\n{vllm}\n")
    (tmp_path / "serve.py").write_text("import torch, vllm\n")
    answer = call(["suggest", ".", "--no-run", "--json", "--range=>=2.5"], tmp_path, {})
    for stack in answer.json["stacks"]:
        pins = stack["pins"]
        assert builds.release("vllm", pins["vllm"]).requires["torch"] == f"=={pins['torch']}"
    assert (answer.json["stacks"][0]["pins"]["torch"] == "2.5.1") == ("<" in vllm)
