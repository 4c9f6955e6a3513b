"""Resolve a cell as `pip install` would today, on a Python that has wheels for all of it."""

from dataclasses import replace

from torchmatrix.errors import Uninstallable
from torchmatrix.grid.subjects import Task
from torchmatrix.install.locks import releases, wheels
from torchmatrix.install.locks.model import Lock
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.releases import builds

# Each Python costs another wheel of torch. 3.11 suits the most pairs, and 3.9 most of the rest.
_PREFERRED = ("3.11", "3.9", "3.10")
# These can be compiled, but only with a Rust compiler of their day.
_WHEELS_ONLY = ("tokenizers", "safetensors")


def resolve_cell(task: Task, tools: Toolbox) -> Lock:
    """The cell's lock. Raises Uninstallable."""
    pins = tuple(f"{name}=={version}" for name, version in task.pins.items())
    request = wheels.Requirements((*pins, *task.beside, *task.extra_pins), None)
    lock = wheels.resolve_on_best_python(request, _pythons(task, tools), tools)
    for package in lock.packages:
        if wheels.has_other_wheels(package, tools):
            name = f"{package.name} {package.version}"
            raise Uninstallable(f"{name} has no wheel for a Python that the rest supports")
    return lock


def resolve_torch(torch: str, python: str, tools: Toolbox) -> Lock:
    """The lock of torch alone, on which each cell's other packages are laid."""
    request = wheels.Requirements((f"torch=={torch}",), None)
    return wheels.resolve_on_best_python(request, [python], tools)


def for_the_grid(tools: Toolbox) -> Toolbox:
    """The tools, set to compile none of the packages that are written in Rust."""
    wheels_only = (*tools.settings.wheels_only, *_WHEELS_ONLY)
    return replace(tools, settings=replace(tools.settings, wheels_only=wheels_only))


def _pythons(task: Task, tools: Toolbox) -> list[str]:
    every = releases.pythons_by(releases.now())[::-1]
    having = {
        f"{name} {version}": _suiting(name, version, tools) for name, version in task.pins.items()
    }
    shared = [python for python in every if all(python in each for each in having.values())]
    if not shared:
        ranges = (f"{name} supports {' to '.join(it[:1] + it[-1:])}" for name, it in having.items())
        raise Uninstallable(f"no Python has wheels for all of them: {'; '.join(ranges)}")
    # Twice a torch had a wheel for a Python that it did not yet support, and torchvision had none.
    partners = builds.fitting("torchvision", {"torch": task.torch})
    partner = builds.release("torchvision", partners[-1]) if partners else None
    order = [*_PREFERRED, *every[::-1]]
    return sorted(
        shared, key=lambda it: (bool(partner and it not in partner.pythons), order.index(it))
    )


def _suiting(name: str, version: str, tools: Toolbox) -> list[str]:
    stack = Stack(name)
    choice = releases.choose(Pin(name, version, Kind.EXACT, f"=={version}"), stack, tools.index)
    tagged = releases.python_candidates(stack, [choice], None)[::-1]
    # A wheel for `py3` does not say which Pythons it allows, and the resolver is slow to find out.
    known = builds.release(name, version)
    return [it for it in tagged if it in known.pythons] if known else tagged
