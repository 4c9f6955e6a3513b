"""Check an upgrade from the published runs: nothing is installed, and no index is asked."""

from collections.abc import Iterator
from dataclasses import replace

from torchmatrix.check import map_limits
from torchmatrix.check.answer import (
    add_failures_of_the_stack,
    conclude,
    judge_alone_if_nothing_moves,
    judge_known_failures,
    moves_between,
    note_that_no_gpu_ran,
    start_check,
    unbuilt_extension,
)
from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.forecast import Forecast, estimate_current, forecast
from torchmatrix.check.grid_findings import add_what_the_grid_says
from torchmatrix.check.known_failures import add_known_failures
from torchmatrix.check.model import Check
from torchmatrix.check.pairing import failures_of_the_stack
from torchmatrix.check.pin_conflicts import conflicting_pins, doubtful_pins
from torchmatrix.check.relevance import trigger_finder
from torchmatrix.check.uses.comparison import Comparison, compare
from torchmatrix.check.uses.dependencies import broken_dependencies
from torchmatrix.check.uses.unpinned import doubted, installed_today
from torchmatrix.evidence.estimates import Estimate
from torchmatrix.evidence.judging import Judgement, pins_that_matter
from torchmatrix.findings import Unchecked
from torchmatrix.matrix.model import Kind, Stack
from torchmatrix.releases import builds
from torchmatrix.releases.names import View
from torchmatrix.uses.indexed import Releases
from torchmatrix.uses.relevance import cases_for
from torchmatrix.versions import release

_ALWAYS_THERE = ("python", "cuda", "torch", "torchvision", "numpy", "pillow")


class CheckerWithoutRunning:
    """Answers from the catalogue's records and the published runs."""

    runs = False

    def __init__(self, upgrade: Upgrade) -> None:
        self._knowledge = upgrade.knowledge
        self.before = estimate_current(upgrade).versions

    def releases(self, name: str) -> list[str]:
        """The indexed releases of a package, as far as the published runs reach."""
        measured = list(self._knowledge.releases.get(name, {}))
        indexed = [each.version for each in builds.releases_of(name)]
        if not (measured and indexed):
            return indexed or list(self._knowledge.releases.get(name, {}).values())
        return [each for each in indexed if measured[0] <= release(name, each) <= measured[-1]]

    def check(self, upgrade: Upgrade) -> Check:
        """See `check_without_running`."""
        return check_without_running(upgrade)


def check_without_running(upgrade: Upgrade) -> Check:
    """Estimate both stacks, and judge the known failures and the project's code on each."""
    knowledge, present = upgrade.knowledge, upgrade.present
    before = estimate_current(upgrade)
    moved = forecast(upgrade, before.versions)
    after = moved.likely
    shown = _shown(upgrade.current, before, present), _shown(moved.stack, after, present)
    check = start_check(upgrade, *shown, ran=False)
    if upgrade.pins.rocm:
        check.current["cuda"] = check.candidate["cuda"] = "none"
        check.not_checked.append(f"the build for ROCm {upgrade.pins.rocm}")
    _add_moves(check, upgrade, moved, before, after)
    estimated = _releases(after)
    assumed = installed_today(upgrade.scan, moved.stack, after, estimated.names)
    candidate = replace(estimated, versions=after.versions | assumed)
    current = replace(_releases(before), candidate=candidate) if upgrade.knows_current else None
    uses = compare(upgrade.scan, current, candidate, knowledge)
    uses.breaks = list(doubted(uses.breaks, uses.candidate, assumed, estimated))
    uses.add_to(check)
    check.assumptions += [f"names were looked up in {n} {v}" for n, v in assumed.items()]
    check.breaks += conflicting_pins(moved)
    check.breaks += broken_dependencies(upgrade.scan, current if check.moves else None, candidate)
    _add_known_failures(check, moved, before, after, uses)
    check.unchecked += map_limits.beyond_the_map(moved, after)
    add_what_the_grid_says(check, upgrade, before, after)
    judge_alone_if_nothing_moves(check, upgrade)
    _add_what_only_a_run_can_tell(check, moved, before, after, candidate.view)
    check.notes += _open_ended(upgrade, after)
    check.assumptions += _guesses("current", upgrade.current, before, present)
    check.assumptions += _guesses("candidate", moved.stack, after, present)
    if upgrade.asks_for_tests:
        check.unchecked.append(Unchecked("tests", "with --no-run, your tests were not run"))
    check.checked += ["the pins", "the known failures"]
    check.not_checked.insert(0, "your code at run time")
    note_that_no_gpu_ran(check, upgrade)
    return conclude(check, upgrade)


