"""The answer from the published runs: nothing is installed, and no index is asked."""

from dataclasses import replace

from torchmatrix.check.answer import (
    conclude,
    cuda_move,
    moves_between,
    start_check,
    unbuilt,
)
from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.forecast import (
    beyond_the_map,
    current_beyond_the_map,
    far_from_the_map,
    forecast,
    left_behind,
)
from torchmatrix.check.known_failures import add_known_failures, cases_for, judge_both
from torchmatrix.check.model import BEYOND_THE_MAP, UNINSTALLABLE, Check
from torchmatrix.check.relevance import trigger_finder
from torchmatrix.check.uses.version_checks import findings_from_versions
from torchmatrix.evidence.estimates import Estimate, estimate, exact_versions
from torchmatrix.evidence.judging import Judgement, pins_that_matter
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.versions import cuda_of, release, within

_OPEN_ENDED = (Kind.LATEST, Kind.PRE, Kind.NIGHTLY, Kind.URL)
_ALWAYS_THERE = ("python", "cuda", "torch", "torchvision", "numpy", "pillow")


def check_without_running(upgrade: Upgrade) -> Check:
    knowledge, wanted, present = upgrade.knowledge, upgrade.wanted, upgrade.present
    before = estimate(upgrade.current, knowledge)
    wanted = replace(wanted, python=wanted.python or before.versions.get("python"))
    moved = forecast(wanted, upgrade.fixed, before.versions, knowledge)
    after = estimate(moved.stack, knowledge)
    if not (upgrade.wanted.python or "python" in moved.forced):
        after = replace(after, stated=after.stated - {"python"})

    sides = [(upgrade.current, before), (moved.stack, after)]
    check = start_check(upgrade, *(_shown(*side, present) for side in sides), ran=False)
    held = [_held(*side, present) for side in sides]
    shown = {*upgrade.named, *_ALWAYS_THERE}
    check.moves = [
        move
        for move in moves_between(held[0], held[1], upgrade, moved.forced)
        if move.name in shown
    ]
    check.assumed = {n: v for n, v in held[1].items() if n in after.versions.keys() - after.stated}
    standing = forecast(upgrade.current, upgrade.fixed, before.versions, knowledge).conflicts
    for why in (why for why in moved.conflicts if why not in standing):
        check.breaks.append(Finding(UNINSTALLABLE, why, kind="install", evidence="reported"))

    beyond = list(beyond_the_map(before, after, present, knowledge))
    pairs = judge_both(cases_for(present, knowledge), before.versions, after.versions, knowledge)
    graded = [(_graded(one, before), _graded(other, after)) for one, other in pairs.values()]
    # Beyond the map nearly everything is unknown, and that is said once.
    told = [pair for pair in graded if not (beyond and pair[1].state == "unknown")]
    trigger = trigger_finder(upgrade, before.versions, after.versions, None)
    add_known_failures(check, told, trigger, knowledge, upgrade.request.accepted)
    uses = findings_from_versions(upgrade.scan, before.versions, after.versions, knowledge)
    check.breaks += uses
    check.unchecked += [*beyond, *_not_releases(upgrade)]
    check.unchecked += [*current_beyond_the_map(before, present, knowledge), *unbuilt(upgrade)]
    check.unchecked += [*cuda_move(upgrade), *_downgrades(before, after, upgrade)]
    check.unchecked += _on_another_python(check, moved.stack)
    check.unchecked += left_behind(before, after, moved.stack)
    if any(move.name in ("torch", "transformers", "timm") for move in check.moves):
        check.unchecked += far_from_the_map(after, knowledge)
    check.examined.append(
        f"{len(pairs)} cases were judged from {len(knowledge.stacks)} published stacks and their "
        f"records, and {len(upgrade.scan.files)} files of code were read. Nothing was run, so "
        "only failures that the catalogue knows can show."
    )
    if upgrade.request.tests or upgrade.request.command:
        check.examined.append("Your own tests were not run.")
    for side, stack, guess in (("current", *sides[0]), ("candidate", *sides[1])):
        loose = [n for n in _held(stack, guess, present) if n not in guess.stated]
        if guessed := [f"{n} {guess.versions[n]}" for n in loose if n in guess.versions]:
            check.assumptions.append(
                f"{side}, as the published stacks suggest: {', '.join(guessed)}"
            )
    return conclude(check, upgrade)


