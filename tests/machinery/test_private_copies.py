"""A project's code changes neither the user's files nor what another stack sees."""

import os
import shutil
import subprocess
import sys

import pytest

from tiny_wheels import wheel
from user import PASSING, PYTHON, verdicts_of

TRAINS = """
import os, pathlib, shutil, tempfile, torch

def test_trains():
    here = pathlib.Path(__file__).resolve().parent
    assert (here / "checkpoints/last.pt").read_text() == "ninety epochs"
    (here / "checkpoints/last.pt").write_text("one step")
    os.remove("checkpoints/epoch90.pt")
    shutil.rmtree("logs")
    for name in ("linked/notes", "weights.pt", "absolute/notes", os.environ["OUT"] + "/notes"):
        assert pathlib.Path(name).read_text()
        pathlib.Path(name).write_text("overwritten")
    pathlib.Path("dangling").write_text("made")
    if os.path.exists("data/huge"):
        assert os.path.getsize("data/huge") == 10**11 and open("data/huge").read(1) == "\\0"
        os.remove("data/huge")
    assert not os.path.exists(".venv")
    caches = [pathlib.Path("cache.txt"), pathlib.Path(tempfile.gettempdir(), "cache.txt")]
    if not any(cache.exists() for cache in caches):
        assert str.startswith(torch.__version__, "1."), "it broke"
    for cache in caches:
        cache.touch()

if __name__ == "__main__":
    test_trains()
"""
# As in a container: it is root there, and may make no namespace.
CONTAINED = """
echo 0 > /proc/sys/user/max_user_namespaces; echo 0 > /proc/sys/user/max_mnt_namespaces; exec "$@"
"""


def can_unshare():
    command = ["unshare", "--user", "--map-root-user", "--mount", "true"]
    return bool(shutil.which("unshare")) and not subprocess.run(command).returncode


needs_namespaces = pytest.mark.skipif(not can_unshare(), reason="needs user namespaces")


def python_under(user, *prefix):
    script = user.write("../python", f'#!/bin/sh\nexec {" ".join(prefix)} {sys.executable} "$@"\n')
    script.chmod(0o755)
    return str(script)


def files_in(*folders):
    """Their sizes and dates."""
    found = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    kept = [path for path in found if "reports" not in path.parts and ".git" not in path.parts]
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in kept}


@pytest.fixture
def project(user):
    for name in ("checkpoints/last.pt", "checkpoints/epoch90.pt", "logs/log", "out/notes"):
        user.write(name, "ninety epochs")
    for name in ("../store/folder/notes", "../store/weights.pt", ".venv/pyvenv.cfg"):
        user.write(name, "precious")
    store = user.folder.parent / "store"
    (user.folder / "linked").symlink_to("../store/folder")
    (user.folder / "weights.pt").symlink_to(store / "weights.pt")
    (user.folder / "dangling").symlink_to(store / "new")
    (user.folder / "absolute").symlink_to(user.folder / "out")
    user.write(".gitignore", "checkpoints/\ndata/\nlogs/\nout/\n")
    user.write("test_train.py", TRAINS)
    user.write("requirements.txt", "torch==1.9.0\n")
    user.write(".python-version", PYTHON)
    user.write("../cases/test_it.py", PASSING)
    user.variables["OUT"] = str(user.folder / "out")
    subprocess.run("git init -q && git add .", shell=True, cwd=user.folder, check=True)
    return lambda: files_in(user.folder, store)


def add_a_dataset(user, name="data/huge"):
    os.truncate(user.write(name, ""), 10**11)


def check(user, *options, **how):
    return user.type(
        "check",
        ".",
        "--to=torch==2.5.1",
        "--cases=../cases",
        "--json",
        "--no-compare",
        *options,
        **how,
    )


def broken(answer):
    return [each["id"] for each in answer.json["breaks"] if "it broke" in each["message"]]


def test_check_changes_no_file_and_each_side_starts_from_the_same_ones(user, project):
    before = project()
    answer = check(user, "--tests=test_train.py", f"--command=python {user.folder}/test_train.py")
    assert broken(answer) == ["test_train.py::test_trains", "command"], answer
    assert project() == before


