"""A project's run has its own tests, and only the known failures that its code can meet."""

import json
import shlex

import pytest

from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.project.code.scanning import scan
from torchmatrix.results.model import Met
from torchmatrix.uses.cases_met import ProjectCode

NEW = {"torch": "2.16.0", "python": "3.12.1", "numpy": "2.2.6", "fvcore": "0.1.5"}
OLD = {**NEW, "torch": "1.13.1", "python": "3.10.1"}


def met(folder, code, versions, has_gpu=False):
    (folder / "lib.py").write_text(f"import torch\n{code}\n")
    return ProjectCode(scan(folder), bundled_knowledge()).cases_met(versions, has_gpu=has_gpu)


def test_a_removed_name_is_met_with_its_workaround_and_no_other_package_is(tmp_path):
    found = met(tmp_path, "torch.cholesky(x)", NEW)
    assert found["torch-cholesky-removed"] == Met(["lib.py:2"], is_certain=True)
    assert "torch-cholesky-removed[linalg]" in found
    needs = {name for c in bundled_knowledge().cases if c.id in found for name in c.needs}
    assert needs == {"torch"}


@pytest.mark.parametrize("guard", ["torch.__version__ < (2, 0)", "hasattr(torch, '_six')"])
def test_guarded_code_is_met_only_where_it_runs(tmp_path, guard):
    code = f"if {guard}:\n    from torch._six import inf"
    seen = ["torch-six-removed" in met(tmp_path, code, each) for each in ({}, OLD, NEW)]
    assert seen == [True, True, False]


def test_gpu_checks_are_kept_only_where_there_is_a_gpu(tmp_path):
    on_gpus = {case.id for case in bundled_knowledge().cases if case.gpus and not case.failure}
    assert on_gpus & met(tmp_path, "import detectron2", NEW, has_gpu=True).keys()
    assert not on_gpus & met(tmp_path, "import detectron2", NEW).keys()


CATALOGUE = """
from torchmatrix_probe import case, known_failure

known_failure(id="{0}-gone", title="It went", kind="name-gone", signature="gone",
              cause="It was removed.", sources=["https://example.org"], triggers=["torch.{0}"])

@case(needs=["torch"], fails_on=[{{"torch": ">=2"}}])
def test_{0}():
    import torch
    assert torch.__version__ < "2", "gone"
"""
MATRIX = """
axes: {python: $PYTHON, torch: [1.9.0, 2.5.1], torchvision: none}
project: {tests: [tests]%s}
"""


@pytest.fixture
def library(user):
    for name in ("used", "unused"):
        user.write(f"../catalogue/test_{name}.py", CATALOGUE.format(name))
    bundle = user.bundle_the_cases() / "torchmatrix/bundle/tests/cases"
    bundle.unlink()
    bundle.symlink_to(user.folder.parent / "catalogue")
    user.write("pyproject.toml", '[project]\nname = "lib"\ndependencies = ["torch>=1.9"]\n')
    user.write("lib.py", "import torch\n\ndef rare():\n    torch.used()\n")
    test = "import torch\n\ndef test_it():\n    assert torch.__version__ != '1.9.0'\n"
    user.write("tests/test_lib.py", test)
    user.write("matrix.yaml", MATRIX % "")
    return user


def rows(library, folder="reports"):
    run = json.loads((library.folder / folder / "run.json").read_text())
    return {row["id"] for row in run["cases"] if not row["own"]}


def test_a_run_is_about_the_project_and_its_command_finds_the_bound(library):
    library.write("matrix.yaml", MATRIX % ", all-cases: true")
    assert library.type("run").code == 1
    assert rows(library) == {"used-gone", "unused-gone"}
    library.type("publish", "--out", "site")

    library.write("matrix.yaml", MATRIX % "")
    answer = library.type("run")
    assert (answer.code, rows(library)) == (1, {"used-gone"}), answer
    assert "lib passes its tests on torch 2.5, and fails on 1.9." in answer.stdout
    assert "\n  torch>=2.5.1\n" in answer.stdout
    assert "lib.py:4: It went" in answer.stdout
    assert library.type("diff", "site", "reports").code == 0

    command = next(line for line in answer.stdout.splitlines() if "torchmatrix bisect" in line)
    found = library.type(*shlex.split(command)[1:], "--json")
    [boundary] = found.json["boundaries"]
    assert boundary["before"]["version"] == "1.9.0"

    (library.folder / "pyproject.toml").unlink()
    library.type("publish", "--out", "site")
    assert "which is false" in (library.folder / "site/summary.md").read_text()
    assert "2.5; fails on 1.9;" in (library.folder / "site/badges/versions.svg").read_text()


def test_a_plan_passes_all_cases_on_and_a_named_case_always_runs(library):
    assert library.type("plan", "--all-cases", "--shards", 2).code == 0
    library.type("run", "--plan", "reports", "--shard", "1/2", "--out", "shards/1")
    assert rows(library, "shards/1") == {"used-gone", "unused-gone"}
    library.type("merge", "shards/1", "--plan", "reports", "--out", "merged")
    project = json.loads((library.folder / "merged/feed.json").read_text())["project"]
    assert project["tone"] != "good"
    assert [line["version"] for line in project["stacks"]] == ["1.9.0", "2.5.1"]

    library.type("run", "--case", "unused-gone")
    assert rows(library) == {"unused-gone"}
