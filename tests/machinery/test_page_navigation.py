"""Getting around the page of the published map, in a real browser."""

# ruff: noqa: F811

import re

import pytest
from playwright.sync_api import expect

from browsing import go, page, tab  # noqa: F401
from test_page_advice import file, site  # noqa: F401

pytestmark = pytest.mark.xdist_group("page-advice")


def field(site, name):
    return site.locator(f"input[list=versions-{name}]")


def test_the_form_keeps_what_was_typed_and_a_link_keeps_what_was_not_read(site):
    go(site, "#mine")
    paste = site.get_by_label("Paste your pins")
    field(site, "python").fill("3.11")
    paste.fill("torch==2.8.0\nnumpy==2.0.0")
    expect(field(site, "numpy")).to_have_value("2.0.0")
    field(site, "torch").fill("2.7.1")
    paste.fill("torch==2.8.0\ntransformers>=99")
    expect(field(site, "numpy")).to_have_value("")
    for name in ("Failures", "My stack"):
        site.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(paste).to_have_value("torch==2.8.0\ntransformers>=99")
    site.reload()
    expect(field(site, "python")).to_have_value("3.11")
    expect(field(site, "torch")).to_have_value("2.7.1")
    expect(site.locator(".outcome")).to_contain_text("about transformers was not read")


def test_back_returns_to_the_same_place_and_a_closed_dialog_leaves_no_step(site):
    go(site, "#mine?torch=2.8.0")
    site.get_by_text("Not expected here").click()
    link = site.locator(".findings[open] a").last
    link.scroll_into_view_if_needed()
    site.wait_for_function("() => visit.scrolled.get(document.scrollingElement)[1] > 500")
    link.click()
    site.locator(".strip a").first.click()
    site.get_by_role("dialog").get_by_role("heading").first.get_by_role("link").click()
    expect(site).to_have_url(re.compile("stack="))
    site.keyboard.press("Escape")
    expect(site).to_have_url(re.compile(r"#failure\?id=[\w-]+$"))
    site.go_back()
    expect(site).to_have_url(re.compile("#mine"))
    expect(link).to_be_in_viewport()


def test_a_dialog_stays_open_for_a_drag_and_keeps_its_close_button_in_sight(site):
    go(site, "#failures?stack=torch2.8-today")
    dialog = site.get_by_role("dialog")
    dialog.locator("pre").last.hover()
    site.mouse.down()
    site.mouse.move(2, 2)
    site.mouse.up()
    dialog.evaluate("it => it.scrollTo(0, 9999)")
    expect(dialog.get_by_role("button", name="Close")).to_be_in_viewport()
    site.mouse.click(2, 2)
    expect(dialog).to_have_count(0)
    expect(site).to_have_url(re.compile("#failures$"))


def test_filters_find_what_is_meant(site):
    for query, expected in (("torch%3D2.1", r"2\.1\.\d"), ("torch+%3D%3D+2.4.1", r"2\.4\.1")):
        go(site, f"#table?cases=health-import-torch&stacks={query}")
        heads = site.locator("table").first.locator("thead th + th")
        titles = heads.evaluate_all("all => all.map(each => each.title)")
        assert titles
        assert all(re.search(f"^torch {expected}", it, re.M) for it in titles)
    go(site, "#failures?q=in-place")
    expect(
        site.get_by_role("link", name="buffer was modified by an inplace operation")
    ).to_be_visible()
    for view in ("failures?q=((", "table?cases=zzz", "table?stacks=zzz", "writers?cases=zzz"):
        go(site, f"#{view}")
        expect(site.get_by_text("Nothing matches").filter(visible=True).first).to_be_visible()


def test_on_a_phone_the_answer_comes_first_and_headers_stay(site):
    site.set_viewport_size({"width": 390, "height": 844})
    go(site, "#mine?torch=2.1.2&numpy=2.2.6")
    expect(site.locator(".outcome h2")).to_be_in_viewport(ratio=1)
    go(site, "#writers")
    expect(site.get_by_role("heading", level=2).first).to_contain_text("state dict")
    go(site, "#grid")
    site.evaluate("scrollTo(0, 700)")
    expect(site.locator("tbody tr").first).not_to_be_in_viewport()
    expect(site.locator("thead th").first).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize(
    ("text", "versions"),
    [
        ("torch 1.9.0, torchvision 0.10.0", {"torch": "1.9.0", "torchvision": "0.10.0"}),
        ("torch 2.1.0, cuda cu121", {"torch": "2.1.0", "cuda": "12.1"}),
        (
            "torch @ https://example.org/cu121/torch-2.1.0%2Bcu121-cp311-cp311-linux_x86_64.whl",
            {"torch": "2.1.0+cu121", "python": "3.11", "cuda": "12.1"},
        ),
        (
            "Libc version: glibc-2.35\nNvidia driver version: 570.86.10",
            {"glibc": "2.35", "driver": "570.86.10"},
        ),
    ],
)
def test_other_ways_to_write_versions_are_read(site, text, versions):
    assert site.evaluate("text => readPins(text, fieldNames()).versions", text) == versions
