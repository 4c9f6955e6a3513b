"""A library's first stacks: the oldest torch that it declares, the newest, and a few between."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix.evidence.compatibility import STATUSES, bundled_judge
from torchmatrix.evidence.stack_health import NEIGHBOURS
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.install.locks.releases import SETTLING, pythons_by
from torchmatrix.matrix.markers import pythons_within
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.matrix.pins import parse_package
from torchmatrix.project.pins.library import Library
from torchmatrix.releases import builds
from torchmatrix.releases.builds.model import EXTENSIONS
from torchmatrix.versions import can_meet, floor_of, joined, last_of_each_minor, minor, within
from torchmatrix_probe.records import ranges

_BETWEEN = 3
# How far back a library goes that declares no lower bound.
_WITH_NO_BOUND = timedelta(days=2 * 365)
# torch.compile and other packages' wheels come to a new Python about this late.
_PYTHON_MATURES = timedelta(days=365)
_STOPPED = ("broken", "uninstallable")
# Which transformers a stack has: the lowest, that of its torch's time, or the newest.
_LOWEST, _OF_THE_TIME, _NEWEST = range(3)


class _Unfit(Exception):
    """No stack can be made with this torch. The message says why."""


@dataclass(frozen=True)
class Choice:
    stacks: Sequence[Stack]
    # Sentences that say where the stacks differ from what is declared.
    notes: Sequence[str]


def library_stacks(library: Library) -> Choice:
    """Choose the stacks from the bundled index and grid, with no use of the network."""
    indexed = [each.version for each in builds.releases_of("torch")]
    pythons = pythons_within(library.pins.requires_python)
    declared = [r for python in pythons if (r := _range_of_torch(library, python)) is not None]
    admitted = [it for it in indexed if any(within(each, [it]) for each in declared)]
    if not admitted:
        return _beyond_the_index(declared, indexed)
    notes = []
    if not any(map(_has_a_floor, declared)):
        start = _date("torch", admitted[-1]) - _WITH_NO_BOUND
        admitted = [each for each in admitted if _date("torch", each) >= start]
        notes.append(
            "No lower bound of torch is declared, so the stacks go back two years. "
            "Declare the oldest that passes."
        )
    elif any(can_meet(each, f"<{indexed[0]}") for each in declared):
        notes.append(f"Releases before torch {indexed[0]} are admitted, but cannot be tested.")

    reasons: dict[str, str] = {}

    def fitting(name: str, torches: Sequence[str], age: int) -> Iterator[Stack]:
        for torch in torches:
            try:
                yield _stack(name or f"torch{minor(torch)}", torch, age, library)
            except _Unfit as error:
                reasons.setdefault(torch, str(error))

    if not (oldest := next(fitting("oldest", admitted, _LOWEST), None)):
        raise InputError(f"no torch that the project declares can be used: {reasons[admitted[-1]]}")
    lowest = oldest.pins_as_text["torch"]
    if skipped := list(reasons):
        notes.append(f"The oldest stack has torch {lowest}, since {reasons[skipped[-1]]}")
    later = admitted[admitted.index(lowest) :]
    newest = next(fitting("newest", later[::-1], _NEWEST), oldest)
    highest = newest.pins_as_text["torch"]
    if highest != admitted[-1]:
        notes.append(f"The newest stack has torch {highest}, since {reasons[admitted[-1]]}")
    inner = last_of_each_minor(later[: later.index(highest) + 1])[1:-1]
    places = {len(inner) * step // (_BETWEEN + 1) for step in range(1, _BETWEEN + 1)}
    between = fitting("", [inner[place] for place in sorted(places) if inner], _OF_THE_TIME)
    if highest == indexed[-1]:
        newest = _following_releases(library)
    elif highest == lowest:
        return Choice([oldest], notes)
    return Choice([oldest, *between, newest], notes)


def _beyond_the_index(declared: Sequence[str], indexed: Sequence[str]) -> Choice:
    floor = declared and floor_of(declared[-1])
    if not (floor and can_meet(declared[-1], f">{indexed[-1]}")):
        raise InputError(
            f"the project's ranges of torch and Python admit none of torch {indexed[0]} to "
            f"{indexed[-1]}, which are those that can be tested"
        )
    oldest = Stack("oldest", pins=(_pin(f"torch=={floor}"),), as_of="today")
    newest = Stack("newest", pins=(_newest_of("torch", declared[-1]),), as_of="today")
    note = f"torch {floor} is newer than this torchmatrix, so the resolver chooses the rest."
    return Choice([oldest, newest], [note])


def _stack(name: str, torch: str, age: int, library: Library) -> Stack:
    """One exact torch, with whatever must be held back for today's packages to work with it."""
    allowed = pythons_within(library.pins.requires_python)
    pythons = [
        python
        for python in builds.pythons_of(torch)
        if python in allowed
        if (declared := _range_of_torch(library, python)) is not None and within(declared, [torch])
    ]
    mature = pythons_by(_date("torch", torch) - _PYTHON_MATURES)
    in_order = [*(p for p in mature if p in pythons), *(p for p in pythons if p not in mature)]
    in_order.sort(key=lambda python: _would_compile(library, python))
    reason = _Unfit(f"torch {torch} has no wheels for a Python that the project allows.")
    for python in in_order:
        try:
            pins = (_pin(f"torch=={torch}"), *_neighbours(torch, python, age, library))
        except _Unfit as error:
            reason = error
        else:
            return Stack(name, python=python, pins=pins, as_of="today")
    raise reason


def _would_compile(library: Library, python: str) -> bool:
    """Whether a range, such as the tests' `numpy<2`, admits no release with wheels for a Python."""
    asked = {each.name: library.range_of(each.name, python) for each in library.pins.wanted}
    return any(
        not any(python in builds.pythons_for({name: it}) for it in reversed(admitted))
        for name, declared in asked.items()
        if declared and (admitted := within(declared, _known_releases(name)))
    )


