"""The workflows, the action, the history branch and the issue."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import made_up
import manual
import nightly_page
from in_process import typed
from local_github import TOKEN, Issues, WorkflowRun, expand, git, pushed
from tiny_wheels import repacked, torch_wheel, wheel
from torchmatrix.cli import main
from torchmatrix.install.cache.entries import Cache
from torchmatrix.install.tools.conda import Conda
from torchmatrix.nightly.workflow import WORKFLOW, workflow_files
from torchmatrix.releases.index_settings import read_settings
from torchmatrix.results.model import Cell
from torchmatrix.results.store import read_run, save_run
from user import CHECKOUT, verdicts_of

NIGHTLY = CHECKOUT / ".github/workflows/nightly.yml"
ACTION = CHECKOUT / ".github/actions/check/action.yml"
MATRIX = """
stacks:
- {name: old, python: $PYTHON, torch: 1.9.0, tags: [gpu]}
- {name: newest, python: $PYTHON, torch: latest}
"""


@pytest.fixture
def github(monkeypatch):
    served = Issues()
    for name, text in {**served.variables, "GITHUB_TOKEN": TOKEN}.items():
        monkeypatch.setenv(name, text)
    yield served
    served.stop()


def program(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(0o755)


def hosted_runner(user, github):
    """Its pip only notes what it is asked for. Its torchmatrix has two cases for a catalogue."""
    tools = user.folder.parent / "tools/bin"
    program(tools / "pip", f'#!/bin/sh\necho "$@" >> {tools}/installed\n')
    program(
        tools / "python",
        f'#!/bin/sh\n[ "$2" = venv ] && mkdir -p "$4" && exec ln -s {tools} "$4/bin"\n'
        f'shift 2; exec {tools}/pip "$@"\n',
    )
    program(
        tools / "torchmatrix",
        f"#!{sys.executable}\nimport pathlib\nfrom torchmatrix import cli\n"
        "from torchmatrix.catalogue import bundled\n"
        f"bundled.CASES = pathlib.Path({str(tools / 'cases')!r})\ncli.run_and_exit()\n",
    )
    program(tools / "cases/test_it.py", nightly_page.CASES)
    own = {k: text for k, text in user.variables.items() if not k.startswith("GITHUB_")}
    return own | github.variables | {"PATH": f"{tools}:{own['PATH']}"}, tools / "installed"


def test_the_nights_of_a_repository(user, index, github, tmp_path):
    hosted, installed = hosted_runner(user, github)
    runners = {"ubuntu-24.04": hosted, "v100": hosted | {"PRETEND_GPUS": "7.0"}}
    user.write("matrix.yaml", MATRIX)
    assert typed(user, "lock").code == 0
    remote = pushed(user.folder)

    def night(name, file=NIGHTLY, **more):
        variables = {"TORCHMATRIX_RUNNER": "v100", "TORCHMATRIX_PAGES": "true"}
        return WorkflowRun(tmp_path / name, remote, runners, variables, **more).run(file)

    first = night("clean")
    assert first.results.pop("pages") == "skipped"
    assert set(first.results.values()) == {"success"}, first.log
    assert "nothing to act on" in first.summary.read_text()
    assert not github.issues
    assert {"index.html", "run.json"} <= set(
        git(remote, "ls-tree", "--name-only", "torchmatrix-history").split()
    )
    newest, old = read_run(tmp_path / "clean/merge-0/_reports/history").stacks
    assert [cell.verdict for cell in old.cases] == ["pass", "pass"]
    assert [cell.verdict for cell in newest.cases] == ["not run", "pass"]
    assert all(line.endswith("torchmatrix @ file:.") for line in installed.read_text().splitlines())

    # A release breaks something, and the GPU runner has gone. It is the workflow of init.
    index.wheels.append(torch_wheel("2.6.0", "2025-01-29", cuda="12.4"))
    index.wheels.append(wheel("torchvision", "0.21.0", "2025-01-29", ["torch==2.6.0"]))
    del runners["v100"]
    assert typed(user, "init", "--gpu", "--source=https://example.org/t.whl").code == 0
    second = night("broken", user.folder / WORKFLOW)
    assert second.results["merge"] == "failure", second.log
    assert (second.deployed / "index.html").exists(), second.log
    assert second.permissions["pages"].items() >= {"pages": "write", "id-token": "write"}.items()
    [issue] = github.issues
    for text in (issue["body"], second.summary.read_text()):
        assert "2.6.0 broke it" in text
        assert "shard v100:1/1 (old) is missing" in text
        assert "this GPU stack ran no GPU case" in text
        assert "`on-a-gpu`: `it passed before, and now is not run" in text
        assert re.search(r"Package changes.*torch 2\.5\.1 \S+ 2\.6\.0", text, re.S)
    assert git(remote, "rev-list", "--count", "torchmatrix-history") == "1"
    published = git(remote, "rev-parse", "torchmatrix-history")
    assert len(json.loads(git(remote, "show", f"{published}:history.json"))["entries"]) == 1

    user.write("matrix.yaml", MATRIX.partition("- {name: newest")[0])
    pushed(user.folder)

    def lose_the_index(job):
        if job == "cpu 0":
            index.status = 503
            shutil.rmtree(user.cache)

    third = night("errors", user.folder / WORKFLOW, before_job=lose_the_index)
    assert third.results["merge"] == "failure"
    assert "could not tell" in third.summary.read_text()
    assert "has errors, so it was not published" in issue["body"]
    assert git(remote, "rev-parse", "torchmatrix-history") == published
    assert "report" in third.artifacts
    assert not third.deployed

    user.write("matrix.yaml", "stacks: 7")
    pushed(user.folder)
    assert night("no-plan").results["merge"] == "failure"
    assert [each["title"] for each in github.issues] == [
        "torchmatrix: the nightly run left no result"
    ]


def test_a_pull_request_and_the_first_night_need_nothing_set_up(user, index, github, tmp_path):
    hosted, installed = hosted_runner(user, github)
    user.write("matrix.yaml", MATRIX + "- {name: between, python: $PYTHON, torch: 1.9.1}")
    source = "git+https://github.com/team/torchmatrix@v1"
    assert typed(user, "init", "--source", source).code == 0
    remote, github.are_off = pushed(user.folder), True

    def run(name, **event):
        runners = {"ubuntu-24.04": hosted}
        return WorkflowRun(tmp_path / name, remote, runners, **event).run(user.folder / WORKFLOW)

    first = run("first")
    green = dict.fromkeys(["plan", "cpu", "merge"], "success")
    assert first.results == green | {"gpu": "skipped", "pages": "skipped"}, first.log
    published = git(remote, "rev-parse", "torchmatrix-history")
    assert len(json.loads(git(remote, "show", f"{published}:run.json"))["stacks"]) == 3
    assert all(line.endswith(f"@ {source}") for line in installed.read_text().splitlines())

    # Even with GPU runners and Pages, a pull request gets neither.
    (user.folder / WORKFLOW).unlink()
    assert typed(user, "init", "--gpu", "--source", source).code == 0
    index.wheels.append(torch_wheel("2.6.0", "2025-01-29", cuda="12.4"))
    index.wheels.append(wheel("torchvision", "0.21.0", "2025-01-29", ["torch==2.6.0"]))
    github.are_off, variables = False, {"TORCHMATRIX_RUNNER": "v100", "TORCHMATRIX_PAGES": "true"}
    pull = run("pull", event_name="pull_request", ref_name="7/merge", variables=variables)
    assert pull.results == first.results | {"merge": "failure"}, pull.log
    assert "2.6.0 broke it" in pull.summary.read_text()
    assert "GPU stack" not in pull.summary.read_text()
    assert {stack.name for stack in read_run(tmp_path / "pull/merge-0/_reports/night").stacks} == {
        "old",
        "newest",
    }
    assert all(may == {"contents": "read"} for may in pull.permissions.values())
    assert not re.search(r"\$ torchmatrix (history|notify|publish)", pull.log)
    assert git(remote, "rev-parse", "torchmatrix-history") == published


LIBRARY = """
[project]
name = "mine"
version = "1"
dependencies = ["torch>=1.9,<1.11"]
optional-dependencies.test = ["extra>=7"]
"""


def test_a_librarys_first_night_runs_its_tests_on_its_lower_bound(user, index, github, tmp_path):
    index.wheels += [repacked("pip"), repacked("setuptools"), wheel("extra", "1.0")]
    index.wheels += [wheel("numpy", version) for version in ("1.26.4", "2.0.0")]
    user.write("pyproject.toml", LIBRARY)
    user.write("mine/__init__.py", "import numpy\nassert numpy.__version__ < '2'")
    user.write("tests/test_mine.py", "def test_mine():\n import mine, extra")
    assert typed(user, "init", "--source=https://example.org/t.whl").code == 0
    # The real torch 1.9 has no wheels for this machine's Python.
    matrix = (user.folder / "matrix.yaml").read_text()
    user.write("matrix.yaml", re.sub(r"python: .*", "python: $PYTHON", matrix))
    runners = {"ubuntu-24.04": hosted_runner(user, github)[0]}
    night = WorkflowRun(tmp_path / "night", pushed(user.folder), runners)
    assert night.run(user.folder / WORKFLOW).results["merge"] == "success", night.log
    stacks = read_run(tmp_path / "night/merge-0/_reports/history").stacks
    passed = {
        stack.packages["torch"]
        for stack in stacks
        if any(cell.id.endswith("test_mine") and cell.verdict == "pass" for cell in stack.cases)
    }
    assert passed == {"1.9.0", "1.10.2"}

    user.write("pyproject.toml", LIBRARY.replace("1.9", "1.10"))
    [oldest] = typed(user, "run", "-s", "oldest", "-k", "test_mine", "--json").json["stacks"]
    assert verdicts_of(oldest)["project-setup"] == "other failure"


def test_a_stack_that_does_not_resolve_is_never_left_out_of_the_ends(user):
    user.write("matrix.yaml", MATRIX + "- {name: absent, python: $PYTHON, torch: 1.0.7}")
    plan = typed(user, "plan", "--ends", "--json").json
    assert [stack["name"] for stack in plan["stacks"]] == ["old", "newest", "absent"]


def run_the_action(folder, remote, runner, base, head, inputs):
    """On a shallow clone of the remote's main. `base` and `head` are what the event says."""
    action = yaml.safe_load(ACTION.read_text())
    context = {
        "github": {"event": {"pull_request": {"base": {"sha": base}, "head": {"sha": head}}}}
    }
    defaults = {name: expand(each["default"], context) for name, each in action["inputs"].items()}
    context["inputs"] = defaults | inputs
    run = WorkflowRun(folder, remote, {"ubuntu-24.04": runner})
    places = {"RUNNER_TEMP": str(folder / "temp"), "GITHUB_ACTION_PATH": str(ACTION.parent)}
    steps = [{"uses": "actions/checkout@v5"}, *action["runs"]["steps"]]
    return run, run.steps(steps, folder / "checkout", context, runner | places)


