"""Whether a record expects a failure. The page is tested on the same examples."""

import json
from pathlib import Path

import pytest

from torchmatrix.catalogue import bundled
from torchmatrix_probe.records import conditions
from torchmatrix_probe.records.reading import read_directory
from torchmatrix_probe.runner import variables

EXAMPLES = json.loads(Path(__file__).with_name("conditions.json").read_text())


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_each_example(example):
    assert conditions.expects_failure(example["fails_on"], example["facts"]) is example["fails"]


def test_an_empty_variable_is_unset():
    assert conditions.holds("unset", "CURE", conditions.circumstances({"CURE": ""}))


def test_a_run_records_each_variable_that_a_record_depends_on():
    every = [each for case in read_directory(bundled.CASES) for each in case.fails_on]
    named = {each["unset"]: "1" for each in every if "unset" in each}
    assert len(named) >= 2
    assert variables.to_record(named, {}).keys() == named.keys()
