"""Runs on a host with GPUs. The GPUs and the torch are stand-ins, so nothing here measures one."""

import json
import os
from ctypes.util import find_library

import pytest

import nightly_page
from in_process import typed
from patients import torch
from torchmatrix.catalogue import bundled
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix_probe.runner import scheduler
from torchmatrix_probe.runner.attempts import Interpreter
from torchmatrix_probe.runner.contents import examine

# It counts its GPUs once, at import, as a real one does when a library's import asks.
LIKE_A_DRIVER = """
if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
    _gpus.clear()
cuda.get_arch_list = os.environ.get("PRETEND_KERNELS", "sm_70").split
cuda.get_device_properties = lambda index: SimpleNamespace(uuid=os.environ["PRETEND_UUID"])
"""


@pytest.fixture
def python(user):
    """The Python of the matrix's only stack."""
    found = user.virtual_environment(torch("2.5.1", "12.4", more=LIKE_A_DRIVER))
    user.write("matrix.yaml", f"stacks: [{{name: one, interpreter: {found}}}]")
    user.variables.pop("CUDA_VISIBLE_DEVICES", None)
    user.variables |= {"PRETEND_GPUS": "7.0", "PRETEND_UUID": f"pretend{os.getpid()}"}
    return found


@pytest.mark.skipif(bool(find_library("cuda")), reason="the real driver would name the GPUs")
def test_jobs_wait_for_one_gpu_and_not_for_one_device_number(user, python, monkeypatch):
    def job(number, uuid):
        own = {"CUDA_VISIBLE_DEVICES": number, "PRETEND_UUID": f"{uuid}{os.getpid()}"}
        variables = user.variables | own
        contents = examine(Interpreter(str(python), variables))
        assert uuid not in json.dumps([contents.torch, contents.torch_to_json()])
        return scheduler.Gpus(1, contents.devices(variables)).taken()

    def give_up():
        raise BlockingIOError

    monkeypatch.setattr(scheduler, "check_for_interruption", give_up)
    with job("0", "left") as first, job("0", "right") as second:
        assert first == second == {"CUDA_VISIBLE_DEVICES": "0"}
        with pytest.raises(BlockingIOError), job("1", "left"):
            pass


def test_no_gpu_case_is_started_on_ptx_that_was_not_meant_for_the_gpu(user, python):
    user.write("cases/test_it.py", nightly_page.CASES)
    answer = user.run(PRETEND_GPUS="8.0", PRETEND_KERNELS="sm_37 sm_75 compute_37")
    assert answer.verdicts == {"works": "pass", "on-a-gpu": "not run"}
    assert "only old PTX for Pretend GPU (8.0)" in answer.cells["on-a-gpu"]["message"]
    assert answer.stack["torch"]["gpus"][0]["has_kernels"] is False


def test_a_gpu_with_no_kernels_does_not_keep_a_case_from_the_next_one(user, python):
    case = """
        import os
        from torchmatrix_probe import case
        @case(id="second", gpus=1, bare=True)
        def test_it(): assert os.environ["CUDA_VISIBLE_DEVICES"].startswith("1")
        """
    user.write("cases/test_it.py", case)
    assert user.run(PRETEND_GPUS="9.0 7.0").verdicts == {"second": "pass"}


@pytest.mark.parametrize(
    ("gpu", "code", "old"), [("7.5", 0, "pass"), ("9.0", 0, "not run"), ("7.0", 3, "pass")]
)
def test_the_default_matrix_requires_a_gpu_only_of_the_current_torch(user, gpu, code, old):
    """Its names and tags, on stand-ins that list the kernels of PyPI's builds."""
    python = user.virtual_environment(torch(more=LIKE_A_DRIVER))
    kernels = {"current": "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"}
    stacks = [
        {
            "name": stack.name,
            "tags": list(stack.tags),
            "interpreter": str(python),
            "env": {"PRETEND_KERNELS": kernels.get(stack.name, "sm_37 sm_50 sm_60 sm_70")},
        }
        for stack in read_matrix(bundled.MATRIX).stacks(lambda name: [])
    ]
    user.write("matrix.yaml", json.dumps({"stacks": stacks}))
    user.write("cases/test_it.py", nightly_page.CASES)
    plan = typed(user, "plan", "--gpu-runners=ours", "--cases=cases", "--out=plan", "--json").json
    assert sorted(plan["shards"]["ours:1/1"]) == sorted(stack["name"] for stack in stacks)
    ran = user.run("-k", "on-a-gpu", PRETEND_GPUS=gpu, PRETEND_UUID=f"pretend{os.getpid()}")
    olds = [stack for stack in ran.json["stacks"] if stack["name"] != "current"]
    assert [stack["cases"][0]["verdict"] for stack in olds] == [old] * 3
    assert typed(user, "merge", "reports", "--require-gpu", "--out=night").code == code


COUNTS_ITS_GPUS = """
from torchmatrix_probe import case

@case(id="bare", bare=True)
def test_bare():
    import torch
    assert torch.cuda.device_count() == 0

@case(id="recorded")
def test_recorded():
    import subprocess, sys, torch
    assert torch.cuda.device_count() == 0
    subprocess.check_call([sys.executable, "-c", "import torch; assert not torch._gpus"])

@case(id="asks", gpus=1)
def test_asks():
    import torch
    assert torch.cuda.device_count() == 1

def test_unrecorded():
    import torch
    assert torch.cuda.device_count() == 1
"""


@pytest.mark.parametrize("forks", [True, False])
def test_a_recorded_case_sees_a_gpu_only_if_it_asks(user, python, forks):
    user.write("cases/test_it.py", COUNTS_ITS_GPUS)
    user.write("tests/test_ours.py", "import torch\ndef test_ours(): assert torch._gpus")
    matrix = (user.folder / "matrix.yaml").read_text()
    user.write("matrix.yaml", matrix + "\nproject: {tests: [tests]}")
    cells = user.run(*([] if forks else ["--no-fork"])).cells
    # A case that failed when forked would have been repeated in a fresh interpreter.
    assert {name: (cell["verdict"], cell["forked"]) for name, cell in cells.items()} == {
        **dict.fromkeys(["bare", "recorded", "test_unrecorded"], ("pass", forks)),
        **dict.fromkeys(["asks", "test_ours"], ("pass", False)),
    }


def test_a_timeout_is_no_hang_while_the_driver_may_be_compiling_ptx(user, python):
    cases = """
        import time
        from torchmatrix_probe import case
        @case(id="compiles", gpus=1, bare=True)
        def test_compiles(): time.sleep(600)
        @case(id="on-the-cpu", bare=True)
        def test_on_the_cpu(): time.sleep(600)
        """
    user.write("cases/test_it.py", cases)
    answer = user.run("--timeout=1", PRETEND_GPUS="12.0", PRETEND_KERNELS="sm_90 compute_90")
    assert answer.verdicts == {"compiles": "error", "on-the-cpu": "hang"}
    assert "only PTX for Pretend GPU (12.0)" in answer.cells["compiles"]["message"]
