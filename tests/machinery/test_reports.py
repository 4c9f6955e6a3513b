"""Stored runs, as the commands read them."""

import pytest

from torchmatrix.report.facts import to_the_minute
from torchmatrix.results.store import read_run, schema
from user import CHECKOUT


def test_the_published_schema_is_current():
    assert (CHECKOUT / "docs/run.schema.json").read_text() == schema()


def test_a_stand_in_never_counts_as_a_measurement(user):
    evidence = {
        each["id"]: each["evidence"] for each in user.type("cases", "--json").json["failures"]
    }
    assert evidence["ddp-buffer-inplace"] == "measured"
    assert evidence["jit-torch-function-variadic"] == "reported"


def test_a_run_with_an_error_is_not_published(user, index):
    user.stack()
    user.run()
    assert user.type("publish").code == 0
    published = read_run(user.folder / "reports" / "published")
    index.status = 403
    user.run("--fresh")
    assert user.type("publish").code == 3
    assert read_run(user.folder / "reports" / "published") == published


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "not valid JSON"),
        ("[]", "not a torchmatrix run"),
        ('{"format": 9}', "newer torchmatrix"),
    ],
)
def test_what_is_not_a_run_is_bad_input(user, content, said):
    answer = user.type("report", user.write("run.json", content))
    assert answer.code == 2
    assert said in answer.stderr


@pytest.mark.parametrize("stored", ["2026-01-02T03:00:59Z", "2026-01-02T08:30:00+05:30"])
def test_a_time_is_converted_before_it_is_called_utc(stored):
    assert to_the_minute(stored) == "2026-01-02 03:00 UTC"
