"""The page of the published map, in a real browser: what it advises, and on what evidence."""

# ruff: noqa: F811

import json
import random
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browsing import go, page, tab  # noqa: F401
from test_versions import PASTED_NAMES, PASTES, VERSIONS
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.families import CORE
from torchmatrix.report.html import write_page
from torchmatrix.results.grid import bundled_grid
from torchmatrix.versions import minor
from torchmatrix_probe.runner.contents import support_for

pytestmark = pytest.mark.xdist_group("page-advice")

VIEWS = ("mine?torch=1.9.0", "error", "failures", "grid", "writers", "history", "table?cases=ddp")
VIEWS += ("install?gpu=12.0&with=detectron2", "packages", "names?q=torch.load")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return write_page([bundled_knowledge().run], tmp_path_factory.mktemp("map"))


@pytest.fixture
def site(page, file):
    page.goto(f"{file.as_uri()}#history")
    return page


def test_a_phones_first_screen_says_what_to_pin_and_no_view_is_wider_than_it(site):
    site.set_viewport_size({"width": 390, "height": 844})
    go(site, "#")
    pin = site.get_by_role("region", name="What to pin")
    expect(pin).to_be_in_viewport(ratio=1)
    expect(site.get_by_role("heading", name="What changed")).to_be_in_viewport()
    expect(pin).to_contain_text(re.compile(r"\d+ cases not run"))
    pin.get_by_role("button", name="Copy").click()
    expect(pin.get_by_role("button")).to_have_text("Copied")
    assert re.search(r"^torch==2\.\d+\.\d+$", site.evaluate("navigator.clipboard.readText()"), re.M)
    for view in (*VIEWS, "failure?id=ddp-buffer-inplace"):
        go(site, f"#{view}")
        assert site.evaluate("document.documentElement.scrollWidth") == 390, view


def test_text_has_enough_contrast_in_light_and_dark(site):
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts]
        return sum(map(float.__mul__, linear, (0.2126, 0.7152, 0.0722))) + 0.05

    read = """() => ["body", "td.good", "td.bad", "td.unsure", "thead th"].map(each => {
        const {color, backgroundColor} = getComputedStyle(document.querySelector(each));
        return [color, backgroundColor];
    })"""
    backgrounds = []
    go(site, "#table?cases=health-bert-save,jit-script")
    for scheme in ("light", "dark"):
        site.emulate_media(color_scheme=scheme)
        pairs = [list(map(luminance, pair)) for pair in site.evaluate(read)]
        assert min(max(pair) / min(pair) for pair in pairs) >= 4.5
        backgrounds.append(pairs[0][1])
    assert backgrounds[0] > 10 * backgrounds[1]


def test_pasted_pins_show_what_is_broken_and_the_way_out_is_green(site):
    site.get_by_role("link", name="My stack").click()
    paste = site.get_by_label("Paste your pins")
    paste.fill("torch==2.1.2\nnumpy==2.2.6\ntransformers @ git+https://example.org/a")
    outcome = site.locator(".outcome")
    expect(outcome).to_contain_text("This stack is broken")
    expect(site.get_by_text("example.org/a” gives no exact version.")).to_be_visible()
    expect(site.get_by_role("link", name="Numpy is not available").first).to_be_visible()
    green = site.get_by_role("region", name="Nearest working stack")
    expect(site.get_by_role("region", name="smallest change")).to_contain_text("2.2.6 → 1.26")
    site.get_by_text("Breaks code that uses it").click()
    site.get_by_label("Avoid sdpa-masked-row-nan").check()
    site.reload()
    expect(green).to_contain_text("torch==2.5.")
    site.get_by_label("GPU").select_option("12.0")
    expect(site.get_by_text("has no kernels for compute capability 12.0")).to_be_visible()
    expect(green).to_contain_text("torch==2.8.")
    green.get_by_text("The move brings").click()
    expect(green.get_by_role("link", name="holds more than tensors")).to_be_visible()
    paste.fill(green.locator("pre").inner_text())
    expect(outcome).to_contain_text("No known failure is expected to break it")
    expect(outcome).to_contain_text("but it was not run on such a GPU")
    expect(outcome).to_contain_text("healthy on CPU")
    go(site, "#mine?torch=2.8.0%2Bcpu&gpu=9.0")
    expect(site.get_by_text("A CPU build of torch cannot use an NVIDIA GPU")).to_be_visible()


