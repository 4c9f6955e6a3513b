"""torchmatrix init."""

import json
import re
from importlib import metadata
from types import SimpleNamespace

import pytest
import yaml

import nightly_page
from in_process import typed
from local_github import git, pushed
from torchmatrix.cli import main
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.nightly.workflow import JOBS, WORKFLOW, source_for_runners
from user import verdicts_of

PYPROJECT = """
[build-system]
requires = ["hatchling>=1.2", "torch"]
[project]
name = "mine"
version = "1"
dependencies = [
    "torch==2.1", "transformers[torch]>=4.30,<4.40", "timm==0.9.2 ; python_version < '3.12'",
    "private @ git+https://me:hunter22@example.org/private.git",
]
[tool.pytest.ini_options]
testpaths = ["checks: #1"]
"""


def set_up(folder, files, *flags):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    assert main(["init", str(folder), *flags]) == 0
    matrix = read_matrix(folder / "matrix.yaml")
    return matrix.project, *matrix.stacks(lambda name: [])


def asked(stack):
    return {pin.requirement() for pin in stack.pins}


def test_what_the_pages_command_writes_runs(user):
    user.write("requirements.txt", "torch==1.9.0\nhelper==1.0\n")
    user.write(".python-version", "$PYTHON\n")
    user.write(
        "tests/test_mine.py", "def test_old():\n import helper\n assert helper.__version__ < '2'"
    )
    user.write("test_net.py", "raise SystemExit('a script that evaluates a model')")
    user.write("cases/test_it.py", nightly_page.CASES)
    [command] = nightly_page.commands("Setting a repository up")
    assert typed(user, *command).code == 0
    assert "next" in user.type("--list", module="nox").stdout
    # The real torch 1.10 has no wheels for this machine's Python.
    matrix = (user.folder / "matrix.yaml").read_text()
    user.write("matrix.yaml", re.sub(r"python: .*", "python: $PYTHON", matrix))
    current, step_up = typed(user, "run", "--cases=cases", "--json", "-k", "test_old").json[
        "stacks"
    ]
    assert current["packages"]["torch"] == "1.9.0"
    assert verdicts_of(current) == {"test_old": "pass"}
    assert step_up["packages"]["torch"] == "1.10.2"
    assert verdicts_of(step_up) == {"test_old": "pass"}


def test_pins_keep_their_meaning_and_lose_their_credentials(tmp_path, capsys):
    project, current, step_up = set_up(tmp_path, {"pyproject.toml": PYPROJECT, "checks: #1/a": ""})
    assert asked(current) == {
        "torch==2.1",
        "transformers[torch]<4.40,>=4.30",
        'timm==0.9.2 ; python_version < "3.12"',
    }
    assert asked(step_up) == asked(current) - {"torch==2.1"} | {"torch==2.2.2"}
    assert project.tests == ("checks: #1",)
    assert project.setup == ("pip install --no-deps .",)
    assert "hunter22" not in (tmp_path / "matrix.yaml").read_text() + capsys.readouterr().out


def test_a_requirements_file_is_followed_unless_it_had_to_be_mended(tmp_path):
    _, current, _ = set_up(tmp_path / "a", {"requirements.txt": "torch==2.1.2\ntimm==0.9.2\n"})
    assert "timm==0.9.2" in asked(current)
    assert "timm==" not in (tmp_path / "a/matrix.yaml").read_text()
    frozen = "torch==2.1.2+cpu\npywin32==306\nsklearn\n"
    _, current, step_up = set_up(tmp_path / "b", {"requirements.txt": frozen})
    assert asked(current) == {"torch==2.1.2", "scikit-learn"}
    assert step_up.cuda == "cpu"


@pytest.mark.parametrize(
    ("settings", "tests"),
    [
        ({"pytest.ini": "[pytest]\ntestpaths =\n  tests\n  q*\n"}, ("tests", "qa")),
        ({"setup.cfg": "[tool:pytest]\ntestpaths = qa"}, ("qa",)),
        ({"tox.ini": "no section"}, ("src/🔥/tests", "tests")),
    ],
)
def test_the_tests_are_those_that_pytest_would_run(settings, tests, tmp_path):
    files = {f"{folder}/test_it.py": "" for folder in ("tests", "qa", "src/🔥/tests")}
    assert set_up(tmp_path, files | settings)[0].tests == tests


