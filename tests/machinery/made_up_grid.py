"""A grid of made-up results on real releases, with every kind of cell. None of it was measured."""

import random

from torchmatrix.releases import builds
from torchmatrix.results.grid import Cell, Grid
from torchmatrix.versions import minor, release

DATE = "2026-01-02"
MARKUP = "</script><img src=x onerror=document.title=1>"
KNOWN = {"save": "ImportError: cannot import name 'DTensor' from 'torch.distributed.tensor'"}
# These are fixed, for the tests that look at one square.
FIXED = {
    ("2.1.2", "4.36.2"): {"status": "works", "extra_pins": ("numpy<2",)},
    ("2.4.1", "4.51.3"): {"status": "works"},
    ("2.4.1", "4.52.4"): {"status": "broken", "failures": KNOWN},
    ("2.5.1", "4.53.3"): {"status": "partly", "failures": {"llama": MARKUP}},
    ("2.8.0", "4.56.2"): {"status": "works"},
    ("2.8.0", "4.56.0"): {"status": "broken", "failures": {"import": "OSError: a patch"}},
}
# No cell has this torch.
UNMEASURED = "2.3"


def last_patches(name, since):
    every = [it.version for it in builds.releases_of(name) if release(name, it.version) >= since]
    return list({minor(it): it for it in every}.values())


def made_up_grid():
    chance, grid = random.Random(0), Grid()

    def add(subject, pins, **more):
        status = chance.choices(["works", "partly", "broken", "uninstallable"], [12, 2, 3, 1])[0]
        extra = ("numpy<2",) if release("torch", pins["torch"]) < (2, 3) else ()
        failures = {"a-check": "OSError: made up"} if status in ("partly", "broken") else {}
        fields = {"status": status, "extra_pins": extra, "failures": failures} | more
        grid.add(Cell(subject, pins, date=DATE, python="3.11", **fields))

    torches = [it for it in last_patches("torch", (1, 7)) if minor(it) != UNMEASURED]
    transformers, peft = last_patches("transformers", (4,)), last_patches("peft", (0,))[-1]
    for torch in torches:
        for version in transformers:
            add("transformers", {"torch": torch, "transformers": version})
    for torch in torches[7:]:
        add("peft", {"torch": torch, "peft": peft}, beside={"transformers": transformers[-1]})
        add("kornia", {"torch": torch, "kornia": "0.8.1"})
        add("detectron2", {"torch": torch, "detectron2": "0.6"})
        add("deepspeed", {"torch": torch, "deepspeed": "0.17.0"}, status="not run", reason="No GPU")
    for version in transformers[-12:]:
        add("peft", {"torch": torches[-2], "peft": peft, "transformers": version})
    for (torch, version), fields in FIXED.items():
        grid.add(
            Cell("transformers", {"torch": torch, "transformers": version}, date=DATE, **fields)
        )
    return grid
