"""`cases` and the feed speak for every form of a failure, and say whom a stack is broken for."""

from made_up import run, stack
from torchmatrix.cli.cases import _heading
from torchmatrix.evidence.catalogue_summary import describe_failures
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.report.digest import Digest
from torchmatrix.report.exports.feed import _failures
from torchmatrix.results.model import Cell, KnownFailure, Row


def test_cases_lists_every_form_and_what_a_boundary_was_found_beside():
    knowledge = bundled_knowledge()
    failures = {each["id"]: each for each in describe_failures(knowledge)}
    ddp = failures["ddp-buffer-inplace"]
    red, green = ({each["torch"] for each in ddp[side]} for side in ("red_on", "green_on"))
    assert "2.8.0" in red - green
    assert "2.13.0" in green - red
    assert "[batchnorm] fails on torch <2.12" in _heading(ddp, knowledge)
    said = _heading(failures["compile-python-too-new"], knowledge)
    assert "first good 2.4.0 (with python 3.12" in said


def test_the_feed_is_red_where_any_form_is():
    rows = [Row("gone", failure="gone"), Row("gone[other]", failure="gone")]
    one = stack("one", Cell("gone", "pass", ""), Cell("gone[other]", "known failure", ""))
    made = run(one, rows=rows, failures=[KnownFailure("gone", "", "api", "x", "", [])])
    [failure] = _failures(Digest([made]).table, [])
    assert (failure["red_on"], failure["green_on"]) == (["one"], [])


def test_a_stack_says_whom_it_is_broken_for():
    run = bundled_knowledge().run
    said = {s.name: h.in_words for s, h in zip(run.stacks, Digest([run]).health, strict=True)}
    assert said["torch2.16-released"] == "broken for fvcore"
    assert said["torch2.1-today"] == "broken"
