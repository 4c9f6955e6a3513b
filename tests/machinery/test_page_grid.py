"""The map's page with a made-up grid, in a real browser: its squares, and what to install."""

# ruff: noqa: F811

import json
import random
import re

import pytest
from playwright.sync_api import expect

from browsing import go, page, tab  # noqa: F401
from made_up_grid import MARKUP, UNMEASURED, made_up_grid
from torchmatrix.evidence.compatibility import Judge
from torchmatrix.evidence.conflicting_demands import clash_among
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.evidence.stack_choice import Chooser, Demands
from torchmatrix.releases import builds
from torchmatrix.releases.builds.gpus import capability_of, generations
from torchmatrix.report import page_data
from torchmatrix.report.html import write_page

pytestmark = pytest.mark.xdist_group("page-grid")


@pytest.fixture(scope="module")
def judge():
    return Judge(made_up_grid(), bundled_knowledge())


@pytest.fixture(scope="module")
def file(tmp_path_factory, judge):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page_data, "bundled_grid", made_up_grid)
        patch.setattr(page_data, "bundled_judge", lambda: judge)
        return write_page([bundled_knowledge().run], tmp_path_factory.mktemp("grid"))


@pytest.fixture
def site(page, file):
    page.goto(f"{file.as_uri()}#history")
    return page


def test_a_square_gives_its_cause_and_the_pins_to_copy(site):
    go(site, "#grid")
    dialog = site.get_by_role("dialog")
    for label, said in {
        "2.1, transformers 4.36: works with an extra pin": [
            'pip install torch==2.1.2 transformers==4.36.2 "numpy<2"'
        ],
        "2.4, transformers 4.52: broken": ["save_pretrained", "transformers==4.51.3"],
        "2.5, transformers 4.53: partly": ["Fails llama", MARKUP],
        "2.8, transformers 4.56: works, but not on every patch": ["OSError: a patch"],
        f"{UNMEASURED}, transformers 4.40: not measured": ["That is not a pass"],
    }.items():
        site.locator(f"[title='torch {label}']").click()
        for words in said:
            expect(dialog).to_contain_text(words)
        assert site.locator("img").count() == 0
        site.keyboard.press("Escape")
        expect(site).to_have_url(re.compile("#grid$"))
    expect(site.locator(f"td:not(.blank) [title^='torch {UNMEASURED},']")).to_have_count(0)


def test_the_packages_have_a_table_with_detectron2_in_it(site):
    go(site, "#packages")
    for label in (
        f"detectron2, torch {UNMEASURED}: not measured",
        "deepspeed, torch 2.8: not run",
    ):
        expect(site.locator(f"[title='{label}']")).to_be_visible()
    expect(site.get_by_role("table", name="against transformers")).to_contain_text("peft")
    expect(site.get_by_role("rowheader", name="kornia 0.8.1")).to_be_visible()
    site.locator(".good [title^='detectron2, ']").first.click()
    expect(site.get_by_role("dialog")).to_contain_text("--no-build-isolation git+https://")


def test_my_stack_goes_by_the_grid(site):
    for query, said in {
        "torch=2.8.0&transformers=4.56.0": "broken for transformers.*OSError: a patch",
        "torch=2.8.0&transformers=4.56.2": "expected to break it as installed\\..*every check",
        "torch=2.5.1&transformers=4.53.3": "works only in part.*failed llama",
        "torch=2.1.2&transformers=4.36.2": "add at least numpy<2",
        "torch=2.3.1&transformers=4.44.0&numpy=1.26.4": "was not measured",
    }.items():
        go(site, f"#mine?{query}")
        expect(site.locator(".outcome")).to_contain_text(re.compile(said))


