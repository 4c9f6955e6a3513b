"""Estimate a stack's versions from the published stacks, without resolving it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain

from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.evidence.measurements import MeasuredStack
from torchmatrix.families import MADE_FOR_ONE_TORCH, TORCH_FAMILY, leader_of
from torchmatrix.matrix.markers import can_hold
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.releases import builds
from torchmatrix.releases.builds.model import EXTENSIONS
from torchmatrix.versions import can_meet, floor_of, joined, minor, release, release_of_file, within


@dataclass(frozen=True)
class Estimate:
    versions: dict[str, str]
    # The names whose version the stack itself states.
    stated: frozenset[str]


def exact_versions(stack: Stack) -> dict[str, str]:
    """The versions that a stack pins exactly, by package."""
    exact: dict[str, str] = {}
    # Of pins for several Pythons, the first is for the newest.
    for pin in (pin for pin in reversed(stack.pins) if can_hold(pin.marker, stack.python)):
        if pin.kind is Kind.EXACT:
            exact[pin.name] = pin.specifier.lstrip("=")
        elif pin.kind is Kind.URL and (found := release_of_file(pin.text)):
            exact[pin.name] = found[1]
    return {name: version.partition("+")[0] for name, version in exact.items()}


def stated_versions(stack: Stack) -> dict[str, str]:
    """Its exact pins, with its Python and CUDA if it names them."""
    settings = {"python": stack.python, "cuda": stack.cuda}
    return exact_versions(stack) | {name: value for name, value in settings.items() if value}


def estimate(stack: Stack, knowledge: Knowledge) -> Estimate:
    """Guess what a resolver would install: as of the exact pins' date, or as of today."""
    exact, stated, is_todays = exact_versions(stack), stated_versions(stack), stack.as_of == "today"
    if not knowledge.stacks:
        return Estimate(stated, frozenset(stated))
    torch = exact.get("torch") or _torch(stack, exact, knowledge)
    near = _nearest("torch", torch, exact, is_todays, knowledge)
    python = stack.python or likely_python(torch, stack, knowledge)
    versions = {"torch": torch, "python": python} | stated
    if cuda := _plain_cuda(torch, knowledge):
        versions.setdefault("cuda", cuda)
    named = {pin.name for pin in stack.pins if pin.kind is not Kind.NONE}
    indexed = {name for name in named if builds.releases_of(name)}
    # No resolver brings detectron2, so it is never guessed.
    unstated = (knowledge.packages | indexed) - versions.keys() - {"detectron2"}

    # A leader comes before its followers, and what the stack names before what that brings.
    def turn(name: str) -> tuple[bool, bool, bool, str]:
        is_first = name in named and name in MADE_FOR_ONE_TORCH  # It pins much else.
        return not is_first, bool(leader_of(name)), name not in named, name

    for name in sorted(unstated, key=turn):
        if name in TORCH_FAMILY:
            guess = partner_of(torch, name)
        elif (leader := leader_of(name)) and leader != "torch" and leader in versions:
            # Today it gets the newest that its leader allows, which `_fitted` finds.
            then = _nearest(leader, versions[leader], {}, False, knowledge).versions.get(name)
            guess = None if is_todays else then
        else:
            newest, then = todays(name, python, knowledge), near.versions.get(name)
            is_too_new = newest and then and release(name, then) > release(name, newest)
            guess = (newest if is_todays or is_too_new else None) or then
        if not (guess or is_todays):
            guess = _of_that_time(name, torch, knowledge)
        beside = {
            n: v for n, v in versions.items() if n in (*named, "torch", "python", leader_of(name))
        }
        if guess := _fitted(name, guess, stack, beside, knowledge):
            versions[name] = guess
    return Estimate(versions, frozenset(stated))


def likely_python(torch: str, stack: Stack, knowledge: Knowledge) -> str:
    """For a stack that names no Python: the usual one for this torch, of those that it allows."""
    usual = minor(_nearest("torch", torch, {}, False, knowledge).versions["python"])
    return nearest_python(torch, usual, stack.pythons)


def oldest_allowed(
    stack: Stack, versions: Mapping[str, str], knowledge: Knowledge
) -> dict[str, str]:
    """`versions`, with each package as old as the stack's pins allow.

    It is no guess at what is in use: a change before then cannot be new to the project.
    """
    exact, oldest = exact_versions(stack), dict(versions)
    for name in versions.keys() - {"python", "cuda"}:
        pin = stack.pin(name)
        floor = floor_of(pin.specifier) if pin and pin.kind is not Kind.URL else None
        first = next(iter(knowledge.releases.get(name, {}).values()), versions[name])
        oldest[name] = exact.get(name) or floor or first
    if not stack.pin("torchvision") or stack.pins_as_text["torchvision"] == "any":
        partner = partner_of(oldest.get("torch", "0"), "torchvision")
        oldest |= {"torchvision": partner} if partner else {}
    return oldest | ({"python": stack.python} if stack.python else {})


def partner_of(torch: str, name: str) -> str | None:
    """The newest torchvision or torchaudio that goes with this torch."""
    fitting = builds.fitting(name, {"torch": ".".join(map(str, release("torch", torch)))})
    return fitting[-1] if fitting else None


def todays(name: str, python: str, knowledge: Knowledge) -> str | None:
    """The newest version that a `today` stack has on this Python or an older one."""
    seen = [
        stack.versions[name]
        for stack in knowledge.stacks
        if stack.is_todays and name in stack.versions and name not in stack.held
        if release("python", stack.versions["python"]) <= release("python", python)
    ]
    return max(seen, key=lambda version: release(name, version), default=None)


