"""Resolve a matrix once, and split its stacks into shards."""

from collections.abc import Sequence
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.folders import read_folder
from torchmatrix.errors import InputError
from torchmatrix.install.planning import Planner
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.results.plan_file import PlanFile
from torchmatrix.run.focus import is_narrowed
from torchmatrix.run.run_matrix import Options
from torchmatrix.run.shards import let_new_releases_in, plan_shards
from torchmatrix_probe.redaction import without_secrets


def make_plan(
    options: Options,
    tools: Toolbox,
    *,
    shards: int | None,
    new_releases: bool,
    only_ends: bool = False,
    gpu_runners: Sequence[str] = (),
    gpu_shards: int = 1,
) -> PlanFile:
    """Resolve the selected stacks, and give each to a shard."""
    if new_releases and tools.settings.offline:
        raise InputError("--new-releases asks the index what is new, so it cannot be --offline")
    planner = Planner(options.matrix, tools, fresh=options.fresh)
    project, folder = planner.matrix.project, options.cases
    narrow = is_narrowed(project, all_cases=options.all_cases, own_cases=folder)
    cases = () if narrow else read_folder(folder or bundled.CASES).cases
    if new_releases:
        let_new_releases_in(planner)
    plan = plan_shards(planner, options.stacks, cases, shards, gpu_runners, gpu_shards, only_ends)
    plan.all_cases = options.all_cases
    return plan


def describe_plan(plan: PlanFile, file: Path) -> str:
    """List the stacks that were dropped, each shard's stacks, and where the plan is."""
    lines = [f"Dropped {each.name}: {without_secrets(each.reason)}" for each in plan.dropped]
    lines += [f"Shard {name}: {', '.join(stacks)}" for name, stacks in plan.shards.items()]
    return "\n".join([*lines, f"Plan: {file}"])