def _held(stack: Stack, guess: Estimate, present: set[str]) -> dict[str, str]:
    names = {*present, "python", "cuda"}
    return stack.pins_as_text | {n: v for n, v in guess.versions.items() if n in names}


def _shown(stack: Stack, guess: Estimate, present: set[str]) -> dict[str, str]:
    """A range stays a range. A bare name gets the version that it would likely have."""
    settings = {name: guess.versions.get(name, "any") for name in ("python", "cuda")}
    likely = {n: v for n, v in guess.versions.items() if n in present and n.startswith("torch")}
    stated = {
        name: guess.versions.get(name, text) if text == "any" else text
        for name, text in stack.pins_as_text.items()
    }
    return settings | likely | stated


def _graded(judgement: Judgement, guess: Estimate) -> Judgement:
    """A stack that is partly guessed is not the exact stack that was measured."""
    guessed = [n for n in pins_that_matter(judgement.case) if n.split(":")[-1] not in guess.stated]
    if guessed and judgement.evidence == "measured":
        return replace(judgement, evidence="inferred")
    return judgement


def _on_another_python(check: Check, stack: Stack) -> list[Unchecked]:
    moved = {move.name: move.after for move in check.moves}
    kept = [name for name in exact_versions(stack) if name not in (*moved, "torch", "numpy")]
    if not (kept and "python" in moved):
        return []
    listed = ", ".join(kept[:8]) + (" and more" if kept[8:] else "")
    message = f"only a run can tell whether these install on Python {moved['python']}: {listed}"
    return [Unchecked("wheels", message)]


def _downgrades(before: Estimate, after: Estimate, upgrade: Upgrade) -> list[Unchecked]:
    """The records are of what releases broke or mended, and not of what they added."""
    message = "only a run can tell whether the project uses something that {} {} does not have yet"
    return [
        Unchecked(f"downgrade[{name}]", message.format(name, after.versions[name]))
        for name in sorted(
            upgrade.fixed & before.versions.keys() & after.versions.keys() - {"cuda"}
        )
        if release(name, after.versions[name])[:2] < release(name, before.versions[name])[:2]
    ]


def _reaches_past_the_map(pin: Pin, knowledge: Knowledge) -> bool:
    if pin.kind in (Kind.ANY, Kind.NONE):
        return False
    major, minor = (*knowledge.newest.get(pin.name, ()), 0, 0)[:2]
    return bool(within(pin.specifier, [f"{major}.{minor + 1}", f"{major + 1}", "9999"]))


def _not_releases(upgrade: Upgrade) -> list[Unchecked]:
    """What was asked for, and may turn out to be anything that has come out since the map."""
    wanted = upgrade.wanted
    texts, current = wanted.pins_as_text, upgrade.current.pins_as_text
    open_ended = [source.name for source in wanted.sources] + [
        pin.name
        for pin in wanted.pins
        if pin.kind in _OPEN_ENDED
        or (pin.kind is not Kind.EXACT and pin.name not in upgrade.knowledge.packages)
        or (pin.kind is not Kind.EXACT and _reaches_past_the_map(pin, upgrade.knowledge))
        or ("+" in pin.specifier and not cuda_of(pin.specifier))  # Such as a build for ROCm.
    ]
    return [
        Unchecked(
            f"{BEYOND_THE_MAP}[{name}]",
            f"{name} {texts[name]} may be a release that was not measured; name one",
        )
        for name in open_ended
        if name in upgrade.fixed and texts[name] != current.get(name)
    ]
