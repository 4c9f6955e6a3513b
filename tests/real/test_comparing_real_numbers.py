"""`check --tests` compares a project's numbers on real torch 1.9.0 and 2.1.2.

Where these releases do not differ by themselves, the project acts otherwise on the newer.
"""

import json
import os
import subprocess
import sys

import pytest

TESTS = """
import copy, io, random
import torch
from torch import nn
from torch.utils.data import DataLoader

NEW = not torch.__version__.startswith("1.")

def train(model, steps=4, loss=lambda output: output.pow(2).mean(), **options):
    optimizer = torch.optim.SGD(model.parameters(), 0.1, **options)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(model(torch.randn(8, 8))).backward()
        optimizer.step()

def mlp(rate=0.5):
    if NEW:  # As a library does that comes to initialise its models in another way.
        nn.Linear(5, 5)
    return nn.Sequential(nn.Linear(8, 8), nn.Dropout(rate), nn.Tanh(), nn.Linear(8, 2))

class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)

class Items(torch.utils.data.Dataset):
    def __init__(self, scale):
        self.scale = scale

    def __len__(self):
        return 16

    def __getitem__(self, index):
        return torch.arange(8.0) * index * self.scale + 0.01 * random.random()

def test_same_recording_leaves_dropout_and_seeds_alone():
    torch.manual_seed(0)
    dropped = nn.Dropout()(torch.ones(100))
    assert (torch.initial_seed(), dropped.min()) == (0, 0)

def test_same_with_other_initial_weights_and_dropout():
    model = mlp()
    train(model, 20)
    copy.deepcopy(model).eval()(torch.randn(3, 8))

def test_same_when_shuffled_in_workers():
    model = mlp()
    for batch in DataLoader(Items(1.0), 4, shuffle=True, num_workers=1):
        model(batch)

def test_same_when_scripted_and_in_inference_mode():
    train(torch.jit.script(mlp()))
    model, x = mlp(), torch.randn(3 + NEW).new_ones(1) * torch.randn(2, 8)
    with torch.inference_mode():
        model(x)

def test_same_in_another_container():
    pack = (lambda x: {"logits": x, "more": x[0]}) if NEW else (lambda x: (x,))
    nn.Sequential(mlp(), Apply(pack))(torch.ones(2, 8))

def test_same_when_dropout_is_written_to():
    def residual(x):
        out = nn.functional.dropout(x.relu())
        out += x
        return out

    train(nn.Sequential(mlp(), Apply(residual)))

def test_sampler():
    for batch in DataLoader(Items(1.0), 4, sampler=range(8 * NEW, 8 + 8 * NEW)):
        pass

def test_frozen():
    model = mlp()
    model[0].requires_grad_(not NEW)
    model(torch.ones(2, 8)).sum().backward()

def test_batch_norm_statistics():
    model = nn.Sequential(nn.BatchNorm1d(8, momentum=0.5 if NEW else 0.1), mlp())
    train(model)
    model.eval()(torch.ones(2, 8))

def test_data():
    model = mlp()
    for batch in DataLoader(Items(1.01 if NEW else 1.0), 4, shuffle=True):
        model(batch)

def test_weights():
    file, model = io.BytesIO(), mlp()
    torch.save(mlp().state_dict(), file)
    state = torch.load(io.BytesIO(file.getvalue()))
    model.load_state_dict({n: t for n, t in state.items() if not NEW or n != "3.weight"}, False)
    model(torch.ones(2, 8))

def test_layer():
    nn.Sequential(mlp(), Apply(lambda x: (x - 3) // 2), nn.Linear(2, 2))(torch.randn(4, 8))

def test_one_element_of_a_million():
    spoil = lambda x: x.index_fill(0, torch.tensor([777_777]), float("nan") if NEW else 0.0)
    Apply(spoil)(torch.ones(10**6))

def test_dropout():
    mlp(0.2 if NEW else 0.5)(torch.ones(2, 8))

def test_gradient():
    model = mlp()
    model[0].bias.register_hook(lambda gradient: gradient * (1 + NEW))
    train(model)

def test_optimizer():
    train(mlp(), momentum=0.9, nesterov=NEW)
"""


@pytest.mark.xdist_group("real")
def test_each_kind_of_difference_is_told_apart_and_randomness_is_none(tmp_path):
    project, cases = tmp_path / "project", tmp_path / "cases"
    for file, text in (
        (project / "test_it.py", TESTS),
        (project / "requirements.txt", "torch==1.9.0"),
        (cases / "test_fine.py", "def test_fine(): pass"),
    ):
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
    command = [sys.executable, "-m", "torchmatrix", "check", project, f"--cases={cases}", "--json"]
    command += ["--to", "torch==2.1.2", "numpy==1.26.4", "--tests=test_it.py"]
    variables = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    answer = json.loads(done.stdout)
    assert (
        "your tests (16 passed on the candidate and 16 on the current stack)" in answer["checked"]
    )
    assert (answer["compared"], answer["unchecked"]) == (True, [])
    differences = [each for each in answer["breaks"] if each["kind"] == "numbers"]
    found = {n.partition("::")[2]: it for it in differences for n in it["effects"] if "::" in n}
    expected = {
        "test_data": ("input", "batch 1 of the DataLoader differs by 1%"),
        "test_sampler": ("input", "batch 1 of the DataLoader"),
        "test_frozen": ("0", "the gradient of 0.bias differs by 100%"),
        "test_batch_norm_statistics": ("0", "after 4 updates, 0.running_mean"),
        "test_weights": ("3", "3.weight of Sequential is not what was saved"),
        "test_layer": ("1", "the first layer that differs is 1 (Apply)"),
        "test_one_element_of_a_million": ("Apply", "has 1 NaNs"),
        "test_dropout": ("Sequential", "at the rates [0.2], where they were [0.5]"),
        "test_gradient": ("0", "the gradient of 0.bias is 2 times"),
        "test_optimizer": ("optimizer", "from the same gradient, step 1 of SGD"),
    }
    assert found.keys() == expected.keys()
    for test, (place, words) in expected.items():
        assert (found[test]["id"], found[test]["certain"]) == (f"numbers-differ[{place}]", True)
        assert words in found[test]["message"]
    assert "DataLoader(Items(1.01" in TESTS.splitlines()[found["test_data"]["line"] - 1]
