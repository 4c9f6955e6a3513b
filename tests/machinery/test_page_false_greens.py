"""The page of the published map, in a real browser: it never reassures wrongly."""

# ruff: noqa: F811

import json
import random
import re
from dataclasses import asdict

import pytest
from playwright.sync_api import expect

from browsing import go, page, tab  # noqa: F401
from test_page_advice import file, site  # noqa: F401
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.releases import builds
from torchmatrix.releases.builds.model import PACKAGES

pytestmark = pytest.mark.xdist_group("page-advice")

# The whole list of each healthy stack, and the lists that a visitor with fewer packages gets.
OFFERS = """() => realColumns.filter(column => column.standing === "healthy").flatMap(column =>
    [undefined, ...[{}, {transformers: "1"}].map(given => pinsFor(column, given, []))]
        .map(names => [column.name, pinsInWords(column, names)]))"""


def test_a_stack_that_cannot_work_is_red(site):
    for query, said in {
        "torch=2.9.1&torchvision=0.20.1": "torchvision 0.20.1 needs torch==2.5.1, not 2.9.1",
        "torch=2.4.1&torchvision=0.19.0": "cannot be installed",
        "torch=2.8.0&python=3.8": "torch 2.8.0 needs python>=3.9.0, not 3.8",
        "torch=2.5.0&gpu=12.0": "has no kernels for compute capability 12.0",
        "torch=2.7.0&gpu=12.0": "The build for CUDA 12.8 of the same torch would do",
        "torch=2.9.0&driver=470": "needs driver 525.60.13 or later",
        "torch=2.4.1&transformers=4.52.4": "broken for transformers",
        "torch=2.4.1&transformers=4.52.4&python=3.11": "broken for transformers",
        "torch=2.16.0&fvcore=0.1.5": "broken for fvcore",
    }.items():
        go(site, f"#mine?{query}")
        expect(site.locator(".outcome.bad")).to_contain_text(said)


def test_what_is_not_known_to_work_is_in_doubt(site):
    for query, said in {
        "torch=2.4.7": "torch 2.4.7 is not a release",
        "torch=2.8.0&cuda=cu118": "only for CUDA 12.6",
        "torch=2.7.1&torchvision=0.24.0": "Only conda-forge's builds",
    }.items():
        go(site, f"#mine?{query}")
        expect(site.locator(".outcome.unsure")).to_contain_text(said)
    # It was measured broken on Python 3.13, and another Python is no reason to think that it works.
    go(site, "#mine?torch=2.8.0&detectron2=0.6&python=3.10")
    expect(site.locator(".outcome")).not_to_contain_text("No known failure is expected")


def test_the_page_and_the_index_find_the_same_conflicts(site):
    chance, stacks = random.Random(0), []
    for _ in range(600):
        names = {"torch", *chance.sample(PACKAGES, 5)}
        stack = {name: chance.choice(builds.releases_of(name)).version for name in sorted(names)}
        stack |= chance.choice([{}, {"python": f"3.{chance.randint(6, 16)}"}])
        stacks.append(stack | chance.choice([{}, {}, {"cuda": "11.8"}, {"cuda": "12.8"}]))
    theirs = site.evaluate("all => JSON.stringify(all.map(conflictsAmong))", stacks)
    for stack, found in zip(stacks, json.loads(theirs), strict=True):
        ours = list(map(asdict, builds.conflicts(stack)))
        assert sorted(found, key=str) == sorted(ours, key=str), stack


def test_a_failure_is_shown_in_all_its_forms_and_ranges(site):
    go(site, "#grid?failure=ddp-buffer-inplace")
    expect(site.get_by_label("torch 2.8, transformers 5.27: fails")).to_be_visible()
    go(site, "#failures?q=ddp-buffer")
    expect(site.locator(".failure")).to_contain_text("BatchNorm on gloo")
    go(site, "#failure?id=compile-python-too-new")
    expect(site.get_by_text("With python 3.12, it was fixed in torch 2.4.0")).to_be_visible()
    go(site, "#failure?id=transformers-disables-old-torch")
    expect(site.get_by_role("main")).not_to_contain_text("Began after transformers 4.52.4")
    script = "[...failures.values()].flatMap(it => stripsOf(it.plain)).flatMap(it => it.turns)"
    turns = site.evaluate(script)
    assert len(turns) > 100
    assert [it for it in turns if it["name"] == "torch" and "post" in str(it)] == []


