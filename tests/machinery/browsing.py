"""Fixtures that open pages in Chromium. Each module that imports them shares one tab."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from torchmatrix.report.html import write_page


@pytest.fixture(scope="module")
def tab():
    expect.set_options(timeout=60_000)  # A busy machine is no failure.
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        tab = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        tab.set_default_timeout(120_000)
        yield tab


@pytest.fixture
def page(tab):
    """It must fetch nothing but itself, and raise nothing."""
    requests, complaints = [], []
    listeners = {
        "request": lambda request: requests.append(request.url.partition("#")[0]),
        "pageerror": lambda error: complaints.append(error),
        "console": lambda message: complaints.append(message.text),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert [url for url in requests if not url.endswith("/index.html")] == []
    assert complaints == []


@pytest.fixture
def visit(page, tmp_path):
    def visit(*runs, at="", write=write_page):
        page.goto(write(runs, tmp_path).as_uri() + at)
        return page

    return visit


def button_in(page, case_id, name):
    row = page.get_by_role("row").filter(has=page.get_by_text(case_id, exact=True))
    return row.get_by_role("button", name=name)


def go(page, fragment):
    """Returns once the page has drawn it."""
    page.evaluate(
        """to => new Promise(drawn => {
            addEventListener("hashchange", () => drawn(), {once: true});
            location.hash = to;
        })""",
        fragment,
    )
