"""What should work wherever torch has a GPU. Numbers are compared with float64 on the CPU."""

import os
from unittest import SkipTest

from torchmatrix_probe import case

# Only `run_gpu_cases.py --stand-in` sets it, and that labels its results.
DEVICE = "cpu" if os.environ.get("TORCHMATRIX_CPU_FOR_GPU") else "cuda"
# Older releases have no float16 on the CPU.
HALF = "float16" if DEVICE == "cuda" else "bfloat16"
# For each format, the error allowed in a whole result, as a share of its norm. cuDNN uses TF32 for
# float32 by default, which keeps 10 bits of the mantissa, as float16 does.
TOLERANCE = {"float32": 1e-4, "tf32": 1e-2, "float16": 1e-2, "bfloat16": 4e-2}


def assert_close(what, found, expected, precision):
    assert found.device.type == DEVICE, f"{what} is on {found.device}"
    assert found.shape == expected.shape, f"{what} has the shape {found.shape}"
    error = ((found.detach().cpu().double() - expected).norm() / expected.norm()).item()
    assert error < TOLERANCE[precision], f"{what} differs from the CPU's by {error:.1e} of its norm"


def compare(what, function, shapes, dtype="float32", precision=None, reference=None):
    """Compare a function's result and gradients, on the same random inputs."""
    import torch

    torch.manual_seed(0)
    inputs = [torch.randn(shape).to(getattr(torch, dtype)) for shape in shapes]
    on_cpu = [each.double().requires_grad_() for each in inputs]
    on_gpu = [each.to(DEVICE).requires_grad_() for each in inputs]
    expected, found = (reference or function)(*on_cpu), function(*on_gpu)
    assert_close(what, found, expected, precision or dtype)
    slope = torch.randn(found.shape).to(found.dtype)
    expected.backward(slope.double())
    found.backward(slope.to(DEVICE))
    for one, other in zip(on_gpu, on_cpu):
        assert_close(f"a gradient of {what}", one.grad, other.grad, precision or dtype)


def model_and_batch():
    import torch

    torch.manual_seed(0)
    layers = torch.nn.Linear(16, 64), torch.nn.GELU(), torch.nn.Linear(64, 8)
    inputs, labels = torch.randn(32, 16), torch.arange(32) % 8
    return torch.nn.Sequential(*layers).to(DEVICE), inputs.to(DEVICE), labels.to(DEVICE)


def check_autocast(dtype):
    import torch

    def forward(inputs, first, second):
        return torch.nn.functional.linear(torch.nn.functional.linear(inputs, first), second)

    def with_autocast(*tensors):
        with torch.autocast(DEVICE, dtype=getattr(torch, dtype)):
            output = forward(*tensors)
        assert output.dtype == getattr(torch, dtype), f"autocast gave {output.dtype}"
        return output

    shapes = [(32, 64), (64, 64), (16, 64)]
    compare("the output under autocast", with_autocast, shapes, precision=dtype, reference=forward)


def skip_unless_triton_can_compile():
    import shutil
    import sysconfig
    from importlib.util import find_spec

    import torch

    if torch.cuda.get_device_capability() < (7, 0):
        raise SkipTest("torch.compile needs a GPU of compute capability 7.0 or later")
    if not find_spec("triton"):
        raise SkipTest("triton is not installed")
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        raise SkipTest("Triton needs a C compiler, and this host has none")
    folders = sysconfig.get_path("include"), sysconfig.get_config_var("INCLUDEPY")
    if not any(os.path.exists(f"{folder}/Python.h") for folder in folders):
        raise SkipTest("Triton needs Python.h, and this Python has no headers")


@case(id="health-gpu-training-step", needs=["torch"], gpus=1, bare=True)
def test_training_steps():
    """Adam fits a small network to one batch."""
    import torch

    model, inputs, labels = model_and_batch()
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.02), []
    for _ in range(30):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 4, f"the loss went from {losses[0]} to {losses[-1]}"


@case(id="health-gpu-matches-cpu", needs=["torch>=1.8"], gpus=1, bare=True)
def test_against_the_cpu():
    """Matrix products, softmax, layer norm, FFT and solve agree with the CPU, without TF32."""
    import torch

    def solve(matrix, right):
        return torch.linalg.solve(matrix + 30 * torch.eye(32).to(matrix), right)

    torch.backends.cuda.matmul.allow_tf32 = False  # It is on by default before torch 1.12.
    compare("matmul", torch.matmul, [(4, 64, 128), (4, 128, 32)])
    compare("softmax", lambda x: x.softmax(-1), [(32, 100)])
    compare("layer_norm", lambda x: torch.nn.functional.layer_norm(x, [100]), [(32, 100)])
    compare("rfft", lambda x: torch.view_as_real(torch.fft.rfft(x)), [(8, 64)])
    compare("solve", solve, [(32, 32), (32, 4)])


@case(id="health-gpu-cudnn-convolution", needs=["torch"], gpus=1, bare=True)
def test_convolution():
    """A cuDNN convolution and its gradients, with and without cudnn.benchmark."""
    import torch

    if DEVICE == "cuda":  # Else torch would use a slower kernel of its own, in silence.
        assert torch.backends.cudnn.is_acceptable(torch.ones(1, device=DEVICE)), "no cuDNN"
    # torch caches the algorithm for each shape, so the second has another.
    for benchmark, size in ((False, 16), (True, 20)):
        torch.backends.cudnn.benchmark = benchmark
        shapes = [(4, 16, size, size), (32, 16, 3, 3)]
        compare("conv2d", torch.nn.functional.conv2d, shapes, precision="tf32")