def _releases(guess: Estimate) -> Releases:
    return Releases(guess.versions, guessed=guess.versions.keys() - guess.stated)


def _add_moves(
    check: Check, upgrade: Upgrade, moved: Forecast, before: Estimate, after: Estimate
) -> None:
    """The pins that change, and the versions that were taken for those that are left open."""
    old = _held(upgrade.current, before, upgrade.present)
    new = _held(moved.stack, after, upgrade.present)
    shown = {*upgrade.named, *_ALWAYS_THERE} - ({"cuda"} if upgrade.pins.rocm else set())
    check.moves = [m for m in moves_between(old, new, upgrade, moved.forced) if m.name in shown]
    check.assumed = {n: v for n, v in new.items() if n in after.versions.keys() - after.stated}


def _add_known_failures(
    check: Check, moved: Forecast, before: Estimate, after: Estimate, uses: Comparison
) -> None:
    upgrade = moved.upgrade
    knowledge, present = upgrade.knowledge, upgrade.present
    cases = cases_for(present, knowledge)
    if "python" not in after.stated:  # A failure of a Python that is only guessed is no evidence.
        cases = [case for case in cases if "python" not in pins_that_matter(case)]
    pairs = judge_known_failures(upgrade, cases, before.versions, after.versions)
    graded = [(_graded(one, before), _graded(other, after)) for one, other in pairs.values()]
    if any(map_limits.beyond_the_map(moved, after)):
        # There nearly every case is unknown, which is said once and not for each.
        graded = [pair for pair in graded if pair[1].state != "unknown"]
    trigger_of = trigger_finder(upgrade, uses)
    add_known_failures(check, graded, trigger_of, knowledge, upgrade.request.accepted)
    add_failures_of_the_stack(check, failures_of_the_stack(graded, upgrade))
    check.examined.append(
        f"Known failures were judged from {len(knowledge.stacks)} published stacks."
    )


def _add_what_only_a_run_can_tell(
    check: Check, moved: Forecast, before: Estimate, after: Estimate, names: View
) -> None:
    upgrade = moved.upgrade
    check.unchecked += doubtful_pins(moved)
    check.unchecked += unbuilt_extension(check, upgrade)
    said = {each.what for each in check.unchecked}
    lacking = map_limits.not_looked_up(before, after, upgrade, names)
    check.unchecked += [each for each in lacking if each.what not in said]
    check.unchecked += map_limits.left_behind(before, moved, after)
    check.unchecked += map_limits.built_on_an_old_torch(before, moved, after)
    map_limits.add_pins_on_another_python(check, moved)


def _open_ended(upgrade: Upgrade, after: Estimate) -> Iterator[str]:
    asked = upgrade.asked
    for pin in upgrade.wanted.pins:
        is_open = pin.name in asked and pin.kind in (Kind.LATEST, Kind.RANGE)
        if is_open and (version := after.versions.get(pin.name)):
            yield f"For {pin.name} {pin.text}, the newest known release that fits is {version}."


def _guesses(side: str, stack: Stack, guess: Estimate, present: set[str]) -> list[str]:
    loose = [name for name in _held(stack, guess, present) if name not in guess.stated]
    guessed = ", ".join(f"{n} {guess.versions[n]}" for n in loose if n in guess.versions)
    return [f"{side} stack, guessed from the published runs: {guessed}"] if guessed else []


def _held(stack: Stack, guess: Estimate, present: set[str]) -> dict[str, str]:
    names = {*present, "python", "cuda"}
    return stack.pins_as_text | {n: v for n, v in guess.versions.items() if n in names}


def _shown(stack: Stack, guess: Estimate, present: set[str]) -> dict[str, str]:
    """A range stays a range. A bare name gets the version that it would likely have."""
    settings = {name: guess.versions.get(name, "any") for name in ("python", "cuda")}
    likely = {n: v for n, v in guess.versions.items() if n in present and n.startswith("torch")}
    stated = {
        name: guess.versions.get(name, text) if text == "any" or name in guess.stated else text
        for name, text in stack.pins_as_text.items()
    }
    return settings | likely | stated


def _graded(judgement: Judgement, guess: Estimate) -> Judgement:
    """A stack that is partly guessed is not the exact stack that was measured."""
    guessed = [n for n in pins_that_matter(judgement.case) if n.split(":")[-1] not in guess.stated]
    if guessed and judgement.evidence == "measured":
        return replace(judgement, evidence="inferred")
    return judgement
