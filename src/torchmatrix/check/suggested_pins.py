"""A stack that was checked, as pins and as changes to the project's files."""

from dataclasses import asdict

from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.model import Change, Check, Role, Suggested
from torchmatrix.project.pins import rewrite
from torchmatrix.versions import is_same, minor

# No file may name these, and today's still break an older stack.
_WORTH_A_LINE = ("numpy", "pillow", "python", "cuda")


def as_pins(upgrade: Upgrade, role: Role, check: Check, asked: dict[str, str]) -> Suggested:
    """The pins that give the checked stack, and the edits that write them into the project."""
    held = check.candidate | check.assumed
    moved = {move.name for move in check.moves if move.cause != "drifted"}
    names = moved | (upgrade.present & upgrade.knowledge.packages)
    pins = {n: plain(n, held[n]) for n in sorted(names) if held.get(n, "")[:1].isdigit()}
    pins |= {name: plain(name, version) for name, version in asked.items()}
    if pins.get("torchvision", "").count(".") == 1:
        pins["torchvision"] += ".*"
    stated, worth = upgrade.pins.versions, {*moved, *asked, *upgrade.named, *_WORTH_A_LINE}
    moves = {
        name: version
        for name, version in pins.items()
        if name in worth and not is_same(name, version, stated.get(name, ""))
    }
    changes = [Change(**asdict(edit)) for edit in rewrite(upgrade.pins, moves)]
    return Suggested(role, pins, changes, check)


def plain(name: str, version: str) -> str:
    """A version as an index has it: conda-forge's torch 2.5.1 calls itself 2.5.1.post107."""
    if name == "python":
        return minor(version)
    public = version.partition("+")[0]
    return public.partition(".post")[0] if name.startswith("torch") else public
