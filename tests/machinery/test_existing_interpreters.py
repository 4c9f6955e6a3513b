"""Interpreters that exist already: --python, `interpreter:` and plain pytest."""

import json
import shutil

import jsonschema
import pytest
from uv import find_uv_bin

from manual import commands
from tiny_wheels import repacked, torch_wheel, wheel
from user import CHECKOUT, PASSING, verdicts_of

CASES = """
import os
from torchmatrix_probe import case, known_failure
known_failure(id="old-name", title="", kind="", signature="is gone", cause="", sources=[])

@case(fails_on=[{"torch": ">=2.1"}], needs=["torch"])
def test_a(): raise OSError("x is gone")
@case("gpu", gpus=1)
def test_b(): pass
def test_crash(): os.abort()
def test_import(): import torch
"""
VERDICTS = {
    **{"old-name": "known failure", "old-name[gpu]": "not run"},
    **{"test_crash": "crash", "test_import": "pass"},
}


def snapshot(prefix):
    return {path: path.lstat().st_mtime_ns for path in prefix.rglob("*")}


def test_an_environment_with_no_pytest_and_no_index_is_left_as_found(user, index):
    python = user.virtual_environment(torch_wheel("2.1.0a0+32f93b1"))
    before = snapshot(python.parents[1])
    user.write("cases/test_it.py", CASES)
    index.stop()
    answer = user.run("--python", python)
    assert answer.verdicts == VERDICTS
    assert not answer.cells["old-name"]["surprise"]
    assert answer.stack["packages"] == {"torch": "2.1.0a0+32f93b1"}
    assert snapshot(python.parents[1]) == before


def test_a_projects_set_up_does_not_touch_an_existing_environment(user, index):
    index.wheels.append(repacked("pip"))
    python = user.virtual_environment(torch_wheel("1.9.0"))
    before = snapshot(python.parents[1])
    user.write("cases/test_it.py", PASSING)
    user.write("tests/test_ours.py", "def test_both(): import helper, torch")
    project = "project: {setup: [pip install helper], tests: [tests]}"
    user.write("matrix.yaml", f"stacks: [{{interpreter: {python}}}]\n{project}")
    assert user.run().verdicts["test_both"] == "pass"
    assert snapshot(python.parents[1]) == before


def test_the_environments_own_sitecustomize_still_runs(user):
    patch = wheel("vendor", "1", files={"sitecustomize.py": "import sys; sys.patched = True"})
    user.write("cases/test_it.py", "import sys\ndef test_patched(): assert sys.patched")
    assert user.run("--python", user.virtual_environment(patch)).code == 0


def test_an_interpreter_that_is_not_there(user):
    user.write("cases/test_it.py", PASSING)
    assert user.run("--python", "/no/such/python").code == 2
    user.write("matrix.yaml", "stacks: [{interpreter: /no/such/python}]")
    assert user.run().verdicts == {"test_fine": "error"}


@pytest.mark.parametrize("options", [["tests/cases"], *commands("cases.md", "pytest")])
def test_plain_pytest_records_a_run(user, options, tmp_path):
    shutil.copy(CHECKOUT / "conftest.py", user.folder)
    shutil.unpack_archive(_saved(torch_wheel("2.1.0"), tmp_path), tmp_path / "site", "zip")
    user.write("tests/cases/test_it.py", CASES)
    answer = user.type(*options, module="pytest", PYTHONPATH=str(tmp_path / "site"))
    assert "2 failed, 1 passed, 1 skipped" in answer.stdout
    run = user.latest_run()
    assert verdicts_of(run["stacks"][0]) == VERDICTS
    jsonschema.validate(run, json.loads((CHECKOUT / "docs/run.schema.json").read_text()))
    assert user.type("report").code == 0
    assert "x is gone" in (user.folder / "reports" / "index.html").read_text()


def test_plain_pytest_selects_by_id(user):
    shutil.copy(CHECKOUT / "conftest.py", user.folder)
    user.write("tests/cases/test_it.py", CASES)
    user.type("tests/cases", "-k", "old-name[gpu]", module="pytest")
    assert list(verdicts_of(user.latest_run()["stacks"][0])) == ["old-name[gpu]"]


def _saved(built, folder):
    (folder / built.filename).write_bytes(built.content)
    return folder / built.filename


def test_uv_does_not_install_over_an_existing_torch(user):
    python = user.virtual_environment(torch_wheel("2.1.0a0+32f93b1"))
    user.write("matrix.yaml", f"stacks: [{{name: vendor, interpreter: {python}}}]")
    check = "python -c 'import torch, transformers; print(torch.__version__)'"
    command = f"{find_uv_bin()} pip install transformers==4.46.3 && {check}"
    assert user.type("exec", "vendor", "--", "sh", "-c", command).stdout == "2.1.0a0+32f93b1\n"


def test_the_hosts_driver_and_gpus_are_recorded(user):
    stand_in = user.write("bin/nvidia-smi", "#!/bin/sh\necho 'Tesla T4, 550.54.15, 7.5'")
    stand_in.chmod(0o755)
    user.stack()
    host = user.run(PATH=f"{stand_in.parent}:{user.variables['PATH']}").json["host"]
    assert host["driver"] == "550.54.15"
    assert host["gpus"] == [{"name": "Tesla T4", "capability": "7.5"}]


def test_a_pytest_that_does_not_start_is_not_the_stacks_fault(user):
    python = user.virtual_environment(wheel("pytest", "7.0", code="import pluggy"))
    user.write("cases/test_it.py", PASSING)
    answer = user.run("--python", python)
    assert answer.code == 3
    assert answer.verdicts == {"test_fine": "error"}
