"""Submit a plan's shards to Slurm as a job array, and their merge after it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import InputError, Unfinished
from torchmatrix.results.plan_file import FILE

# These would tie the new jobs to the allocation that we were started in, make sbatch wait, or
# add to our options where other variables give way to them.
_NOT_PASSED_ON = re.compile(
    r"SLURM_(?!CONF|JWT\Z|CLUSTERS\Z)"
    r"|SBATCH_(WAIT|ARRAY_INX|GRES|GPUS\w*|CPUS_PER_GPU|TRES_PER_TASK)\Z"
)
# For each resource, sbatch's ways to ask for it. Two at once are refused, or added up.
_ASKS_FOR = {
    "cpus": re.compile(r"-c|--cpus-per-|--tres-per-task=(.*,)?cpu\b"),
    "mem": re.compile(r"--mem(=|-per-)"),
    "gpus": re.compile(r"-G|--gpus|--(gres|tres-per-task)=(.*,)?(gres[:/])?gpu\b"),
}
_NEEDS_A_GPU = re.compile(rf"{_ASKS_FOR['gpus'].pattern}|--gpu-|--(mem|cpus|ntasks)-per-g")
_GRES = "--gres="
# A node may have many more cores than the job was given.
_CORES = "${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}"


@dataclass(frozen=True)
class Resources:
    """What to ask of Slurm. A resource that is None is left to `options`, or to our default."""

    gpus: str | None
    cpus: int | None
    mem: str | None
    time: str
    partition: str | None = None
    merge_partition: str | None = None
    # The user's own options for sbatch: for both jobs, and for the merge alone.
    options: Sequence[str] = ()
    merge_options: Sequence[str] = ()

    def __post_init__(self) -> None:
        for option in (*self.options, *self.merge_options):
            if not option.startswith("-"):
                raise InputError(f"'{option}' is not an option; write --sbatch=--name=value")
        for resource, pattern in _ASKS_FOR.items():
            theirs = next(filter(pattern.match, self.options), None)
            if theirs and getattr(self, resource) is not None:
                raise InputError(
                    f"--{resource} and --sbatch={theirs} ask for the same resource; give only one"
                )


@dataclass(frozen=True)
class Submission:
    # It holds the plan, and gets the logs and each shard's run.
    folder: Path
    shards: int
    resources: Resources
    run_options: Sequence[str]
    merge_options: Sequence[str]

    @property
    def merge_log(self) -> Path:
        return self.folder / "merge.log"


def check_for_slurm(out: Path) -> None:
    """Raise unless sbatch is on PATH and can write its logs in `out`."""
    if not shutil.which("sbatch"):
        raise Unfinished("sbatch is not on PATH; run this on a Slurm cluster's login node")
    if "\\" in str(out.resolve()):
        raise InputError(f"Slurm cannot write logs in {out}, whose path has a backslash")


def submit_jobs(submission: Submission, wait: bool, say: Callable[[str], None]) -> None:
    """Submit the job array and then the merge. If the merge is refused, cancel the array."""
    array = _sbatch(_shard_options(submission), _shard_script(submission))
    say(f"Shards: job array {array}")

    def submitted(job: str) -> None:
        say(f"Merge: job {job}. The logs are in {submission.folder}")
        say(f"To stop them: scancel {array} {job}")

    options = [*_merge_options(submission, array), *(["--wait"] if wait else [])]
    try:
        _sbatch(options, _merge_script(submission), submitted)
    except Unfinished as error:
        subprocess.run(["scancel", array], env=_variables(), capture_output=True, check=False)
        raise Unfinished(f"{error.message}; so the shards were cancelled", error.detail) from None


def _shard_options(submission: Submission) -> list[str]:
    resources = submission.resources
    gpus = resources.gpus or "1"
    ours = [f"--cpus-per-task={resources.cpus or 4}", f"--mem={resources.mem or '16G'}"]
    if int(gpus.rpartition(":")[2]):
        ours.append(f"{_GRES}gpu:{gpus}")
    return [
        "--job-name=torchmatrix",
        f"--array=1-{submission.shards}",
        f"--output={_as_a_pattern(submission.folder)}/shard-%a.log",
        f"--time={resources.time}",
        *_in_common(resources.partition),
        *_with_one_gres(_overruled(ours, by=resources.options)),
    ]


def _merge_options(submission: Submission, array: str) -> list[str]:
    resources = submission.resources
    shared = [each for each in resources.options if not _NEEDS_A_GPU.match(each)]
    needs = _overruled(["--cpus-per-task=1", "--mem=4G"], by=shared)
    return [
        "--job-name=torchmatrix-merge",
        f"--output={_as_a_pattern(submission.merge_log)}",
        "--time=30",
        *_in_common(resources.merge_partition or resources.partition),
        *_with_one_gres(_overruled(needs, by=resources.merge_options)),
        # However the shards end: the merge is what reports the missing ones.
        f"--dependency=afterany:{array}",
    ]


def _in_common(partition: str | None) -> list[str]:
    where = [f"--partition={partition}"] if partition else []
    return ["--nodes=1", "--ntasks=1", "--export=ALL", *where]


def _overruled(options: Sequence[str], by: Sequence[str]) -> list[str]:
    """Both lists, less the first's requests for a resource that the second asks for."""
    asked = [pattern for pattern in _ASKS_FOR.values() if any(map(pattern.match, by))]
    return [*(each for each in options if not any(p.match(each) for p in asked)), *by]


def _with_one_gres(options: Sequence[str]) -> list[str]:
    """sbatch keeps only the last --gres, so one for a scratch disk would take the GPUs away."""
    gres = [each.removeprefix(_GRES) for each in options if each.startswith(_GRES)]
    rest = [each for each in options if not each.startswith(_GRES)]
    return [*rest, _GRES + ",".join(gres)] if gres else rest


def _shard_script(submission: Submission) -> str:
    run = _command("run", f"--plan={submission.folder / FILE}", *submission.run_options)
    task, shards = '"$SLURM_ARRAY_TASK_ID"', shlex.quote(str(submission.folder / "shards"))
    jobs = f"$(({_CORES} < 8 ? {_CORES} : 8))"
    return f"{run} --jobs {jobs} --shard {task}/{submission.shards} --out {shards}/{task}"


def _merge_script(submission: Submission) -> str:
    plan, shards = submission.folder / FILE, submission.folder / "shards"
    return _command("merge", str(shards), f"--plan={plan}", *submission.merge_options)


def _command(*words: str) -> str:
    return "exec " + shlex.join([sys.executable, "-m", "torchmatrix", *words])


def _as_a_pattern(path: Path) -> str:
    return str(path).replace("%", "%%")


def _variables() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if not _NOT_PASSED_ON.match(name)}


def _sbatch(
    options: Sequence[str], script: str, submitted: Callable[[str], None] = lambda job: None
) -> str:
    """The job's id. With --wait, sbatch's status is the job's, so only the id shows success."""
    command = ["sbatch", "--parsable", *options, f"--wrap={script}"]
    job, said = "", []
    with subprocess.Popen(
        command,
        env=_variables(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                if not job and (found := re.fullmatch(r"(\d+)(;\S+)?\s*", line)):
                    submitted(job := found[1])
                else:
                    said.append(line.strip())
        except KeyboardInterrupt:
            process.terminate()
            raise
    if not job:
        reason = said[-1] if said else "it gave no job id"
        raise Unfinished(f"Slurm did not take the job: {reason}", "\n".join(said[:-1]))
    return job
