"""The grades of evidence, on a run that is made up so that each rule is met once."""

from dataclasses import replace
from pathlib import Path

import pytest

import made_up
from torchmatrix.evidence.knowledge import Knowledge, bundled_knowledge
from torchmatrix.results.boundaries import Boundary, Probe
from torchmatrix.results.model import Cell
from torchmatrix_probe.records.cases import Case, KnownFailure
from torchmatrix_probe.records.conditions import circumstances

FAILURE = KnownFailure("gone", "It is gone", "api", "gone", "It was removed.", [])
PLAIN = Case("gone", Path(), "", "", FAILURE, ["torch"], fails_on=[{"torch": ">=2.2,<2.8"}])
DETOUR = Case("gone[detour]", Path(), "", "", FAILURE, ["torch"], workaround="Go round.")
RED, GREEN = "known failure", "pass"


def measured(torch, verdict, detour="not run", **more):
    cells = Cell("gone", verdict, ""), Cell("gone[detour]", detour, ""), Cell("imports", GREEN, "")
    packages = {"torch": torch, "numpy": "1.26.4"}
    return made_up.stack(f"torch{torch}", *cells, python="3.11.9", packages=packages, **more)


def knowing(*stacks, boundaries=()):
    return Knowledge([PLAIN, DETOUR], made_up.run(*stacks), boundaries)


MAP = [measured("2.1.0", GREEN), measured("2.3.0", RED), measured("2.5.0", RED)]
MAP += [measured("2.9.0", GREEN)]


@pytest.mark.parametrize(
    ("versions", "state", "evidence"),
    [
        ({"torch": "2.3.0", "python": "3.11"}, "fails", "measured"),
        ({"torch": "2.1.0+cu118"}, "passes", "measured"),
        ({"torch": "2.3.0", "numpy": "2.0.0"}, "fails", "inferred"),
        ({"torch": "2.3.0", "transformers": "4.40.0"}, "fails", "inferred"),
        ({"torch": "2.4.1"}, "fails", "inferred"),
        ({"torch": "2.2.0"}, "fails", "reported"),
        ({"torch": "2.8.0"}, "passes", "reported"),
        ({"torch": "2.10.0"}, "unknown", "reported"),
        ({"numpy": "2.0.0"}, "unknown", "reported"),
    ],
)
def test_each_claim_carries_its_grade(versions, state, evidence):
    [judgement] = knowing(*MAP).judge(versions)
    assert judgement.state == state
    assert judgement.evidence == evidence


def test_a_vendors_build_is_not_the_release_that_was_measured():
    [judgement] = knowing(*MAP).judge({"torch": "2.3.0a0+32f93b1"})
    assert judgement.state == "fails"
    assert judgement.evidence != "measured"


def test_what_was_measured_wins_over_the_record():
    [judgement] = knowing(measured("2.3.0", GREEN)).judge({"torch": "2.3.0"})
    assert judgement.state == "passes"
    assert judgement.evidence == "measured"
    assert "2026-01-02, Linux" in judgement.why


def test_nothing_is_learnt_from_a_stand_in():
    knowledge = knowing(measured("2.3.0", RED, GREEN, stand_in="vendor"), measured("2.5.0", RED))
    assert {knowledge.judge({"torch": v})[0].evidence for v in ("2.3.0", "2.4.0")} == {"reported"}
    [detour] = knowledge.workarounds("gone")
    assert detour.tested is False
    assert detour.tested_on_stand_in is True


def test_a_bisected_boundary_is_evidence():
    ends = [
        Probe(version, state, verdict, "2026-01-01", stack={"torch": version})
        for version, state, verdict in (("2.1.2", "good", GREEN), ("2.2.0", "bad", RED))
    ]
    knowledge = knowing(*MAP, boundaries=[Boundary("gone", "torch", "began", *ends)])
    grades = [knowledge.judge({"torch": v})[0].evidence for v in ("2.2.0", "2.2.1")]
    assert grades == ["measured", "inferred"]


def test_a_workaround_is_tested_only_where_the_failure_was_red():
    assert not knowing(measured("2.1.0", GREEN, GREEN)).workarounds("gone")[0].tested
    assert knowing(measured("2.3.0", RED, GREEN)).workarounds("gone")[0].tested


def test_the_bundled_records_are_known():
    knowledge = bundled_knowledge()
    assert knowledge.affected("ddp-buffer-inplace").startswith("torch <2.12 with transformers")
    states = {each.case.id: each.state for each in knowledge.judge({"torch": "2.6.0"})}
    assert states["torch-load-weights-only"] == "fails"


def judged(fails_on, stack, **facts):
    case = replace(PLAIN, fails_on=[fails_on])
    [judgement] = Knowledge([case], made_up.run(stack)).judge({"torch": "2.3.0", **facts})
    return judgement.state, judgement.evidence


def test_a_pass_with_a_variable_set_speaks_only_for_those_who_set_it():
    record, cure = {"torch": "*", "unset": "CURE"}, {"CURE": "1"}
    shielded = measured("2.3.0", GREEN, variables=cure)
    assert judged(record, shielded) == ("fails", "reported")
    assert judged(record, shielded, **circumstances(cure)) == ("passes", "measured")
    assert judged(record, measured("2.3.0", RED), **circumstances(cure)) == ("passes", "reported")
    knowledge = Knowledge([replace(PLAIN, fails_on=[record])], made_up.run(shielded))
    assert knowledge.nearest_working_stack({"torch": "2.3.0"}, ["gone"]) is None
    assert knowledge.nearest_working_stack({"torch": "2.3.0", **circumstances(cure)}, ["gone"])


def test_nor_does_a_pass_count_when_the_record_does_not_know_the_variable():
    shielded = measured("2.3.0", GREEN, variables={"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"})
    assert judged({"torch": "*"}, shielded) == ("fails", "reported")


def test_a_verdict_does_not_carry_over_to_another_kind_of_host():
    record = {"torch": "*", "glibc": ">=2.41"}
    red, green = measured("2.3.0", RED), measured("2.3.0", GREEN)
    assert judged(record, red, glibc="2.42") == ("fails", "measured")
    assert judged(record, red, glibc="2.36") == ("passes", "reported")
    assert judged(record, green, glibc="2.42") == ("fails", "reported")
    assert judged(record, green, glibc="2.31") == ("passes", "measured")
    assert judged(record, green) == judged(record, red) == ("unknown", "reported")
    assert judged(record | {"torch": "<2"}, green, glibc="2.42") == ("passes", "reported")


def test_a_failure_that_no_circumstance_explains_is_not_hidden():
    record = {"torch": "<2", "glibc": ">=2.41"}
    assert judged(record, measured("2.3.0", RED), glibc="2.36") == ("fails", "measured")


def test_a_case_that_the_map_lacks_is_reported():
    [judgement] = knowing(made_up.stack("other", packages={"torch": "2.3.0"})).judge(
        {"torch": "2.3.0"}
    )
    assert judgement.state == "fails"
    assert judgement.evidence == "reported"
