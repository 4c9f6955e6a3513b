"""Versions are compared and read in one way. The page is tested on the same examples.

In pasted_versions.json, `versions` is what every reader finds. `in_a_log` replaces it for explain,
which takes only what is installed and never what is asked for. `in_a_project` replaces it for
check, which must then say what it assumed or could not read.
"""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix import versions
from torchmatrix.explain.explain_log import explain
from torchmatrix.project.pins import read_text
from torchmatrix_probe.records import ranges

VERSIONS = json.loads(Path(__file__).with_name("versions.json").read_text())
PASTES = json.loads(Path(__file__).with_name("pasted_versions.json").read_text())
PASTED_NAMES = ["python", "torch", "transformers", "numpy", "cuda"]


def releases(found):
    return {name: versions.release(name, found[name]) for name in PASTED_NAMES if name in found}


@pytest.mark.parametrize("example", VERSIONS["ranges"], ids=str)
def test_a_records_range_and_a_pins_range_agree(example):
    assert ranges.contains(example["range"], example["version"]) is example["holds"]
    assert bool(versions.within(example["range"], [example["version"]])) is example["holds"]


@pytest.mark.parametrize("example", VERSIONS["pairs"], ids=str)
def test_two_versions_are_ordered_by_their_release(example):
    one, other = (versions.release(example["name"], example[key]) for key in ("one", "other"))
    assert (one > other) - (one < other) == example["order"]
    assert versions.is_same(example["name"], example["one"], example["other"]) is example["same"]


def test_a_vendors_build_meets_the_range_of_its_release():
    assert versions.can_meet("==2.1.0a0+32f93b1", ">=2.1")
    assert not versions.can_meet("==2.1.0a0+32f93b1", "<2.1")
    assert versions.satisfies(">=2.1", "2.1.0a0+32f93b1")


def test_a_requirement_for_one_build_is_not_met_by_another():
    assert versions.satisfies("==2.1.0+cu118", "2.1.0+cu118")
    assert not versions.satisfies("==2.1.0+cu118", "2.1.0+cpu")


@given(st.just("cpu") | st.builds("{}.{}".format, st.integers(8, 30), st.integers(0, 9)))
def test_a_build_reads_back_from_each_spelling(cuda):
    tag = versions.cuda_tag(cuda)
    assert versions.parse_cuda(tag) == cuda
    assert versions.cuda_of(f"2.1.0+{tag}") == cuda
    assert versions.cuda_in_url(f"https://example.org/whl/{tag}/torch.html") == cuda


@pytest.mark.parametrize("example", PASTES, ids=lambda example: example["text"][:40])
def test_check_reads_a_paste(example):
    pins = read_text(example["text"], "pasted")
    assert releases(pins.versions) == releases(example.get("in_a_project", example["versions"]))
    if "in_a_project" in example:
        assert pins.unread or pins.assumptions


@pytest.mark.parametrize("example", PASTES, ids=lambda example: example["text"][:40])
def test_explain_reads_a_paste(example):
    expected = example.get("in_a_log", example["versions"])
    assert releases(explain(example["text"]).versions) == releases(expected)