def test_the_nearest_stack_says_what_it_leaves_and_the_workarounds_are_shown(site):
    go(site, "#mine?torch=2.5.0&gpu=12.0")
    nearest = site.get_by_role("region", name="Nearest working stack")
    expect(nearest).to_contain_text(re.compile(r"fix none of the \d+ failures"))
    given = {"torch": "1.9.0", "transformers": "4.8.2"}
    assert site.evaluate("it => heldBy(nearestWorkingStack(it, [])).torch", given) == "1.9.1"
    go(site, "#mine?torch=1.9.0&transformers=4.8.2")
    expect(site.get_by_text("Tested workaround: BatchNorm: pass broadcast_buffers")).to_be_visible()
    for torch in ("2.1.2", "2.7.1"):
        go(site, f"#mine?torch={torch}&python=3.10&numpy=1.26.4&avoid=ddp-buffer-inplace")
        expect(nearest.locator("pre")).not_to_contain_text(re.compile("detectron2|fvcore|conda"))
    go(site, "#mine?torch=2.1.2&detectron2=0.6")
    expect(site.get_by_role("status")).to_contain_text("measured with conda-forge's builds")
    go(site, "#mine?torch=2.2.2&detectron2=0.6")
    expect(nearest).to_contain_text(re.compile(r"conda create .* pytorch=2[.\d]+=cpu_\w+ "))


def test_each_conda_command_is_part_of_what_conda_resolved(site):
    """tests/real/test_page_offers.py resolves the lists for pip."""
    locks = {stack.name: stack.lock for stack in bundled_knowledge().run.stacks}
    commands = [each for each in site.evaluate(OFFERS) if each[1].startswith("conda")]
    assert commands
    for name, text in commands:
        specs = re.findall(r"([\w-]+)=([\d.]+)(?:=(\w+))?(?= |$)", text, re.M)
        pins = re.findall(r"([\w-]+)==(\S+)", text)
        assert len(specs) > 3, name
        assert {*pins} <= {(each.name, each.version) for each in locks[name].packages}, name
        for spec in ("-".join(filter(None, each)) for each in specs):
            assert any(f"/{spec}" in each.file for each in locks[name].conda), (name, spec)


def test_every_square_offers_releases_that_are_on_pypi_and_have_no_conflict(site):
    script = """JSON.stringify(gridCells.filter(it => ["works", "partly"].includes(it.status))
        .map(it => it.pins))"""
    offered = json.loads(site.evaluate(script))
    assert len(offered) > 1000
    for pins in offered:
        assert all(builds.release(*it) for it in pins.items() if it[0] in TORCH_FAMILY), pins
        assert builds.conflicts(pins) == [], pins


def test_a_package_that_is_tied_to_torch_shows_the_release_that_goes_with_it(site):
    go(site, "#packages")
    expect(site.locator("[title^='torchvision, torch 2.3: ']")).to_have_text("✓")
    expect(site.locator(".closed [title^='xformers, torch 2.3']")).to_have_count(0)


def test_no_offered_list_has_a_conflict_or_is_doubted_when_pasted(site):
    offers = [text for _, text in site.evaluate(OFFERS) if not text.startswith("conda")]
    assert len(offers) > 50
    for text in offers:
        pins = dict(re.findall(r"^(.+)==(.+)", text, re.M))
        assert builds.conflicts(pins | {"python": re.search(r"3\.\d+", text)[0]}) == []
    script = """all => all.map(said =>
        outcomeOf(assess({...readPins(said, fieldNames()).versions, glibc: "2.36"})).title)"""
    assert [it for it in site.evaluate(script, offers) if "Cannot" in it or "broken" in it] == []


def test_a_stack_is_broken_only_for_those_whom_it_fails(site):
    go(site, "#table?stack=torch2.16-released")
    expect(site.get_by_role("dialog")).to_contain_text("broken for fvcore")
    go(site, "#mine?torch=2.16.0")
    expect(site.locator(".outcome")).to_contain_text("No known failure is expected")
    expect(site.get_by_role("region", name="Nearest working stack")).to_have_count(0)


def test_each_label_matches_its_evidence(site):
    script = """versions => assess(versions).fails.map(each =>
        [evidenceFor(each, versions)[0].textContent, reproductionsOf(each.form).length > 0])"""
    found = site.evaluate(script, {"torch": "2.2.0", "transformers": "4.38.0", "numpy": "1.26.0"})
    assert ["measured elsewhere", True] in found
    assert ["reported", True] not in found
    reasons = site.evaluate("cells.filter(c => c?.expectedToFail).map(c => c.message)")
    assert any("needs a GPU" in it for it in reasons)
    assert [it for it in reasons if re.fullmatch(r"\w+ is not installed|needs torch.*", it)] == []
    go(site, "#table?cases=deterministic-index-put")
    expect(site.get_by_role("rowheader", name="put[cpu]")).to_contain_text("control")
    go(site, "#failure?id=deterministic-index-put")
    expect(site.locator("main .strip .good")).to_have_count(0)
