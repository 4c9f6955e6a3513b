"""--checkpoint on a real torch 1.9, which has no weights_only."""

import subprocess
from contextlib import ExitStack

import pytest

from torchmatrix.catalogue import bundled
from torchmatrix.check.building import build
from torchmatrix.check.checkpoints import load
from torchmatrix.install.cache.entries import Cache
from torchmatrix.install.planning import Planner
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Stack
from torchmatrix.matrix.repinning import with_exact
from torchmatrix.releases.index_settings import read_settings

SAVE = """
import argparse, os, torch

class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, (os.path.abspath("ran"),)

weight = torch.arange(6.0).reshape(2, 3).t()
torch.save({"w": weight, "code": MakesAFolder()}, "code.pt")
torch.save({"w": weight.contiguous()}, "legacy.pt", _use_new_zipfile_serialization=False)
torch.save({"w": weight + 1}, "other.pt")
torch.jit.save(torch.jit.trace(torch.nn.ReLU(), weight), "script.pt")
torch.serialization.location_tag = lambda storage: "cuda:1"
torch.save({"w": weight, "args": argparse.Namespace(steps=3)}, "gpu.pt")
"""

pytestmark = pytest.mark.xdist_group("real")


def test_each_format_gives_its_tensors_and_runs_no_code(tmp_path):
    tools = Toolbox(read_settings(offline=False), Cache.of_this_user(), print)
    stack = with_exact(Stack("old"), "torch", "1.9.0")
    how = {"weights_only": None, "uses_jit_load": False, "loads_torchscript": False}
    with ExitStack() as held:
        environment = build(stack, Planner(bundled.MATRIX, tools).plan, (), tools, held).environment
        subprocess.run([environment.python, "-c", SAVE], cwd=tmp_path, check=True)

        def loaded(name, is_trusted=False):
            asked = {**how, "path": str(tmp_path / name), "is_trusted": is_trusted}
            return load(environment, asked, None, 120)

        code, legacy, other, gpu = map(loaded, ["code.pt", "legacy.pt", "other.pt", "gpu.pt"])
        assert code.tensors == legacy.tensors == gpu.tensors != other.tensors
        assert (code.unbuilt, gpu.unbuilt) == (["posix.mkdir"], [])
        assert loaded("script.pt").unbuilt == ["TorchScript code"]
        assert not (tmp_path / "ran").exists()
        assert loaded("code.pt", is_trusted=True).tensors == code.tensors
        assert (tmp_path / "ran").exists()
