"""doctor --distributed, with a stand-in for torch.distributed. tests/real has it on gloo."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import manual
from patients import Patient, found, torch
from torchmatrix.doctor.distributed.blame import choose_backend, examine_hardware, examine_progress
from torchmatrix.doctor.distributed.heartbeat import (
    HeartbeatServer,
    Report,
    connect_to_rank_0,
    job_name,
)
from torchmatrix.doctor.launch import Place, find_place, first_host
from torchmatrix.doctor.model import Rank
from torchmatrix.errors import InputError
from torchmatrix_probe.runner.ranks import free_port
from user import eventually

STEP = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
IN_TORCH = "barrier (/env/torch/distributed/distributed_c10d.py:1)"


@pytest.fixture
def patient(tmp_path, monkeypatch, capsys):
    made = Patient(tmp_path, monkeypatch, capsys)
    made.install(torch())
    return made


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def lead(patient, port):
    """Rank 0, in this process."""
    patient.set(**STEP, SLURM_STEP_NUM_NODES=1, SLURM_PROCID=0)
    return lambda *arguments: patient.doctor("--distributed", "--port", port, *arguments)


@pytest.fixture
def start(patient, port):
    """Starts a task with the variables that srun gives it."""
    started = []

    def task(rank):
        [srun] = manual.commands("doctor.md", "srun")
        words = [*srun[srun.index("torchmatrix") :], "--json", "--port", str(port)]
        given = {**STEP, "SLURM_STEP_NUM_NODES": "1", "SLURM_PROCID": str(rank)}
        command = [sys.executable, "-m", *words]
        started.append(subprocess.Popen(command, env=os.environ | given, stdout=subprocess.PIPE))
        return started[-1]

    yield task
    for process in started:
        process.kill()
        process.communicate()


def ended(process):
    printed = process.communicate(timeout=120)[0]
    return process.returncode, printed and json.loads(printed)


def blamed(document):
    return {id: each["ranks"] for id, each in found(document).items()}


def test_a_rank_that_dies_is_named_with_its_signal(patient):
    patient.set(FAULTS="1:barrier:die")
    answer = patient.doctor("--distributed")
    assert answer.code == 1
    assert blamed(answer) == {"rank-died": [1]}
    assert "in the barrier: it was ended by SIGKILL" in found(answer)["rank-died"]["message"]


def test_a_wrong_sum_is_no_pass(patient):
    patient.set(FAULTS="wrong-sum")
    answer = patient.doctor("--distributed", "--ranks", "1")
    assert "gave [2] where 1 is right" in found(answer)["rank-failed"]["message"]


def test_alone_each_pretend_gpu_gets_a_rank(patient):
    patient.program("nvidia-smi", "for n in 0 1 2; do echo 'Pretend GPU, 535.1, 7.0'; done")
    patient.set(PRETEND_GPUS="7.0 7.0", CUDA_VISIBLE_DEVICES="7,8")
    answer = patient.doctor("--distributed")
    assert answer.code == 0
    assert answer.json["backend"] == "nccl"
    assert answer.json["findings"] == []
    assert {"nccl on 0", "nccl on 1"} <= set(os.listdir(patient.folder / "meeting"))


def test_gpus_that_torch_cannot_see_are_not_passed_over(patient, monkeypatch):
    patient.program("nvidia-smi", "echo 'Pretend GPU, 535.1, 7.0'")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert blamed(patient.doctor("--distributed")) == {"gpus-missing": [0, 1]}


def test_one_node_on_gloo_is_no_pass_for_a_job_on_two_with_gpus(patient, monkeypatch):
    """As `srun torchrun --standalone` starts it."""
    patient.program("nvidia-smi", "echo 'Failed: Driver/library version mismatch'; exit 18")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    patient.set(RANK=0, WORLD_SIZE=1, MASTER_ADDR="127.0.0.1", MASTER_PORT=1, SLURM_JOB_NUM_NODES=2)
    answer = patient.doctor("--distributed")
    assert blamed(answer) == {"gpus-missing": [0]}
    assert [each["what"] for each in answer.json["unchecked"]] == ["the job's 2 nodes"]


def test_two_ranks_on_one_pretend_gpu(patient):
    patient.set(PRETEND_GPUS="7.0")
    answer = patient.doctor("--distributed", "--ranks", "2")
    assert blamed(answer) == {"ranks-share-gpu": [0, 1]}
    assert answer.json["backend"] == "gloo"


def test_nccl_is_not_quietly_replaced_and_other_nodes_are_not_forgotten(patient):
    patient.set(SLURM_JOB_NUM_NODES=2, SLURM_PROCID=0, SLURM_NTASKS=16)  # A batch script.
    answer = patient.doctor("--distributed", "--backend", "nccl", "--ranks", "1")
    assert blamed(answer) == {"gpus-missing": [0]}
    assert answer.json["backend"] is None
    assert "the job's 2 nodes" in [each["what"] for each in answer.json["unchecked"]]


def test_under_a_launcher_rank_0_speaks_for_all(start, lead):
    second, answer = start(1), lead()
    assert answer.code == 0
    assert [rank["state"] for rank in answer.json["ranks"]] == ["done", "done"]
    assert ended(second) == (0, b"")


def test_a_stalled_rank_is_told_from_those_that_wait_for_it(patient, start, lead):
    patient.set(FAULTS="1:barrier:stall")
    second = start(1)
    assert eventually((patient.folder / "meeting/imported1").exists)
    answer = lead("--timeout", "4")
    assert answer.code == 1
    assert blamed(answer) == {"rank-stalled": [1]}
    assert ended(second) == (1, b"")
    assert [rank["waiting_in"].split()[0] for rank in answer.json["ranks"]] == ["_meet", "strike"]


@pytest.mark.parametrize("victim", [0, 1])
def test_a_task_that_is_killed_whole_is_named_by_the_other(patient, start, tmp_path, victim):
    patient.set(FAULTS=f"{victim}:barrier:stall", TMPDIR=tmp_path)
    tasks = [start(0), start(1)]
    assert eventually((patient.folder / f"meeting/barrier{1 - victim}").exists)
    tasks[victim].kill()
    if victim:
        tasks[0].terminate()  # As torchrun does.
    code, document = ended(tasks[1 - victim])
    assert code
    assert blamed(document) == {"rank-died": [victim]}


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_that_never_arrives(patient, rank):
    patient.set(RANK=rank, WORLD_SIZE=2, MASTER_ADDR="127.0.0.1", MASTER_PORT=1)
    answer = patient.doctor("--distributed", "--timeout", "0.5", "--port", free_port())
    assert answer.code == 1
    assert blamed(answer) == {"rank-never-arrived": [1 - rank]}


def test_a_port_that_is_taken_is_no_finding(patient):
    patient.set(RANK=0, WORLD_SIZE=2, MASTER_ADDR="127.0.0.1", MASTER_PORT=1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        answer = patient.doctor("--distributed", "--port", taken.getsockname()[1])
    assert answer.code == 3
    assert "another --port" in answer.stderr


def test_rank_0_counts_only_this_jobs_ranks_and_each_once():
    place, port = Place(0, 3, 0, "127.0.0.1", 29_500), free_port()
    with HeartbeatServer(place, port) as roll, ThreadPoolExecutor(1) as pool:

        def connect(as_place=place):
            calling = pool.submit(connect_to_rank_0, as_place, port)
            assert eventually(lambda: roll.listen(0) or calling.done())
            return calling.result()

        assert connect(Place(1, 3, 1, "127.0.0.1", 29_501)) is None
        lines = [connect() for _ in range(4)]
        lines[0].connection.sendall(b"GET / HTTP/1.0\r\n\xff\n")
        for line, size, rank in zip(lines[1:], (3, 3, 4), (1, 1, 2), strict=True):
            line.send(Report(job_name(place), size, Rank(rank, "waiting")))
        assert eventually(lambda: roll.listen(0) or len(roll.conflicts) == 2)
        assert [*roll.ranks] == [1]
        for line in lines:
            line.connection.close()


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [
        (
            [("failed", "barrier", "Connection reset"), ("failed", "barrier", "bad")],
            ("rank-failed", [1]),
        ),
        ([("failed", "barrier", "Connection reset"), ("waiting", "barrier")], ("rank-failed", [0])),
        ([("waiting", "ready"), ("waiting", "import")], ("rank-stalled", [1])),
        ([("done", "done"), ("waiting", "all-reduce")], ("rank-stalled", [1])),
        ([("waiting", "barrier"), ("silent", "barrier")], ("rank-stalled", [1])),
        ([("waiting", "barrier"), ("waiting", "barrier")], ("ranks-stuck", [])),
    ],
)
def test_the_cause_is_blamed_and_not_its_echo(ranks, expected):
    seen = [
        Rank(number, state, stage, waiting_in=IN_TORCH, error="".join(error))
        for number, (state, stage, *error) in enumerate(ranks)
    ]
    [finding] = examine_progress(seen, 60, "gloo")
    assert (finding.id, list(finding.ranks)) == expected


def test_gpus_are_told_apart_by_id_and_not_by_number():
    def ranks(*ids, torches="11"):
        return [
            Rank(number, torch=torches[number], gpus=1, device=0, gpu_id=id, has_nccl=True)
            for number, id in enumerate(ids)
        ]

    assert choose_backend(ranks("a", "b"), None) == "nccl"
    assert choose_backend(ranks("a", "a"), "nccl") is None
    assert [each.id for each in examine_hardware(ranks("a", "b", torches="12"), None)] == [
        "ranks-differ"
    ]


def test_the_launchers_variables():
    task = {
        **STEP,
        "SLURM_PROCID": "1",
        "SLURM_LOCALID": "0",
        "SLURM_STEP_NODELIST": "n[07-09,12],m",
    }
    place = find_place(task)
    assert place.rank == 1
    assert place.size == 2
    assert place.local_rank == 0
    assert place.address == "n07"
    assert place.port != find_place({**task, "SLURM_STEP_ID": "1"}).port
    torchrun = {
        "RANK": "5",
        "WORLD_SIZE": "8",
        "LOCAL_RANK": "1",
        "MASTER_ADDR": "a",
        "MASTER_PORT": "9",
    }
    assert find_place(task | torchrun) == Place(5, 8, 1, "a", 9, "7", is_one_host=False)
    assert find_place({**task, "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}) is None
    shell = {**task, "SLURM_PROCID": "0", "SLURM_PTY_PORT": "40000"}
    assert find_place(shell, at_a_terminal=True) is None
    assert find_place(shell).size == 2
    for name, value in (
        ("RANK", "8"),
        ("WORLD_SIZE", ""),
        ("MASTER_ADDR", ""),
        ("MASTER_PORT", "x"),
    ):
        with pytest.raises(InputError, match=name):
            find_place(torchrun | {name: value})


@given(
    st.from_regex(r"[a-z][a-z0-9-]{0,5}", fullmatch=True), st.lists(st.integers(0, 99), min_size=1)
)
def test_the_first_host_of_any_list(stem, numbers):
    spans = ",".join(f"{number:02}-{number + 1:02}" for number in numbers)
    assert first_host(f"{stem}[{spans}]-[1-2],other[1,2]") == f"{stem}{numbers[0]:02}-1"
