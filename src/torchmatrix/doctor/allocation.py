"""The GPUs that the job asked for, against those that torch can see."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

from torchmatrix.findings import Finding
from torchmatrix_probe.runner.nvidia import Driver

Variables = Mapping[str, str]

_DEVICE = re.compile(r"\s*(\d|GPU-|MIG-)")
# The usual ways to say "no GPU". NoDevFiles is Slurm's. Any other text hides them by mistake.
_NONE = re.compile(r"(?i)\s*(-\d+|none|void|NoDevFiles)?\s*")
_CPU_JOB = "If the job needs no GPU, give doctor --gpus 0."


@dataclass(frozen=True)
class GpuRequest:
    count: int
    source: str


def gpus_asked_for(variables: Variables, stated: int | None = None) -> GpuRequest | None:
    """Return the most GPUs that this process has reason to expect, and who says so."""
    if stated is not None:
        return GpuRequest(stated, "--gpus")
    counts = _asked_of_slurm(variables) if _is_on_a_slurm_node(variables) else {}
    counts["SM_NUM_GPUS"] = _count(variables.get("SM_NUM_GPUS", ""))
    counts["CUDA_VISIBLE_DEVICES"] = len(listed_devices(variables))
    source = max(counts, key=lambda name: counts[name])
    return GpuRequest(counts[source], f"{source}={variables[source]}") if counts[source] else None


def listed_devices(variables: Variables) -> list[str]:
    """Return the entries of CUDA_VISIBLE_DEVICES, up to the first that CUDA cannot read."""
    return list(takewhile(_DEVICE.match, variables.get("CUDA_VISIBLE_DEVICES", "").split(",")))


def should_see_a_gpu(driver: Driver, variables: Variables) -> bool:
    """Whether this host has GPUs that were not hidden on purpose."""
    visible = variables.get("CUDA_VISIBLE_DEVICES")
    are_hidden = visible is not None and _NONE.fullmatch(visible)
    return bool(driver.version or driver.is_broken) and not are_hidden


def _asked_of_slurm(variables: Variables) -> dict[str, int]:
    # What the node was given is exact. What the job asked for stands in on an older Slurm.
    names = ["SLURM_GPUS_ON_NODE", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "SLURM_GPUS_PER_NODE"]
    name = next((name for name in (*names, "SLURM_GPUS") if variables.get(name)), None)
    counts = {}
    if name:
        is_list = name in ("SLURM_STEP_GPUS", "SLURM_JOB_GPUS")
        count = len(variables[name].split(",")) if is_list else _count(variables[name])
        # The tasks of a step may each be bound to a share, and so may the nodes of a job.
        is_shared = _may_be_bound(variables) or (
            name == "SLURM_GPUS" and variables.get("SLURM_JOB_NUM_NODES") != "1"
        )
        counts[name] = min(count, 1) if is_shared else count
    return {**counts, "SLURM_GPUS_PER_TASK": _count(variables.get("SLURM_GPUS_PER_TASK", ""))}


def _may_be_bound(variables: Variables) -> bool:
    """A task that is alone on its node, as torchrun is, has all its GPUs unless told otherwise."""
    tasks, nodes = (_count(variables.get(f"SLURM_STEP_NUM_{n}", "")) for n in ("TASKS", "NODES"))
    told = any(map(variables.get, ("SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_TRES_BIND")))
    return tasks > (0 if told else max(nodes, 1))


def examine_allocation(
    seen: int | None,
    warning: str,
    cuda: str | None,
    driver: Driver,
    request: GpuRequest | None,
    variables: Variables,
) -> Iterator[Finding]:
    """Compare the GPUs that torch sees with the job's request. `seen` is None if unknown."""
    if request and not request.count:
        return
    if driver.is_broken:
        yield Finding(
            "driver-broken",
            f"nvidia-smi fails: {driver.complaint}",
            "Restart the host: an update may have replaced the driver that is still loaded. If "
            f"that does not help, install the driver for the running kernel. {_CPU_JOB}",
        )
    if seen is None:
        return
    said = f" torch says: {warning.partition(' (Triggered')[0].strip()}" if warning else ""
    is_partitioned = seen and "MIG-" in variables.get("CUDA_VISIBLE_DEVICES", "")
    if request and seen < request.count and is_partitioned:
        yield Finding(
            "gpus-missing",
            f"The job has {request.count} MIG instances ({request.source}), and torch sees {seen}: "
            "CUDA does not give one process all of them.",
            "Start a process for each, with only its own instance in CUDA_VISIBLE_DEVICES.",
            "problem" if request.source.startswith("--gpus") else "note",
        )
    elif request and seen < request.count:
        yield Finding(
            "gpus-missing",
            f"The job asked for {_gpus(request.count)} ({request.source}), and torch sees "
            f"{seen or 'none'}.{said}",
            _why_fewer(cuda, driver, variables),
        )
    elif not seen:
        yield from _no_gpu(cuda, driver, variables, said)
    elif 1 < seen < (ranks := _count(variables.get("LOCAL_WORLD_SIZE", ""))):
        yield Finding(
            "gpus-missing",
            f"The launcher started {ranks} ranks on this host, and torch sees {_gpus(seen)}.",
            f"Start {seen} ranks on each host, or ask for more GPUs.",
        )