def nearest_python(torch: str, python: str, preferred: Collection[str] = ()) -> str:
    """This Python if the torch supports it, or else the nearest one that it supports."""

    def gap(other: str) -> int:
        return abs(int(other.split(".")[1]) - int(python.split(".")[1]))

    supported = builds.pythons_of(torch)
    supported = [each for each in supported if each in preferred] or supported
    return python if minor(python) in supported else min(supported, key=gap, default=python)


def _torch(stack: Stack, exact: Mapping[str, str], knowledge: Knowledge) -> str:
    pin = stack.pin("torch") or Pin("torch", "any", Kind.ANY)
    specifier = "" if pin.kind is Kind.URL else pin.specifier
    allowed = within(specifier, [each.version for each in builds.releases_of("torch")])
    if not allowed:
        return _some_version(specifier)
    if stack.python:
        allowed = [v for v in allowed if minor(stack.python) in builds.pythons_of(v)] or allowed
    # What is made for one torch tells which it is.
    tied = {name: version for name, version in exact.items() if name in EXTENSIONS}
    tied = {name: version for name, version in tied.items() if builds.release(name, version)}
    allowed = (within(specifier, builds.fitting("torch", tied)) if tied else []) or allowed
    dated = [s for s in knowledge.stacks if not (s.is_todays or s.held)]
    known = {name: v for name, v in exact.items() if any(name in s.versions for s in dated)}
    if stack.as_of == "today" or not known:
        return allowed[-1]
    # Its time is that of the newest exact pin.
    late_enough = [
        each.versions["torch"]
        for each in dated
        if all(release(n, each.versions.get(n, "0")) >= release(n, v) for n, v in known.items())
    ]
    then = min((release("torch", version) for version in late_enough), default=(9999,))
    return ([v for v in allowed if release("torch", v) <= then] or allowed[:1])[-1]


def _nearest(
    name: str, version: str, exact: Mapping[str, str], is_todays: bool, knowledge: Knowledge
) -> MeasuredStack:
    def cost(stack: MeasuredStack) -> tuple[object, ...]:
        return (
            stack.is_todays != is_todays and name != "torch",
            minor(stack.versions[name]) != minor(version)
            and knowledge.distance(stack, {name: version}, [name]),
            len(set(stack.held) - {name, *exact}),
            stack.is_todays != is_todays,
            -len(knowledge.packages & stack.versions.keys()),
        )

    return min((s for s in knowledge.stacks if name in s.versions), key=cost)


def _of_that_time(name: str, torch: str, knowledge: Knowledge) -> str | None:
    dated = [s for s in knowledge.stacks if name in s.versions and not s.is_todays]
    if dated:
        near = min(dated, key=lambda s: knowledge.distance(s, {"torch": torch}, ["torch"]))
        return near.versions[name]
    own, every = builds.release("torch", torch), builds.releases_of(name)
    earlier = [each for each in every if own and each.date <= own.date] or every[:1]
    return earlier[-1].version if earlier else None


def _plain_cuda(torch: str, knowledge: Knowledge) -> str | None:
    seen = (s.versions for s in knowledge.stacks if minor(s.versions["torch"]) == minor(torch))
    return next((each["cuda"] for each in seen if each.get("cuda", "cpu") != "cpu"), None)


def _fitted(
    name: str, guess: str | None, stack: Stack, beside: Mapping[str, str], knowledge: Knowledge
) -> str | None:
    """The release nearest to the guess that the stack's ranges and the other versions allow."""
    pin = stack.pin(name)
    ranges = [pin.specifier] if pin and pin.kind is not Kind.URL else []
    for constraint in stack.constraints:
        found = re.match(rf"{re.escape(name)}\s*([<>=!~][^;]*)", constraint)
        ranges += [found[1]] if found else []
    specifier = ",".join(filter(None, ranges))
    for other in filter(None, (builds.release(*each) for each in beside.items())):
        if (needed := other.requires.get(name)) and can_meet(specifier or needed, needed):
            specifier = joined(specifier, needed)
    indexed = [each.version for each in builds.releases_of(name)]
    every = indexed or list(knowledge.releases.get(name, {}).values())
    guess = guess or (every[-1] if every else None)
    if not guess:
        return _some_version(specifier) if specifier else None

    def fits(version: str, others: Mapping[str, str]) -> bool:
        together = {**others, name: version}
        if name in MADE_FOR_ONE_TORCH and name in builds.unknown(together):
            return False  # Its first releases name no torch, and would seem to fit any.
        conflicts = builds.conflicts(together) if indexed else []
        return not any(name in (each.name, each.needs) for each in conflicts)

    if (not specifier or within(specifier, [guess])) and fits(guess, beside):
        return guess
    allowed = within(specifier, every)
    older = [each for each in allowed if release(name, each) <= release(name, guess)]
    nearest_first = [*reversed(older), *allowed[len(older) :]]
    # If none suits the Python, the one that suits the rest shows what would have to be compiled.
    on_any_python = {other: version for other, version in beside.items() if other != "python"}
    fitting = (v for others in (beside, on_any_python) for v in nearest_first if fits(v, others))
    return next(chain(fitting, nearest_first), None) or _some_version(specifier)


def _some_version(specifier: str) -> str:
    """For a range that holds no measured release."""
    above = re.search(r">\s*(\d+(?:\.\d+)*)", specifier)
    return floor_of(specifier) or (f"{above[1]}.1" if above else "0")
