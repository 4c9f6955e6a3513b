"""A case's id is split in one way, whatever its path and its parameters hold."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchmatrix_probe.records.case_id import CaseId


@pytest.mark.parametrize(
    "parts",
    [
        CaseId("torch-load"),
        CaseId("torch-load", "[zip]"),
        CaseId("torch-load", "", "torch-1.9+cpu"),
        CaseId("torch-load", "[zip][a@b]", "old"),
        CaseId("torch-load", "[aten::add]", "old"),
        CaseId("test_a.py::TestB::test_c", "[me@example.org]"),
        CaseId("test_a.py::test_c", "[x[0]-a::b]", "old"),
        CaseId("job[2]/a@b/test_a.py::test_c", "[1]"),
        CaseId("job@2/[id]/test_a.py"),
        CaseId("test_a@b.py"),
    ],
    ids=str,
)
def test_an_id_is_split_into_the_parts_that_it_was_made_of(parts):
    assert CaseId.parse(str(parts)) == parts


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("a.[]@:/\n"))
def test_any_text_is_joined_again_as_it_was(text):
    assert str(CaseId.parse(text)) == text


def test_a_variant_is_told_from_the_parameters_after_it():
    declared = CaseId.parse("load[zip][x[0]]@old").may_be_declared_as
    assert declared == ["load[zip][x[0]]", "load[zip]", "load"]
