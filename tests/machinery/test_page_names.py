"""The page's search for a name, and the errors that it explains without a known failure."""

# ruff: noqa: F811

import json
import random
import re
import zlib

import pytest
from playwright.sync_api import expect

from browsing import go, page, tab, visit  # noqa: F401
from made_up import passing, run, stack
from test_page_advice import file, site  # noqa: F401
from torchmatrix.releases.names import bundled_names
from torchmatrix.releases.names.strips import strips_file

pytestmark = pytest.mark.xdist_group("page-advice")


@pytest.mark.parametrize("package", ["torch", "transformers", "peft"])
def test_a_strip_says_what_lookup_says(package):
    stored = json.loads(zlib.decompress(strips_file(package).read_bytes()))
    every = [(parent, *each) for parent, own in stored["names"].items() for each in own.items()]
    for parent, bare, strip in random.Random(0).sample([it for it in every if it[0]], 12):
        name, keyword = re.fullmatch(r"([\w.]+)(?:\((\w+)=\))?", f"{parent}.{bare}").groups()
        turns = {int(at): state for at, state in re.findall(r"(\d+)(\S)", strip.split(">")[0])}
        presence, state = bundled_names().story(name, keyword).presence, "-"
        for at, version in enumerate(stored["releases"]):
            state = turns.get(at, state)
            assert presence[version] is {"-": False, "?": None}.get(state, True), (name, version)


def test_a_name_has_a_strip_of_releases(site):
    go(site, "#names")
    first = site.locator(".failure").first
    for typed, said in {
        "torch.cholesky": r"^torch.cholesky.*torch<2",
        "from transformers import AdamW": "Now use torch.optim.AdamW",
        "F.scaled_dot_product_attention": r"torch>=2.0\..*lacks it: 1.7",
        "np.float": r"In numpy<1.24\.",
        "evaluation_strategy": r"TrainingArguments.*transformers>=3",
    }.items():
        site.get_by_label("Name", exact=True).fill(typed)
        expect(first).to_contain_text(re.compile(said))
    site.get_by_label("Name", exact=True).fill("torch.<img src=x>")
    expect(site.get_by_text("This page does not list torch.<img src=x>")).to_be_visible()


def test_a_missing_name_is_looked_up(site):
    go(site, "#error")
    for error, said in {
        "cannot import name 'EncoderDecoderCache' from 'transformers'": "transformers>=4.43",
        "module 'torch' has no attribute 'get_default_device'": "torch>=2.3",
        "'Tensor' object has no attribute 'mT'": "torch>=1.11",
        "load() got an unexpected keyword argument 'mmap'": "torch>=2.1",
        "__init__() got an unexpected keyword argument 'eval_strategy'": "transformers>=4.41",
        "has model type `qwen3` but Transformers does not recognize this": "transformers>=4.51",
        "module 'mine' has no attribute 'cholesky'": "Not an error that this page knows",
    }.items():
        site.get_by_label("Paste the error").fill(error)
        expect(site.get_by_role("status")).to_contain_text(said)


def test_the_maps_page_is_under_5_mb_and_another_has_no_general_answers(file, visit):
    assert file.stat().st_size < 5_000_000
    page = visit(run(stack("a", *passing(1))), at="#install")
    expect(page.get_by_role("heading", level=1)).to_have_text("Which versions work together")