@pytest.mark.parametrize(
    ("checked_out", "given", "expected"),
    [
        ("merge", None, "tip"),
        ("merge", "first", "first"),
        # The head is a merge too, but its first parent is the pull request's own work.
        ("head", None, "old"),
    ],
)
def test_the_action_compares_with_what_the_pull_request_is_merged_into(
    user, github, tmp_path, checked_out, given, expected
):
    hosted, installed = hosted_runner(user, github)
    program(installed.with_name("torchmatrix"), "#!/bin/sh\n")
    remote, commits = pushed(user.folder), {}
    history = {"first": "", "old": "first", "work": "first", "head": "work old", "tip": "old"}
    for name, parents in (history | {"merge": "tip head"}).items():
        options = [word for parent in parents.split() for word in ("-p", commits[parent])]
        commits[name] = git(remote, "commit-tree", "main^{tree}", "-m", f"parent {name}", *options)
        git(remote, "branch", name, commits[name])
    git(remote, "update-ref", "refs/heads/main", commits[checked_out])
    event, inputs = (commits["old"], commits["head"]), {"base": commits[given]} if given else {}
    run, passed = run_the_action(tmp_path, remote, hosted, *event, inputs=inputs)
    assert passed, run.log
    assert git(tmp_path / "temp/torchmatrix/base", "rev-parse", "HEAD") == commits[expected]