def test_what_was_not_measured_is_never_green(site):
    for query, said in {
        "torch=1.9.0": "can work, but only with the right",
        "torch=99.0": "Cannot tell: torch 99.0 is newer",
        "torch=1.4.0": "Cannot tell: torch 1.4.0 is older",
        "torch=2.8.0%2Bcu118&cuda=12.8": "is not the build for",
        "numpy=1.26.4": "Cannot tell",
        "torch=2.1.0&transformers=latest": "is not a version",
        "torch=1.9.0&avoid=deterministic-index-put": "No measured stack is healthy and passed",
    }.items():
        go(site, f"#mine?{query}")
        expect(site.get_by_role("main")).to_contain_text(said)
        expect(site.locator("main .good")).to_have_count(0)
    go(site, "#failure?id=deterministic-index-put")
    expect(site.get_by_text("It has not been reproduced")).to_be_visible()
    expect(site.get_by_role("region", name="Versions").locator(".strip .good")).to_have_count(0)
    go(site, "#failure?id=adam-capturable-resume")
    expect(site.locator(".strip .reported").first).to_contain_text("==1.12.0")
    go(site, "#grid")
    working = [each.pins for each in bundled_grid().of("transformers") if each.status == "works"]
    minors = {(minor(each["torch"]), minor(each["transformers"])) for each in working}
    labels = site.locator("td.good a").evaluate_all("all => all.map(each => each.title)")
    assert labels
    assert {tuple(re.findall(r"\d+\.\d+", label)) for label in labels} <= minors
    go(site, "#grid?failure=transformers-disables-old-torch")
    site.get_by_label("torch 2.0, transformers 4.56: reported to fail").press("Enter")
    expect(site.get_by_role("dialog")).to_contain_text("No stack with this pair was measured")


def test_a_failure_has_its_strip_boundary_workarounds_and_source(site):
    go(site, "#failures?q=cached_download")
    site.get_by_role("link", name="cached_download is gone").click()
    main = site.get_by_role("main")
    expect(main).to_contain_text("last good 0.25.2, first bad 0.26.0 exact")
    expect(main).to_contain_text(re.compile(r"passed on \d+ affected stacks"))
    main.get_by_text("The case's source").click()
    expect(main).to_contain_text("from huggingface_hub import cached_download")
    main.locator(".strip a.bad").last.click()
    expect(site.get_by_role("dialog")).to_contain_text("torchmatrix run")


def test_the_page_compares_versions_as_python_does(site):
    for example in VERSIONS["ranges"]:
        holds = site.evaluate("it => contains(it.range, it.version)", example)
        assert holds is example["holds"], example
    for example in VERSIONS["pairs"]:
        order = site.evaluate("it => compareVersions(it.name, it.one, it.other)", example)
        assert (order > 0) - (order < 0) == example["order"], example
        assert site.evaluate("it => isSame(it.name, it.one, it.other)", example) is example["same"]
    assert site.evaluate("CORE") == list(CORE)


def test_only_exact_versions_are_read_from_a_paste(site):
    names = PASTED_NAMES
    read = "([pastes, names]) => pastes.map(each => readPins(each, names).versions)"
    for example in PASTES:
        assert site.evaluate(read, [[example["text"]], names]) == [example["versions"]]
    doubtful = [
        "git+https://github.com/huggingface/transformers.git@main",
        "./wheels/torch-2.1.0.tar.gz",
        "| numpy | 1.26.4 |",
        "numpy==1.21.6; python_version == '3.7' and os_name == 'posix'",
        "| transformers[torch] | 4.30.2 |",
    ]
    notes = site.evaluate(read.replace(".versions", ".notes"), [doubtful, names])
    assert [len(each) for each in notes] == [1] * len(doubtful)


def test_a_pass_speaks_neither_for_what_did_not_run_nor_with_a_variable_set(site):
    states = site.evaluate("""() => {
        const [row, other] = [cases.get("deterministic-index-put").rows[0], {verdict: "pass"}];
        const column = realColumns.find(each => cellAt(row, each).expectedToFail);
        const form = cases.get("ddp-buffer-inplace");
        const isPass = each => each.column && each.verdict === "pass";
        const passes = (failsOn) => measurementsOf({...form, record: {failsOn}}).some(isPass);
        const without = passes([{torch: "*"}]);
        for (const each of columns) each.variables.push("CURE");
        const step = stepOf([other, {row, column, verdict: "not run"}]);
        return [step.state, without, passes([{unset: "CURE"}]), passes([{torch: "*"}])];
    }""")
    assert states == ["mixed", True, False, False]


