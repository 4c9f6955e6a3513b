"""Find where else in a package a name that has gone is defined."""

from __future__ import annotations

import os
import re
import sys
from functools import lru_cache
from typing import Any, Sequence

_DEFINITION = re.compile(rb"\n(?:def|class) (\w+)")
_NOT_FOR_USERS = {"test", "tests", "testing", "_vendor", "__pycache__", "include", "lib"}
_MOST = 3


def find(package: str, name: str, missing: Sequence[str]) -> list[str]:
    """Return the nearest public places that define `name`. One that many define has none."""
    gone = ".".join(missing)
    places = [
        it for it in _defined_in(package).get(name, ()) if not f"{it}.".startswith(gone + ".")
    ]
    if not places or len(places) > _MOST:
        return _close_by(name, missing)
    shortest = {f"{_exporter(place, name)}.{name}" for place in places} - {gone}
    public = [it for it in shortest if "._" not in it]
    return sorted(public or shortest, key=lambda it: (-_shared(it, gone), len(it)))[:2]


def _close_by(name: str, missing: Sequence[str]) -> list[str]:
    """What has no `def`, as `torch.inf` has none, or has lost its underscore."""
    parent = ".".join(missing[:-1])
    children = sorted(
        it for it in sys.modules if it.rpartition(".")[0] == parent and "._" not in it
    )
    places = [(parent, name.lstrip("_")), (missing[0], name)]
    # A module's own imports are among its names, so only what it lists counts.
    places += [(it, name) for it in children if name in _names_of(it).get("__all__", ())]
    found = [f"{module}.{it}" for module, it in places if it in _names_of(module)]
    return [it for it in found if it != ".".join(missing)][:1]


def _names_of(module: str) -> dict[str, Any]:
    return getattr(sys.modules.get(module), "__dict__", {})


def _exporter(module: str, name: str) -> str:
    """The outermost package that hands on the same object."""
    parts, wanted = module.split("."), _names_of(module).get(name)
    for end in range(1, len(parts)):
        if wanted is not None and _names_of(".".join(parts[:end])).get(name) is wanted:
            return ".".join(parts[:end])
    return module


def _shared(one: str, other: str) -> int:
    return sum(mine == theirs for mine, theirs in zip(one.split("."), other.split(".")))


@lru_cache(maxsize=None)
def _defined_in(package: str) -> dict[str, list[str]]:
    """From the source, so that nothing more is imported."""
    found: dict[str, list[str]] = {}
    for root in getattr(sys.modules.get(package), "__path__", ()):
        for folder, folders, files in os.walk(root):
            folders[:] = [it for it in folders if it not in _NOT_FOR_USERS]
            for file in files:
                if file.endswith(".py") and not file.startswith("dummy_"):
                    path = os.path.join(folder, file)
                    parts = [package, *os.path.relpath(path, root)[:-3].split(os.sep)]
                    module = ".".join(it for it in parts if it != "__init__")
                    with open(path, "rb") as source:
                        for name in set(_DEFINITION.findall(b"\n" + source.read())):
                            found.setdefault(name.decode(), []).append(module)
    return found