def test_the_actions_python_finds_its_library_on_a_self_hosted_runner(user, github, tmp_path):
    runner, installed = hosted_runner(user, github)
    wanted = f"{installed.parent.parent}/lib:/opt/cuda"
    guard = f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = {wanted} ] || exit 127\n'
    python = installed.with_name("python")
    program(python, guard + python.read_text())
    for name in ("pip", "torchmatrix"):
        program(installed.with_name(name), guard)
    remote, runner["LD_LIBRARY_PATH"] = pushed(user.folder), "/opt/cuda"
    run, passed = run_the_action(tmp_path, remote, runner, "", "", inputs={"base": "main"})
    assert passed, run.log


def test_the_action_fails_a_pull_request_whose_pins_break_the_project(user, github, tmp_path):
    hosted, installed = hosted_runner(user, github)
    user.write("my app/requirements.txt", "torch==1.8.1\ntorchvision==0.9.1\n")
    gate = "import torchvision\nif float(torchvision.__version__[:3]) < 0.7:\n    import ancient\n"
    user.write("my app/tests/test_it.py", gate)
    remote = pushed(user.folder)
    base = git(remote, "rev-parse", "main")
    user.write("my app/requirements.txt", "torch==1.9.0\ntorchvision==0.10.0\n")
    head = git(pushed(user.folder), "rev-parse", "main")

    inputs = {"path": "my app", "tests": "my app/tests", "run": "false"}
    run, passed = run_the_action(tmp_path, remote, hosted, base, head, inputs=inputs)
    assert not passed
    assert run.log.endswith("exit 1\n"), run.log
    assert re.search("::error .*file=my app/tests/test_it.py,line=2", run.log), run.log
    assert "test_it" in run.summary.read_text()
    assert Path(installed.read_text().removeprefix("install ").strip()).resolve() == CHECKOUT