def test_the_page_and_lookup_judge_alike(site, judge):
    chance, stacks = random.Random(0), [{"torch": "2.5.1", "xformers": "0.0.28.post3"}]
    for _ in range(400):
        torch = chance.choice(builds.releases_of("torch"))
        stack = {"torch": torch.version}
        for name in chance.sample(["transformers", "numpy", "torchvision", "peft", "timm"], 2):
            near = [it for it in builds.releases_of(name) if it.date >= torch.date][:30]
            stack[name] = chance.choice(near or builds.releases_of(name)[-1:]).version
        if "peft" in stack:
            stack["peft"] = judge.measured("peft")[-1]
            stack["transformers"] = chance.choice(judge.measured("transformers")[-14:])
        stacks.append(stack | chance.choice([{}, {}, {"python": "3.10"}]))
    script = """all => JSON.stringify(all.map(each => compatibilityOf(each)).map(
        each => [each.status, each.extraPins]))"""
    theirs = json.loads(site.evaluate(script, stacks))
    for stack, found in zip(stacks, theirs, strict=True):
        ours = judge.compatibility(stack)
        assert found == [ours.status, list(ours.extra_pins)], stack
    assert len({status for status, _ in theirs}) == 5


def test_the_page_and_suggest_give_the_same_commands(site, judge):
    chance, chooser = random.Random(0), Chooser(judge=judge)
    offered, kinds = site.evaluate("offeredPackages()"), set()
    script = """it => stacksFor(it).map(
        each => [each.python, installCommand(each), installCommand(each, true)])"""
    for _ in range(40):
        gpu = chance.choice(generations()).capability
        driver = chance.choice([None, "470", "535.104.05", "570", "580"])
        python = chance.choice([None, None, "3.9", "3.12"])
        packages = chance.sample(offered, chance.randint(0, 3))
        demands = Demands({"gpu": gpu}, driver, python, dict.fromkeys(packages, ""))
        asked = {"gpu": gpu, "driver": driver, "python": python, "packages": packages}
        ours = [
            [it.python, it.install(), it.install(uses_uv=True)] for it in chooser.stacks(demands)
        ]
        assert site.evaluate(script, asked) == ours, asked
        kinds.add(len(ours))
        if not ours and len(packages) < 2:
            clash = site.evaluate("clashAmong", asked)
            assert len(clash) == len(clash_among(demands, chooser).demands), asked
    assert kinds == {0, 1, 2}


def test_a_gpu_alone_gives_a_command_and_what_conflicts_is_named(site):
    go(site, "#mine?gpu=7.0")
    expect(site.get_by_role("region", name="Install this")).to_contain_text("pip install torch==")
    go(site, "#install")
    site.get_by_label("GPU").select_option("12.0")
    answer = site.get_by_role("region", name="Install this")
    expect(answer).to_contain_text("kernels for compute capability 12.0")
    site.get_by_label("xformers").check()
    site.reload()
    expect(answer.locator("pre")).to_contain_text(re.compile("^pip install torch==.* xformers=="))
    site.get_by_label("Driver").fill("535")
    expect(site.locator(".outcome")).to_contain_text("and driver 535 conflict")
    site.get_by_label("Driver").fill("12.8")
    expect(site.get_by_role("main")).to_contain_text("is not a driver's version")


def test_a_pasted_collect_env_gives_its_gpu(site):
    go(site, "#mine")
    paste = site.get_by_label("Paste your pins")
    report = "PyTorch version: 2.5.0\nGPU models and configuration: {}\nNvidia driver version: 570"
    paste.fill(report.format("GPU 0: NVIDIA GeForce RTX 5090"))
    expect(site.locator(".outcome")).to_contain_text("no kernels for compute capability 12.0")
    paste.fill(report.format("\nGPU 0: NVIDIA Z9"))
    expect(site.locator(".outcome")).to_contain_text("about gpu was not read")
    names = ["NVIDIA H100 80GB HBM3", "Tesla V100-SXM2-16GB", "NVIDIA RTX A6000", "NVIDIA L4"]
    assert site.evaluate("all => all.map(capabilityOf)", names) == list(map(capability_of, names))
