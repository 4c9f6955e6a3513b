"""Each rule of --fix: its sample passes on the torch of 2021, and the result on a recent stack.

Both torches are those that test_real_stacks.py downloads.
"""

import json
import subprocess
import sys
import textwrap

import pytest

from torchmatrix.check.check_request import CheckRequest
from torchmatrix.check.fix.fix_project import fix_project
from torchmatrix.evidence.knowledge import load_knowledge

RECENT = """
stacks:
- name: recent
  torch: 2.5
  detectron2: 0.6
  cuda: cpu
  transformers: 5.15
  packages: [accelerate, timm, numpy>=2]
"""
START = ["torch==1.8.1", "transformers==4.8.2", "timm==0.4.12", "numpy==1.20.3", "pillow==8.2.0"]
TO = ["torch==2.16.0", "transformers==5.15.0", "timm==1.0.32", "numpy==2.5.0", "pillow==12.0.0"]
TO += ["setuptools==82.0.0"]
SAMPLES = {
    "numpy_aliases": """
        import numpy as np
        kinds = [np.int, np.float, np.complex, np.object, np.str, np.unicode]
        assert kinds == [int, float, complex, object, str, str]
        assert np.Inf == np.Infinity == np.infty == np.PINF == -np.NINF == np.math.inf
        assert np.isnan([np.NaN, np.NAN]).all()
        kinds = [np.float_, np.complex_, np.cfloat, np.longfloat, np.string_, np.unicode_]
        assert "".join(np.dtype(kind).char for kind in kinds) == "dDDgSU"
        assert np.mat([2, 3]).shape == np.row_stack([[2, 3]]).shape == (1, 2)
        assert np.product([2, 3]) == np.cumproduct([2, 3])[1] == np.round_(6.2) == np.trapz([6, 6])
        assert np.sometrue([0, 1]) and not np.alltrue([0, 1])
        assert list(np.in1d([1, 2], [2])) == [False, True]
    """,
    "pillow_aliases": """
        from PIL import Image
        from PIL.Image import CUBIC, new
        assert (Image.ANTIALIAS, Image.LINEAR, CUBIC) == (1, 2, 3)
        assert new("L", (4, 4)).resize((2, 2), Image.ANTIALIAS).size == (2, 2)
    """,
    "six": """
        import torch._six
        from torch._six import inf, string_classes
        assert isinstance(b"", string_classes) and isinstance("", string_classes)
        assert torch.tensor([1.0, -3.0]).norm(inf) == 3 and torch._six.nan != torch._six.nan
    """,
    "linear_algebra": """
        import torch
        a = torch.tensor([[4.0, 2.0], [2.0, 2.0]])
        assert torch.cholesky(a, upper=True).tolist() == [[2, 1], [0, 1]]
        values, _ = torch.symeig(torch.tensor([[2.0, 1.0], [0.0, 2.0]]), eigenvectors=True)
        assert torch.allclose(values, torch.tensor([1.0, 3.0]))
        assert torch.stft(torch.ones(16), n_fft=8).shape == (5, 9, 2)
    """,
    "determinism": """
        import torch
        torch.set_deterministic(True)
        assert torch.is_deterministic()
        torch.set_deterministic(False)
    """,
    "checkpoint": """
        import argparse, torch
        torch.save({"args": argparse.Namespace(lr=1)}, "checkpoint.pt")
        assert torch.load("checkpoint.pt", map_location="cpu")["args"].lr == 1
    """,
    "scheduler": """
        import torch
        optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1.0)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, verbose=True, patience=0)
        scheduler.step(1.0)
        scheduler.step(1.0)
        assert optimizer.param_groups[0]["lr"] == 0.1
    """,
    "launcher": """
        import argparse, torch
        parser = argparse.ArgumentParser()
        parser.add_argument("--local_rank", type=int)
        passed = "--local_rank=3" if torch.__version__[0] == "1" else "--local-rank=3"
        assert parser.parse_args([passed]).local_rank == 3
    """,
    "version_test": """
        import torchvision
        if float(torchvision.__version__[:3]) < 0.7:
            from torchvision.ops import _new_empty_tensor
        assert torchvision.__version__ >= "0.8.2"
    """,
    "vision": """
        import torch
        import torchvision.transforms.functional_tensor as tensors
        from PIL import Image
        from torchvision import transforms, utils
        from torchvision.models.utils import load_state_dict_from_url
        from torchvision.transforms.functional_tensor import rgb_to_grayscale
        assert load_state_dict_from_url is torch.hub.load_state_dict_from_url
        assert rgb_to_grayscale(tensors.hflip(torch.ones(3, 2, 2))).shape == (1, 2, 2)
        assert utils.make_grid(torch.ones(3, 2, 2), normalize=True, range=(0, 2)).max() == 0.5
        turn = transforms.RandomAffine((45, 45), resample=Image.BILINEAR, fillcolor=255)
        assert turn(Image.new("L", (8, 8))).getpixel((0, 0)) == 255
    """,
    "resizing": """
        import torch
        from torchvision import transforms
        line = torch.zeros(8, 8)
        line[:, 0] = 1
        shrink = transforms.Compose([transforms.ToTensor(), transforms.Resize((2, 2))])
        assert shrink(transforms.ToPILImage()(line)).max() == 0
    """,
    "optimizer": """
        import torch, transformers
        from transformers.optimization import AdamW
        weight = torch.nn.Parameter(torch.ones(1))
        for optimizer in AdamW([weight], lr=0.1), transformers.AdamW([weight], lr=0.1, eps=1e-7):
            weight.grad = torch.ones(1)
            optimizer.step()
        assert abs(weight.item() - 0.8) < 1e-4
    """,
    "trainer": """
        import torch
        from transformers import Trainer, TrainingArguments
        from transformers.modeling_utils import PreTrainedModel, apply_chunking_to_forward
        assert apply_chunking_to_forward(lambda x: x * 2, 1, 0, torch.ones(2)).sum() == 4
        arguments = TrainingArguments("out", evaluation_strategy="no", warmup_ratio=0.25)
        assert 0.25 in vars(arguments).values()
        arguments.report_to = []
        assert "it" in vars(Trainer(torch.nn.Linear(1, 1), arguments, tokenizer="it")).values()
    """,
    "parsing_versions": """
        import pkg_resources as pkg
        from pkg_resources import packaging
        assert pkg.parse_version("1.10") > pkg.parse_version("1.9")
        assert packaging.version.parse("1.10") > packaging.version.parse("1.9")
    """,
    # The index of names knows these, and no record does.
    "from_the_index": """
        import torch
        from transformers.modeling_utils import Conv1D, prune_linear_layer
        assert prune_linear_layer(torch.nn.Linear(2, 3), torch.tensor([0])).out_features == 1
        assert Conv1D(3, 2)(torch.ones(1, 2)).shape == (1, 3)
    """,
    # The old stack has no timm, and its torch has lost these names already.
    "too_old": """
        from timm.models.layers.helpers import to_2tuple
        from torch._six import PY3, PY37, container_abcs, int_classes
        assert PY3 and PY37
        assert isinstance(to_2tuple(3), container_abcs.Iterable) and isinstance(3, int_classes)
    """,
}
# numpy 2 has these names again, so only a move to numpy 1.26 takes them away.
BEFORE_NUMPY_2 = "import numpy as np\nassert [np.bool, np.long] == [bool, int]\n"
RUN_EACH = """
import json, runpy, sys, traceback
errors = {}
for file in sys.argv[1:]:
    try:
        runpy.run_path(file)
    except BaseException:
        errors[file] = traceback.format_exc()
with open("errors.json", "w") as results:
    json.dump(errors, results)
"""