@pytest.mark.parametrize(
    ("inputs", "passes"),
    [({}, False), ({"fail-on": "breaks"}, True), ({"accept": "other\nco*"}, True)],
)
def test_the_action_passes_a_doubt_only_when_told(user, github, tmp_path, inputs, passes):
    hosted, _ = hosted_runner(user, github)
    user.write("requirements.txt", "torch==2.5.1")
    user.write("train.py", "def unreadable(")
    remote = pushed(user.folder)
    base = git(remote, "rev-parse", "main")
    user.write("requirements.txt", "torch==2.6.0")
    head = git(pushed(user.folder), "rev-parse", "main")
    inputs = {"run": "false", **inputs}
    run, passed = run_the_action(tmp_path, remote, hosted, base, head, inputs=inputs)
    assert passed == passes, run.log
    assert "train.py" in run.summary.read_text()


@pytest.fixture(scope="module")
def actionlint(tmp_path_factory):
    if found := shutil.which("actionlint"):
        return found
    folder = tmp_path_factory.mktemp("actionlint")
    conda = Conda(read_settings(offline=False), Cache.of_this_user())
    conda.install(conda.solve(["actionlint 1.7.*"]), folder / "prefix", folder / "downloads")
    return folder / "prefix/bin/actionlint"


def test_every_workflow_passes_actionlint(actionlint, tmp_path):
    shutil.copytree(CHECKOUT / ".github", tmp_path / ".github")
    git(tmp_path, "init", "--quiet")
    caller, example = manual.blocks("nightly.md", "yaml")
    documented = workflow_files("git+https://github.com/OWNER/torchmatrix@main", False)
    assert documented == {WORKFLOW: caller}
    texts = {
        "on-github": caller,
        "with-gpus": workflow_files("git+https://example.org/t@main", True)[WORKFLOW],
        **{Path(name).stem: text for name, text in workflow_files(None, False).items()},
        # As a local action, its inputs are checked too.
        "example": example.replace("OWNER/torchmatrix", ".").replace("@COMMIT", ""),
    }
    for name, text in texts.items():
        (tmp_path / f".github/workflows/{name}.yml").write_text(text)
    done = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_workflow_holds_logic_or_gives_a_fork_a_runner():
    for file in (CHECKOUT / ".github/workflows").iterdir():
        document = yaml.safe_load(file.read_text())
        triggers = set(document[True])  # To YAML 1.1, `on` is true.
        assert "write" not in document.get("permissions", {}).values()
        for job in (job for job in document["jobs"].values() if "uses" not in job):
            assert (
                job["runs-on"] == "ubuntu-24.04"
                or triggers == {"schedule", "workflow_dispatch"}
                or job["if"].startswith("github.event_name != 'pull_request' &&")
            )
            assert "latest" not in job["runs-on"]
            assert job["timeout-minutes"] <= 360
            may = job.get("permissions", document.get("permissions", {"inherited": "write"}))
            if "write" in may.values():
                assert not any("torchmatrix run" in step.get("run", "") for step in job["steps"])
            for command in (step["run"] for step in job["steps"] if "run" in step):
                assert not re.search(r"[\n;|&]|\$\(|\$\{\{", command)


def test_every_command_of_the_page_is_run_by_some_test():
    sources = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    sections = re.findall(r'nightly_page\.commands\("([^"]+)"\)', sources)
    tested = [command for section in sections for command in nightly_page.commands(section)]
    documented = manual.commands("nightly.md")
    assert documented
    assert [command for command in documented if command not in tested] == []


