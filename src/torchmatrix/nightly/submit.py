"""Run a matrix on a Slurm cluster: check, plan, submit, and read the merged run."""

from collections.abc import Callable
from pathlib import Path

from torchmatrix.errors import Unfinished
from torchmatrix.install.planning import default_matrix
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.nightly import slurm
from torchmatrix.nightly.merge import check_the_folder
from torchmatrix.nightly.plan import describe_plan, make_plan
from torchmatrix.results.merging import is_merged
from torchmatrix.results.model import Run
from torchmatrix.results.plan_file import write_plan
from torchmatrix.results.store import read_run
from torchmatrix.run.run_matrix import Options, describe_job
from torchmatrix_probe import run_files


def submit(
    options: Options,
    resources: slurm.Resources,
    tools: Toolbox,
    *,
    shards: int | None,
    new_releases: bool,
    require_gpu: bool,
    wait: bool,
    say: Callable[[str], None],
) -> Run | None:
    """Submit the shards and their merge. With `wait`, return the merged run."""
    # A mistake is better reported now than after hours in the queue.
    slurm.check_for_slurm(options.out)
    describe_job(options, read_matrix(options.matrix or default_matrix()).project)
    check_the_folder(options.out)

    plan = make_plan(options, tools, shards=shards, new_releases=new_releases)
    out = options.out.resolve()
    folder = out / "slurm" / plan.id
    say(describe_plan(plan, write_plan(plan, folder)))

    submission = slurm.Submission(
        folder=folder,
        shards=len(plan.shards),
        resources=resources,
        run_options=_flags_for_run(options, tools),
        merge_options=[f"--out={out}", *(["--require-gpu"] if require_gpu else [])],
    )
    slurm.submit_jobs(submission, wait, say)
    return _merged_run(options.out, plan.id, submission.merge_log) if wait else None


def _flags_for_run(options: Options, tools: Toolbox) -> list[str]:
    values = {
        "--matrix": options.matrix,
        "--cases": options.cases,
        "--timeout": options.timeout,
        "--disk-budget": tools.disk_budget and f"{tools.disk_budget / 1e6:f}MB",
        "-k": options.expression,
    }
    flags = {"--fresh": options.fresh, "--offline": tools.settings.offline}
    return [
        *(f"{name}={value}" for name, value in values.items() if value),
        *filter(flags.get, flags),
    ]


def _merged_run(out: Path, plan_id: str, log: Path) -> Run:
    """sbatch's status will not do: it is 1 for a job that was killed, as ours is for a finding."""
    run = read_run(out) if (out / run_files.LATEST).exists() else None
    if not (run and is_merged(run) and [each.id for each in run.shardings] == [plan_id]):
        raise Unfinished(f"the merge left no run in {out}; see {log}")
    return run
