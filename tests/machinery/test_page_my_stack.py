"""My stack on the page of the published map: pins as people have them, and the way out."""

# ruff: noqa: F811

import random
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browsing import go, page, tab  # noqa: F401
from test_page_advice import file, site  # noqa: F401
from torchmatrix.evidence.compatibility import bundled_judge
from torchmatrix.evidence.pin_lookup import look_up_pins
from torchmatrix.matrix.pins import parse_pin
from torchmatrix.releases import builds
from torchmatrix.versions import minor

pytestmark = pytest.mark.xdist_group("page-advice")

CONDA = "https://example.org/linux-64/{}.tar.bz2"


def test_the_page_and_lookup_take_the_same_releases_and_give_the_same_ways_out(site):
    chance, with_a_way = random.Random(0), 0
    script = """typed => [settled(typed), workingAlternatives(settled(typed))
        .map(way => commandFor(way.pins, way.extraPins))]"""
    for _ in range(30):
        torch = chance.choice(builds.releases_of("torch"))
        other = chance.choice(["transformers", "transformers", "torchvision"])
        later = [it for it in builds.releases_of(other) if it.date >= torch.date]
        version = chance.choice(later or builds.releases_of(other)).version
        typed = {
            "torch": chance.choice([torch.version, minor(torch.version)]),
            other: chance.choice([version, minor(version), f"<={version}"]),
        }
        ours = look_up_pins(
            {n: parse_pin(n, it, Path()) for n, it in typed.items()}, bundled_judge()
        )
        versions, commands = site.evaluate(script, typed)
        assert versions == ours.asked, typed
        if ours.status != "unknown":
            assert commands == [each.install for each in ours.nearest], typed
            with_a_way += bool(commands)
    assert with_a_way > 5


def test_a_minor_release_is_not_taken_for_its_first_patch_unless_pip_would(site):
    go(site, "#mine?torch=2.4&torchvision=0.19.1")
    expect(site.locator(".outcome")).to_contain_text("your pins allow: torch 2.4.1")
    expect(site.locator(".outcome.bad")).to_have_count(0)
    site.get_by_label("Paste your pins").fill("torch==2.4\ntorchvision==0.19.1")
    expect(site.locator(".outcome.bad")).to_contain_text("needs torch==2.4.1, not 2.4.0")


def test_requirements_with_ranges_are_judged_as_pip_would_install_them(site):
    go(site, "#mine")
    paste, outcome = site.get_by_label("Paste your pins"), site.locator(".outcome")
    paste.fill("torch==2.1.2\nnumpy<2\ntransformers")
    expect(outcome).to_contain_text("broken for transformers")
    expect(outcome).to_contain_text("numpy 1.26.4")
    site.reload()
    way_out = site.get_by_role("region", name="The smallest change that works")
    expect(way_out.locator("pre").first).to_contain_text("torch==2.1.2 transformers==4.")
    way_out.get_by_role("link", name="Check it").first.click()
    expect(outcome).to_contain_text("passed every check")


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("pip install -U pip setuptools torch~=2.8.0", {"torch": "~=2.8.0"}),
        ('python = "3.11.*"\n- pytorch=2.1', {"python": "3.11", "torch": "==2.1.*"}),
        ('[[package]]\nname = "torch"\nversion = "2.1.2"\nx = ["pip"]', {"torch": "2.1.2"}),
        ("- name: pytorch\n  version: 2.3.1", {"torch": "2.3.1"}),
        (
            CONDA.format("pytorch-1.9.0-py3.9_cuda11.1_cudnn8.0.5_0"),
            {"torch": "1.9.0", "python": "3.9", "cuda": "11.1"},
        ),
    ],
)
def test_these_are_read_with_nothing_left_over(site, text, read):
    found = site.evaluate("text => readPins(text, fieldNames(), canSettle)", text)
    assert (found["versions"] | found["ranges"], found["unread"]) == (read, [])


def test_a_red_answer_gives_its_cause_and_no_pass(site):
    for query, said in {
        "torch=2.1.2&numpy=2.2.6": "Numpy is not available",
        "torch=2.5.1&torchtext=0.18.0": "undefined symbol",
        "torch=2.8.0&flash-attn=2.8.3&gpu=7.0": "flash-attn 2.8.3 has kernels only for sm_80",
    }.items():
        go(site, f"#mine?{query}")
        expect(site.locator(".outcome.bad")).to_contain_text(said)
        expect(site.locator(".outcome")).not_to_contain_text("passed")
    site.get_by_role("link", name="What to install instead").click()
    expect(site.get_by_label("flash-attn")).to_be_checked()


def test_what_is_not_known_to_fail_is_not_red_and_says_what_decides(site):
    for query, said in {
        # The map has this pair only beside numpy 2.
        "torch=2.0.1&transformers=4.30.2&python=3.10": "numpy<2 avoids: Numpy is not available",
        "torch=1.1.0&python=3.6": "older than any measured",
        "torch=2.5.1%2Brocm6.2": "no rocm build was measured",
    }.items():
        go(site, f"#mine?{query}")
        expect(site.locator(".outcome.unsure")).to_contain_text(said)


def test_a_pair_that_works_is_not_told_to_move(site):
    go(site, "#mine?torch=2.4.1&transformers=4.46.3")
    expect(site.locator(".outcome")).to_contain_text("passed every check")
    expect(site.get_by_role("region", name=re.compile("Nearest|smallest"))).to_have_count(0)
