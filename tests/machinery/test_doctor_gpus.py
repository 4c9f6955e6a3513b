"""The GPU findings, on stand-ins for the GPUs, nvidia-smi, nvcc and detectron2's extension."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from patients import Patient, found, torch
from tiny_wheels import wheel
from torchmatrix.doctor.allocation import examine_allocation, gpus_asked_for
from torchmatrix.doctor.cuda import examine_cuda
from torchmatrix.doctor.nvidia import architectures_in, ask_driver
from torchmatrix.doctor.steps import Outcome
from torchmatrix.findings import Finding
from torchmatrix_probe.runner.nvidia import Driver, Gpu

VISIBLE = "CUDA_VISIBLE_DEVICES"
ON_A_NODE = {"SLURM_JOB_ID": "7", "SLURMD_NODENAME": "node1"}
ONE_TASK_A_NODE = {**ON_A_NODE, "SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NUM_NODES": "2"}
FOUR_GPUS = Driver("535.1", [Gpu("Pretend GPU", "7.0")] * 4)


@pytest.fixture
def patient(tmp_path, monkeypatch, capsys):
    return Patient(tmp_path, monkeypatch, capsys)


def fatbin(*kernels):
    """The layout that nvcc writes, with no code in it."""
    body = b"".join(
        struct.pack("<H2xIQ12xI32x", {"compute": 1, "sm": 2}[kind], 64, 8, number) + bytes(8)
        for kind, number in kernels
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def kinds(results):
    return {e.id: e.kind for e in results if isinstance(e, Finding)}


def test_the_job_that_hung_at_its_first_barrier(patient):
    """A GPU partition but no GPUs, and an extension for CUDA 11.1 beside a torch for 10.2."""
    extension = {
        "detectron2/_C.py": "def get_cuda_version(): return 'CUDA 11.1'",
        "detectron2/model_zoo.py": "",
    }
    patient.install(torch(), wheel("detectron2", "0.5", files=extension))
    patient.program("../cuda/bin/nvcc", "echo 'Pretend compilation tools, release 11.1, V11.1.74'")
    patient.set(**ON_A_NODE, SLURM_JOB_PARTITION="gpu")
    answer = patient.doctor()
    assert [*found(answer)] == ["detectron2-cuda-mismatch", "gpus-not-requested"]
    assert "--gres" in found(answer)["gpus-not-requested"]["fix"]
    assert "is CUDA 11.1" in found(answer, "note")["nvcc-mismatch"]["message"]


def test_fewer_gpus_than_were_asked_for_and_one_too_new(patient):
    patient.install(torch())
    patient.program("nvidia-smi", "echo 'Pretend GPU, 535.1, 7.5'; echo 'Pretend GPU, 535.1, 9.0'")
    patient.set(**ON_A_NODE, SLURM_GPUS_ON_NODE=4, PRETEND_GPUS="7.5 9.0")
    answer = patient.doctor()
    assert len([each for each in answer.json["findings"] if each["kind"] == "problem"]) == 2
    assert "capability 9.0" in found(answer)["gpu-not-supported"]["message"]
    assert "(SLURM_GPUS_ON_NODE=4), and torch sees 2" in found(answer)["gpus-missing"]["message"]


@pytest.mark.parametrize(
    ("script", "gpus", "problem"),
    [
        ('case "$1" in *cap*) exit 2;; esac; echo "Pretend, old, 470.57.02"', 1, False),
        ("echo 'Pretend GPU, 535.1, [N/A]'", 1, False),
        ("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18", 0, True),
        ("exec /bin/sleep 600", 0, True),
    ],
)
def test_nvidia_smi_old_broken_or_stuck(patient, script, gpus, problem):
    patient.program("nvidia-smi", script)
    driver = ask_driver(0.5 if "sleep" in script else 60)
    assert [gpu.capability for gpu in driver.gpus] == [None] * gpus
    assert (
        "driver-broken" in kinds(examine_allocation(None, "", "12.1", driver, None, {}))
    ) == problem


@pytest.mark.parametrize(("kind", "is_broken"), [("0x030200", True), ("0x068000", False)])
def test_a_driver_that_is_not_loaded_matters_only_beside_a_gpu(patient, kind, is_broken):
    patient.program("nvidia-smi", 'echo "it couldn\'t communicate with the NVIDIA driver"; exit 9')
    card = patient.folder / "sys/bus/pci/devices/0000:17:00.0"
    card.mkdir(parents=True)
    (card / "vendor").write_text("0x10de\n")
    (card / "class").write_text(f"{kind}\n")
    assert ask_driver(60, patient.folder).is_broken == is_broken


@pytest.mark.parametrize(
    ("cuda", "architectures", "capability", "expected"),
    [
        ("10.2", "sm_37 sm_75 compute_37", "7.5", {}),
        ("10.2", "sm_37 sm_75 compute_37", "8.6", {"gpu-not-supported": "problem"}),
        ("10.2", "sm_75 compute_75", "8.6", {"gpu-not-supported": "problem"}),
        ("11.8", "sm_37 sm_90 compute_37", "12.0", {"gpu-not-supported": "problem"}),
        ("12.6", "sm_86 sm_90 sm_90a compute_90", "12.0", {"gpu-needs-ptx": "note"}),
        ("12.6", "sm_86 sm_90 compute_90", "8.9", {}),
    ],
)
def test_ptx_alone_is_no_clean_bill(cuda, architectures, capability, expected):
    gpus = [{"name": "Pretend GPU", "capability": capability}]
    seen = Outcome("passed", {"architectures": architectures.split(), "gpus": gpus})
    assert kinds(examine_cuda(cuda, {"gpus": seen}, Driver(), None)) == expected


@pytest.mark.parametrize(
    ("cuda", "driver", "is_too_old"),
    [
        ("10.2", "418.67", True),
        ("11.8", "450.80.02", False),
        ("12.8", "525.60.13", False),
        ("12.1", "525.53", True),
        ("13.0", "575.57.08", True),
        ("13.2", "580.65", False),
    ],
)
def test_a_driver_runs_every_minor_of_its_cuda(cuda, driver, is_too_old):
    assert bool([*examine_cuda(cuda, {}, Driver(driver), None)]) == is_too_old


@pytest.mark.parametrize(
    ("cuda", "kernels", "expected"),
    [
        ("11.3", [("sm", 80)], {}),
        ("11.3", [("sm", 70), ("compute", 70)], {}),
        ("11.1", [("sm", 86)], {"detectron2-cuda-mismatch": "note"}),
        ("11.3", [("sm", 70)], {"gpu-not-supported": "problem"}),
        ("", [("sm", 70)], {"gpu-not-supported": "problem"}),
        ("cpu", [], {"detectron2-cuda-mismatch": "problem"}),
    ],
)
def test_an_extension_against_torch_and_the_gpu(tmp_path, cuda, kernels, expected):
    (tmp_path / "_C.so").write_bytes(b"\x7fELF" + fatbin(*kernels))
    seen = {"architectures": ["sm_80"], "gpus": [{"name": "Pretend GPU", "capability": "8.6"}]}
    built = {"cuda": cuda, "file": str(tmp_path / "_C.so")}
    outcomes = {"gpus": Outcome("passed", seen), "detectron2-extension": Outcome("passed", built)}
    assert kinds(examine_cuda("11.3", outcomes, Driver(), None)) == expected


@given(
    st.lists(st.tuples(st.sampled_from(["sm", "compute"]), st.integers(30, 130)), max_size=4),
    st.binary(max_size=80),
)
def test_kernels_are_read_from_among_any_bytes(kernels, noise):
    library = noise + fatbin(*kernels) + fatbin(("sm", 75))[:8] + noise
    assert set(architectures_in(library)) >= {f"{kind}_{number}" for kind, number in kernels}


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({}, None),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, None),
        ({"CUDA_VISIBLE_DEVICES": "0, 3"}, 2),
        ({"CUDA_VISIBLE_DEVICES": "0,-1,1"}, 1),
        ({"CUDA_VISIBLE_DEVICES": "GPU-89ab,GPU-01cd"}, 2),
        ({"SM_NUM_GPUS": "8"}, 8),
        ({**ONE_TASK_A_NODE, "SLURM_GPUS_ON_NODE": "8"}, 8),
        ({**ONE_TASK_A_NODE, "SLURM_GPUS_ON_NODE": "8", "SLURM_GPUS_PER_TASK": "2"}, 2),
        ({"SLURM_JOB_ID": "7", "SLURM_GPUS": "2"}, None),
        ({**ON_A_NODE, "SLURM_GPUS_PER_NODE": "a100:2,2080:1"}, 3),
        ({**ON_A_NODE, "SLURM_JOB_GPUS": "5"}, 1),
        ({**ON_A_NODE, "SLURM_GPUS": "8", "SLURM_JOB_NUM_NODES": "2"}, 1),
        ({**ON_A_NODE, "SLURM_GPUS_ON_NODE": "8", "SLURM_STEP_NUM_TASKS": "4"}, 1),
        ({**ON_A_NODE, "SLURM_GPUS_PER_TASK": "2", "SLURM_STEP_NUM_TASKS": "4"}, 2),
    ],
)
def test_what_the_job_asked_for(variables, count):
    request = gpus_asked_for(variables)
    assert (request and request.count) == count


@pytest.mark.parametrize(
    ("seen", "cuda", "driver", "variables", "stated", "expected"),
    [
        (4, "12.1", FOUR_GPUS, {"LOCAL_WORLD_SIZE": "4"}, 4, {}),
        (4, "12.1", FOUR_GPUS, {"LOCAL_WORLD_SIZE": "8"}, None, {"gpus-missing": "problem"}),
        (0, "12.1", FOUR_GPUS, {}, None, {"gpus-missing": "problem"}),
        (0, "12.1", FOUR_GPUS, {"CUDA_VISIBLE_DEVICES": ""}, None, {"no-gpu": "note"}),
        (0, "12.1", FOUR_GPUS, ON_A_NODE, None, {"gpus-not-requested": "problem"}),
        (0, "12.1", FOUR_GPUS, ON_A_NODE, 0, {}),
        (0, "12.1", FOUR_GPUS, {VISIBLE: "-1"}, None, {"no-gpu": "note"}),
        (0, "12.1", FOUR_GPUS, {VISIBLE: '"0,1"'}, None, {"gpus-missing": "problem"}),
        (1, "12.1", FOUR_GPUS, {VISIBLE: "MIG-a,MIG-b"}, None, {"gpus-missing": "note"}),
        (1, "12.1", FOUR_GPUS, {VISIBLE: "MIG-a,MIG-b"}, 2, {"gpus-missing": "problem"}),
        (0, "12.1", FOUR_GPUS, {VISIBLE: "MIG-a"}, None, {"gpus-missing": "problem"}),
        (
            0,
            "12.1",
            Driver(),
            {**ON_A_NODE, "SLURM_JOB_PARTITION": "nogpu"},
            None,
            {"no-gpu": "note"},
        ),
        (0, "cpu", FOUR_GPUS, {}, None, {"cpu-build": "note"}),
        (0, "cpu", FOUR_GPUS, {}, 1, {"gpus-missing": "problem"}),
    ],
)
def test_asked_for_against_seen(seen, cuda, driver, variables, stated, expected):
    request = gpus_asked_for(variables, stated)
    assert kinds(examine_allocation(seen, "", cuda, driver, request, variables)) == expected
