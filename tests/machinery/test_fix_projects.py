"""check --fix and --diff on whole projects: what is written, what is not, and what is reported."""

import json
import os
import shutil
import subprocess
import textwrap

import pytest

from in_process import call, typed
from tiny_wheels import torch_wheel
from torchmatrix.catalogue import bundled
from torchmatrix.check.fix import fix_project
from user import PYTHON

TRAIN = """
import torch
from torch._six import inf  # for clipping

state = torch.load("model.pt")
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    write(folder, "requirements.txt", "torch==1.13.1  # ours\ntorchvision==0.14.1\ntqdm\n")
    write(folder, "train.py", TRAIN)
    return folder


def write(folder, file, text):
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(textwrap.dedent(text))


def check(folder, *flags, to="torch==2.6.0"):
    return call(["check", ".", "--no-run", "--to", *to.split(), *flags], folder, os.environ.copy())


def contents(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_a_check_says_what_each_flag_would_mend_and_edits_nothing(project):
    before, answer = contents(project), check(project)
    assert answer.stdout.splitlines()[0].endswith(
        "--fix can mend 1, and 1 more with --unsafe-fixes."
    )
    assert "--unsafe-fixes would pass weights_only=False, but loading a file" in answer.stdout
    assert contents(project) == before


def test_the_answer_is_about_what_remains(project):
    answer = check(project, "--fix", "--json")
    assert (project / "train.py").read_text() == TRAIN.replace("torch._six", "math")
    pins = "torch==2.6.0  # ours\ntorchvision==0.21.0\ntqdm\n"
    assert (project / "requirements.txt").read_text() == pins
    left = [(each["id"], each["mended_by"]) for each in answer.json["breaks"]]
    assert left == [("torch-load-weights-only", "--unsafe-fixes")]
    assert [each["line"] for each in answer.json["mending"]["code"]] == [3]
    assert answer.code == 3

    before = contents(project)
    assert "--fix changed nothing." in check(project, "--fix").stdout
    assert contents(project) == before

    # The pins have moved by now, which must not hide what is left to mend.
    assert check(project, "--fix", "--unsafe-fixes").code == 0
    assert 'torch.load("model.pt", weights_only=False)' in (project / "train.py").read_text()


def test_what_is_accepted_is_left_alone(project):
    check(project, "--fix", "--unsafe-fixes", "--accept", "torch-load-weights-only")
    assert "weights_only" not in (project / "train.py").read_text()


def test_git_applies_the_diff_and_gets_what_fix_writes(project, tmp_path):
    cell = {"cell_type": "code", "source": ["from torch._six import inf, string_classes"]}
    write(project, 'an "odd" näme.ipynb', json.dumps({"cells": [cell]}, indent=1))
    (project / "with space.py").write_bytes(b"from torch._six import inf\r\nx = 1")
    before, patched = contents(project), shutil.copytree(project, tmp_path / "patched")
    answer = check(project, "--diff", "--unsafe-fixes")
    assert contents(project) == before
    assert answer.code == 1
    assert "The patch changes 4 places in the code and 2 lines of pins" in answer.stderr
    subprocess.run(["git", "apply"], cwd=patched, input=answer.stdout.encode(), check=True)
    check(project, "--fix", "--unsafe-fixes")
    assert contents(patched) == contents(project) != before


def test_modes_and_links_stay_and_nothing_outside_is_edited(project, tmp_path):
    write(tmp_path, "elsewhere/shared.py", TRAIN)
    write(tmp_path, "elsewhere/pins.txt", "torchvision==0.14.1\n")
    write(project, "requirements.txt", "torch==1.13.1\n-r linked.txt\n")
    (project / "linked.txt").symlink_to(tmp_path / "elsewhere/pins.txt")
    (project / "outside.py").symlink_to(tmp_path / "elsewhere/shared.py")
    (project / "vendored").symlink_to(tmp_path / "elsewhere")
    (project / "inside.py").symlink_to("train.py")
    (project / "train.py").chmod(0o750)
    before = contents(tmp_path / "elsewhere")
    answer = check(project, "--fix", "--json")
    assert contents(tmp_path / "elsewhere") == before
    assert (project / "inside.py").is_symlink()
    assert (project / "inside.py").read_text() == TRAIN.replace("torch._six", "math")
    assert (project / "train.py").stat().st_mode & 0o777 == 0o750
    left = {each["file"] for each in answer.json["breaks"] if each["certain"]}
    assert (left, answer.code) == ({"outside.py", "vendored/shared.py"}, 1)
    assert "elsewhere/pins.txt:1" in answer.json["mending"]["by_hand"][0]


def test_a_file_that_was_saved_meanwhile_is_not_overwritten(project, monkeypatch):
    read_upgrade = fix_project.read_upgrade

    def read_and_then_save(request):
        upgrade = read_upgrade(request)
        write(project, "train.py", TRAIN + "print('new work')\n")
        return upgrade

    monkeypatch.setattr(fix_project, "read_upgrade", read_and_then_save)
    answer = check(project, "--fix")
    assert (project / "train.py").read_text() == TRAIN + "print('new work')\n"
    assert "train.py was not written, as it changed after it was read" in answer.stdout
    assert answer.code == 1


def test_a_full_disk_leaves_every_file_whole(project, monkeypatch):
    def full(handle):
        raise OSError(28, "No space left on device")

    before = contents(project)
    monkeypatch.setattr(os, "fsync", full)
    answer = check(project, "--fix")
    assert contents(project) == before
    assert "--fix changed nothing." in answer.stdout
    assert "no space left on device" in answer.stdout
    assert answer.code == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import torch._six\nx = torch._six.inf", "import torch\nimport math\nx = math.inf"),
        ("from torch import _six as six\nx = six.inf", "import math\nx = math.inf"),
        # Nothing is known to replace the second name, so the import has to stay.
        ("from torch import _six\nx = _six.inf, _six.with_metaclass", None),
        ("import torch\ntorch.symeig(a, True, False)", None),
        ("import torch\ntorch.solve(b, a)", None),
        ("import torch\ntorch.load(file, **options)", None),
        ("from transformers import AdamW\nAdamW(p, correct_bias=False)", None),
        (
            "from transformers import AdamW\nAdamW(p, eps=1e-8)",
            "from torch.optim import AdamW\nAdamW(p, eps=1e-8, weight_decay=0.0)",
        ),
        (
            "import torchvision as v\nif float(v.__version__[:3]) < 0.7:\n"
            "    from torchvision.ops import _new_empty_tensor",
            'import torchvision as v\nif tuple(map(int, v.__version__.split(".")[:2])) < (0, 7):\n'
            "    from torchvision.ops import _new_empty_tensor",
        ),
    ],
)
def test_a_change_is_whole_or_is_not_made(project, before, after):
    write(project, "requirements.txt", "torch==1.8.1\ntorchvision==0.9.1\ntransformers==4.8.2\n")
    write(project, "train.py", before)
    flags = "--fix", "--unsafe-fixes", "--json"
    answer = check(project, *flags, to="torch==2.6.0 transformers==4.51.3")
    assert (project / "train.py").read_text() == (after or before)
    assert bool(answer.json["breaks"]) == (after is None)


def test_a_real_run_tries_the_mended_code(user, index):
    index.wheels[:] = [each for each in index.wheels if each.name != "torch"] + [
        torch_wheel("1.9.0", files={"torch/_six.py": "inf = float('inf')"}),
        torch_wheel("2.5.1", "2024-10-29", cuda="12.4"),
    ]
    user.write(".python-version", PYTHON)
    user.write("requirements.txt", "torch==1.9.0\n")
    # Tiny wheels would fail the rest of the catalogue.
    user.write(
        "../cases/test_six.py", (bundled.CASES / "torch/test_torch_six_removed.py").read_text()
    )
    train = user.write("train.py", "from torch._six import inf\nassert inf > 1\n")
    options = "--to", "torch==2.5.1", "--command", "python train.py", "--json", "--cases=../cases"
    answer = typed(user, "check", ".", *options, "--fix", "--no-compare")
    assert train.read_text() == "from math import inf\nassert inf > 1\n"
    assert (user.folder / "requirements.txt").read_text() == "torch==2.5.1\n"
    assert "1 passed on the candidate and 1 on the current stack" in answer.stdout
    assert answer.code == 0, answer


def test_a_lower_bound_that_the_new_code_outgrows_is_named(project):
    write(project, "requirements.txt", "torch>=1.7\n")
    answer = check(project, "--from", "torch==1.13.1", "--fix", "--unsafe-fixes", "--json")
    assert (project / "requirements.txt").read_text() == "torch>=1.7\n"
    [left] = answer.json["mending"]["by_hand"]
    assert left.endswith("lacks torch.load(weights_only=); raise its lower bound to 1.13.0")


def test_what_the_old_torch_brought_to_a_freeze_is_named(project):
    write(project, "requirements.txt", "torch==2.1.2\ntriton==2.1.0\n")
    assert "triton" in str(check(project, "--fix", "--json").json["mending"])


def test_an_import_that_is_left_names_the_lines_that_use_it(project):
    write(project, "train.py", "from torch._six import with_metaclass\n\nwith_metaclass(type)\n")
    assert "used at train.py:3" in check(project, "--fix").stdout
