"""Markdown, JUnit XML, badges and the feed."""

import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import manual
from made_up import merged, night, passing, run, stack
from torchmatrix.cli import main
from torchmatrix.report.digest import Digest
from torchmatrix.report.exports import badges, junit, markdown
from torchmatrix.report.html import write_page
from torchmatrix.report.publish import publish, report
from torchmatrix.results.differences import compare
from torchmatrix.results.model import Cell, KnownFailure, Problem, Row
from torchmatrix.results.outcome import exit_code
from torchmatrix.results.store import save_run
from user import CHECKOUT

MANUAL = (CHECKOUT / "docs/publishing.md").read_text(encoding="utf-8")
PIECES = [
    "`",
    "``",
    "|",
    "\\",
    "\n\n",
    "<img>",
    "[a](b)",
    "@you",
    "**",
    "]]>",
    "&",
    '"',
    "\0",
    "\uffff",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=6).map("Z".join)
FAILURES = [KnownFailure(kind, "", kind, "x", "", []) for kind in ("name-gone", "install")]
ROWS = [Row(failure.id, failure=failure.id) for failure in FAILURES]


def with_cells(*cells, **more):
    one = stack("s", *cells, python="3.12.1", packages={"torch": "2.1.0"}, **more)
    return run(one, rows=ROWS, failures=FAILURES)


@settings(max_examples=60)
@given(TEXTS)
def test_users_text_stays_text(text):
    cells = Cell(text, "pass", ""), Cell(text, "crash", text, text, surprise=True)
    before, after = (run(stack(f"s{text}", cell, packages={"torch": text})) for cell in cells)
    digest = Digest([after], [compare(before, after)])
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown.summary(digest))
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} <= {
        "text",
        "code_inline",
        "softbreak",
        "strong_open",
        "strong_close",
    }
    assert not re.search("[Z@<]", "".join(span.content for span in spans if span.type == "text"))
    assert [block.type for block in blocks].count("td_open") == 4
    [failure] = ElementTree.fromstring("".join(junit.pieces(digest))).iter("failure")
    assert not text.isprintable() or failure.get("message") == f"crash: {text}"
    for name, picture in badges.badges(digest).items():
        assert re.fullmatch(r"badges/[a-z0-9._-]+\.svg", name)
        assert ElementTree.fromstring(picture).tag.endswith("svg")


@pytest.mark.parametrize(
    ("made", "standing"),
    [
        (with_cells(*passing(1), Cell("name-gone", "known failure", "")), "healthy"),
        (with_cells(*passing(1), Cell("x", "not run", "")), "healthy"),
        (with_cells(*passing(1), Cell("x", "hang", "", surprise=True, accepted="why")), "healthy"),
        (with_cells(*passing(1), Cell("name-gone", "known failure", ""), required=True), "broken"),
        (with_cells(*passing(1), Cell("install", "known failure", "")), "broken"),
        (with_cells(*passing(1), Cell("install", "known failure", "", accepted="why")), "broken"),
        (with_cells(*passing(1), Cell("x", "blocked", "", accepted="why")), "broken"),
        (with_cells(*passing(1), Cell("x", "other failure", "", accepted="why")), "broken"),
        (with_cells(*passing(1), Cell("x", "blocked", "", blocked_by="y")), "broken"),
        (with_cells(*passing(1), Cell("x", "crash", "", surprise=True)), "broken"),
        (with_cells(problem=Problem("uninstallable", "conflict")), "broken"),
        (with_cells(*passing(1), Cell("x", "not run", "", lost=True)), "unknown"),
        (with_cells(*passing(1), Cell("x", "flaky", "")), "unknown"),
        (with_cells(*passing(1), Cell("x", "error", "")), "unknown"),
        (with_cells(Cell("name-gone", "pass", "")), "unknown"),
        (with_cells(Cell("x", "not run", "")), "unknown"),
        (with_cells(*passing(1), Cell("project-setup", "not run", "")), "unknown"),
        (with_cells(), "unknown"),
    ],
)
def test_only_what_was_measured_is_green_in_any_export(made, standing):
    digest = Digest([made])
    assert digest.health[0].state == standing
    assert digest.to_pin == (0 if standing == "healthy" else None)
    green = {name for name, picture in badges.badges(digest).items() if "#1a7f37" in picture}
    assert ("badges/stack-s.svg" in green) == (standing == "healthy")
    assert ("badges/status.svg" in green) == (exit_code(made) == 0)
    suites = ElementTree.fromstring("".join(junit.pieces(digest)))
    failures, errors = (len(list(suites.iter(tag))) for tag in ("failure", "error"))
    assert (3 if errors else min(failures, 1)) == exit_code(made)
    assert sum(int(suite.get("failures")) for suite in suites) == failures
    bare = [test.get("name") for test in suites.iter("testcase") if not len(test)]
    assert bare == [cell.id for cell in made.stacks[0].cases if cell.verdict == "pass"]


