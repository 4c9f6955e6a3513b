"""The probe on a real Python 3.7, with that Python's own pytest. Only torch is a stand-in."""

import io
import json
import shutil
import subprocess
import zipfile
from importlib import metadata

import pytest
from packaging.utils import canonicalize_name
from uv import find_uv_bin

import patients
from tiny_wheels import repacked, wheel
from torchmatrix.catalogue import bundled
from torchmatrix.install.cache.entries import Cache
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools.pythons import python_at
from torchmatrix.releases.index_settings import read_settings
from user import CHECKOUT, verdicts_of

pytestmark = pytest.mark.xdist_group("python3.7")

IMPORT_EVERYTHING = """
import importlib, os, pathlib, sys, unittest.mock

source, cases, pytest_folder = map(pathlib.Path, sys.argv[1:])
sys.path[:0] = [str(source), str(pytest_folder)]
os.environ["TORCHMATRIX_EVENTS"] = os.devnull
sys.modules["torch"] = unittest.mock.MagicMock()  # The recorder is loaded after torch.
for file in [*cases.rglob("*.py"), *source.glob("torchmatrix_probe/**/*.py")]:
    compile(file.read_bytes(), str(file), "exec")
    if file.parent.joinpath("__init__.py").exists() and source in file.parents:
        name = ".".join(file.relative_to(source).with_suffix("").parts)
        print(importlib.import_module(name.replace(".__init__", "")).__name__)
"""
BARE = """
from torchmatrix_probe import case, known_failure

known_failure(id="gone", title="", kind="", signature="is gone", cause="", sources=[])

@case(fails_on=[{"torch": "<2", "python": "<3.8"}], needs=["torch"], bare=True)
def test_known():
    import torch
    raise OSError("x is gone")
"""
CASES = """
import os, sys, threading
import pytest

@pytest.mark.parametrize("minor", [7])
def test_python(minor): assert sys.version_info[:2] == (3, minor)

def test_crash(): os.abort()

def test_skip(): pytest.skip("no reason")

def test_thread():
    thread = threading.Thread(target=lambda: 1 / 0)
    thread.start()
    thread.join()

def rank(size): assert os.environ["WORLD_SIZE"] == str(size)

def test_ranks(start_ranks): start_ranks(rank, 2, size=2).join()
"""
VERDICTS = {
    "gone": "known failure",
    "test_python[7]": "pass",
    "test_crash": "crash",
    "test_skip": "not run",
    "test_thread": "other failure",
    "test_ranks": "pass",
}


@pytest.fixture(scope="module")
def python37():
    """Fetched as for a user's stack, into the usual cache."""
    tools = Toolbox(read_settings(offline=False), Cache.of_this_user(), print, None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_PYTHON_DOWNLOADS", "never")  # Leaves conda-forge to fetch from.
        with python_at("3.7", tools) as found:
            yield found


@pytest.fixture(scope="module")
def its_pytest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pytest")
    target = [f"--target={folder}", "--python-version=3.7"]
    subprocess.run([find_uv_bin(), "-q", "pip", "install", *target, "pytest"], check=True)
    return folder


@pytest.fixture
def user(user, index, python37, its_pytest):
    """One who has Python 3.7 in the cache, and its pytest on the index."""
    needs = metadata.distributions(path=[str(its_pytest)])
    index.wheels += [repacked(canonicalize_name(each.name), its_pytest) for each in needs]
    entry = Cache(user.cache).entry("pythons", "3.7")
    with entry.held():
        entry.fill(lambda folder: (folder / "python").symlink_to(python37.parents[1]))
    return user


def test_the_probe_imports_and_the_cases_compile(python37, its_pytest):
    command = [
        python37,
        "-IB",
        "-c",
        IMPORT_EVERYTHING,
        CHECKOUT / "src",
        bundled.CASES,
        its_pytest,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "torchmatrix_probe.fork.server" in done.stdout.split()


@pytest.mark.parametrize("options", [[], ["--no-fork"]])
def test_run_gives_each_verdict(user, options):
    user.write("matrix.yaml", "stacks: [{name: one, python: '3.7', torch: 1.9.0}]")
    user.write("cases/test_it.py", CASES)
    user.write("cases/test_bare.py", BARE)
    answer = user.run(*options)
    assert answer.verdicts == VERDICTS, answer
    assert answer.cells["test_ranks"]["forked"] == (not options)


def test_a_hang_is_shown_with_its_stack(user):
    user.write("matrix.yaml", "stacks: [{name: one, python: '3.7', torch: 1.9.0}]")
    user.write("cases/test_it.py", "import time\ndef test_waits(): time.sleep(600)")
    cell = user.run("--timeout", 2).cells["test_waits"]
    assert cell["verdict"] == "hang"
    assert "test_waits" in cell["detail"]


def test_plain_pytest_records_a_run(user, python37, its_pytest):
    shutil.copy(CHECKOUT / "conftest.py", user.folder)
    (user.folder / "src").symlink_to(CHECKOUT / "src")
    user.write("tests/cases/test_it.py", CASES)
    user.write("tests/cases/test_bare.py", BARE)
    zipfile.ZipFile(io.BytesIO(patients.torch().content)).extractall(user.folder / "site")
    path = f"{its_pytest}:{user.folder / 'site'}"
    answer = user.type("tests/cases", module="pytest", python=python37, PYTHONPATH=path)
    assert "3 failed, 2 passed, 1 skipped" in answer.stdout, answer
    assert verdicts_of(user.latest_run()["stacks"][0]) == VERDICTS


def test_check_looks_names_up_and_runs_the_projects_tests(user, index):
    old = "def gone(): pass\ndef resize(size=1): pass\ndef aging(): pass"
    new = "import warnings\ndef resize(shape=1): pass\n"
    new += "def aging(): warnings.warn('aging is deprecated', DeprecationWarning, stacklevel=2)"
    index.wheels += [wheel("lib", "1.0", code=old), wheel("lib", "2.0", code=new)]
    user.write("cases/test_it.py", "def test_fine(): pass")
    user.write("project/requirements.txt", "torch==1.9.0\nlib==1.0\n")
    user.write("project/.python-version", "3.7\n")
    user.write("project/main.py", "import lib\nlib.gone()\nlib.resize(size=2)\n")
    tests = "import lib, sys\ndef test_it():\n    assert sys.version < '3.8'\n    lib.aging()\n"
    user.write("project/test_ours.py", tests)
    options = ["--to", "lib==2.0", "--tests", "test_ours.py", "--cases", "cases", "--json"]
    answer = user.type("check", "project", *options)
    breaks = {each["id"] for each in answer.json["breaks"]}
    assert breaks == {"name-gone[lib.gone]", "keyword-gone[lib.resize:size]"}, answer
    assert answer.json["current"]["python"].startswith("3.7")
    assert answer.json["existing"] == []
    assert "aging is deprecated" in json.dumps(answer.json["deprecations"])


@pytest.mark.parametrize("options", [[], ["--distributed", "--ranks", "2"]])
def test_doctor_examines_it(python37, options, tmp_path, monkeypatch, capsys):
    patient = patients.Patient(tmp_path, monkeypatch, capsys)
    patient.install(patients.torch(), into=tmp_path / "site")
    patient.set(PYTHONPATH=tmp_path / "site")
    patient.python = python37
    answer = patient.doctor(*options)
    assert answer.code == 0, answer
    if options:
        assert [rank["state"] for rank in answer.json["ranks"]] == ["done", "done"]
    else:
        assert answer.json["versions"]["python"].startswith("3.7.")
        assert answer.json["versions"]["torch"] == "1.9.0"
