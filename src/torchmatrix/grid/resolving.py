"""Resolve a cell as `pip install` would today, on a Python that has wheels for all of it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchmatrix.errors import Conflict, Uninstallable
from torchmatrix.grid.subjects import Task
from torchmatrix.install.locks import releases, wheels
from torchmatrix.install.locks.model import Lock
from torchmatrix.install.locks.resolution import resolve_stack
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.matrix.pins import parse_package
from torchmatrix.releases import builds
from torchmatrix.versions import satisfies

# Each Python costs another wheel of torch. 3.11 suits the most pairs, and 3.9 most of the rest.
_PREFERRED = ("3.11", "3.9", "3.10")
# These can be compiled, but only with a Rust compiler of their day.
_WHEELS_ONLY = ("tokenizers", "safetensors")


class NoBuild(Uninstallable):
    """conda-forge has not built the package for this torch. That is no verdict on its source."""


def resolve_cell(task: Task, tools: Toolbox) -> Lock:
    """The cell's lock. Raises Uninstallable."""
    if task.is_from_conda_forge:
        return _from_conda_forge(task, tools)
    pins = tuple(f"{name}=={version}" for name, version in task.pins.items())
    request = wheels.Requirements((*pins, *task.beside, *task.extra_pins), None)
    try:
        lock = wheels.resolve_on_best_python(request, _pythons(task, tools), tools)
    except Conflict as error:
        raise _in_plain_words(task, error, tools) from None
    for package in lock.packages:
        if wheels.has_other_wheels(package, tools):
            name = f"{package.name} {package.version}"
            raise Uninstallable(f"{name} has no wheel for a Python that the rest supports")
    return lock


def resolve_torch(torch: str, python: str, tools: Toolbox) -> Lock:
    """The lock of torch alone, on which each cell's other packages are laid."""
    request = wheels.Requirements((f"torch=={torch}",), None)
    return wheels.resolve_on_best_python(request, [python], tools)


def resolve_libraries(specs: Sequence[str], python: str, tools: Toolbox) -> Lock:
    """The lock of an environment that holds only these packages of conda-forge."""
    from torchmatrix.install.locks.conda_forge import to_package  # Slow to import.

    packages = sorted(map(to_package, tools.conda.solve(specs)), key=lambda package: package.name)
    return Lock(python, conda=tuple(packages))


def for_the_grid(tools: Toolbox) -> Toolbox:
    """The tools, set to compile none of the packages that are written in Rust."""
    wheels_only = (*tools.settings.wheels_only, *_WHEELS_ONLY)
    return replace(tools, settings=replace(tools.settings, wheels_only=wheels_only))


def _from_conda_forge(task: Task, tools: Toolbox) -> Lock:
    # conda-forge adds a commit or a date to a version, so the subject is not pinned.
    texts = (f"torch=={task.torch}", task.subject, *task.beside, *task.extra_pins)
    pins = tuple(it for text in texts if isinstance(it := parse_package(text, Path()), Pin))
    try:
        return resolve_stack(Stack(task.subject, cuda="cpu", pins=pins, as_of="today"), tools)
    except Conflict as error:
        if error.package != task.subject:
            raise
        raise NoBuild(
            f"conda-forge has no CPU build of {task.subject} that installs with torch "
            f"{task.torch}, so it has to be compiled from source"
        ) from None


def _in_plain_words(task: Task, error: Conflict, tools: Toolbox) -> Conflict:
    """The conflict as one requirement of the subject, if that is all there is to it."""
    subject, release = task.subject, f"{task.subject} {task.pins[task.subject]}"
    own = rf"(?<![\w-]){re.escape(subject)}(?:[=>]=\S+)? depends? on ([\w-]+)([<>=]\S*\w)"
    for name, specifier in re.findall(own, error.message):
        if name in task.pins and not satisfies(specifier, task.pins[name]):
            return Conflict(f"{release} requires {name}{specifier}", error.detail)
    chosen = [pin for pin in task.extra_pins if wheels.name_in(pin) == "transformers"]
    if not chosen:
        return error
    # The resolver names one conflict only, and one with torch itself would say more.
    resolve_cell(replace(task, extra_pins=()), tools)
    return Conflict(
        f"{release} cannot be installed with {chosen[0]}, "
        f"the newest that works with torch {task.torch}",
        error.detail,
    )


def _pythons(task: Task, tools: Toolbox) -> list[str]:
    every = releases.pythons_by(releases.now())[::-1]
    having = {
        f"{name} {version}": _suiting(name, version, tools) for name, version in task.pins.items()
    }
    for pin in task.python_pins:
        having[pin] = [it for it in every if satisfies(pin.removeprefix("python"), it)]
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
