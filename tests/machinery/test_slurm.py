"""torchmatrix submit, on a real Slurm."""

import re
import subprocess

import pytest

import nightly_page
from in_process import typed
from local_slurm import obstacle, running_slurm
from user import eventually, verdicts_of

MATRIX = """
stacks:
- {name: old, python: $PYTHON, torch: 1.9.0}
- {name: new, python: $PYTHON, torch: 2.5.1}
"""
SEES_ITS_GPU = """
@case(id="given-a-gpu", bare=True)
def test_given_a_gpu():
    import os
    assert os.environ["SLURM_JOB_GPUS"] in ("0", "1")
"""

pytestmark = pytest.mark.xdist_group("slurm")


@pytest.fixture(scope="module")
def cluster():
    if reason := obstacle():
        pytest.skip(f"Slurm cannot start here: {reason}")
    with running_slurm() as variables:
        yield variables


@pytest.fixture
def member(user, cluster):
    user.folder = user.folder.rename(user.folder.with_name("it's 100%a $HOME"))
    user.write("matrix.yaml", MATRIX)
    user.write("cases/test_it.py", nightly_page.CASES + SEES_ITS_GPU)
    user.variables |= cluster
    return user


def slurm(user, *command):
    return subprocess.run(command, env=user.variables, capture_output=True, text=True).stdout


def test_one_command_runs_the_array_on_gpus_and_then_the_merge(member):
    [command] = nightly_page.commands("On Slurm")
    more = ["--cases", "cases", "-k", "not absent", "--disk-budget", "1GB"]
    answer = member.type(*command, *more, PRETEND_GPUS="7.0")
    assert answer.code == 0, answer
    run = member.latest_run()
    assert [set(verdicts_of(stack).values()) for stack in run["stacks"]] == [{"pass"}] * 2
    assert sorted(part["shard"]["name"] for part in run["parts"]) == ["1/2", "2/2"]
    logs = sorted(file.name for file in member.folder.glob("reports/slurm/*/*.log"))
    assert logs == ["merge.log", "shard-1.log", "shard-2.log"]
    merge = re.search(r"Merge: job (\d+)", answer.stdout)[1]
    assert "gres" not in slurm(member, "scontrol", "show", "job", merge)


def test_a_cancelled_shard_is_reported_and_a_cancelled_merge_is_no_finding(member):
    def submit_held(cancel):
        with member.start("submit", "--cases", "cases", "--sbatch=--hold", "--wait") as process:
            jobs = next(line for line in process.stdout if "scancel" in line).split()[-2:]
            cancel(*jobs)
            output = process.stdout.read() + process.stderr.read()
        return process.returncode, output

    def cancel_the_shards(array, merge):
        slurm(member, "scancel", array)
        slurm(member, "scontrol", "release", merge)

    code, output = submit_held(cancel_the_shards)
    assert code == 3, output
    assert output.count("is missing: the merge was not given its run") == 2, output
    code, output = submit_held(lambda *jobs: slurm(member, "scancel", *jobs[::-1]))
    assert code == 3, output
    assert "the merge left no run" in output, output


def resources_of(user, job):
    """What Slurm understood the job to ask for."""
    shown = slurm(user, "scontrol", "show", "job", job).replace("gres/", "").replace("gres:", "")
    return set(re.findall(r"\b(?:MinMemory\w+|\w*PerTres|TresPer\w+)=\S+", shown))


@pytest.mark.parametrize(
    ("options", "shards", "merge"),
    [
        ("--sbatch=--mem-per-cpu=2G", "MinMemoryCPU=2G TresPerNode=gpu:1", "MinMemoryCPU=2G"),
        ("--sbatch=--gpus-per-node=2", "MinMemoryNode=16G TresPerNode=gpu:2", "MinMemoryNode=4G"),
        (
            "--sbatch=-G2 --sbatch=--mem-per-gpu=1G --sbatch=--cpus-per-gpu=2",
            "TresPerJob=gpu:2 MemPerTres=gpu:1024 CpusPerTres=gpu:2",
            "MinMemoryNode=4G",
        ),
        (
            "--gpus=2 --sbatch=--gres=scratch:5 --merge-sbatch=--gres=gpu:1",
            "MinMemoryNode=16G TresPerNode=gpu:2,scratch:5",
            "MinMemoryNode=4G TresPerNode=scratch:5,gpu:1",
        ),
    ],
)
def test_a_users_request_for_a_resource_replaces_ours(member, options, shards, merge):
    member.variables |= {"SBATCH_GPUS_PER_NODE": "1", "SBATCH_CPUS_PER_GPU": "3"}
    answer = typed(member, "submit", "--cases=cases", "--sbatch=--hold", *options.split())
    assert answer.code == 0, answer
    jobs = re.search(r"scancel (\d+) (\d+)", answer.stdout).groups()
    found = [resources_of(member, job) - {"MinMemoryCPU=1000M"} for job in jobs]  # The cluster's.
    slurm(member, "scancel", *jobs[::-1])
    assert found == [set(shards.split()), set(merge.split())]


def test_asking_for_one_resource_twice_is_refused_before_planning(member):
    answer = typed(member, "submit", "--mem=8G", "--sbatch=--mem-per-cpu=2G")
    assert answer.code == 2
    assert "--mem and --sbatch=--mem-per-cpu=2G" in answer.stderr
    assert not (member.folder / "reports").exists()


def test_a_page_of_the_users_is_refused_before_planning(member):
    page = member.write("reports/index.html", "Mine")
    answer = typed(member, "submit", "--cases=cases", "--sbatch=--hold")
    assert answer.code == 2, answer
    assert "reports/index.html" in answer.stderr, answer
    assert list(page.parent.iterdir()) == [page]


def test_what_slurm_refuses_leaves_no_job(member):
    answer = typed(member, "submit", "--cases=cases", "--sbatch=--hold", "--merge-partition=x")
    assert answer.code == 3, answer
    assert "the shards were cancelled" in answer.stderr, answer
    assert eventually(lambda: not slurm(member, "squeue", "--noheader"))


def test_with_no_slurm_nothing_runs_here_instead(user):
    user.variables["PATH"] = str(user.folder)
    answer = typed(user, "submit")
    assert answer.code == 3
    assert "sbatch is not on PATH" in answer.stderr
