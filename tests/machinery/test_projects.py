"""A team's own code, and packages built from source, against each stack's torch."""

import subprocess

import pytest

from tiny_wheels import repacked, wheel
from user import PASSING, cells_of, verdicts_of

SETUP = """
import os, torch
from setuptools import Extension, setup

include = os.path.join(os.path.dirname(torch.__file__), "include")
extension = Extension("built_for", ["built_for.cpp"], include_dirs=[include])
setup(name="built-for", version="0.6", ext_modules=[extension], install_requires=["extra"])
"""
EXTENSION = """
#include <Python.h>
#include "version.h"
#if TORCH_MAJOR >= 2
#error "THC/THC.h is gone"
#endif
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "built_for"};
PyMODINIT_FUNC PyInit_built_for() {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddStringConstant(module, "torch", TORCH_VERSION);
  return module;
}
"""
MATCHES = """
def test_matches():
    import built_for, torch, extra
    assert built_for.torch == torch.__version__
"""


@pytest.fixture
def extension(user, index):
    index.wheels += [repacked("pip"), repacked("setuptools"), wheel("extra", "1.0")]

    def write(folder):
        user.write(f"{folder}/setup.py", SETUP)
        user.write(f"{folder}/built_for.cpp", EXTENSION)
        return user.folder / folder

    return write


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


def test_an_extension_is_built_for_each_stack_and_one_that_stops_building_is_a_finding(
    user, extension
):
    extension(".")
    user.write("cases/test_it.py", PASSING)
    user.write("tests/test_ours.py", MATCHES)
    user.write(
        "matrix.yaml",
        """
        axes: {python: $PYTHON, torch: [1.9.0, 1.10.2, 2.5.1]}
        project: {setup: [pip install -e .], tests: [tests]}
        """,
    )
    answer = user.run()
    old, newer, broken = answer.json["stacks"]
    green = {"test_fine": "pass", "project-setup": "pass", "test_matches": "pass"}
    assert verdicts_of(old) == verdicts_of(newer) == green
    assert verdicts_of(broken) == {
        "test_fine": "pass",
        "project-setup": "other failure",
        "tests": "blocked",
    }
    assert "THC/THC.h is gone" in cells_of(broken)["project-setup"]["message"]
    assert answer.code == 1
    assert not list(user.folder.glob("*.so"))


def test_a_source_build_is_cached_until_its_files_change(user, extension):
    folder = extension("ext")
    user.stack("torch: 1.9.0, packages: [./ext]", MATCHES)
    first, again = user.run(), user.run()
    assert first.verdicts == again.verdicts == {"test_matches": "pass"}
    assert "building ext" in first.stderr
    assert "building ext" not in again.stderr
    (folder / "built_for.cpp").write_text("#error edited")
    edited = user.run()
    assert edited.verdicts == {"test_matches": "uninstallable"}
    assert "#error edited" in edited.cells["test_matches"]["message"]


def test_a_git_source_is_locked_to_its_commit(user, extension):
    folder = extension("repo")
    git(folder, "init", "-qb", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "first")
    commit = git(folder, "rev-parse", "HEAD")
    user.stack(f"torch: 1.9.0, packages: ['built-for @ git+{folder.as_uri()}@main']", MATCHES)
    assert user.lock()[0]["built"][0]["commit"] == commit
    git(folder, "commit", "--allow-empty", "-qm", "second")
    answer = user.run()
    assert answer.code == 0
    assert answer.stack["lock"]["built"][0]["commit"] == commit
    assert f"built-for 0.6 ({commit[:10]}) -> 0.6 (" in user.type("lock", "--upgrade").stdout


def test_a_missing_compiler_is_explained_and_is_not_the_stacks_fault(user, extension):
    extension("ext")
    user.stack("torch: 1.9.0, packages: [./ext]", MATCHES)
    answer = user.run(CC="/no/such/gcc", CXX="/no/such/g++")
    assert answer.code == 3
    assert answer.verdicts == {"test_matches": "not run"}
    assert "there is no C++ compiler" in answer.cells["test_matches"]["message"]


def test_a_set_up_cannot_swap_the_stacks_torch(user, extension):
    user.stack()
    stacks = (user.folder / "matrix.yaml").read_text()
    for command in ("pip install torch==2.5.1", "PIP_CONSTRAINT= pip install torch==2.5.1"):
        user.write("matrix.yaml", f"{stacks}project: {{setup: ['{command}']}}")
        assert user.run().verdicts["project-setup"] == "other failure"


