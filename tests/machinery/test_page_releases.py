"""The page's notes on what each release breaks, and the feed beside it."""

# ruff: noqa: F811

import feedparser
from playwright.sync_api import expect

from browsing import go, page, tab  # noqa: F401
from made_up import passing, run, stack
from test_release_notes import with_markup
from torchmatrix.catalogue import bundled
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.report.publish import report
from torchmatrix.results.release_notes import read_notes, save_notes


def test_the_feed_links_to_each_releases_notes(page, tmp_path, monkeypatch):
    for notes in (*read_notes(bundled.NOTES), with_markup()):
        save_notes(notes, tmp_path / "notes")
    monkeypatch.setattr(bundled, "NOTES", tmp_path / "notes")
    out = tmp_path / "out"
    file = report([bundled_knowledge().run], tmp_path, out)
    assert file.stat().st_size < 5_000_000
    entries = feedparser.parse((out / "releases.atom").read_bytes()).entries
    page.goto(f"{file.as_uri()}#releases")
    page.set_viewport_size({"width": 390, "height": 844})
    for entry in entries:
        go(page, entry.link.removeprefix("index.html"))
        expect(page.get_by_role("heading", level=1)).to_have_text(entry.title)
        expect(page.get_by_role("region", name="What was checked")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("link", name="All releases").click()
    page.get_by_role("link", name="peft 0.3.0 breaks").click()
    expect(page.get_by_role("region", name="Packages that break")).to_contain_text("<img src=x>")
    go(page, "#releases?release=torch+2.16.0")
    expect(page.get_by_role("main")).to_contain_text("fvcore/nn/focal_loss.py:52")
    go(page, "#releases?release=torch+0.1")
    expect(page.get_by_text("There are no notes for torch 0.1.")).to_be_visible()

    report([run(stack("own", *passing(1)))], tmp_path, out)
    assert not (out / "releases.atom").exists()
