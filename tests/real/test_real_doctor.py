"""doctor on the real torch 1.9.0 of the bundled matrix, and on real gloo."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from torchmatrix import api
from torchmatrix_probe.runner.host import describe_host
from torchmatrix_probe.runner.ranks import free_port

CHECKOUT = Path(__file__).parents[2]
# A stand-in for what SageMaker adds to its torch.
SMDEBUG = """
import functools
def hook(function):
    @functools.wraps(function)
    def wrapper(*arguments, **options):
        return function(*arguments, **options)
    return wrapper
"""
HOOKED = """
from torch.utils.smdebug import hook
binary_cross_entropy_with_logits = hook(binary_cross_entropy_with_logits)
"""
FAULT = """
import os
if os.environ.get("RANK") == "1" and "TORCHMATRIX_EVENTS" in os.environ:
    import torch.distributed
    torch.distributed.barrier = os.abort
"""

pytestmark = pytest.mark.xdist_group("real")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """In a private copy of the stack, which lasts as long as `exec` does."""
    stay = ["sh", "-c", "command -v python; cat"]
    command = [sys.executable, "-m", "torchmatrix", "exec", "torch1.9.0", "--", *stay]
    where, pipe = tmp_path_factory.mktemp("nowhere"), subprocess.PIPE
    with subprocess.Popen(command, cwd=where, stdin=pipe, stdout=pipe, text=True) as inside:
        path = inside.stdout.readline().strip()
        assert path, "the stack could not be built"
        yield Path(path)


@pytest.fixture
def on_the_cpu(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


@pytest.mark.usefixtures("on_the_cpu")
def test_stock_torch_is_healthy_and_a_vendors_is_not(python):
    stock = api.doctor(python, gpus=0, workers=0, timeout=60)
    assert stock.healthy, stock.problems or stock.unchecked
    assert "torchvision-new-empty-tensor" in [each.id for each in stock.findings]

    [torch] = python.parents[1].glob("lib/*/site-packages/torch")
    functional, added = torch / "nn/functional.py", torch / "utils/smdebug.py"
    kept = functional.rename(torch.parent / "kept")  # It is a hard link, and must not be edited.
    try:
        functional.write_text(kept.read_text() + HOOKED)
        added.write_text(SMDEBUG)
        vendors = api.doctor(python, gpus=0, workers=0, timeout=60)
    finally:
        kept.replace(functional)
        added.unlink(missing_ok=True)
    assert [each.id for each in vendors.problems] == [
        *("files-changed", "files-added", "vendor-torch", "torch-patched"),
        "jit-torch-function-variadic",
    ]


@pytest.mark.usefixtures("on_the_cpu")
def test_gloo_passes_under_torchrun(python):
    [line] = re.findall(r"(?m)^torchrun (.*)", (CHECKOUT / "docs/doctor.md").read_text())
    # torchrun's name in torch 1.9.
    launcher = [python, "-m", "torch.distributed.run", "--master_port", str(free_port())]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        [*launcher, *shlex.split(line, comments=True), "--python", python, "--json"],
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    document = json.loads(done.stdout[done.stdout.index('{\n "python"') :])
    assert [rank["state"] for rank in document["ranks"]] == ["done", "done"]
    assert document["backend"] == "gloo"


@pytest.mark.usefixtures("on_the_cpu")
def test_gloos_lost_connection_is_not_blamed_for_a_death(python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAULT)
    [problem] = api.doctor_distributed(python).problems
    assert problem.id == "rank-died"
    assert problem.ranks == [1]
    assert "SIGABRT" in problem.message


@pytest.mark.parametrize("gpus", [1, 2])
def test_nccl(python, gpus):
    """One rank for each GPU passes, and one more is refused."""
    found = [gpu["capability"] or "0" for gpu in describe_host()["gpus"]]
    if len(found) < gpus or any(float(capability) >= 8 for capability in found):
        pytest.skip(f"needs {gpus} GPUs that torch 1.9.0 has kernels for")
    fitting = api.doctor_distributed(python, ranks=gpus, backend="nccl")
    assert fitting.healthy, fitting
    assert fitting.backend == "nccl", fitting
    assert len({rank.gpu_id for rank in fitting.ranks} - {None}) == gpus
    crowded = api.doctor_distributed(python, ranks=fitting.ranks[0].gpus + 1, backend="nccl")
    assert [each.id for each in crowded.problems] == ["ranks-share-gpu"]