pytestmark = pytest.mark.xdist_group("real")


def errors_on(stack, folder, files):
    command = [sys.executable, "-m", "torchmatrix", "exec", stack, "--", "python", "-c", RUN_EACH]
    done = subprocess.run([*command, *files], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "errors.json").read_text())


def write_samples(folder):
    files = {f"sample_{name}.py": textwrap.dedent(code) for name, code in SAMPLES.items()}
    files["numpy1/sample.py"] = BEFORE_NUMPY_2
    (folder / "numpy1").mkdir()
    (folder / "train.sh").write_text("python -m torch.distributed.launch sample_launcher.py\n")
    for file, code in files.items():
        (folder / file).write_text(code)
    return list(files)


def fix_samples(folder):
    moves = ((folder / "numpy1", ["torch==2.1.2", "numpy==1.26.4"]), (folder, TO))
    requests = [CheckRequest(path, start=START, to=to) for path, to in moves]
    return [fix_project(each, None, unsafe=True, writes=True)[0] for each in requests]


def test_the_samples_pass_before_the_upgrade(tmp_path):
    """Two of them are for a torch older still."""
    errors = errors_on("torch1.9.0", tmp_path, write_samples(tmp_path))
    assert list(errors) == ["sample_version_test.py", "sample_too_old.py"]


def test_the_results_pass_after_it(tmp_path):
    files = write_samples(tmp_path)
    checks = fix_samples(tmp_path)
    assert len(set().union(*(check.mending.files for check in checks))) == len(files)
    assert [each.id for check in checks for each in check.sure_breaks] == []
    (tmp_path / "matrix.yaml").write_text(RECENT)
    assert errors_on("recent", tmp_path, files) == {}


def test_every_fix_of_every_record_has_a_sample(tmp_path):
    write_samples(tmp_path)
    mended = [each for check in fix_samples(tmp_path) for each in check.mending.code]
    made = {(each.old, each.new) for finding in mended for each in finding.rewrites}
    for fix in (fix for record in load_knowledge(None).failures.values() for fix in record.fixes):
        if fix.is_a_move:
            assert any(f"{old}.".startswith(f"{fix.name}.") for old, _ in made), fix
        else:
            assert (fix.keyword or fix.option or fix.drop, fix.to or fix.add) in made, fix
