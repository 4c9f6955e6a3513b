"""uv resolves the lists that the map's page offers, on the Python that the page names.

There are well over a thousand, so this takes the first and the last of each kind. With
ALL_OFFERS=1 it takes them all. Nothing is installed. A build on PyTorch's index is resolved as
PyPI's build of the same release, and what is compiled against torch afterwards is left out.
conda's commands are held to their locks in tests/machinery/test_page_false_greens.py.
"""

# ruff: noqa: F811

import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from uv import find_uv_bin

from browsing import page, tab  # noqa: F401
from test_page_advice import file, site  # noqa: F401
from torchmatrix.install.cache.entries import Cache
from torchmatrix.install.tools.uv import Uv
from torchmatrix.releases.index_settings import read_settings

pytestmark = pytest.mark.xdist_group("page-offers")

# Each is its kind, its Python and the text to copy.
OFFERS = """() => {
    const [pip, usual] = [realColumns.filter(it => !isConda(it)), it => pythonsFor(it).at(-1)];
    const gpus = ["", ...data.gpus.map(it => it.capability)];
    const stacks = pip.flatMap(column =>
        [undefined, ...[{}, {transformers: "1"}].map(given => pinsFor(column, given, []))]
            .map(names => ["a stack", column.python, pinsInWords(column, names)]));
    const squares = gridCells.filter(it => ["works", "partly"].includes(it.status)).map(it => [
        it.subject === "transformers" ? `a pair, ${it.extra_pins.length} extra pins` : "a package",
        it.python, commandFor(it.pins, it.extra_pins)]);
    const toInstall = (kind, demands) =>
        stacksFor(demands).map(it => [kind, it.python, installCommand(it)]);
    const ways = releasesOf("torch").flatMap(({version: torch}) =>
        [{torchvision: "0.19.1"}, {transformers: "4.52.4"}].flatMap(other =>
            workingAlternatives({torch, ...other}).map(({pins, extraPins}) =>
                ["a way out", usual(pins), commandFor(pins, extraPins)])));
    const fixes = releasesOf("torch").map(({version: torch}) => {
        const python = usual({torch, torchvision: partnerOf(torch, "torchvision")});
        return ["a fix", python, moveLine({versions: {python}}, "torch", `==${torch}`)];
    });
    return [...stacks, ...squares, ...ways, ...fixes,
        ...gpus.flatMap(gpu => toInstall("for a GPU", {gpu})),
        ...offeredPackages().flatMap(name => (ALL ? ["7.0", "8.0", "12.0"] : ["8.0"]).flatMap(gpu =>
            toInstall(FIRST_PACKAGES.includes(name) ? `with ${name}` : "with another",
                {gpu, packages: [name]})))];
}"""
# Compiling these is what a missing wheel would cost the user.
WHEELS_ONLY = ("torch", "torchvision", "torchaudio", "tokenizers", "numpy", "pillow")


def requirements_in(text):
    if text.startswith("#"):
        return tuple(text.splitlines()[1:])
    words = shlex.split(text.partition(" && ")[0].partition(" --")[0])
    return tuple(re.sub(r"\+cu\d+$", "", word) for word in words[2:])


def why_not_resolved(python, requirements, variables):
    command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--python", sys.executable]
    command += ["--python-version", python, "--python-platform", "x86_64-manylinux_2_36"]
    command += [f"--only-binary={name}" for name in WHEELS_ONLY]
    # What resolves from the cache resolves, and takes a tenth of the time.
    for options in (["--offline"], []):
        given = {"input": "\n".join(requirements), "env": variables, "text": True}
        done = subprocess.run([*command, *options], capture_output=True, check=False, **given)
        if done.returncode == 0:
            return None
    return f"Python {python}, {' '.join(requirements)}: {done.stderr}"


def test_what_the_page_offers_resolves(site):
    takes_all, by_kind = bool(os.environ.get("ALL_OFFERS")), {}
    for kind, python, text in site.evaluate(OFFERS.replace("ALL", str(takes_all).lower())):
        offer = (".".join(python.split(".")[:2]), requirements_in(text))
        by_kind.setdefault(kind, []).append(offer)
    assert {"a stack", "a package", "a way out", "a fix", "for a GPU", "with vllm"} <= {*by_kind}
    chosen = {it for own in by_kind.values() for it in (own if takes_all else (own[0], own[-1]))}
    cache = Cache.of_this_user()
    with cache.shared("uv") as folder, ThreadPoolExecutor(4) as pool:
        variables = Uv(read_settings(), cache).variables(folder)
        control = why_not_resolved("3.12", ("torch==2.7.1", "torchvision==0.24.0"), variables)
        faults = list(pool.map(lambda it: why_not_resolved(*it, variables), sorted(chosen)))
    print(f"Resolved {faults.count(None)} of {len(chosen)} lists.")
    assert "No solution found" in control
    assert not any(faults), "\n".join(filter(None, faults))
