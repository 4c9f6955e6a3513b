"""The page of made-up runs, in a real browser."""

# ruff: noqa: F811

from datetime import date
from typing import get_args

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from browsing import button_in, go, page, tab, visit  # noqa: F401
from made_up import merged, night, passing, run, stack, unfinished
from torchmatrix.report.publish import publish
from torchmatrix.results.model import Cell, KnownFailure, Row, Verdict

pytestmark = pytest.mark.xdist_group("page")

DATE = "2025-06-07T08:09:10Z"
MARKUP = "</script></pre><img src=x onerror=document.title=1>[red]{{7*7}}&#?"


def published(runs, out):
    return [publish(each, out) for each in runs][-1]


def test_a_cell_opens_its_traceback_workaround_and_command(visit):
    sources = ["https://example.org/1", "javascript:alert(1)"]
    failure = KnownFailure("gone", "Gone", "api", "x", "It was removed.", sources, move=["torch<2"])
    rows = [Row("gone[it's]", failure="gone"), Row("fix", "", "gone", "Unwrap it.", "None.")]
    cells = [
        Cell("gone[it's]", "known failure", "OSError: x", "in é.py", measured=DATE, forked=True),
        Cell("fix", "pass", ""),
        Cell("user", "blocked", "gone: x", blocked_by="gone[it's]"),
    ]
    one = stack("one", *cells, stand_in="sagemaker-debugger", packages={"numpy": "1.2"})
    page = visit(run(one, rows=rows, failures=[failure]))
    button_in(page, "user", "blocked").press("Enter")
    page.get_by_role("dialog").get_by_role("link", name="gone[it's]").click()
    opened = page.get_by_role("dialog", name="gone[it's] on one")
    expect(opened).to_contain_text("in é.py")
    said = opened.inner_text()
    for text in (
        *(
            "OSError: x",
            "Stand-in:",
            "It was removed.",
            "Versions that avoid it",
            "torch<2",
            "forked",
        ),
        *("Unwrap it. Cost: None. On this stack: ✓ pass", "measured 2025-06-07 08:09 UTC"),
        cells[0].repeat,
    ):
        assert text in said
    expect(opened.locator("a:not([href^='#'])")).to_have_text(sources[:1])
    opened.get_by_role("link", name="one", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("numpy==1.2")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(button_in(page, "user", "blocked")).to_be_focused()


def test_tab_enters_the_table_and_arrows_move_in_it(visit):
    page = visit(run(stack("a", *passing(3)), stack("b", *passing(3)[::2])))
    page.get_by_label("Filter stacks").focus()
    for key in ("Tab", "ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name="case-2 on b")).to_be_visible()


def test_many_stacks_are_paged_and_filtered_and_the_url_keeps_it(visit):
    page = visit(run(*(stack(f"s{number}x", *passing(40)) for number in range(100))))
    expect(page.locator("td")).to_have_count(80 * 40)
    page.get_by_label("Filter cases").fill("case-39, case 38")
    expect(page.locator("th[scope=row]")).to_have_text(["case-38", "case-39"])
    page.get_by_role("button", name="Next stacks").click()
    page.reload()
    expect(page.get_by_text("Showing stacks 81 to 100 of 100.")).to_be_visible()
    page.get_by_label("Filter stacks").fill("s7x")
    expect(page.get_by_text("The filter hides 99 of 100 stacks.")).to_be_visible()
    button_in(page, "case-39", "pass").click()
    expect(page.get_by_role("dialog", name="case-39 on s7x")).to_be_visible()
    page.reload()
    expect(page.get_by_role("dialog", name="case-39 on s7x")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator("td")).to_have_count(2)


def test_narrow_cells_differ_without_their_colour(visit):
    cells = [Cell("a", verdict, "") for verdict in get_args(Verdict)]
    cells += [Cell("a", "pass", "", surprise=True), Cell("a", "not run", "", lost=True)]
    page = visit(run(*(stack(f"s{n}", cell) for n, cell in enumerate(cells)), stack("without")))
    assert len(set(page.locator("td").all_inner_texts())) == len(cells) + 1
    expect(button_in(page, "a", "not run")).to_have_count(2)
    page.get_by_label("Rows").select_option("blocked")
    page.get_by_label("Filter stacks").fill("s0")
    expect(page.get_by_text("The filter hides 1 of 1 cases.")).to_be_visible()


def test_writers_have_a_table_of_their_own(visit):
    rows = [Row(f"load@{name}", writer=name) for name in ("old", "new")]
    old = stack("old", *passing(1), Cell("load@old", "pass", ""), Cell("load@new", "crash", "zip"))
    page = visit(run(old, stack("new", *(Cell(row.id, "pass", "") for row in rows)), rows=rows))
    main, crossed = (page.get_by_role("table", name=n) for n in ("against cases", "of load"))
    expect(main.locator("th[scope=row]")).to_have_text(["case-0"])
    expect(crossed.locator("th[scope=row]")).to_have_text(["old", "new"])
    crossed.get_by_role("button", name="crash").click()
    expect(page.get_by_role("dialog", name="load@new on old")).to_contain_text(
        "the file that new wrote"
    )


def test_breakage_is_grouped_and_a_published_traceback_names_its_stack(visit):
    made = run(
        *(
            stack(name, Cell("a", "other failure", f"size {size}", f"frames of {name}"))
            for name, size in (("first", 1), ("second", 2), ("third", 2))
        )
    )
    page = visit(made, write=published)
    section = page.get_by_role("region", name="not in the catalogue")
    expect(section).to_contain_text("1 case on 3 stacks: size <n>")
    section.get_by_role("link", name="third").click()
    expect(page.get_by_role("dialog")).to_contain_text("This traceback is from second")
    expect(page.get_by_role("dialog")).to_contain_text("frames of second")


def test_a_stack_that_did_not_end_is_an_error_in_every_row(visit):
    page = visit(run(stack("a", *passing(2))), run(unfinished("b").result))
    expect(page.get_by_text("To act on: 1")).to_be_visible()
    expect(page.get_by_role("button", name="error")).to_have_count(2)


def test_a_url_for_what_the_run_lacks_says_so(visit):
    page = visit(run(stack("a", *passing(1))), at="#table?cell=gone&on=a&show=constructor&row=9")
    expect(page.get_by_role("dialog")).to_contain_text("That is not a pass")
    expect(page.locator("td")).to_have_count(1)


def test_history_says_what_turned_and_which_package_moved_with_it(visit):
    page = visit(
        night(1, "1.26", "crash"), night(2, "1.26"), night(3, "2.0", "hang"), write=published
    )
    changed = page.get_by_role("region", name="What changed")
    for said in ("Since 2026-01-02", "1 turned red", "pass → hang", "numpy 1.26 → 2.0"):
        expect(changed).to_contain_text(said)
    expect(page.get_by_role("region", name="What to pin")).to_contain_text("none to recommend")
    changed.get_by_role("link", name="today").click()
    expect(page.get_by_role("dialog", name="b on today")).to_be_visible()
    go(page, "#history?run=night-002")
    expect(page.locator(".entry[open]")).to_contain_text("crash → pass")


@pytest.mark.parametrize(("age", "alerts"), [(1, 0), (5, 1)])
def test_a_nightly_page_says_that_it_is_stale_after_three_days(visit, age, alerts):
    last = (date.today() - date(2025, 12, 31)).days - age
    nights = [night(day, "2.0") for day in range(last - 3, last + 1)]
    page = visit(*nights, write=published, at="#table")
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    expect(page.get_by_role("alert").filter(has_text="Stale")).to_have_count(alerts)


def test_hosts_that_disagree_are_both_shown_and_a_missing_shard_is_said(visit):
    page = visit(merged())
    expect(page.get_by_text("1 shard never arrived")).to_be_visible()
    expect(page.get_by_text("2/2: no run of it was given. Its stacks: half")).to_be_visible()
    button_in(page, "b", "crash, disputed").click()
    sides = page.get_by_role("dialog").get_by_role("listitem")
    expect(sides).to_contain_text(["crash on host 2 (Linux", "pass on host 1 (Linux"])
    expect(sides.first).to_contain_text("H100")


def test_names_stay_text_in_every_view(visit):
    failure = KnownFailure(MARKUP, MARKUP, MARKUP, "img", MARKUP, [MARKUP], [], [MARKUP], [MARKUP])
    packages = {"torch": "2.1", "transformers": "4.1", "__proto__": MARKUP}
    red = stack(MARKUP, Cell(MARKUP, "known failure", MARKUP, MARKUP), packages=packages)
    green = replace(red, cases=[Cell(MARKUP, "pass", "")], packages=packages | {"__proto__": "1"})
    runs = [
        run(each, rows=[Row(MARKUP, MARKUP, MARKUP)], failures=[failure]) for each in (green, red)
    ]
    page = visit(*runs, write=published)
    for view in ("#mine?torch=2.1", "#failures", "#grid?pair=2.1+4.1", "#history", "#table"):
        go(page, view)
        assert MARKUP in page.inner_text("body"), view
        assert page.locator("img").count() == 0, view
    page.get_by_role("button", name="known failure").click()
    page.get_by_role("dialog").get_by_role("link").nth(1).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)


def test_a_real_run_keeps_text_as_text_and_is_compared_with_the_last(user, page):
    cases = f"""
        import pytest
        @pytest.mark.parametrize("x", [{MARKUP!r}])
        def test_a(x): raise OSError(x)
        """
    user.stack(cases=cases.replace("raise ", ""))
    user.run()
    user.stack(cases=cases)
    answer = user.run()
    assert f"OSError: {MARKUP}" in answer.stderr
    assert "\x1b" not in answer.stderr
    page.goto((user.folder / "reports" / "index.html").as_uri())
    expect(page.get_by_role("region", name="What changed")).to_contain_text("1 turned red")
    page.get_by_role("button", name="other failure").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"OSError: {MARKUP}")
    expect(page.locator("img")).to_have_count(0)
