"""A script for a real torch: run each GPU health case on the CPU, as it is and with faults."""

import json
import os
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import SkipTest
from unittest.mock import patch

import torch
import torch.distributed as dist
import torchvision
from torch.nn import functional

CHECKOUT = Path(__file__).resolve().parents[2]
sys.path += [str(CHECKOUT / "src"), str(CHECKOUT / "tests/cases/health")]
os.environ["TORCHMATRIX_CPU_FOR_GPU"] = "1"


def spoiled(owner, name, spoil=lambda result: result * 1.1):
    """The function goes wrong, except in the float64 that it is compared with."""

    def wrong(*arguments, **options):
        result = real(*arguments, **options)
        return result if result.dtype == torch.float64 else spoil(result)

    real = getattr(owner, name)
    return patch.object(owner, name, wrong)


def only_the_gradient(result):
    return result.detach() + 1.1 * (result - result.detach())


def does_nothing(owner, name):
    return patch.object(owner, name, lambda *arguments, **options: None)


def faults():
    autocast = [patch.object(torch, "autocast", partial(torch.autocast, enabled=False))]
    found = {
        "test_training_steps": [does_nothing(torch.optim.Adam, "step")],
        "test_against_the_cpu": [
            spoiled(torch, "matmul", lambda result: result.half().float()),  # As TF32 rounds.
            spoiled(torch.linalg, "solve", lambda result: result * float("nan")),
        ],
        "test_convolution": [spoiled(functional, "conv2d", only_the_gradient)],
        "test_autocast": [*autocast, spoiled(functional, "linear")],
        "test_autocast_to_bfloat16": autocast,
        "test_nccl_with_one_rank": [does_nothing(dist, "all_gather")],
        "test_torchvision_ops": [
            spoiled(torchvision.ops, "nms", lambda kept: kept[:1]),
            spoiled(torchvision.ops, "roi_align", only_the_gradient),
            spoiled(torchvision.ops, "deform_conv2d"),
        ],
    }
    if hasattr(torch.amp, "GradScaler"):
        scaler, scale = torch.amp.GradScaler, torch.amp.GradScaler.scale
        scales_twice = patch.object(scaler, "scale", lambda self, loss: scale(self, loss) * 2)
        found["test_grad_scaler"] = [scales_twice, does_nothing(scaler, "get_scale")]
    if hasattr(torch, "compile"):
        attention = "scaled_dot_product_attention"
        found["test_scaled_dot_product_attention"] = [spoiled(functional, attention)]
        miscompiles = patch.object(torch, "compile", lambda f, **_: lambda x, y: f(y, x))
        found["test_compile"] = [miscompiles]
        torch.compile = partial(torch.compile, backend="aot_eager")  # Inductor takes a minute.
    return found


def outcome(function, fault=None):
    with tempfile.TemporaryDirectory() as folder, fault or ExitStack():
        os.chdir(folder)
        try:
            function()
        except (AssertionError, SkipTest) as error:
            return f"{type(error).__name__}: {error}"
        finally:
            if dist.is_initialized():
                dist.destroy_process_group()
            os.chdir(CHECKOUT)
    return "pass"


if __name__ == "__main__":
    import test_gpu_health

    outcomes = {
        name: [outcome(getattr(test_gpu_health, name), fault) for fault in (None, *own)]
        for name, own in faults().items()
    }
    print(json.dumps(outcomes))
