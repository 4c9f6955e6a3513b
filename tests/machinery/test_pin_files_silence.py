"""A pin in an unusual place is used, or something is said of it."""

import pytest

from test_uses_scanning import write
from torchmatrix.project.pins import read_project


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "black==24.1", "model/requirements.txt": "torch==1.9.0"},
        {"setup.py": "import os, setuptools\nsetuptools.setup(install_requires=['torch==1.9.0'])"},
        {"requirements.txt": "-r a/b.txt", "a/b.txt": "torch\xa0==\u200b1.9.0"},
        {
            "environment.yml": "dependencies:\n- pip\n- pip:\n  - -r file:a/b.txt",
            "a/b.txt": "torch==1.9.0",
        },
        {
            "pyproject.toml": '[project]\ndependencies = ["torch==1.8.0"]\n'
            '[tool.uv]\noverride-dependencies = ["torch==1.9.0"]'
        },
    ],
)
def test_it_is_used(tmp_path, files):
    pins = read_project(write(tmp_path, files))
    assert pins.versions["torch"] == "1.9.0"
    assert pins.unread == []


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"Dockerfile": "FROM ubuntu\nRUN $INSTALL torch==1.9.0"}, "Dockerfile:2: this is not in"),
        ({"setup.py": "from tools import setup\nsetup(install_requires=needs)"}, "setup.py: this"),
        (
            {"requirements.txt": "torch>=1.5", "requirements-dev.txt": "torch==1.9.0"},
            "requirements-dev.txt:1: torch==1.9.0 is not used",
        ),
    ],
)
def test_it_is_named(tmp_path, files, said):
    pins = read_project(write(tmp_path, files))
    assert any(line.startswith(said) for line in [*pins.assumptions, *map(str, pins.unread)])
