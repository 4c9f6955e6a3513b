"""The real cases on real torch. These download about 1.4 GB into the usual cache."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

CHECKOUT = Path(__file__).parents[2]
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

extension = CppExtension("twice", ["twice.cpp"])
setup(name="twice", ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
"""
EXTENSION = """
#include <ATen/ATen.h>
#include <torch/library.h>
#include <Python.h>

TORCH_LIBRARY(ours, library) { library.def("twice", [](at::Tensor x) { return x * 2; }); }
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "twice"};
PyMODINIT_FUNC PyInit_twice() { return PyModule_Create(&definition); }
"""
TEST = """
def test_twice():
    import torch, twice
    assert torch.ops.ours.twice(torch.ones(1)).item() == 2
"""

pytestmark = pytest.mark.xdist_group("real")


@pytest.fixture(scope="module")
def torchmatrix(tmp_path_factory):
    """The command, installed from a wheel that was built from the sdist."""
    folder = tmp_path_factory.mktemp("installed")
    for arguments in (
        ["build", "-o", folder, CHECKOUT],
        ["venv", "-p", sys.executable, folder / "venv"],
    ):
        subprocess.run([find_uv_bin(), "-q", *arguments], check=True)
    install = ["pip", "install", "-p", folder / "venv", *folder.glob("*.whl")]
    subprocess.run([find_uv_bin(), "-q", *install], check=True)

    def run(where, *arguments):
        command = [folder / "venv/bin/torchmatrix", *arguments]
        without_gpus = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run(command, cwd=where, env=without_gpus, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        return done

    return run


def verdicts(stack):
    assert not [cell for cell in stack["cases"] if cell["surprise"]]
    return {cell["id"]: cell["verdict"] for cell in stack["cases"]}


def test_the_bundled_cases_and_matrix_run_outside_the_checkout(torchmatrix, tmp_path):
    some = "inplace or empty-tensor or variadic or index-put or health-across or health-bert"
    done = torchmatrix(tmp_path, "run", "-s", "torch1.9.0", "-k", some, "--fresh", "--json")
    [stack] = json.loads(done.stdout)["stacks"]
    found = verdicts(stack)
    assert stack["packages"]["torchvision"] == "0.10.0"
    assert stack["python"][:4] == "3.9."
    assert found["ddp-buffer-inplace"] == found["torchvision-new-empty-tensor"] == "known failure"
    assert (
        found["ddp-buffer-inplace[no-broadcast]"] == found["jit-torch-function-variadic"] == "pass"
    )
    assert found["deterministic-index-put"] == "not run"
    assert (tmp_path / "reports" / "index.html").exists()


def test_forked_and_fresh_verdicts_agree_on_real_torch(torchmatrix, tmp_path):
    options = ["-s", "torch1.9.0", "-k", "torch-six or health-dataloader or bert-tr", "--fresh"]
    forked, fresh = (
        json.loads(torchmatrix(tmp_path, "run", *options, *more, "--json").stdout)["stacks"][0]
        for more in ([], ["--no-fork"])
    )
    assert verdicts(forked) == verdicts(fresh)
    assert [any(cell["forked"] for cell in stack["cases"]) for stack in (forked, fresh)] == [1, 0]


def test_the_stand_in_breaks_real_fvcore(torchmatrix, tmp_path):
    done = torchmatrix(
        tmp_path, "run", "-s", "torch1.9.0-stand-in", "-k", "variadic", "--fresh", "--json"
    )
    found = verdicts(json.loads(done.stdout)["stacks"][0])
    assert list(found.values()) == ["known failure", "known failure", "pass"]


def test_plain_pytest_works_on_the_pytest_of_2021(torchmatrix, tmp_path):
    (tmp_path / "matrix.yaml").write_text(
        "stacks: [{name: old, torch: 1.9.0, packages: [pytest, pytest-xdist]}]"
    )
    pytest_command = [
        "pytest",
        CHECKOUT / "tests/cases",
        "-n2",
        "-k",
        "new-empty-tensor",
        "-p",
        "no:cacheprovider",
    ]
    done = torchmatrix(
        tmp_path, "exec", "old", "--", *pytest_command, f"--torchmatrix-out={tmp_path}"
    )
    assert "pytest-6.2" in done.stdout
    found = verdicts(json.loads((tmp_path / "run.json").read_text())["stacks"][0])
    assert list(found.values()) == ["known failure", "known failure", "pass"]


def test_a_projects_extension_builds_against_real_torch(torchmatrix, tmp_path):
    matrix = "stacks: [{torch: 1.9.0}]\nproject: {setup: [pip install -e .], tests: [test_ours.py]}"
    files = {"matrix.yaml": matrix, "setup.py": SETUP, "twice.cpp": EXTENSION, "test_ours.py": TEST}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = torchmatrix(tmp_path, "run", "-k", "test_twice", "--json")
    found = verdicts(json.loads(done.stdout)["stacks"][0])
    assert found == {"project-setup": "pass", "test_ours.py::test_twice": "pass"}


def test_detectron2_from_conda_forge(torchmatrix, tmp_path):
    (tmp_path / "matrix.yaml").write_text("stacks: [{torch: 2.5, detectron2: 0.6, cuda: cpu}]")
    done = torchmatrix(
        tmp_path,
        "run",
        "-k",
        "detectron2 and (zoo or compiled-ops or training)",
        "--fresh",
        "--json",
    )
    found = verdicts(json.loads(done.stdout)["stacks"][0])
    assert list(found.values()) == ["pass", "pass", "not run", "pass"]
