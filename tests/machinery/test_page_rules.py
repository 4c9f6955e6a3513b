"""Rules that exist in both Python and the page's JavaScript, tested on the same examples."""

# ruff: noqa: F811

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from browsing import page, tab, visit  # noqa: F401
from made_up import passing, run, stack
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.install.locks.model import CondaPackage, Lock
from torchmatrix.results.model import Cell, KnownFailure, Row
from torchmatrix_probe.records import cases
from torchmatrix_probe.runner.contents import support_for

pytestmark = pytest.mark.xdist_group("page")

KERNELS = json.loads(Path(__file__).with_name("kernels.json").read_text())
NEAREST = json.loads(Path(__file__).with_name("nearest.json").read_text())
CONDA = CondaPackage("linux-64/pytorch-2.1.0-cpu_1.conda", "0" * 64, 1)
GONE = ("gone", "It is gone", "api", "gone", "It was removed.", [])


@pytest.mark.parametrize("example", KERNELS, ids=str)
def test_whether_a_build_can_use_a_gpu(example):
    support = support_for(example["gpu"], example["architectures"].split(), example["cuda"])
    assert support.is_usable is example["usable"]


def test_the_page_agrees_on_whether_a_build_can_use_a_gpu(visit):
    page = visit(run(stack("a", *passing(1))))
    script = "each => hasKernels(each.architectures, each.cuda, each.gpu)"
    for example in KERNELS:
        assert page.evaluate(script, example) is example["usable"], example


def run_of(example):
    """Its stacks pass a health case and the failure `gone`, except where the example differs."""

    def cell(case_id, verdict):
        if verdict == "reported":
            return Cell(case_id, "not run", "", expected="fail")
        return Cell(case_id, verdict, "")

    stacks = []
    for each in example["stacks"]:
        verdicts = {"imports": "pass", "gone": "pass"} | each.get("verdicts", {})
        cells = map(cell, verdicts, verdicts.values())
        more = {"packages": each["packages"], "stand_in": each.get("stand_in")}
        more |= {"lock": Lock("3.11.9", conda=(CONDA,))} if each.get("is_conda") else {}
        stacks.append(stack(each["name"], *cells, python="3.11.9", **more))
    rows = [Row("imports"), Row("gone", failure="gone"), Row("gone[gpu]", failure="gone")]
    return run(*stacks, rows=rows, failures=[KnownFailure(*GONE)])


@pytest.mark.parametrize("example", NEAREST, ids=lambda example: example["rule"])
def test_the_nearest_working_stack(example):
    failure, fails_on = cases.KnownFailure(*GONE), [{"torch": ">=2.2,<2.8"}]
    forms = [
        cases.Case(name, Path(), "", "", failure, needs, fails_on=fails_on)
        for name, needs in (("gone", ["torch", "numpy"]), ("gone[gpu]", ["torch"]))
    ]
    found = Knowledge(forms, run_of(example)).nearest_working_stack(example["given"], ["gone"])
    assert (found and found.stack) == example["nearest"]


@pytest.mark.parametrize("example", NEAREST, ids=lambda example: example["rule"])
def test_the_page_agrees_on_the_nearest_working_stack(visit, example):
    script = "given => nearestWorkingStack(given, [failures.get('gone')])?.name ?? null"
    assert visit(run_of(example)).evaluate(script, example["given"]) == example["nearest"]


def test_no_two_modules_of_the_page_define_the_same_name(visit):
    """They share one scope, where a second function would silently replace the first."""
    script = visit(run(stack("a", *passing(1)))).locator("script").last.text_content()
    names = Counter(re.findall(r"^(?:async )?(?:function|class|const|let) (\w+)", script, re.M))
    assert "drawRoute" in names
    assert [name for name, count in names.items() if count > 1] == []
