"""The page of a project's run opens on its answer."""

from playwright.sync_api import expect

from browsing import page, tab, visit  # noqa: F401
from test_project_answer import TWO, run_of


def test_it_opens_on_the_range_and_recommends_no_pins(visit):  # noqa: F811
    run = run_of("1.12.1 fail", "2.1.2 pass", "2.15.0 absent", "2.16.0 pass")
    run.project.name = "<b>lib</b>"
    shown = visit(run)
    expect(shown.locator("h1")).to_have_text(
        "<b>lib</b> passes its tests on torch 2.1 and 2.16, and fails on 1.12"
    )
    expect(shown.get_by_role("region", name="range is false")).to_contain_text("torch>=2.1.2")
    expect(shown.get_by_role("region", name="What to pin")).to_have_count(0)
    tests = shown.get_by_role("region", name="Its tests")
    expect(tests.get_by_role("listitem").nth(2)).to_contain_text("not tested torch 2.15.0")
    tests.get_by_role("link", name=TWO).click()
    expect(shown.get_by_role("dialog")).to_contain_text("boom")


def test_its_table_goes_from_the_oldest_release_to_the_newest(visit):  # noqa: F811
    shown = visit(run_of("2.16.0 pass", "1.12.1 pass", "2.1.2 pass"))
    headers = shown.locator(".verdicts thead th + th")
    expect(headers).to_contain_text(["torch 1.12.1", "torch 2.1.2", "torch 2.16.0"])
