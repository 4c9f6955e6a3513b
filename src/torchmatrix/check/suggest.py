"""`suggest`: the newest and oldest release that work, or the smallest move that ends a failure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet

from torchmatrix import errors
from torchmatrix.check.check_project import Checker, checker_for, refuse_bad_outputs
from torchmatrix.check.check_request import CheckRequest, Upgrade, read_upgrade
from torchmatrix.check.forecast import forecast
from torchmatrix.check.model import (
    BEYOND_THE_MAP,
    NOT_BUILT,
    Change,
    Check,
    Role,
    Suggested,
    Suggestion,
)
from torchmatrix.check.without_running import check_without_running
from torchmatrix.errors import InputError
from torchmatrix.evidence.estimates import estimate
from torchmatrix.families import MADE_FOR_ONE_TORCH
from torchmatrix.files import redacted
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.matrix.model import Kind
from torchmatrix.project.pins import rewrite
from torchmatrix.project.pins.merging import MANIFESTS
from torchmatrix.releases import builds
from torchmatrix.versions import can_meet, floor_of, is_same, joined, minor, release, within
from torchmatrix_probe.records import ranges
from torchmatrix_probe.records.case_id import CaseId

if TYPE_CHECKING:
    from torchmatrix.install.toolbox import Toolbox

_WORDS = {errors.NOTHING_TO_ACT_ON: "green", errors.FINDING: "red"}
# The project may not pin these, but today's releases of them break an older stack.
_WORTH_A_LINE = ("numpy", "pillow", "python", "cuda")


def suggest_pins(
    request: CheckRequest,
    tools: "Toolbox | None",
    *,
    package: str,
    specifier: str = "",
    fix: str | None = None,
    output: Path | None = None,
) -> Suggestion:
    """Find the releases of `package` that work, or with `fix` the move that ends that failure."""
    upgrade = read_upgrade(request, searched=None if fix else package)
    # A range says which releases the project's code is for, so the search stays within it.
    bounded = (
        it.name for it in upgrade.wanted.pins if it.kind is Kind.RANGE and it.name != package
    )
    upgrade.fixed |= frozenset(bounded).intersection(MADE_FOR_ONE_TORCH)
    refuse_bad_outputs([output], upgrade)
    if not upgrade.knows_current:  # With only a range of releases, none is the one to compare with.
        upgrade.request = replace(upgrade.request, compares=False)
    with checker_for(upgrade, tools) as checker:
        suggester = Suggester(upgrade, checker)
        return redacted(suggester.fix(fix) if fix else suggester.span(package, specifier))


@dataclass(frozen=True)
class Suggester:
    """Searches for pins by checking one candidate after another."""

    upgrade: Upgrade
    checker: Checker

    def span(self, package: str, specifier: str) -> Suggestion:
        """Find the newest and oldest release that work, trying the last patch of each minor."""
        if package == "cuda":
            raise InputError("--package: CUDA builds cannot be searched; try one with check --to")
        upgrade = self.upgrade
        now = _as_on_the_index(package, self.checker.before.get(package, ""))
        if not now and (upgrade.knows_current or package not in upgrade.present):
            raise InputError(f"--package: the current stack has no {package}")
        every = within(specifier, self.checker.releases(package))
        made_for = _torches_that_its_extensions_fit(upgrade, every) if package == "torch" else []
        by_minor = {(*release(package, each), 0)[:2]: each for each in (*every, *made_for)}
        minors = list(by_minor.values())
        if not minors:
            raise InputError(f"no release of {package}{specifier} is known; widen --range")
        found = Suggestion(package, self._current)
        checks: dict[str, Check] = {}

        def check_of(version: str) -> Check:
            if version not in checks:
                checks[version] = self._judged(self.upgrade.moved_to(package, version))
                found.tried[version] = _WORDS.get(checks[version].exit_code, "could not tell")
            return checks[version]

        def around(start: str) -> list[list[str]]:
            here = release(package, start)
            return [
                [start, *(each for each in minors if release(package, each) > here)],
                [start, *(each for each in reversed(minors) if release(package, each) < here)],
            ]

        def vetoes(version: str) -> list[Finding]:
            # What fails now is no more a reason to leave this release than to avoid the others.
            found = check_of(version).sure_breaks
            return [each for each in found if version != now or each.kind != "use"]

        def holds(version: str) -> bool:
            return not (vetoes(version) or _was_not_built(check_of(version)))

        start = now if now and holds(now) else self._somewhere_to_start(package, minors, holds)
        ends: list[tuple[Role, list[str]]] = []
        if start:
            ends += zip(("newest", "oldest"), around(start), strict=True)
        else:
            found.held_back_by = vetoes(minors[-1])
        for role, line in ends:
            place = self._furthest(line, holds)
            stack = _as_pins(upgrade, role, check_of(line[place]), {package: line[place]})
            if line[place + 1 :]:
                stack.next = line[place + 1]
                stack.held_back_by = vetoes(stack.next)
            if _is_open_to_users(upgrade, package):
                forced = {m.name for m in stack.check.moves if m.cause == "forced"}
                tied = {
                    n: v for n, v in stack.pins.items() if n in forced and n in MADE_FOR_ONE_TORCH
                }
                stack.changes = _as_a_range(upgrade, package, stack) + _changes(upgrade, tied)
            found.stacks.append(stack)
        codes = [stack.check.exit_code for stack in found.stacks]
        if not within(specifier, [stack.pins[package] for stack in found.stacks]):
            where = " within --range" if specifier else ""
            found.notes.append(f"No release{where} was found to work.")
            codes.append(errors.COULD_NOT_TELL)
        codes += self._try_the_floor(found, package, check_of)
        if any(map(_was_not_built, checks.values())):
            found.notes.append("A release could not be judged here, so more releases may work.")
            codes.append(errors.COULD_NOT_TELL)
        found.exit_code = errors.FINDING if errors.FINDING in codes else max(codes)
        return found

    def _somewhere_to_start(
        self, package: str, minors: Sequence[str], holds: Callable[[str], bool]
    ) -> str | None:
        """A release that works, when the current one is not known or does not.

        A run tries only a few: the newest that the published runs allow, then halfway down.
        """
        newest_first = list(reversed(minors))
        if not self.checker.runs:
            return next(filter(holds, newest_first), None)
        likely = [
            version
            for version in newest_first
            if not check_without_running(self.upgrade.moved_to(package, version)).sure_breaks
        ] or newest_first
        while likely and not holds(likely[0]):
            likely = likely[(len(likely) + 1) // 2 :]
        return next(iter(likely), None)

    def _judged(self, upgrade: Upgrade) -> Check:
        """Check a candidate. What fails on both stacks counts as unchecked, and so not as green."""
        if self.checker.runs and upgrade.named.intersection(MADE_FOR_ONE_TORCH):
            # A resolver would get round this with a release from years ago that names no torch.
            conflicts = forecast(upgrade, self.checker.before).conflicts
            if any(each.name in MADE_FOR_ONE_TORCH and each.needs == "torch" for each in conflicts):
                return check_without_running(upgrade)
        check = self.checker.check(upgrade)
        for each in _failing_on_both(check):
            message = f"it fails here, and on the current stack too: {each.message}"
            check.unchecked.append(Unchecked(each.id, message, location=each.location))
        check.settle(upgrade.request.accepted)
        return check

    def _furthest(self, line: Sequence[str], is_true_of: Callable[[str], bool]) -> int:
        """The last position where it holds, given that the first does. A run uses binary search."""

        def holds(place: int) -> bool:
            return is_true_of(line[place])

        if not self.checker.runs:
            return next((place for place in range(len(line) - 1, 0, -1) if holds(place)), 0)
        good, bad = 0, len(line) - 1
        if bad and holds(bad):
            return bad
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if holds(middle) else (good, middle)
        return good

    def _try_the_floor(
        self, found: Suggestion, package: str, check_of: Callable[[str], Check]
    ) -> list[int]:
        wanted = self.upgrade.pins.get(package)
        if not wanted or wanted.version or not (floor := floor_of(wanted.specifier)):
            return []
        found.floor = wanted.requirement()
        listed = (
            within(wanted.specifier, self.checker.releases(package)) if self.checker.runs else []
        )
        check = check_of(listed[0] if listed else floor)
        found.floor_breaks = check.sure_breaks
        if check.sure_breaks:
            found.floor_holds = False
        elif self.checker.runs and not check.open_unchecked:
            found.floor_holds = True
        verdicts = {False: errors.FINDING, True: errors.NOTHING_TO_ACT_ON}
        return [errors.COULD_NOT_TELL if found.floor_holds is None else verdicts[found.floor_holds]]

    def fix(self, case_id: str) -> Suggestion:
        """Find the move of one pin that ends a known failure and brings the fewest others."""
        knowledge = self.upgrade.knowledge
        cases = {case.id: case.failure for case in knowledge.cases if case.fails_on}
        if not (failure := cases.get(case_id)):
            hint = errors.suggestion(case_id, cases)
            raise InputError(f"--fix: no known failure is called '{case_id}'; {hint}")
        found = Suggestion(None, self._current)
        upgrade = replace(self.upgrade, focus=failure.id)
        ends_within = {
            (name, version): specifier
            for name, specifier in map(ranges.split, failure.move)
            if (version := self._nearest(name, specifier))
        }

        def cost(option: tuple[str, str]) -> tuple[int, ...]:
            check = check_without_running(upgrade.moved_to(*option))
            return len(check.sure_breaks), len(check.to_review), len(check.moves)

        for name, version in sorted(ends_within, key=cost):
            check = self._judged(upgrade.moved_to(name, version))
            red = {each.id for each in (*check.breaks, *check.existing)}
            if case_id != failure.id:  # One variant is listed for all that fail.
                red = {CaseId.parse(each).failure for each in red}
            uninstallable = any(each.kind == "install" for each in check.breaks)
            ends_it = not (failure.id in red or uninstallable or _was_not_built(check))
            found.tried[f"{name} {version}"] = "ends it" if ends_it else "does not end it"
            if ends_it:
                stack = _as_pins(self.upgrade, "fix", check, {name: version})
                if _is_open_to_users(self.upgrade, name):
                    stack.changes = _narrowed(self.upgrade, name, ends_within[name, version])
                found.stacks.append(stack)
                found.exit_code = check.exit_code
                if not any(CaseId.parse(each.id).failure == failure.id for each in check.fixes):
                    found.notes.append("The current stack is not known to have this failure.")
                break
        else:
            found.notes.append("No move of one pin is known to end it.")
        workarounds = [each.text for each in knowledge.workarounds(failure.id)] + [*failure.advice]
        found.notes += [f"Without changing a pin: {text}" for text in workarounds]
        return found

    def _nearest(self, name: str, specifier: str) -> str | None:
        now = self.checker.before.get(name)
        if not self.upgrade.knows_current:
            likely = estimate(self.upgrade.wanted, self.upgrade.knowledge).versions
            now = now or (likely.get(name) if name in self.upgrade.present else None)
        allowed = [each for each in self.checker.releases(name) if ranges.contains(specifier, each)]
        if not now or not allowed:
            return None
        if ranges.contains(specifier, now):
            return _as_on_the_index(name, now)
        newer = [each for each in allowed if release(name, each) > release(name, now)]
        return _as_on_the_index(name, newer[0] if newer else allowed[-1])

    @property
    def _current(self) -> dict[str, str]:
        shown = ("python", "cuda", *self.upgrade.named)
        held = self.upgrade.current.pins_as_text | self.checker.before
        return {name: version for name, version in held.items() if name in shown}


def _torches_that_its_extensions_fit(upgrade: Upgrade, torches: Sequence[str]) -> list[str]:
    """A package such as vllm pins one patch of torch, which is often not the minor's last."""
    names = upgrade.named.intersection(MADE_FOR_ONE_TORCH)
    return [t for t in torches if all(builds.fitting(name, {"torch": t}) for name in names)]