@pytest.mark.parametrize("verdict", ["pass", "not run"])
def test_healthy_says_when_no_gpu_case_ran(verdict):
    made = with_cells(*passing(1), Cell("on-gpu", verdict, ""))
    made.cases.append(Row("on-gpu", gpus=1))
    drawn = badges.badges(Digest([made]))
    texts = drawn["badges/pin.svg"], drawn["badges/stack-s.svg"], markdown.summary(Digest([made]))
    assert {"healthy on CPU" in text for text in texts} == {verdict == "not run"}


def test_a_later_run_leaves_no_export_of_ours_and_every_file_of_anothers(tmp_path):
    def files():
        return {file.name for file in tmp_path.rglob("*.*")}

    report([night(1, "1.26")], tmp_path, tmp_path)
    assert {"junit.xml", "summary.md", "feed.json", "status.svg", "stack-today.svg"} < files()
    write_page([night(2, "2.0", "crash")], tmp_path)
    assert files() == {"index.html"}
    (tmp_path / "junit.xml").write_text('<testsuites name="pytest tests"/>')
    write_page([night(3, "2.0")], tmp_path)
    assert files() == {"index.html", "junit.xml"}
    publish(night(3, "2.0"), tmp_path / "site")
    assert not (tmp_path / "site/junit.xml").exists()


def test_the_stack_to_pin_is_the_newest_real_one():
    def held(name, torch, **more):
        return stack(name, *passing(1), python="3.12", packages={"torch": torch}, **more)

    made = run(held("old", "2.9.1"), held("new", "2.10.0"), held("fake", "2.11.0", stand_in="x"))
    assert "## Newest healthy stack: `new`" in markdown.summary(Digest([made]))
    assert '<testsuite name="fake (stand-in)"' in "".join(junit.pieces(Digest([made])))


def test_markdown_fits_githubs_limits_and_says_what_it_left_out():
    def many(verdict):
        cells = [
            Cell(f"case-{n}", verdict, "🙂" * 300, surprise=verdict != "pass") for n in range(2)
        ]
        return run(*(stack(f"{n}" + "🙂" * 300, *cells) for n in range(600)))

    found = compare(many("pass"), many("crash"))
    summary = markdown.summary(Digest([many("crash")], [found]))
    assert len(summary.encode()) < 1 << 20
    assert len(markdown.difference(found)) < 65_536
    assert "## To act on: 1200" in summary
    assert len(re.findall(r"^And \d+ more\.$", summary, re.M)) == 3


def test_a_merged_run_tells_of_disputes_and_missing_shards(tmp_path):
    publish(merged(), tmp_path)
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert re.search(r"`both`: `b`: `crash on host 2 .*H100.*; pass on host 1", summary)
    assert "- `2/2`: `no run of it was given`: `half`" in summary
    feed = json.loads((tmp_path / "feed.json").read_text())
    assert [(s["standing"], len(s["hosts"])) for s in feed["stacks"]] == [
        ("broken", 2),
        ("unknown", 1),
    ]


def test_a_badge_goes_with_its_stack_and_no_other_file_does(tmp_path):
    publish(run(*(stack(name, *passing(1)) for name in ("a", "A", "../a"))), tmp_path)
    assert len(list(tmp_path.glob("badges/stack-*"))) == 3
    (tmp_path / "badges/mine.svg").touch()
    publish(run(stack("b", *passing(1))), tmp_path)
    left = {file.stem for file in tmp_path.glob("badges/*")}
    assert left == {"status", "pin", "stack-b", "mine"}


def test_the_manuals_commands_run_and_it_names_every_key_of_the_feed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_run(night(1, "1.26"), tmp_path / "reports")
    assert main(["publish", "--out", "site"]) == 0
    latest = night(2, "2.0", "crash")
    latest.cases, latest.failures = [Row("b", failure="install")], FAILURES
    save_run(latest, tmp_path / "reports")
    commands = manual.commands("publishing.md")
    assert [main(command) for command in commands] == [0, 1, 1, 0]
    feed = json.loads((tmp_path / "site/feed.json").read_text())
    changes = feed["changes"]
    parts = feed, changes, *(feed[key][0] for key in ("stacks", "failures", "concerns"))
    keys = {key for part in (*parts, changes["changes"][0], changes["moves"][0]) for key in part}
    assert keys - set(re.findall(r"`(\w+)(?:\[\])?`", MANUAL)) == set()
