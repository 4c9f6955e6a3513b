"""Rules that exist in both Python and the page's JavaScript, tested on the same examples."""

# ruff: noqa: F811

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from browsing import page, tab, visit  # noqa: F401
from made_up import passing, run, stack
from torchmatrix_probe.runner.contents import support_for

pytestmark = pytest.mark.xdist_group("page")

KERNELS = json.loads(Path(__file__).with_name("kernels.json").read_text())


@pytest.mark.parametrize("example", KERNELS, ids=str)
def test_whether_a_build_can_use_a_gpu(example):
    support = support_for(example["gpu"], example["architectures"].split(), example["cuda"])
    assert support.is_usable is example["usable"]


def test_the_page_agrees_on_whether_a_build_can_use_a_gpu(visit):
    page = visit(run(stack("a", *passing(1))))
    script = "each => hasKernels(each.architectures, each.cuda, each.gpu)"
    for example in KERNELS:
        assert page.evaluate(script, example) is example["usable"], example


def test_no_two_modules_of_the_page_define_the_same_name(visit):
    """They share one scope, where a second function would silently replace the first."""
    script = visit(run(stack("a", *passing(1)))).locator("script").last.text_content()
    names = Counter(re.findall(r"^(?:async )?(?:function|class|const|let) (\w+)", script, re.M))
    assert "drawRoute" in names
    assert [name for name, count in names.items() if count > 1] == []
