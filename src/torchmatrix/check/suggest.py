"""`suggest`: the newest and oldest release that work, or the smallest move that ends a failure."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from torchmatrix import errors
from torchmatrix.check.check_project import Checker, checker_for, refuse_bad_outputs
from torchmatrix.check.check_request import CheckRequest, Upgrade, read_upgrade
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
from torchmatrix.files import redacted
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.project.pins import rewrite
from torchmatrix.versions import floor_of, is_same, minor, release, within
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
    upgrade = read_upgrade(request, loose_is_oldest=bool(fix))
    refuse_bad_outputs([output], upgrade)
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
        if not (now := _as_on_the_index(package, self.checker.before.get(package, ""))):
            raise InputError(f"--package: the current stack has no {package}")
        every = within(specifier, self.checker.releases(package))
        minors = list({(*release(package, each), 0)[:2]: each for each in every}.values())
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

        newer, older = around(now)
        # A loose pin is only guessed to mean the newest, where the project may never have worked.
        if package not in self.upgrade.pins.versions and _is_red_already(check_of(now)):
            last = self._furthest(older, lambda version: _is_red_already(check_of(version)))
            newer, older = around(older[(last + 1) % len(older)])

        def holds(version: str) -> bool:
            check = check_of(version)
            is_worse = _is_red_already(check) and not _is_red_already(check_of(newer[0]))
            return not (check.open_breaks or _was_not_built(check) or is_worse)

        ends: list[tuple[Role, list[str]]] = [("newest", newer), ("oldest", older)]
        for role, line in ends:
            place = self._furthest(line, holds)
            stack = _as_pins(self.upgrade, role, check_of(line[place]), {package: line[place]})
            if line[place + 1 :]:
                stack.next = line[place + 1]
                beyond = check_of(stack.next)
                on_both = [] if _is_red_already(stack.check) else _failing_on_both(beyond)
                stack.held_back_by = beyond.open_breaks + on_both
            found.stacks.append(stack)
        codes = [stack.check.exit_code for stack in found.stacks]
        if specifier and not within(specifier, [stack.pins[package] for stack in found.stacks]):
            found.notes.append("No release within --range was found to be green.")
            codes.append(errors.COULD_NOT_TELL)
        codes += self._try_the_floor(found, package, check_of)
        if any(map(_was_not_built, checks.values())):
            found.notes.append("A release could not be built here, so more releases may work.")
            codes.append(errors.COULD_NOT_TELL)
        found.exit_code = errors.FINDING if errors.FINDING in codes else max(codes)
        return found

    def _judged(self, upgrade: Upgrade) -> Check:
        """Check a candidate. What fails on both stacks counts as unchecked, and so not as green."""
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
        found.floor_breaks = check.open_breaks
        if any(each.certain for each in check.open_breaks):
            found.floor_holds = False
        elif self.checker.runs and check.exit_code == errors.NOTHING_TO_ACT_ON:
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
        options = [(n, v) for n, r in map(ranges.split, failure.move) if (v := self._nearest(n, r))]

        def cost(option: tuple[str, str]) -> tuple[int, int]:
            check = check_without_running(upgrade.moved_to(*option))
            return len(check.open_breaks), len(check.moves)

        for name, version in sorted(options, key=cost):
            check = self._judged(upgrade.moved_to(name, version))
            red = {each.id for each in (*check.breaks, *check.existing)}
            if case_id != failure.id:  # One variant is listed for all that fail.
                red = {CaseId.parse(each).failure for each in red}
            uninstallable = any(each.kind == "install" for each in check.breaks)
            ends_it = not (failure.id in red or uninstallable or _was_not_built(check))
            found.tried[f"{name} {version}"] = "ends it" if ends_it else "does not end it"
            if ends_it:
                found.stacks.append(_as_pins(self.upgrade, "fix", check, {name: version}))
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
        return {name: version for name, version in self.checker.before.items() if name in shown}


def _failing_on_both(check: Check) -> list[Finding]:
    return [each for each in check.existing if each.certain]


def _is_red_already(check: Check) -> bool:
    on_both = {each.id for each in _failing_on_both(check)}
    return any(each.what in on_both for each in check.open_unchecked)


def _was_not_built(check: Check) -> bool:
    return any(
        CaseId.parse(each.what).failure in (NOT_BUILT, BEYOND_THE_MAP)
        for each in check.open_unchecked
    )


def _as_pins(upgrade: Upgrade, role: Role, check: Check, asked: dict[str, str]) -> Suggested:
    """The pins that give the checked stack, and the edits that write them into the project."""
    held = check.candidate | check.assumed
    moved = {move.name for move in check.moves if move.cause != "drifted"}
    names = moved | (upgrade.present & upgrade.knowledge.packages)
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
    changes = [Change(**asdict(edit)) for edit in rewrite(upgrade.pins, moves)]
    return Suggested(role, pins, changes, check)


def _as_on_the_index(name: str, version: str) -> str:
    """A version as an index has it: conda-forge's torch 2.5.1 calls itself 2.5.1.post107."""
    if name == "python":
        return minor(version)
    public = version.partition("+")[0]
    return public.partition(".post")[0] if name.startswith("torch") else public