@case(id="health-gpu-autocast", needs=["torch>=1.10"], gpus=1, bare=True)
def test_autocast():
    """Linear layers and their gradients under float16 autocast."""
    check_autocast(HALF)


@case("bfloat16", id="health-gpu-autocast", needs=["torch>=1.10"], gpus=1, bare=True)
def test_autocast_to_bfloat16():
    """Linear layers and their gradients under bfloat16 autocast."""
    import torch

    if DEVICE == "cuda" and torch.cuda.get_device_capability() < (8, 0):
        raise SkipTest("bfloat16 needs a GPU of compute capability 8.0 or later")
    check_autocast("bfloat16")


@case(id="health-gpu-grad-scaler", needs=["torch>=1.10"], gpus=1, bare=True)
def test_grad_scaler():
    """Under autocast, GradScaler unscales a step, and skips one that overflows."""
    import torch

    if hasattr(getattr(torch, "amp", None), "GradScaler"):
        scaler = torch.amp.GradScaler(DEVICE, init_scale=256.0)
    elif DEVICE == "cuda":
        scaler = torch.cuda.amp.GradScaler(init_scale=256.0)
    else:
        raise SkipTest("this torch has a GradScaler only for CUDA")
    model, inputs, labels = model_and_batch()
    optimizer, weight = torch.optim.SGD(model.parameters(), lr=1.0), model[0].weight

    def change_from_a_step(factor):
        before = weight.detach().clone()
        optimizer.zero_grad()
        with torch.autocast(DEVICE, dtype=getattr(torch, HALF)):
            loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        scaler.scale(loss * factor).backward()
        scaler.step(optimizer)
        scaler.update()
        return before - weight.detach()

    twin = model_and_batch()[0].cpu().double()
    torch.nn.functional.cross_entropy(twin(inputs.cpu().double()), labels.cpu()).backward()
    assert_close("the step", change_from_a_step(1.0), twin[0].weight.grad, HALF)
    assert (change_from_a_step(float("inf")) == 0).all(), "a step that overflowed was taken"
    assert scaler.get_scale() == 128, f"the scale went from 256 to {scaler.get_scale()}"


@case(id="health-gpu-sdpa", needs=["torch>=2.0"], gpus=1, bare=True)
def test_scaled_dot_product_attention():
    """Causal attention and its gradients, with the kernels that torch picks for two dtypes."""
    import torch

    def fused(query, key, value):
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)

    def written_out(query, key, value):
        scores = query @ key.transpose(-2, -1) / 8
        later = torch.ones(128, 128, dtype=torch.bool).triu(1)
        return scores.masked_fill(later, float("-inf")).softmax(-1) @ value

    for dtype, precision in ((HALF, HALF), ("float32", "tf32")):
        shapes = [(2, 4, 128, 64)] * 3
        compare(f"attention in {dtype}", fused, shapes, dtype, precision, written_out)


@case(id="health-gpu-nccl", needs=["torch"], gpus=1, bare=True)
def test_nccl_with_one_rank():
    """One NCCL rank: all_reduce, all_gather and a backward pass of DistributedDataParallel."""
    import torch
    import torch.distributed as dist

    if DEVICE == "cuda":
        if not (dist.is_available() and dist.is_nccl_available()):
            raise SkipTest("this build of torch has no NCCL")
        torch.cuda.set_device(0)
    backend, device_ids = ("nccl", [0]) if DEVICE == "cuda" else ("gloo", None)
    store = f"file://{os.path.abspath('store')}"
    dist.init_process_group(backend, init_method=store, rank=0, world_size=1)

    sent, gathered = torch.arange(4.0, device=DEVICE), [torch.zeros(4, device=DEVICE)]
    dist.all_reduce(sent)
    dist.all_gather(gathered, sent)
    assert gathered[0].tolist() == [0, 1, 2, 3], gathered

    layer = torch.nn.Linear(4, 1).to(DEVICE)
    model = torch.nn.parallel.DistributedDataParallel(layer, device_ids=device_ids)
    model(sent[None]).sum().backward()
    assert layer.weight.grad.tolist() == [[0, 1, 2, 3]], layer.weight.grad
    dist.destroy_process_group()


@case(id="health-gpu-torchvision-ops", needs=["torch", "torchvision"], gpus=1, bare=True)
def test_torchvision_ops():
    """nms, roi_align and deform_conv2d, from torchvision's CUDA extension."""
    import torch
    from torchvision import ops

    def align(image):
        return ops.roi_align(image, torch.tensor([[0, 1.25, 2.5, 11.5, 13.25]]).to(image), (3, 3))

    def deform(image, weight):
        return ops.deform_conv2d(image, image.new_full((1, 18, 6, 6), 0.25), weight)

    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]], device=DEVICE)
    kept = ops.nms(boxes, torch.tensor([0.5, 0.9, 0.7], device=DEVICE), 0.5)
    assert kept.tolist() == [1, 2], kept
    compare("roi_align", align, [(1, 4, 16, 16)])
    compare("deform_conv2d", deform, [(1, 4, 8, 8), (4, 4, 3, 3)], precision="tf32")


@case(
    id="health-gpu-compile",
    needs=["torch>=2.0"],
    gpus=1,
    blocked_by=["compile-python-too-new"],
    bare=True,
)
def test_compile():
    """torch.compile builds Triton kernels for a function and for its gradient."""
    import torch

    def function(x, y):
        return (x.sin() * y + x).sum(-1)

    if DEVICE == "cuda":
        skip_unless_triton_can_compile()
    # With fullgraph, a graph break raises. It would otherwise run the function uncompiled.
    compiled = torch.compile(function, fullgraph=True)
    compare("the compiled function", compiled, [(32, 64), (32, 64)], reference=function)