def test_the_page_reads_conditions_as_the_probe_does(site):
    examples = json.loads(Path(__file__).with_name("conditions.json").read_text())
    script = "all => all.map(each => expectsFailure(each.fails_on, each.facts))"
    assert site.evaluate(script, examples) == [each["fails"] for each in examples]


def test_a_failure_of_the_host_asks_for_the_host_only_where_it_matters(site):
    broken = site.get_by_role("link", name="cannot enable executable stack").last
    go(site, "#mine?torch=1.12.1")
    expect(site.locator(".outcome")).to_contain_text("glibc")
    go(site, "#mine?torch=1.12.1&glibc=2.41")
    expect(site.locator(".outcome")).to_contain_text("This stack is broken")
    expect(broken).to_be_visible()
    for query in ("torch=1.12.1&glibc=2.36", "torch=2.1.2"):
        go(site, f"#mine?{query}")
        expect(site.locator(".outcome")).not_to_contain_text("glibc")
        expect(broken).to_have_count(0)


def test_the_page_and_check_agree_on_states_grades_and_kernels(site):
    knowledge, chance = bundled_knowledge(), random.Random(0)
    names = ("python", "torch", "torchvision", "transformers", "numpy", "pillow", "cuda")
    measured = [dict(stack.versions) for stack in knowledge.stacks[::9]]
    mixed = [
        {
            n: chance.choice([*knowledge.releases[n].values(), "2.1.0a0+g1", "4.9", "99"])
            for n in some
        }
        for some in (chance.sample(names, chance.randint(3, 7)) for _ in range(25))
    ]
    hosts = [{"glibc": "2.36", "gcc": "12"}, {"glibc": "2.41", "gcc": "15"}, {}]
    hosts += [hosts[1] | {"set:GLIBC_TUNABLES": "yes"}, hosts[1] | {"conda-forge-build": "104"}]
    old = [{"torch": torch} | host for torch in ("1.12.1", "1.13.1", "2.1.2") for host in hosts]
    stacks = [*measured, *mixed, *old]
    ours = [{j.case.id: [j.state, j.evidence] for j in knowledge.judge(each)} for each in stacks]
    script = """([stacks, ids]) => JSON.stringify(stacks.map(versions => Object.fromEntries(
        ids.filter(id => cases.get(id)?.record).map(id => {
            const {state, evidence} = judge(cases.get(id), versions);
            return [id, [state, evidence]];
        }))))"""
    theirs = json.loads(site.evaluate(script, [stacks, list(ours[0])]))
    for versions, expected, found in zip(stacks, ours, theirs, strict=True):
        assert len(found) > 100
        assert found == {name: expected[name] for name in found}, versions
    assert len({tuple(each) for found in theirs for each in found.values()}) >= 7
    gpus = ("3.7", "7.0", "7.5", "8.9", "9.0", "12.0")
    found = site.evaluate("gpus => columns.map(c => gpus.filter(gpu => canUseGpu(c, gpu)))", gpus)
    for stack, usable in zip(knowledge.run.stacks, found, strict=True):
        listed, cuda = (stack.torch.architectures, stack.torch.cuda) if stack.torch else ([], None)
        assert usable == [
            gpu for gpu in gpus if listed and support_for(gpu, listed, cuda).is_usable
        ]


def test_the_page_and_explain_name_the_same_nearest_working_stack(site):
    knowledge = bundled_knowledge()
    given = {"python": "3.10", "torch": "2.1.2", "transformers": "4.40.0", "numpy": "2.2.6"}
    script = "([given, id]) => nearestWorkingStack(given, [failures.get(id)])?.name ?? null"
    named = set()
    for failure in knowledge.run.failures:
        found = knowledge.nearest_working_stack(given, [failure.id])
        assert site.evaluate(script, [given, failure.id]) == (found and found.stack), failure.id
        named.add(found and found.stack)
    assert len(named) > 5
