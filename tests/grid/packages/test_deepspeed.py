"""The grid's checks of deepspeed."""

from torchmatrix_probe import case


@case(id="deepspeed-import", needs=["torch", "deepspeed"], bare=True)
def test_import():
    """It can be imported, with its CPU accelerator."""
    import os

    os.environ["DS_ACCELERATOR"] = "cpu"
    from deepspeed import initialize  # noqa: F401


@case(id="deepspeed-zero-step", needs=["torch", "deepspeed"], bare=True)
def test_zero_step():
    """ZeRO stage 2 takes a step in one process, with none of the ops that DeepSpeed compiles."""
    import os

    os.environ.update(
        DS_ACCELERATOR="cpu", GLOO_SOCKET_IFNAME="lo", RANK="0", LOCAL_RANK="0", WORLD_SIZE="1"
    )
    import torch
    import deepspeed

    # Else it compiles a faster all-reduce, which takes a minute and a C++ compiler.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    torch.distributed.init_process_group(
        "gloo", f"file://{os.path.abspath('group')}", rank=0, world_size=1
    )
    torch.manual_seed(0)
    model = torch.nn.Linear(4, 4)
    before = model.weight.detach().clone()
    config = {
        "train_batch_size": 2,
        "optimizer": {"type": "Adam", "params": {"lr": 0.1, "weight_decay": 0, "torch_adam": True}},
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 100, "allgather_bucket_size": 100},
    }
    engine = deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)[
        0
    ]
    engine.backward(engine(torch.ones(2, 4)).sum())
    engine.step()
    assert torch.allclose(model.weight, before - 0.1, atol=1e-4), "the step is not Adam's"