def test_a_project_with_no_pins_is_told_so(tmp_path, capsys):
    project, current, _ = set_up(tmp_path, {})
    assert project is None
    assert asked(current) == {"torch"}
    assert "No pin of torch was found" in capsys.readouterr().out


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "matrix.yml").write_text("mine")
    (tmp_path / "noxfile.py").symlink_to(tmp_path / "elsewhere.py")
    assert main(["init", str(tmp_path)]) == 0
    (tmp_path / WORKFLOW).write_text("mine")
    (tmp_path / JOBS).unlink(missing_ok=True)
    assert main(["init", str(tmp_path)]) == 0
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert [file.read_text() for file in files] == ["mine", "mine"]


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        (
            {"url": "https://example.org/t", "vcs_info": {"commit_id": "abc"}},
            "git+https://example.org/t@abc",
        ),
        ({"url": "https://example.org/t.whl"}, "https://example.org/t.whl"),
        ({"url": "file:///home/me/t", "dir_info": {}}, "${{ vars.TORCHMATRIX_SOURCE }}"),
        ({"url": "https://me:secret@example.org/t.whl"}, "${{ vars.TORCHMATRIX_SOURCE }}"),
        (
            {"url": "ssh://git@example.org/t", "vcs_info": {"commit_id": "abc"}},
            "${{ vars.TORCHMATRIX_SOURCE }}",
        ),
        (None, "${{ vars.TORCHMATRIX_SOURCE }}"),
    ],
)
def test_the_workflow_never_installs_by_name(origin, source, tmp_path, monkeypatch):
    installed = SimpleNamespace(read_text=lambda name: origin and json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda name: installed)
    set_up(tmp_path, {})
    document = yaml.safe_load((tmp_path / WORKFLOW).read_text())
    assert [job["with"]["source"] for job in document["jobs"].values()] == [source] * 2
    document = yaml.safe_load((tmp_path / JOBS).read_text())
    commands = [step.get("run", "") for job in document["jobs"].values() for step in job["steps"]]
    installs = [command.partition('"')[2] for command in commands if "install" in command]
    assert installs == ['torchmatrix @ ${TORCHMATRIX_SOURCE:?}"'] * 4


def test_a_clone_gives_its_remote_once_that_has_the_commit(tmp_path, monkeypatch):
    clone = tmp_path / "a clone"
    clone.mkdir()
    commit = git(pushed(clone), "rev-parse", "main")
    git(clone, "remote", "set-url", "origin", "https://github.com/team/t.git")
    origin = json.dumps({"url": clone.as_uri(), "dir_info": {}})
    installed = SimpleNamespace(read_text=lambda name: origin)
    monkeypatch.setattr(metadata, "distribution", lambda name: installed)
    assert source_for_runners(None) == f"git+https://github.com/team/t.git@{commit}"
    git(clone, "commit", "--allow-empty", "--message=Not pushed")
    assert source_for_runners(None) is None


@pytest.mark.parametrize(
    ("source", "flag", "called"),
    [
        ("github.com/a/t.git@v1.0", "--no-gpu", "a/t/.github/workflows/matrix.yml@v1.0"),
        ("github.com/a/t@v1.0", "--gpu", f"./{JOBS}"),
        ("github.com/a/t@79a2e77", "--no-gpu", f"./{JOBS}"),
        ("github.com/a/t", "--no-gpu", f"./{JOBS}"),
        ("example.org/a/t@v1.0", "--no-gpu", f"./{JOBS}"),
    ],
)
def test_the_reusable_workflow_is_copied_where_it_cannot_be_called(source, flag, called, tmp_path):
    set_up(tmp_path, {}, f"--source=git+https://{source}", flag)
    jobs = yaml.safe_load((tmp_path / WORKFLOW).read_text())["jobs"]
    assert {job["uses"] for job in jobs.values()} == {called}
    assert (tmp_path / JOBS).exists() == called.startswith("./")
    assert ("require-gpu" in jobs["night"]["with"]) == (flag == "--gpu")


@pytest.mark.parametrize(
    "source",
    [
        *("torchmatrix", "", "https://a:b@example.org/t", "https://x/${{ 1 }}"),
        *("git+ssh://git@example.org/t@main", "git+file:///home/me/t", "file:///home/me/t.whl"),
    ],
)
def test_a_source_that_a_runner_cannot_install_is_refused(source, tmp_path):
    assert main(["init", str(tmp_path), "--source", source]) == 2
    assert not any(tmp_path.iterdir())
