"""The settings that `explain` gives for a stalled job, used as given on real torch with gloo."""

import os
import socket
import subprocess
import sys

import pytest

from torchmatrix.explain import stalls
from torchmatrix.explain.explain_log import explain

# Rank 1 is killed before it joins, while rank 0 waits for it.
KILLED = f"""
{stalls.STACKS.text}
import os, pathlib, time, torch
if os.environ["RANK"] == "1":
    while not pathlib.Path("waiting").exists():
        time.sleep(0.05)
    print("last words")
    os.kill(os.getpid(), signal.SIGKILL)
def join_the_others():
    pathlib.Path("waiting").touch()
    torch.distributed.init_process_group("gloo")
join_the_others()
"""
# Rank 1 never reaches the barrier, and crashes once rank 0 has given up.
STUCK = f"""
import ctypes, os, pathlib, time, torch
backend = "gloo"
pathlib.Path("imported" + os.environ["RANK"]).touch()
while len(list(pathlib.Path().glob("imported*"))) < 2:
    time.sleep(0.05)
{stalls.TIMEOUT.text.replace("900", "4")}
{stalls.STACKS.text.replace("600", "1")}
def load_a_batch():
    while not pathlib.Path("gave-up").exists():
        time.sleep(0.05)
def crash():
    ctypes.string_at(0)
if os.environ["RANK"] == "1":
    load_a_batch()
    crash()
try:
    torch.distributed.barrier()
finally:
    pathlib.Path("gave-up").touch()
"""
UNDER_THE_LAUNCHER = (
    "python -m torch.distributed.launch --nproc_per_node=2 --master_port=$MASTER_PORT "
    "--use_env --no_python bash rank.sh python job.py"
)
# As srun --label starts them: nothing watches the ranks.
UNWATCHED = """
for rank in 0 1; do
    RANK=$rank WORLD_SIZE=2 bash rank.sh python job.py 2>&1 | sed -u "s/^/$rank: /" &
done
wait
"""

pytestmark = pytest.mark.xdist_group("real")


@pytest.fixture
def in_torch():
    """What goes before a command to run it where `python` has torch."""
    return [sys.executable, "-m", "torchmatrix", "exec", "torch1.9.0", "--"]


def log_of(job, start, in_torch, folder):
    (folder / "job.py").write_text(job)
    (folder / "rank.sh").write_text(stalls.EXIT_STATUS.text)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    meeting = f"export MASTER_ADDR=127.0.0.1 MASTER_PORT={port} GLOO_SOCKET_IFNAME=lo"
    script = f"ulimit -c 0\ncd '{folder}'\n{meeting}\n{stalls.VARIABLES.text}\n{start}"
    return subprocess.run(
        [*in_torch, "bash", "-c", script],
        cwd=folder,
        env={**os.environ, "CUDA_VISIBLE_DEVICES": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    ).stdout


def test_a_killed_rank_is_named_and_the_other_shows_where_it_waited(in_torch, tmp_path):
    log = log_of(KILLED, UNDER_THE_LAUNCHER, in_torch, tmp_path)
    answer = explain(log)
    assert "last words" in log
    assert " in join_the_others" in log, log
    assert answer.root_cause.rank == 1, log
    assert answer.matches == [], log
    assert "SIGKILL" in answer.clues[0].meaning


def test_a_stall_ends_in_a_timeout_with_each_ranks_stack(in_torch, tmp_path):
    log = log_of(STUCK, UNWATCHED, in_torch, tmp_path)
    answer = explain(log)

    def said_of(rank):
        return " ".join(clue.meaning for clue in answer.clues if clue.rank == rank)

    assert all(word in said_of(0) for word in ("in barrier", "gave up waiting")), log
    assert all(word in said_of(1) for word in ("in load_a_batch", "SIGSEGV")), log
    assert " in crash" in log
    assert "rank 1 exited with status 139" in log
    assert answer.stall
