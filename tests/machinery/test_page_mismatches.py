"""The published page, in a real browser, on packages that were built for another torch."""

# ruff: noqa: F811

import pytest
from playwright.sync_api import expect

from browsing import go, page, tab  # noqa: F401
from test_page_advice import file, site  # noqa: F401

pytestmark = pytest.mark.xdist_group("page-advice")


def test_a_wrong_pair_is_broken_and_the_right_one_is_not(site):
    nms = site.get_by_role("link", name="operator torchvision::nms does not exist").last
    for torch, torchvision in (("2.4.1", "0.18.1"), ("2.6.0", "0.22.0")):
        go(site, f"#mine?torch={torch}&torchvision={torchvision}")
        expect(site.locator(".outcome")).to_contain_text("This stack cannot be installed")
        expect(nms).to_be_visible()
        nearest = site.get_by_role("region", name="The smallest change that works")
        expect(nearest).to_contain_text("torch==")
        expect(nearest).not_to_contain_text("mismatched")
    held = site.evaluate("({...heldBy(columnsByKey.get('torch2.7-detectron2'))})")
    rebuilt = [(held["torch"], held["torchvision"]), ("2.6.0", "0.22.0a0")]
    for torch, torchvision in [("2.4.1", "0.19.0"), ("2.15.0", "0.29.2"), *rebuilt]:
        go(site, f"#mine?torch={torch}&torchvision={torchvision}")
        expect(site.locator(".outcome")).not_to_contain_text("is broken")
        expect(nms).to_be_hidden()


def test_a_no_deps_stack_is_labelled_and_its_failure_counts_as_measured(site):
    assert site.evaluate("evidenceOf(failures.get('torchvision-nms-missing'))") == "measured"
    go(site, "#failure?id=torchvision-nms-missing")
    expect(site.get_by_text("a torchvision built for another torch").first).to_be_visible()
    site.evaluate("showStack(columnsByKey.get('torch2.4-mismatched'))")
    dialog = site.get_by_role("dialog")
    expect(dialog).to_contain_text("no-deps: torchaudio, torchtext, torchvision.")
    expect(dialog.get_by_role("button", name="Copy")).to_have_count(0)