def store(folder, *cells):
    save_run(made_up.run(made_up.stack("one", *cells)), folder)


def test_the_pages_commands_keep_the_branch_and_one_issue(tmp_path, github, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    (project / ".gitignore").write_text("reports\n*.json\n")
    remote = pushed(project)
    monkeypatch.chdir(project)
    github.add(body="<!-- torchmatrix: clear --> from a stranger, who cannot label it")

    def night(*cells):
        shutil.rmtree("reports", ignore_errors=True)
        store(project / "reports/night", *cells)
        commands = nightly_page.commands("The history branch and the issue")
        assert [main(command) for command in commands] == [0] * 4
        return [issue["state"] for issue in github.issues[1:]][:1], len(github.comments)

    def red(name, message="broken"):
        return Cell(name, "other failure", message, surprise=True)

    assert night(Cell("a", "pass", "")) == ([], 0)
    assert night(red("a", "at 0x1")) == (["open"], 0)
    assert night(red("a", "at 0x2")) == (["open"], 0)
    assert night(*(red(f"case-{n}", "x" * 200) for n in range(400))) == (["open"], 1)
    assert night(Cell("a", "pass", "")) == (["closed"], 2)
    for _ in range(100):
        github.add(labels=["torchmatrix"], body="about torchmatrix")
    assert night(red("a")) == (["open"], 3)
    assert len(github.issues) == 102
    assert git(project, "status", "--porcelain") == ""
    assert '"other failure"' in git(remote, "show", "torchmatrix-history:run.json")


def test_history_never_replaces_what_it_did_not_fetch(tmp_path, monkeypatch, capsys):
    project = tmp_path / "project"
    project.mkdir()
    remote = pushed(project)
    monkeypatch.chdir(project)
    monkeypatch.setenv("GIT_TRACE", "1")  # What git says on the side is no part of its answers.
    for name in ("early", "late"):
        assert main(["history", "fetch", name]) == 0
        assert main(["history", "push", name]) == 2
        store(project / name, Cell(name, "pass", ""))
    assert main(["history", "push", "early"]) == 0
    assert main(["history", "push", "late"]) == 3
    assert "has moved since the fetch" in capsys.readouterr().err
    assert '"early"' in git(remote, "show", "torchmatrix-history:run.json")

    assert main(["history", "fetch", "early"]) == 2
    assert main(["history", "fetch", "new", "--branch", "main"]) == 2
    assert main(["history", "fetch", "new", "--branch", "a:b"]) == 2
    assert main(["history", "fetch", "new", "--remote", str(tmp_path / "absent")]) == 3
    # With no folder, the merge cannot take a failed fetch for a first night.
    assert main(["merge", "early", "--history", "new"]) == 3


def test_an_old_night_that_is_run_again_replaces_no_later_one(tmp_path, github, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    remote = pushed(project)
    monkeypatch.chdir(project)
    for day, verdict, codes in ((2, "crash", [0, 0]), (1, "pass", [3, 3])):
        save_run(made_up.night(day, "2.0", verdict), project / "night")
        assert main(["history", "fetch", f"site{day}"]) == 0
        told = main(["notify", "night", "--history", f"site{day}"])
        shutil.copy("night/run.json", f"site{day}")
        assert [told, main(["history", "push", f"site{day}"])] == codes
    assert [issue["state"] for issue in github.issues] == ["open"]
    assert '"crash"' in git(remote, "show", "torchmatrix-history:run.json")


def test_a_repository_may_have_its_issues_turned_off(tmp_path, github, capsys):
    store(tmp_path, Cell("a", "crash", "", surprise=True))
    github.are_off = True
    assert main(["notify", str(tmp_path)]) == 0
    assert re.search("Issues are turned off.*1 to act on", capsys.readouterr().out)


def test_notify_says_why_github_refused(tmp_path, github, monkeypatch, capsys):
    store(tmp_path, Cell("a", "pass", ""))
    monkeypatch.setenv("GITHUB_TOKEN", "read-only")
    assert main(["notify", str(tmp_path)]) == 3
    monkeypatch.setenv("GITHUB_TOKEN", "pasted…")
    assert main(["notify", str(tmp_path)]) == 2
    monkeypatch.delenv("GITHUB_API_URL")
    assert main(["notify", str(tmp_path)]) == 2
    assert re.search("issues: write.*set GITHUB_API_URL", capsys.readouterr().err, re.S)
