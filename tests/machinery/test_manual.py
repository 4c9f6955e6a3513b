"""The manual's examples. Those of one command's page are run with that command's tests."""

import re
import sys

import pytest

from manual import PAGES, blocks, commands
from torchmatrix.cli import main
from torchmatrix.cli.commands import parse_arguments
from torchmatrix.matrix.matrix import read_matrix
from user import PASSING


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    for arguments in commands(page.name):
        assert parse_arguments(arguments).handler
    for path, _, anchor in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and target.suffix == ".md":
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], path


@pytest.mark.parametrize("page", ["README.md", "matrix.md"])
def test_the_example_matrix_is_valid(page, tmp_path):
    (tmp_path / "tests").mkdir()
    text = blocks(page, "yaml")[0].replace("/opt/conda/bin/python", sys.executable)
    (tmp_path / "matrix.yaml").write_text(text)
    stacks = read_matrix(tmp_path / "matrix.yaml").stacks(lambda name: [])
    assert {"production", "container"} < {stack.name for stack in stacks}


def test_the_readmes_first_answers_need_no_download(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path / "cache"))
    (tmp_path / "requirements.txt").write_text("torch==1.13.1\n")
    (tmp_path / "train.py").write_text("from torch._six import inf\n")
    (tmp_path / "train.log").write_text("ModuleNotFoundError: No module named 'torch._six'\n")
    report, lookup, pins, suggest, check, explain = commands("README.md")[:6]
    assert main(lookup) == 0
    assert capsys.readouterr().out.startswith(blocks("lookup.md", "console")[1].split("\n")[1])
    for arguments, said in ((pins, "torch 2.4.1 with transformers 4.46.3"), (suggest, "vllm==")):
        main(arguments)
        assert said in capsys.readouterr().out
    assert main(report) == 0
    assert "torch2.16-today" in (tmp_path / "reports/index.html").read_text()
    for arguments in (check, explain):
        capsys.readouterr()
        assert main(arguments) == 1
        assert "torch-six-removed" in capsys.readouterr().out
    assert not list(tmp_path.glob("cache/*/*"))


def test_the_commands_that_lock_run_publish_and_clean(user):
    """On a stand-in for torch, and with one case for the catalogue."""
    user.stack(cases=PASSING)
    doctor, run = commands("README.md")[6:]
    [existing] = commands("environments.md")
    [the_map, publish] = commands("map.md")
    user.write("map.yaml", (user.folder / "matrix.yaml").read_text())
    for arguments in commands("locks.md"):
        assert user.type(*arguments).code == 0
    for arguments in (run, the_map, [*existing[:-1], sys.executable]):
        assert user.type(*arguments, "--cases", "cases").code == 0
    for arguments in (publish, *commands("cache.md")):
        assert user.type(*arguments).code == 0
    assert (user.folder / "reports/published/index.html").exists()
    assert not list(user.cache.glob("environments/*"))
    assert "torch-missing" in user.type(*doctor, "--python", user.virtual_environment()).stdout
