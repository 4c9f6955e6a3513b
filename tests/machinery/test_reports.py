"""The page in a real browser, and stored runs."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from torchmatrix import bundled
from torchmatrix.runs.store import read_run, schema
from user import CHECKOUT, verdicts_of

MARKUP = "</pre><img src=x onerror=document.title=1>[red]{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("google-chrome")
        yield playwright.chromium.launch(executable_path=path)


def test_a_cell_opens_its_traceback_workaround_and_command(user, browser):
    assert user.type("report", bundled.PUBLISHED_RUN).code == 0
    page = browser.new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((user.folder / "reports" / "index.html").as_uri())
    row = page.locator("tr", has=page.get_by_text("jit-torch-function-variadic", exact=True))
    row.get_by_role("button", name="known failure").press("Enter")
    opened = page.get_by_role("dialog")
    for text in (
        "undefined value",
        "focal_loss.py",
        "Stand-in:",
        "inspect.unwrap",
        "torchmatrix run -s",
    ):
        expect(opened).to_contain_text(text)
    page.keyboard.press("Escape")
    expect(opened).to_have_count(0)
    row.get_by_role("button", name="blocked").click()
    opened.get_by_role("button", name="jit-script-removed").click()
    expect(page.get_by_role("dialog", name="jit-script-removed on current")).to_be_visible()
    assert len(requests) == 1


def test_users_text_stays_text(user, browser):
    user.stack(
        cases=f"""
        import pytest
        @pytest.mark.parametrize("x", [{MARKUP!r}])
        def test_a(x): raise OSError(x)
        """
    )
    answer = user.run()
    assert f"OSError: {MARKUP}" in answer.stderr
    assert "\x1b" not in answer.stderr
    page = browser.new_page()
    page.goto((user.folder / "reports" / "index.html").as_uri())
    page.get_by_role("button", name="other failure").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"OSError: {MARKUP}")
    expect(page.locator("img")).to_have_count(0)


def test_the_published_schema_is_current():
    assert (CHECKOUT / "docs/run.schema.json").read_text() == schema()


def test_the_published_run_shows_the_founding_failures_red_and_green():
    stacks = {
        s["name"]: verdicts_of(s) for s in json.loads(bundled.PUBLISHED_RUN.read_text())["stacks"]
    }
    for case in ("torchvision-new-empty-tensor", "ddp-buffer-inplace"):
        assert (stacks["torch1.7.1"][case], stacks["torch1.9.0"][case]) == ("pass", "known failure")
    jit = [
        stacks[name]["jit-torch-function-variadic"]
        for name in ("torch1.9.0", "torch1.9.0-stand-in")
    ]
    assert jit == ["pass", "known failure"]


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
    user.run()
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
    assert (answer.code, said in answer.stderr) == (2, True)