def _failing_on_both(check: Check) -> list[Finding]:
    return [each for each in check.existing if each.certain]


def _was_not_built(check: Check) -> bool:
    return any(
        CaseId.parse(each.what).failure in (NOT_BUILT, BEYOND_THE_MAP)
        for each in check.open_unchecked
    )


def _as_pins(upgrade: Upgrade, role: Role, check: Check, asked: dict[str, str]) -> Suggested:
    """The pins that give the checked stack, and the edits that write them into the project."""
    held = check.candidate | check.assumed
    moved = {move.name for move in check.moves if move.cause != "drifted"}
    names = moved | (upgrade.present & {*upgrade.knowledge.packages, *MADE_FOR_ONE_TORCH})
    pins = {n: _as_on_the_index(n, held[n]) for n in sorted(names) if held.get(n, "")[:1].isdigit()}
    pins |= {name: _as_on_the_index(name, version) for name, version in asked.items()}
    if pins.get("torchvision", "").count(".") == 1:
        pins["torchvision"] += ".*"
    stated, worth = upgrade.pins.versions, {*moved, *asked, *upgrade.named, *_WORTH_A_LINE}
    moves = {
        name: version
        for name, version in pins.items()
        if name in worth and not is_same(name, version, stated.get(name, ""))
    }
    for name in [name for name in moves if _is_open_to_users(upgrade, name)]:
        wanted = upgrade.pins.get(name)
        if wanted and within(wanted.specifier, [moves[name]]):
            del moves[name]
    return Suggested(role, pins, _changes(upgrade, moves), check)


