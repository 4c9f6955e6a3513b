"""Moves are written in the project's own format, and read back as what was asked for."""

from pathlib import Path

import pytest

from test_pin_files_formats import sample
from torchmatrix.project.pins import read_project, rewrite

EDITED = ["requirements", "pyproject-uv", "pyproject-poetry", "pipfile", "setup-cfg", "setup-py",
          "cog", "conda-environment", "pyproject"]  # fmt: skip
GENERATED = ["requirements-lock", "uv-lock", "poetry-lock", "pylock", "pipfile-lock", "pip-list",
             "conda-explicit", "conda-export", "torch-collect-env"]  # fmt: skip


def edits_of(text, moves, folder):
    (folder / "pins").write_text(text)
    edits = rewrite(read_project(folder / "pins"), moves)
    assert (folder / "pins").read_text() == text
    return edits


@pytest.mark.parametrize("format", EDITED)
def test_the_edited_file_pins_the_move_and_everything_else_as_before(format, tmp_path):
    lines = sample(format).split("\n")
    [edit] = edits_of(sample(format), {"torch": "2.5.1"}, tmp_path)
    before = read_project(tmp_path / "pins")
    assert edit.file == "pins"
    assert edit.old == lines[edit.line - 1]
    lines[edit.line - 1] = edit.new
    (tmp_path / "pins").write_text("\n".join(lines))
    after = read_project(tmp_path / "pins")
    assert {w.name: w.text for w in after.wanted} == {
        **{w.name: w.text for w in before.wanted},
        "torch": "2.5.1",
    }


@pytest.mark.parametrize("format", GENERATED)
def test_what_a_tool_wrote_gets_constraints(format, tmp_path):
    [edit] = edits_of(sample(format), {"torch": "2.5.1"}, tmp_path)
    assert edit.file == "constraints.txt"
    assert edit.line == 0
    assert edit.old == ""
    assert edit.new == "torch==2.5.1"
    assert "pins" in edit.note


@pytest.mark.parametrize(
    ("text", "moves", "lines"),
    [
        (
            "-i https://download.pytorch.org/whl/cu111\n"
            "Torch[opt]==1.9.0+cu111 ; os_name=='posix' # x",
            {"torch": "2.4.0", "cuda": "12.1", "numpy": "<2"},
            [
                "-i https://download.pytorch.org/whl/cu121",
                "Torch[opt]==2.4.0+cu121 ; os_name=='posix' # x",
                "numpy<2",
            ],
        ),
        (
            "FROM python:3.8-slim\nRUN pip install torchvision==0.10.0 torch numpy==1.21.0",
            {"python": "3.11", "torch": "2.4.0", "torchvision": "0.19.0", "numpy": "<2"},
            [
                "FROM python:3.11-slim",
                'RUN pip install torchvision==0.19.0 torch==2.4.0 "numpy<2"',
            ],
        ),
        (
            "dependencies:\n- python=3.8.5=h1_0\n- pytorch::pytorch=1.9.0\n- cudatoolkit=11.1",
            {"python": "3.11", "torch": "2.4.0", "cuda": "12.1"},
            ["- python=3.11", "- pytorch::pytorch=2.4.0", "- pytorch-cuda=12.1"],
        ),
        (
            '[project]\nname = "torch tools"\ndependencies = ["torch", "torch-fidelity"]',
            {"torch": "2.4.0"},
            ['dependencies = ["torch==2.4.0", "torch-fidelity"]'],
        ),
        (
            "https://download.pytorch.org/whl/cpu/torch-1.1.0-cp37-cp37m-linux_x86_64.whl",
            {"torch": "2.4.0"},
            ["torch==2.4.0", "--extra-index-url https://download.pytorch.org/whl/cpu"],
        ),
    ],
)  # fmt: skip
def test_a_line_keeps_its_own_way_of_writing(text, moves, lines, tmp_path):
    assert [edit.new for edit in edits_of(text, moves, tmp_path)] == lines


def test_a_manifest_is_edited_where_it_bars_the_move_and_its_lock_is_left_to_its_tool(tmp_path):
    (tmp_path / "uv.lock").write_text(sample("uv-lock"))
    (tmp_path / "pyproject.toml").write_text(
        '[project]\ndependencies = [\n"torch<2.2",\n"timm",\n]'
    )
    edits = rewrite(read_project(tmp_path), {"torch": "2.5.1", "timm": "1.0.9"})
    assert [(edit.file, edit.new) for edit in edits] == [
        ("pyproject.toml", '"torch==2.5.1",'),
        ("constraints.txt", "torch==2.5.1"),
        ("constraints.txt", "timm==1.0.9"),
    ]
    assert "uv lock --upgrade-package 'timm==1.0.9'" in edits[-1].note


def test_the_example_in_the_docs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "pin-files.md").read_text()
    (tmp_path / "requirements.txt").write_text("torch==1.9.0\n")
    monkeypatch.chdir(tmp_path)
    exec(page.partition("```python")[2].partition("```")[0], {})
    assert capsys.readouterr().out == "{'torch': '1.9.0'} [] []\nrequirements.txt 1 torch==2.4.0\n"