def _neighbours(torch: str, python: str, age: int, library: Library) -> list[Pin]:
    versions, judge = {"torch": torch, "python": python}, bundled_judge()
    held: dict[str, str] = {}
    others: dict[str, str] = {}
    names = [each.name for each in library.pins.wanted if each.name != "torch" and not each.url]
    # Other packages are judged beside transformers, so it comes first.
    for name in sorted(names, key=lambda name: name != "transformers"):
        declared = library.range_of(name, python)
        if declared is None or not (admitted := within(declared, _known_releases(name))):
            continue
        able = [it for it in admitted if _can_be_installed(name, it, versions)]
        if judge.is_supporting(name) and able:
            continue
        if not (chosen := _best(name, able, versions, age if _has_a_floor(declared) else _NEWEST)):
            # That a dependency fails on the newest torch is a finding, and no reason to skip it.
            if name in library.needed and not (able and age == _NEWEST):
                raise _Unfit(f"no {name}{declared} works with torch {torch} on Python {python}.")
        elif name in (*TORCH_FAMILY, "transformers"):
            versions[name], held[name] = chosen, f"=={chosen}"
        else:
            others[name] = chosen
            # The resolver knows what the others require, but not what an extension was built for.
            if chosen != (admitted if name in EXTENSIONS else able)[-1]:
                held[name] = joined(declared, f"<={chosen}")
    each_beside = [versions, *(versions | {name: version} for name, version in others.items())]
    known = [judge.compatibility(each, reads_names=False) for each in each_beside]
    for extra in dict.fromkeys(pin for each in known for pin in each.extra_pins):
        name, specifier = ranges.split(extra)
        own = held.get(name) or library.range_of(name, python)
        if own is None and name not in NEIGHBOURS:  # Only the grid's checks use it.
            continue
        if name in others and within(specifier, [others[name]]):
            continue
        if can_meet(own or "", specifier):
            held[name] = joined(own or "", specifier)
        elif name in library.needed and name not in held:
            raise _Unfit(f"torch {torch} needs {extra} here, and the project needs {name}{own}.")
    return [_pin_of(library, name, specifier) for name, specifier in held.items()]


def _can_be_installed(name: str, version: str, versions: dict[str, str]) -> bool:
    python = versions["python"]
    has_wheels = python in builds.pythons_for({name: version})
    return has_wheels and not builds.conflicts({**versions, name: version})


def _best(name: str, able: Sequence[str], versions: dict[str, str], age: int) -> str | None:
    """The release of a package that a stack should have, unless all are known to fail."""
    judge = bundled_judge()

    def status(version: str, reads_names: bool) -> str:
        return judge.compatibility({**versions, name: version}, reads_names=reads_names).status

    # pip lets transformers pass with a torch that is too old for it, which it then ignores.
    said_to_fit = set(builds.fitting(name, {"torch": versions["torch"]}))
    is_strict = name == "transformers" and bool(said_to_fit)
    able = [it for it in able if it in said_to_fit] or ([] if is_strict else able)
    newest_first = last_of_each_minor(able)[::-1]
    if name == "transformers" and age == _LOWEST:
        in_order = list(able)
    elif name == "transformers" and age == _OF_THE_TIME:
        then = _date("torch", versions["torch"]) + SETTLING
        in_order = sorted(newest_first, key=lambda it: abs(_date(name, it) - then))
    else:
        rank = {it: STATUSES.index(status(it, False)) for it in newest_first}
        in_order = sorted(newest_first, key=rank.__getitem__)
    return next((it for it in in_order if status(it, True) not in _STOPPED), None)


def _following_releases(library: Library) -> Stack:
    """The stack that new releases join by themselves."""
    supported = builds.pythons_of(builds.releases_of("torch")[-1].version)
    allowed = pythons_within(library.pins.requires_python)
    able = [it for it in supported if it in allowed and _range_of_torch(library, it) is not None]
    python = able[-1]
    pins = [_newest_of("torch", _range_of_torch(library, python) or "")]
    for name in ("torchvision", "transformers"):
        declared = library.range_of(name, python)
        if declared is not None and not any(each.url for each in library.mentions_of(name)):
            # `latest` would make the stack uninstallable when another package holds it back.
            pins.append(_pin_of(library, name, declared))
    is_held = python != supported[-1]
    return Stack("newest", python=python if is_held else None, pins=tuple(pins), as_of="today")


def _newest_of(name: str, declared: str) -> Pin:
    """`latest`, unless the range has an upper bound."""
    is_open = can_meet(declared, ">=9999")
    return Pin(name, "latest", Kind.LATEST) if is_open else _pin(name + declared)


def _range_of_torch(library: Library, python: str) -> str | None:
    """A library that does not name torch takes any."""
    return library.range_of("torch", python) if library.mentions_of("torch") else ""


def _has_a_floor(specifier: str) -> bool:
    return not can_meet(specifier, "==0.0.1")


@cache
def _known_releases(name: str) -> list[str]:
    return [each.version for each in builds.releases_of(name)] or bundled_judge().measured(name)


def _date(name: str, version: str) -> datetime:
    release = builds.release(name, version)
    assert release
    return datetime.fromisoformat(release.date)


def _pin_of(library: Library, name: str, specifier: str) -> Pin:
    """A pin with the extras that the library asks for."""
    extras = sorted({extra for each in library.mentions_of(name) for extra in each.extras})
    return _pin(name + (f"[{','.join(extras)}]" if extras else "") + specifier)


def _pin(requirement: str) -> Pin:
    pin = parse_package(requirement, Path())
    assert isinstance(pin, Pin)
    return pin
