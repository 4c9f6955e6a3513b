"""Indexes that only a set-up command or a project's own settings name."""

import os
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from local_index import LocalIndex
from tiny_wheels import repacked, wheel

SHOW = ("--", "python", "-c", "import ours; print(ours.origin)")
# It copies a ready wheel, so that a build needs no tools.
BACKEND = """
import os, shutil

def build_wheel(folder, *_, **__):
    return os.path.basename(shutil.copy("app-1-py3-none-any.whl", folder))

build_editable = build_wheel
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "app"
version = "1"
dependencies = ["ours"]
[tool.uv.sources]
ours = { index = "corp" }
[[tool.uv.index]]
name = "corp"
url = "URL"
explicit = true
"""


@pytest.fixture
def private():
    served = LocalIndex([wheel("ours", "1.0", code="origin = 'private'")])
    yield served
    served.stop()


@pytest.fixture
def url(index, private, user, tmp_path):
    """That of the private index, whose package has a newer namesake on the user's."""
    index.wheels += [wheel("ours", "9.0", code="origin = 'public'"), repacked("pip")]
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "uv").symlink_to(find_uv_bin())
    user.variables["PATH"] = os.pathsep.join([str(tmp_path / "tools"), user.variables["PATH"]])
    user.variables["UV_CACHE_DIR"] = str(tmp_path / "uv")
    user.variables["PIP_NO_CACHE_DIR"] = "1"
    return f"{private.url}/simple"


def assert_private(user, index, project, packages="[]"):
    stacks = f"stacks: [{{name: one, python: $PYTHON, torch: 1.9.0, packages: {packages}}}]"
    user.write("matrix.yaml", stacks + (f"\nproject: {{{project}}}" if project else ""))
    answer = user.type("exec", "one", *SHOW)
    assert answer.stdout.strip() == "private", answer
    assert [request for request in index.requests if "ours" in request] == []


def write_package(user, folder, url):
    app = wheel("app", "1", requires=["ours"])
    user.write(Path(folder, app.filename), "").write_bytes(app.content)
    user.write(Path(folder, "backend.py"), BACKEND)
    user.write(Path(folder, "pyproject.toml"), PYPROJECT.replace("URL", url))


@pytest.mark.parametrize(
    "command",
    [
        "uv pip install -r dev.txt",
        "uv pip install --index-url URL ours",
        "pip install --extra-index-url URL ours",
        "cd inner && pip install -r extra.txt",
    ],
)
def test_a_set_up_command_takes_a_package_from_the_index_that_it_names(user, index, url, command):
    user.write("dev.txt", f"--index-url {url}\nours\n")
    user.write("inner/extra.txt", f"--extra-index-url {url}\nours\n")
    assert_private(user, index, f"setup: ['{command.replace('URL', url)}']")


@pytest.mark.parametrize(
    "script",
    [
        "uv pip install -r dev.txt",
        "uv pip install --extra-index-url URL ours",
        "uv pip sync dev.txt --target synced && mv synced/ours .",
        "python -m pip install --index-url URL ours",
    ],
)
def test_a_scripts_own_index_counts_for_more_than_those_of_the_stack(user, index, url, script):
    user.write("requirements.txt", "--find-links wheels\n")
    user.write("wheels/README", "")
    user.write("dev.txt", f"--index-url {url}\nours\n")
    user.write("install.sh", script.replace("URL", url))
    assert_private(user, index, "requirements: [requirements.txt], setup: [sh install.sh]")


@pytest.mark.parametrize(
    ("folder", "project", "packages"),
    [
        (".", "requirements: [requirements.txt]", "[]"),
        (".", "setup: [sh install.sh]", "[]"),
        ("libs/app", "setup: [pip install ./libs/app]", "[]"),
        ("libs/app", "", "[./libs/app]"),
    ],
)
def test_a_folder_that_is_installed_brings_its_own_indexes(
    user, index, url, folder, project, packages
):
    write_package(user, folder, url)
    user.write("requirements.txt", "-e .\n")
    user.write("install.sh", "pip install -e .\n")
    assert_private(user, index, project, packages)


def test_a_git_source_brings_the_indexes_of_its_dependencies(user, index, url):
    write_package(user, "../app", url)
    commit = "git -c user.name=a -c user.email=a@example.org commit -qm first"
    repository = user.folder.parent / "app"
    subprocess.run(f"git init -q && git add . && {commit}", shell=True, cwd=repository, check=True)
    assert_private(user, index, "", f"['app @ git+{repository.as_uri()}']")


def test_a_commands_named_index_gets_its_password_from_uvs_variables(user, index, url, private):
    private.login = "deploy:hunter2secret"
    user.variables.update(UV_INDEX_CORP_USERNAME="deploy", UV_INDEX_CORP_PASSWORD="hunter2secret")
    command = f"uv pip install --index corp={url} ours transformers==4.8.2"
    assert_private(user, index, f"setup: ['{command}']")


def test_a_uv_that_the_set_up_installs_keeps_to_a_scripts_index(user, index, url):
    user.write("install.sh", f"uv pip install --index-url {url} ours")
    copy = f"rm $VIRTUAL_ENV/bin/uv && ln -s {find_uv_bin()} $VIRTUAL_ENV/bin/uv"
    assert_private(user, index, f"setup: ['{copy}', sh install.sh]")
