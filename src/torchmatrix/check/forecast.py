"""Which other pins a move takes along, and which cannot go together, by the index of builds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from torchmatrix.check.check_request import Upgrade
from torchmatrix.evidence.estimates import Estimate, estimate, exact_versions, stated_versions
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.matrix.repinning import with_exact, with_pin
from torchmatrix.releases import builds
from torchmatrix.releases.builds import Conflict
from torchmatrix.versions import can_meet, floor_of, minor, release, within

# These move only when nothing else can, since everything else rests on them.
_LAST_TO_MOVE = ("cuda", "python", "torch")
# A pin may have to move twice, but two pins must not push each other for ever.
_MOST_STEPS = 40


@dataclass
class Forecast:
    """The candidate, once the pins that have to move with the upgrade have moved."""

    upgrade: Upgrade
    stack: Stack
    # Why each pin that was not asked to move has to.
    forced: dict[str, str] = field(default_factory=dict)
    # What no move of the other pins ends.
    conflicts: list[Conflict] = field(default_factory=list)
    _estimated: tuple[Stack, Estimate] | None = None

    @property
    def likely(self) -> Estimate:
        """The versions that it would get."""
        if not self._estimated or self._estimated[0] is not self.stack:
            self._estimated = self.stack, estimate(self.stack, self.upgrade.knowledge)
        found = self._estimated[1]
        guessed = set() if self.upgrade.wanted.python else {"python"}
        return replace(found, stated=found.stated - guessed)


def estimate_current(upgrade: Upgrade) -> Estimate:
    """The current stack's versions. When it is not known, only those that the project states."""
    if upgrade.knows_current:
        return estimate(upgrade.current, upgrade.knowledge)
    stated = stated_versions(upgrade.current)
    return Estimate(stated, frozenset(stated))


def forecast(upgrade: Upgrade, before: Mapping[str, str]) -> Forecast:
    """Move the pins that cannot stay beside what was asked for, each as little as it can."""
    stack = upgrade.wanted
    for pin in stack.pins:
        if pin.kind is Kind.LATEST and (known := builds.releases_of(pin.name)):
            stack = with_exact(stack, pin.name, known[-1].version)
    found = Forecast(upgrade, stack)
    if not stack.python:
        found.stack = replace(stack, python=_guess_python(found, before.get("python")))
    for _ in range(_MOST_STEPS):
        versions = _installed(found)
        left = [each for each in _conflicts(found, versions) if each not in found.conflicts]
        if not left:
            break
        if not _make_way(found, left[0], versions):
            found.conflicts.append(left[0])
    found.conflicts = _conflicts(found, _installed(found))
    return found


def only_lacks_a_wheel(conflict: Conflict) -> bool:
    """Whether the release allows that Python, so that pip would try to compile it."""
    needy = builds.release(conflict.name, conflict.version)
    if conflict.needs != "python" or not needy or conflict.name in TORCH_FAMILY:
        return False
    return can_meet(needy.requires_python, f"=={conflict.has}.*")


def _installed(found: Forecast) -> dict[str, str]:
    """The likely versions of the packages that the stack names, and of what those require."""
    likely = found.likely.versions
    names = {"python", *(pin.name for pin in found.stack.pins if pin.kind is not Kind.NONE)}
    releases = (builds.release(name, likely[name]) for name in names & likely.keys())
    names |= {name for each in releases if each for name in each.requires}
    names |= {"cuda"} if found.stack.cuda else set()
    return {name: version for name, version in likely.items() if name in names}


def _conflicts(found: Forecast, versions: Mapping[str, str]) -> list[Conflict]:
    """torch's come first, and Python's last: a pin that moves anyway may then suit the Python."""
    every = builds.conflicts(versions)
    torch, cuda = versions.get("torch", ""), versions.get("cuda", "cpu")
    # conda has builds that PyTorch's index lacks, so a pair that is there already is left alone.
    is_new = {"torch", "cuda"} & {*found.upgrade.asked, *found.forced}
    if is_new and not _is_built_for(torch, cuda):
        every.append(
            Conflict("torch", torch, "cuda", f" {' or '.join(builds.cudas_of(torch))}", cuda)
        )
    return sorted(every, key=lambda each: (each.name != "torch", each.needs == "python"))