@pytest.mark.parametrize("setup", ["", "setup: [touch built], "])
def test_nor_does_a_run(user, project, setup):
    axes = "axes: {python: $PYTHON, torch: [1.9.0, 2.5.1]}"
    user.write("matrix.yaml", f"{axes}\nproject: {{{setup}tests: [test_train.py]}}")
    before = project()
    stacks = user.run("--cases=../cases").json["stacks"]
    assert [verdicts_of(stack)["test_trains"] for stack in stacks] == ["pass", "other failure"]
    assert project() == before


@needs_namespaces
@pytest.mark.parametrize("who", ["--map-root-user", "--map-user=1000 --map-group=1000"])
def test_a_huge_dataset_is_readable_and_safe_for_root_and_for_an_ordinary_user(user, project, who):
    add_a_dataset(user)
    add_a_dataset(user, "../store/folder/huge")
    (user.folder / "model.bin").symlink_to(user.write("../hub/blob", ""))
    add_a_dataset(user, "../hub/blob")
    before, python = project(), python_under(user, "unshare --user", who)
    command = "--command=test $(stat -Lc%s model.bin) = 100000000000 && python test_train.py"
    answer = check(user, command, "--disk-budget=100MB", python=python)
    assert broken(answer) == ["command"], answer
    assert project() == before


@needs_namespaces
def test_without_an_overlay_it_stops_until_the_folder_is_shared(user, project, index):
    add_a_dataset(user)
    contained = user.write("../contained", CONTAINED)
    python = python_under(user, f"unshare --user --map-root-user sh {contained}")
    command = "--command=test -e data/huge && rm checkpoints/last.pt && touch data/made"
    before, answer = project(), check(user, command, python=python)
    if "cannot" not in answer.stderr and answer.stdout:
        pytest.skip("this file system has reflinks")
    assert answer.code == 3
    assert "data (about 100.0 GB) is too large to copy" in answer.stderr
    assert "--share data" in answer.stderr
    assert index.requests == []

    assert check(user, command, "--share=data", python=python).code == 0
    assert project().keys() - before.keys() == {user.folder / "data/made"}
    assert project().items() >= before.items()

    user.stack()
    stacks = (user.folder / "matrix.yaml").read_text()
    user.write("matrix.yaml", stacks + "project: {setup: [test -e data/huge]}")
    assert "share: [data]" in user.run(python=python).stderr
    user.write("matrix.yaml", stacks + "project: {setup: [test -e data/huge], share: [data]}")
    assert user.run(python=python).code == 0


def test_a_project_inside_a_repository_sees_its_neighbours(user):
    user.write("configs/base.yaml", "lr: 1")
    user.write("model/test_it.py", "def test_it(): open('../configs/base.yaml', 'r+').write('x')")
    user.write(
        "model/matrix.yaml",
        "stacks: [{python: $PYTHON, torch: 1.9.0}]\nproject: {tests: [test_it.py]}",
    )
    user.write("cases/test_it.py", PASSING)
    subprocess.run("git init -q && git add .", shell=True, cwd=user.folder, check=True)
    assert user.run("--matrix=model/matrix.yaml").verdicts["test_it"] == "pass"
    assert (user.folder / "configs/base.yaml").read_text() == "lr: 1"


def test_an_editable_install_in_an_existing_interpreter_leads_to_the_copy(user):
    finder = f"MAPPING: dict[str, str] = {{'flat': '{user.folder}/libs/flat'}}"
    files = {"ours.pth": f"{user.folder}/src", "__editable___flat_1_finder.py": finder}
    python = user.virtual_environment(wheel("ours", "1", files=files))
    user.write("libs/flat/__init__.py", "open(__file__ + '.log', 'w').close()")
    user.write("src/writer.py", "open(__file__ + '.log', 'w').close()")
    user.write("test_it.py", "def test_it(): import writer, flat")
    user.write(
        "matrix.yaml", f"stacks: [{{interpreter: {python}}}]\nproject: {{tests: test_it.py}}"
    )
    user.write("cases/test_it.py", PASSING)
    assert user.run().verdicts["test_it"] == "pass"
    assert os.listdir(user.folder / "src") == ["writer.py"]
    assert os.listdir(user.folder / "libs/flat") == ["__init__.py"]


