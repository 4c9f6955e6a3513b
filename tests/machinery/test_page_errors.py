"""`explain` and the page's "Find an error" read the logs of pasted_logs.json alike.

An example's `fix` is the first line for the error that ended the job, or null if none is known.
"""

# ruff: noqa: F811

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browsing import go, page, tab  # noqa: F401
from test_page_advice import file, site  # noqa: F401
from test_versions import PASTES, releases
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.explain.explain_log import explain

pytestmark = pytest.mark.xdist_group("page-advice")

LOGS = json.loads(Path(__file__).with_name("pasted_logs.json").read_text())
BY_RULE = {each["rule"]: "\n".join(each["log"]) for each in LOGS}


def expected_of(example):
    return [example["versions"], example["fix"], example["certain"]]


@pytest.mark.slow
def test_explain_reads_each_log():
    for example in LOGS:
        answer = explain("\n".join(example["log"]))
        best = next((each for each in answer.matches if each.is_root_cause), None)
        found = [answer.versions, best and best.fix, bool(best and best.certain)]
        assert found == expected_of(example), example["rule"]


def test_the_page_reads_each_log_and_is_never_surer_than_explain(site):
    script = """said => explanationOf(said).then(({log, causes: [best]}) =>
        [log.versions, present(best?.fixes ?? [])[0] ?? null, best?.otherCauses.length === 0])"""
    for example in LOGS:
        versions, fix, is_certain = site.evaluate(script, "\n".join(example["log"]))
        assert [versions, fix] == expected_of(example)[:2], example["rule"]
        assert is_certain is example.get("certain_on_the_page", example["certain"]), example["rule"]


def test_the_page_finds_the_versions_that_explain_finds(site):
    for example in PASTES:
        expected = example.get("in_a_log", example["versions"])
        found = site.evaluate("said => readLog(said).versions", example["text"])
        assert releases(found) == releases(expected), example["text"]


def test_each_traceback_of_the_map_finds_its_failure(site):
    knowledge = bundled_knowledge()
    seen = {
        cell.id: f"{cell.detail}\n{cell.message}"
        for stack in knowledge.run.stacks
        for cell in stack.cases
        if cell.id in knowledge.failures and knowledge.failures[cell.id].matches(cell.message)
    }
    script = """errors => errors.map(each =>
        readLog(each).passages.flatMap(hitsIn).map(hit => hit.failure.id))"""
    matched = zip(seen, site.evaluate(script, list(seen.values())), strict=True)
    assert len(seen) > 60
    assert [name for name, ids in matched if name not in ids] == []


def test_the_view_gives_one_cause_and_says_what_it_set_aside(site):
    go(site, "#error")
    paste, found = site.get_by_label("Paste the error"), site.get_by_role("status")
    for rule, said in {
        "an error that training went on after is not the cause": "Elsewhere in the log: 1",
        "the log's versions rule a known failure out": "does not happen on the log's torch 2.14.0",
        "a message with other causes is only possible": "1 possible cause",
        "a range of something that is no package": "Not an error that this page knows",
        "the traceback says who needs the newer release": "peft needs transformers 4.43 or later",
    }.items():
        paste.fill(BY_RULE[rule])
        expect(found).to_contain_text(said)
    expect(found.get_by_role("heading")).to_have_count(2)
    expect(found).not_to_contain_text("cannot search")
    assert site.url.endswith("#error")
    paste.fill("torch==2.6.0\ntorchvision==0.19.1\nKeyError: '<img src=x>'")
    expect(found.locator("pre")).to_have_text("pip install torch==2.6.0 torchvision==0.21.0")
    found.get_by_role("link", name="Check them in My stack").click()
    expect(site.locator(".outcome")).to_contain_text("cannot be installed")


def test_only_a_plain_word_of_a_log_goes_into_a_command(site):
    script = "said => explanationOf(said).then(({causes}) => causes.map(it => it.fixes).join())"
    for log in (
        "Could not load this library: $(rm)",
        "ImportError: This requires numpy>=1$(rm)",
        "mill$(rm) 1.0 requires numpy<2, but you have numpy 2.0 which is incompatible.",
        "File \"/a/site-packages/$(rm)/a.py\", line 1, in a\nImportError: No module named 'a.b'",
    ):
        assert "rm" not in site.evaluate(script, log)