def forgot_to_ask(variables: Variables, host_has_gpus: bool) -> Finding | None:
    """Return a finding if a Slurm job runs where there are GPUs, and asked for none."""
    partition = variables.get("SLURM_JOB_PARTITION", "")
    is_for_gpus = host_has_gpus or re.search(
        r"(?<!no)(?<!no[-_n])(?<!non[-_])gpu", partition.lower()
    )
    if not (_is_on_a_slurm_node(variables) and is_for_gpus) or gpus_asked_for(variables):
        return None
    return Finding(
        "gpus-not-requested",
        f"This Slurm job runs where there are GPUs (partition '{partition}'), but asked for none.",
        "Add --gres=gpu:N or --gpus-per-node=N: choosing a partition does not allocate its GPUs. "
        + _CPU_JOB,
    )


def _no_gpu(cuda: str | None, driver: Driver, variables: Variables, said: str) -> Iterator[Finding]:
    if cuda == "cpu":
        if driver.gpus:
            message = f"This is a CPU build of torch, on a host with {_gpus(len(driver.gpus))}."
            yield Finding("cpu-build", message, _why_fewer(cuda, driver, variables), "note")
    elif finding := forgot_to_ask(variables, bool(driver.version)):
        yield finding
    elif driver.version and should_see_a_gpu(driver, variables):
        message = f"This host has NVIDIA's driver {driver.version}, and torch sees no GPU.{said}"
        yield Finding("gpus-missing", message, f"{_why_fewer(cuda, driver, variables)} {_CPU_JOB}")
    else:
        yield Finding(
            "no-gpu",
            "torch sees no GPU here, so this says nothing of how it would do on one.",
            "If the job runs on a GPU, run doctor there. " + _why_fewer(cuda, driver, variables),
            "note",
        )


def _why_fewer(cuda: str | None, driver: Driver, variables: Variables) -> str:
    visible = variables.get("CUDA_VISIBLE_DEVICES")
    if cuda == "cpu":
        return "To use a GPU, install a CUDA build of torch: this one is for the CPU."
    if not driver.gpus:
        why = (
            f"nvidia-smi says: {driver.complaint}" if driver.complaint else "nvidia-smi is absent."
        )
        return f"{why} A container needs --gpus (Docker) or --nv (Apptainer)."
    if visible is not None:
        return (
            f"CUDA_VISIBLE_DEVICES is '{visible}' and nvidia-smi lists {len(driver.gpus)}, "
            "numbered from 0. Unset it, or under Slurm leave it as Slurm set it."
        )
    return (
        f"nvidia-smi lists {len(driver.gpus)}. Ask for no more than that, and mend any problem "
        "with the driver first."
    )


def _is_on_a_slurm_node(variables: Variables) -> bool:
    """salloc's shell has the job's variables, but may be on the login node."""
    return "SLURM_JOB_ID" in variables and "SLURMD_NODENAME" in variables


def _count(text: str) -> int:
    """Slurm writes `2`, `a100:2` or `a100:2,v100:1`."""
    return sum(map(int, re.findall(r"(?:^|[:,])([0-9]{1,6})(?=,|$)", text.strip())))


def _gpus(count: int) -> str:
    return "1 GPU" if count == 1 else f"{count} GPUs"