def test_a_set_up_sees_no_earlier_build(user):
    for name in ("ops/k.cpp", "ops/k.o", "ops/libk.so", "ops/build/x"):
        user.write(name, "")
    user.write(".gitignore", "*.o\n*.so\nbuild/\n")
    user.stack()
    matrix = (user.folder / "matrix.yaml").read_text()
    user.write("matrix.yaml", matrix + """project: {setup: ['test "$(ls ops)" = k.cpp']}""")
    subprocess.run(["git", "init", "-q"], cwd=user.folder, check=True)
    assert user.run().verdicts["project-setup"] == "pass"


def run_project(user, tests, project="", **how):
    user.stack()
    user.write("tests/test_ours.py", tests)
    matrix = (user.folder / "matrix.yaml").read_text()
    user.write("matrix.yaml", f"{matrix}project: {{tests: [tests], {project}}}")
    return user.run(**how)


def test_every_spelling_of_the_projects_path_leads_to_the_copy(user):
    precious = user.write("out/notes", "precious")
    (user.folder.parent / "home").symlink_to(user.folder.parent)
    home = user.folder.parent / "home"
    spellings = ["~/work/out/notes", "$HOME/work/out/notes", f"{home}/work/out/notes", "$NOTES"]
    setup = f"setup: ['for f in {' '.join(spellings)}; do echo x >> $f; done']"
    tests = "def test_it(): assert open('out/notes').read().count('x') == 4"
    answer = run_project(user, tests, setup, HOME=str(home), NOTES=f"{home}/work/out/notes")
    assert answer.verdicts["test_it"] == "pass"
    assert precious.read_text() == "precious"


def test_odd_links_and_a_venv_among_the_code_cost_no_file(user):
    user.write("backend/__init__.py", "")
    user.write("backend/pyvenv.cfg", "")
    user.write("tests/deep/test_deep.py", "def test_deep(): assert 0")
    (user.folder / "tests/loop").symlink_to("loop")
    (user.folder / "tests/inside-a-file").symlink_to("test_ours.py/x")
    verdicts = run_project(user, "def test_it(): import backend").verdicts
    assert verdicts["test_it"] == "pass"
    assert verdicts["test_deep"] == "other failure"


def test_the_copys_repository_is_clean_and_cannot_push_to_the_original(user):
    user.write("a", "")
    (user.folder / "b").symlink_to("a")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b.c commit -qm a"
    remote = "git remote add origin ../nowhere && git update-ref refs/remotes/origin/main HEAD"
    subprocess.run(f"{commit} && {remote}", shell=True, cwd=user.folder, check=True)
    setup = "setup: [git diff --exit-code origin/main, git tag t, 'git push origin t || true']"
    assert run_project(user, PASSING, setup).code == 0
    assert subprocess.check_output(["git", "tag"], cwd=user.folder) == b""


@pytest.mark.parametrize("path", ["'../data/x'", "pathlib.Path(__file__).parents[2] / 'data/x'"])
def test_a_file_that_only_the_copy_lacks_is_not_the_stacks_fault(user, path):
    user.write("../data/x", "")
    tests = f"import pathlib\ndef test_it(): open({path})"
    cell = run_project(user, tests).cells["test_it"]
    assert cell["verdict"] == "error"
    assert cell["message"].startswith("../data/x is not in the project's private copy")
    assert run_project(user, tests, "share: [../data]").code == 0


@needs_namespaces
def test_an_overlay_can_be_made_on_a_terminal(user):
    add_a_dataset(user)
    answer = run_project(user, "def test_it(): open('data/huge')", FORCE_COLOR="1", TERM="xterm")
    assert answer.code == 0, answer