def _is_open_to_users(upgrade: Upgrade, name: str) -> bool:
    """Whether the project leaves a package's release to its users, as a library does."""
    if not (wanted := upgrade.pins.get(name)) or wanted.version or wanted.url:
        return False
    is_declared = any(f.path == wanted.file and f.format in MANIFESTS for f in upgrade.pins.files)
    return is_declared or ">" in wanted.specifier


def _as_a_range(upgrade: Upgrade, package: str, stack: Suggested) -> list[Change]:
    """Move one end of the project's range to a suggested release, if that end is wrong."""
    wanted, version = upgrade.pins.get(package), stack.pins[package]
    assert wanted
    is_newest, clauses = stack.role == "newest", list(SpecifierSet(wanted.specifier))
    admits_a_break = stack.held_back_by and within(wanted.specifier, [stack.next or ""])
    stops_short = is_newest and not can_meet(wanted.specifier, f">={version}")
    if not (admits_a_break or stops_short):
        return []
    if is_newest:
        floor = floor_of(wanted.specifier)
        kept = [f">={floor}"] if floor and within(f">={floor}", [version]) else []
        end = [f"<{minor(stack.next)}"] if stack.next else []
    else:
        kept = [str(each) for each in clauses if each.operator in ("<", "<=")]
        end = [f">={minor(version)}"]
    holes = [str(each) for each in clauses if each.operator == "!="]
    bounds = sorted([*kept, *end], reverse=True)
    return _changes(upgrade, {package: ",".join([*bounds, *holes]) or ">=0"})


def _narrowed(upgrade: Upgrade, package: str, specifier: str) -> list[Change]:
    wanted = upgrade.pins.get(package)
    own = wanted.specifier if wanted and can_meet(wanted.specifier, specifier) else ""
    return _changes(upgrade, {package: joined(own, specifier)})


def _changes(upgrade: Upgrade, moves: Mapping[str, str]) -> list[Change]:
    return [Change(**asdict(edit)) for edit in rewrite(upgrade.pins, moves)]


def _as_on_the_index(name: str, version: str) -> str:
    """A version as an index has it: conda-forge's torch 2.5.1 calls itself 2.5.1.post107."""
    if name == "python":
        return minor(version)
    public = version.partition("+")[0]
    return public.partition(".post")[0] if name.startswith("torch") else public