def test_a_projects_tests_keep_their_configuration_and_survive_a_crash(user, index):
    files = {"plug-1.0.dist-info/entry_points.txt": "[pytest11]\nplug = plug\n"}
    code = "import pytest\n@pytest.fixture\ndef from_plugin(): return 1\n"
    index.wheels.append(wheel("plug", "1.0", code=code, files=files))
    user.stack()
    project = "project: {requirements: [r.txt], tests: [tests], cases: [compat]}"
    user.write("matrix.yaml", (user.folder / "matrix.yaml").read_text() + project)
    user.write("r.txt", "plug\ntorch==2.5.1\n")
    user.write("pytest.ini", "[pytest]\naddopts = -x\npython_functions = check_*\n")
    user.write("ours.py", "")
    user.write(
        "conftest.py", "import pytest\n@pytest.fixture(scope='session')\ndef seen(): return []"
    )
    user.write("compat/test_compat.py", "def test_compat(): import plug")
    user.write("tests/test_broken.py", "from torch import gone")
    user.write(
        "tests/test_ours.py",
        """
        import os, time, ours
        def check_first(seen, from_plugin): seen.append(from_plugin)
        def check_session(seen): assert seen == [1]
        def check_wrong(): assert False
        def check_crash(): os.abort()
        def check_hang(): time.sleep(900)
        def check_last(): pass
        """,
    )
    assert user.run("--timeout", "4").verdicts == {
        **dict.fromkeys(["test_fine", "test_compat", "check_first", "check_session"], "pass"),
        **{"check_wrong": "other failure", "check_crash": "crash", "check_hang": "hang"},
        **{"check_last": "pass", "tests/test_broken.py": "other failure"},
    }


def test_a_conftest_that_does_not_import_is_a_finding(user):
    user.stack()
    user.write("matrix.yaml", (user.folder / "matrix.yaml").read_text() + "project: {tests: tests}")
    user.write("tests/conftest.py", "from torch import gone")
    user.write("tests/test_ours.py", PASSING)
    answer = user.run()
    assert answer.code == 1
    assert "cannot import name 'gone'" in answer.stack["cases"][-1]["message"]


def test_a_source_cannot_replace_a_pin(user, index, extension):
    index.wheels.append(wheel("built-for", "0.5"))
    extension("ext")
    user.stack("torch: 1.9.0, packages: [built-for==0.5, ./ext]")
    assert "both pinned and built" in user.run().stack["problem"]["message"]


def test_set_up_has_its_own_repository_and_offline_is_not_the_stacks_fault(user, extension):
    user.stack()
    user.write("build/step.sh", "git checkout -qb elsewhere && pip install extra")
    matrix = (user.folder / "matrix.yaml").read_text()
    user.write("matrix.yaml", matrix + "project: {setup: [sh build/step.sh]}")
    git(user.folder, "init", "-qb", "main")
    git(user.folder, "add", ".")
    git(user.folder, "commit", "-qm", "first")
    assert user.run().verdicts["project-setup"] == "pass"
    assert git(user.folder, "branch") == "* main"
    assert user.run("--offline").code == 3


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("The detected CUDA version (13.0) mismatches the version that was used", "CUDA 13.0"),
        ("nvcc fatal   : Unsupported gpu architecture 'compute_60'", "compute_60"),
        ("ld: cannot find -lcudart: No such file or directory", "lacks libcudart"),
    ],
)
def test_a_cuda_mismatch_is_explained(user, extension, output, said):
    user.stack()
    user.write("build.log", output)
    matrix = (user.folder / "matrix.yaml").read_text()
    user.write("matrix.yaml", matrix + "project: {setup: ['cat build.log; false']}")
    answer = user.run()
    assert answer.code == 3
    assert answer.verdicts["project-setup"] == "not run"
    assert said in answer.cells["project-setup"]["message"]
    assert "install the CUDA 10.2 toolkit" in answer.cells["project-setup"]["message"]


def test_no_stack_gets_a_build_of_other_variables_or_older_files(user, extension):
    user.write("common/flag.py", "EDITED = False\n")
    setup = """
        import os, pathlib, setuptools
        text = pathlib.Path("common/flag.py").read_text() + f"MODE = {os.environ['MODE']!r}"
        pathlib.Path("built.py").write_text(text)
        setuptools.setup(name="built", version="1", py_modules=["built"])
        """
    (user.write("ext/setup.py", setup).parent / "common").symlink_to(user.folder / "common")
    user.write(
        "cases/test_it.py",
        "import built\ndef test_it(): assert built.MODE == 'a' and not built.EDITED",
    )
    user.write(
        "matrix.yaml",
        """
        stacks:
        - {name: a, python: $PYTHON, packages: [./ext], env: {MODE: a}}
        - {name: b, python: $PYTHON, packages: [./ext], env: {MODE: b}}
        """,
    )
    assert [verdicts_of(s)["test_it"] for s in user.run().json["stacks"]] == [
        "pass",
        "other failure",
    ]
    user.write("common/flag.py", "EDITED = True\n")
    assert user.run("-s", "a").code == 1
