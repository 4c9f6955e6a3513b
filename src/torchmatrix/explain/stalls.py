"""What to do about a job that stopped, or stood still, without an error of its own."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Setting:
    """Something to add to a job so that its next log shows more."""

    purpose: str
    # `shell` or `python`.
    language: str
    text: str
    # It was run on real torch, with gloo.
    tested: bool = True


@dataclass(frozen=True)
class Stall:
    """Advice for a job that ended or hung without an error of its own."""

    look_at: Sequence[str]
    settings: Sequence[Setting]


VARIABLES = Setting(
    "Keep each rank's last output, and print its stack if it crashes.",
    "shell",
    "export PYTHONUNBUFFERED=1 PYTHONFAULTHANDLER=1",
)
EXIT_STATUS = Setting(
    "Print each rank's exit status (137 is SIGKILL, 139 SIGSEGV). Save this as rank.sh, and have "
    "srun or the launcher (with --no_python) start `bash rank.sh python train.py`.",
    "shell",
    '"$@" & rank=$!\n'
    "trap 'kill $rank; wait $rank' TERM INT\n"
    "wait $rank; status=$?\n"
    'echo "rank ${RANK:-$SLURM_PROCID} exited with status $status" >&2\n'
    "exit $status",
)
STACKS = Setting(
    "Print a rank's stack when the launcher ends it, and when a step takes ten minutes. Put the "
    "last line in the training loop too.",
    "python",
    "import faulthandler, signal\n"
    "faulthandler.register(signal.SIGTERM, chain=True)\n"
    "faulthandler.dump_traceback_later(600)",
)
TIMEOUT = Setting(
    "Turn the wait into an error after a quarter of an hour.",
    "python",
    "import datetime\n"
    "torch.distributed.init_process_group(backend, timeout=datetime.timedelta(seconds=900))",
)
NCCL = Setting(
    "With NCCL, log what it does. On an old torch the timeout needs the second variable.",
    "shell",
    "export NCCL_DEBUG=INFO NCCL_ASYNC_ERROR_HANDLING=1",
    tested=False,
)

STALL = Stall(
    look_at=(
        "Is every rank alive? Count the processes on each node. A GPU at 0% beside others at "
        "100% belongs to the rank that died or fell behind; the busy ones are only waiting.",
        "Was one killed for memory? See `dmesg -T` on its node, or "
        "`sacct -j JOB -o JobID,State,ExitCode,MaxRSS`.",
        "Do all ranks make the same collective calls? A batch that one skips, a loader that is "
        "shorter on one, or a step that only rank 0 takes leaves the others waiting.",
        "Did it stall at the start? Check that the job asked for GPUs and sees them, and that "
        "each rank calls torch.cuda.set_device before its first barrier.",
    ),
    settings=(VARIABLES, EXIT_STATUS, STACKS, TIMEOUT, NCCL),
)