def _is_built_for(torch: str, cuda: str) -> bool:
    return cuda == "cpu" or cuda in (builds.cudas_of(torch) or [cuda])


def _guess_python(found: Forecast, current: str | None) -> str | None:
    """A Python that the project does not name holds nothing back: it is the one that suits best."""
    likely = found.likely.versions
    if not (usual := current or likely.get("python")):
        return None
    pythons = builds.pythons_of(likely.get("torch", "")) or [minor(usual)]
    exact = {n: v for n, v in exact_versions(found.stack).items() if n not in TORCH_FAMILY}

    def cost(python: str) -> tuple[object, ...]:
        lacking = [name for name in exact if not _installs_on(python, name, exact[name])]
        is_unsupported = bool(found.stack.pythons) and python not in found.stack.pythons
        asked = set(lacking) & found.upgrade.fixed
        return len(asked), is_unsupported, len(lacking), _gap(python, usual)

    return min(pythons, key=cost)


def _make_way(found: Forecast, conflict: Conflict, versions: Mapping[str, str]) -> bool:
    """End a conflict by moving one of its pins. False when none of them may, or can."""
    parties = [conflict.needs, conflict.name]
    pinned = {name for name, text in found.stack.pins_as_text.items() if text != "any"}
    # What is not pinned is there at the version that another package asks for.
    for brought in [name for name in parties if name not in pinned]:
        parties += [name for name in versions if brought in _requires(name, versions)]
    parties = [name for name in parties if name in pinned - found.upgrade.immovable]
    parties.sort(key=lambda name: (name in _LAST_TO_MOVE, name in found.forced, name == "torch"))
    for name in parties:
        held = {conflict.name, conflict.needs, *found.upgrade.fixed}
        held |= {"torch"} if name != "torch" else set()
        beside = {n: v for n, v in versions.items() if n in held - {name}}
        if name in ("python", "cuda") or builds.releases_of(name):
            moved = _moved(found.stack, name, versions, beside)
        else:  # Its releases are not indexed, but the requirement names one.
            moved = _within(found.stack, name, conflict.specifier)
        if moved:
            found.stack = moved
            found.forced.setdefault(name, str(conflict))
            return True
    return False


def _within(stack: Stack, name: str, specifier: str) -> Stack:
    if (floor := floor_of(specifier)) and within(specifier, [floor]):
        return with_exact(stack, name, floor)
    return with_pin(stack, Pin(name, specifier, Kind.RANGE, specifier))


def _moved(
    stack: Stack, name: str, versions: Mapping[str, str], beside: Mapping[str, str]
) -> Stack | None:
    if name == "cuda":
        return replace(stack, cuda=None)
    now = versions[name]
    if name == "python":
        every = builds.pythons_of(versions.get("torch", ""))
        fitting = [p for p in every if all(_installs_on(p, *each) for each in beside.items())]
        best = min(fitting, key=lambda python: _gap(python, now), default=now)
        return replace(stack, python=best) if best != now else None
    fitting = [each for each in builds.fitting(name, beside) if each != now]
    if name == "torch":
        fitting = [each for each in fitting if _is_built_for(each, beside.get("cuda", "cpu"))]
    python = versions["python"]
    # The Python moves next, if no release that fits the other packages has wheels for it.
    with_wheels = [each for each in fitting if _installs_on(python, name, each)]
    fitting = with_wheels if "python" in beside else with_wheels or fitting
    newer = [each for each in fitting if release(name, each) > release(name, now)]
    if name in TORCH_FAMILY:  # The last patch of the nearest minor release.
        newer = [each for each in newer if minor(each) == minor(newer[0])][-1:]
    return with_exact(stack, name, (newer[:1] or fitting[-1:])[0]) if fitting else None


def _installs_on(python: str, name: str, version: str) -> bool:
    """Whether a release, and some release of each package that it needs, is made for a Python."""
    return minor(python) in builds.pythons_for({name: version})


def _requires(name: str, versions: Mapping[str, str]) -> Collection[str]:
    found = builds.release(name, versions[name])
    return found.requires if found else ()


def _gap(python: str, other: str) -> int:
    return abs(int(python.split(".")[1]) - int(other.split(".")[1]))
