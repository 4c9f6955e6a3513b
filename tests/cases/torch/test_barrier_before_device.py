import os

from torchmatrix_probe import case, known_failure

known_failure(
    id="barrier-before-device",
    title="NCCL: a barrier before any device is chosen",
    kind="distributed",
    signature=r"Duplicate GPU detected|NCCL error.*invalid usage",
    cause=(
        "An NCCL barrier needs a GPU. Until one is named, torch guesses it from the rank, and the "
        "job hangs or two ranks meet on one GPU when the guess is wrong. That depends on how the "
        "host hands out GPUs. From torch 2.15, init_process_group binds the GPU itself: to "
        "device_id, else to LOCAL_RANK, and only without either does it guess. "
        "torch.cuda.set_device has no say in that."
    ),
    sources=["https://github.com/facebookresearch/detectron2/issues/3319"],
    triggers=["torch.distributed.barrier"],
    move=[],
    advice=[
        "On Slurm, ask for GPUs (--gres=gpu:N) as well as for the GPU partition.",
        "srun does not set LOCAL_RANK. Set it from SLURM_LOCALID before init_process_group.",
        "Where init_process_group takes device_id, pass it the rank's own GPU.",
    ],
    other_causes=[
        (
            "There are more ranks than GPUs on a node, or CUDA_VISIBLE_DEVICES gives two ranks "
            "the same one. Print torch.cuda.device_count() and the local rank in each."
        ),
        "'invalid usage' alone is NCCL's word for any misuse. NCCL_DEBUG=WARN says which.",
        "Healthy jobs print the warning too. If every rank got past the barrier, look further on.",
    ],
    stall_signs=[
        r"using best-guess GPU \d+ to perform barrier",
        r"to perform barrier as devices used by this process are currently unknown",
    ],
    context=[r"barrier"],
)


def start_up(backend, device_first=False):
    import torch
    import torch.distributed as dist

    device = f"cuda:{os.environ['LOCAL_RANK']}" if backend == "nccl" else "cpu"
    dist.init_process_group(backend)
    if device_first:
        torch.cuda.set_device(device)
        dist.all_reduce(torch.zeros(1, device=device))
    dist.barrier()
    if backend == "nccl":
        torch.cuda.set_device(device)

    arrived = torch.ones(1, device=device)
    dist.all_reduce(arrived)
    assert arrived.item() == 2
    dist.barrier()
    dist.destroy_process_group()


@case(needs=["torch"], gpus=2)
def test_barrier_first(start_ranks):
    """Two NCCL ranks on one node meet at a barrier, and only then call set_device."""
    start_ranks(start_up, 2, backend="nccl").join()


@case("gloo", needs=["torch"])
def test_barrier_first_on_gloo(start_ranks):
    """The control: the same start-up on gloo, which says nothing about NCCL."""
    start_ranks(start_up, 2, backend="gloo").join()


@case(
    "device-first",
    needs=["torch"],
    gpus=2,
    workaround=(
        "Set LOCAL_RANK before init_process_group. Call torch.cuda.set_device with it, and "
        "all-reduce one tensor, before the first barrier."
    ),
    cost="None.",
)
def test_device_first(start_ranks):
    """Choose and use the GPU, then meet at the barrier."""
    start_ranks(start_up, 2, backend="nccl", device_first=True).join()
