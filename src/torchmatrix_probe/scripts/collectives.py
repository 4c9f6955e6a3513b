"""One rank of `doctor --distributed`. A script, which finds its place in the variables.

It says which stage it is entering, and stays alive after the last or after an error: a rank that
left would make its peers fail too.
"""

from __future__ import annotations

import json
import os
import sys
import time
import warnings
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

from torchmatrix_probe.runner.events import Channel
from torchmatrix_probe.runner.survey import identify_gpu

STAGES = ("import", "ready", "rendezvous", "barrier", "all-reduce", "done")
# Written to the working directory once every rank is ready.
PLAN = "plan.json"
# Large enough that a link which passes only small packets is found out.
_ELEMENTS = 1 << 18


def describe(torch: Any) -> dict[str, Any]:
    """Return this rank's torch, its GPU and whether it has NCCL."""
    distributed = import_module("torch.distributed")
    if not distributed.is_available():
        raise RuntimeError("this torch was built without torch.distributed")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    # A task that was bound to its own GPU sees only that, as number 0.
    device = int(os.environ["LOCAL_RANK"]) % count if count else None
    return {
        "torch": str(torch.__version__),
        "gpus": count,
        "device": device,
        "gpu_id": None if device is None else identify_gpu(torch, device),
        "has_nccl": bool(distributed.is_nccl_available()),
    }


def take_part(channel: Channel, seconds: float) -> None:
    """Go through the rendezvous, the barrier and the all-reduce, reporting each stage."""
    channel.send("import", pid=os.getpid())
    torch = import_module("torch")
    facts = describe(torch)
    channel.send("ready", facts=facts)
    while not os.path.exists(PLAN):
        time.sleep(0.05)
    plan = json.loads(Path(PLAN).read_text())
    distributed, limit = torch.distributed, timedelta(seconds=seconds)

    channel.send("rendezvous")
    device = "cpu"
    if plan["backend"] == "nccl":
        torch.cuda.set_device(facts["device"])
        device = f"cuda:{facts['device']}"
    store, rank, size = next(distributed.rendezvous("env://", timeout=limit))
    # torchrun's store outlives this check, and the job's own group must not find our keys there.
    store = distributed.PrefixStore(f"torchmatrix/{plan['token']}", store)
    distributed.init_process_group(
        plan["backend"], store=store, rank=rank, world_size=size, timeout=limit
    )

    channel.send("barrier")
    if device != "cpu":  # Until a collective has named its GPU, NCCL's barrier guesses one.
        distributed.all_reduce(torch.zeros(1, device=device))
    distributed.barrier()

    channel.send("all-reduce")
    numbers = torch.full((_ELEMENTS,), rank + 1, dtype=torch.int64, device=device)
    distributed.all_reduce(numbers)
    found, expected = {numbers.min().item(), numbers.max().item()}, size * (size + 1) // 2
    if found != {expected}:
        raise ArithmeticError(f"the all-reduce gave {sorted(found)} where {expected} is right")
    channel.send("done")
    _stay()  # In here, as rank 0's store ends with this function.


def _stay() -> None:
    while True:
        time.sleep(60)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # They would bury the last words of a rank that dies.
    reporting = Channel()
    try:
        take_part(reporting, float(sys.argv[1]))
    except Exception as error:
        reporting.send_failure(error)
        _stay()
