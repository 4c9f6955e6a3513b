"""Whether the user's command takes more time or memory on the candidate, beyond the noise."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median

from torchmatrix.check.check_request import CheckRequest
from torchmatrix.check.model import Check, counted
from torchmatrix.check.observers import scratch_folder
from torchmatrix.check.own_test_results import COMMAND
from torchmatrix.check.performance_samples import Sample, measure
from torchmatrix.check.project_runner import ProjectRunner
from torchmatrix.errors import TorchmatrixError, Unfinished
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.install.cache.budget import format_size
from torchmatrix.install.planning import Plan
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.results.model import SET_UP

# Runs on each stack. The first only warms the caches. Five runs that all lie beyond five others do
# so by chance once in 126 times, and far less often with a margin between them.
_USUAL_RUNS, _RUNS_TO_CONFIRM = 3, 6
_MARGIN = 1.1
# Medians that are this far apart call for more runs, even if the runs overlap.
_SUSPECT = 1.3
# In seconds. Unless a limit is set, a command outside these bounds is mostly run only once.
_SHORTEST_REPEATED, _LONGEST_REPEATED = 1, 60
# By the field of a sample: its name, the smallest change that matters, and the id of its limit.
_MEASURES = {
    "work": ("Time without imports", 0.25, "slower"),
    "imports": ("Time to import", 1.0, ""),
    "memory": ("Peak memory", 50e6, "more-memory"),
    "gpu_memory": ("Peak GPU memory", 50e6, "more-memory"),
}

Round = tuple[Sample, Sample]


@dataclass(frozen=True)
class Measure:
    """One quantity, in the runs that count on each stack."""

    key: str
    old: Sequence[float]
    new: Sequence[float]
    # The growth that the user allows, as a fraction.
    limit: float | None

    @property
    def has_changed(self) -> bool:
        """Whether all the runs on one stack lie well beyond all those on the other."""
        low, high = sorted([self.old, self.new], key=median)
        return min(high) > max(low) * _MARGIN and min(high) - max(low) > _MEASURES[self.key][1]

    @property
    def may_have_changed(self) -> bool:
        low, high = sorted(map(median, [self.old, self.new]))
        is_far = high > low * _SUSPECT and high - low > _MEASURES[self.key][1]
        return is_far or self.has_changed or self.seems_over_the_limit

    @property
    def seems_over_the_limit(self) -> bool:
        return any(self._exceeds(by) for by in (median, min))

    @property
    def is_over_the_limit(self) -> bool:
        """A busy host only ever adds time, so the best runs must show it too."""
        return all(self._exceeds(by) for by in (median, min)) and min(self.new) > max(self.old)

    def _exceeds(self, by: Callable[[Sequence[float]], float]) -> bool:
        return self.limit is not None and by(self.new) > by(self.old) * (1 + self.limit)

    @property
    def is_open(self) -> bool:
        """Whether it seems to change, and more runs are needed to be sure."""
        spread = max(max(it) - min(it) for it in (self.old, self.new))
        # Unlike time, memory does not depend on what else the host is doing.
        is_steady = "memory" in self.key and len(self.old) > 1
        is_plain = is_steady and abs(median(self.new) - median(self.old)) > 5 * spread
        is_confirmed = is_plain or len(self.old) + 1 >= _RUNS_TO_CONFIRM
        return self.may_have_changed and not is_confirmed

    def __str__(self) -> str:
        ratio = (
            f", {median(self.new) / median(self.old):.2f} times as much" if min(self.old) else ""
        )
        name = _MEASURES[self.key][0]
        return f"{name} goes from {self._spread(self.old)} to {self._spread(self.new)}{ratio}"

    def _spread(self, values: Sequence[float]) -> str:
        def shown(value: float) -> str:
            return format_size(int(value)) if "memory" in self.key else f"{value:.1f} s"

        ends = shown(min(values)), shown(max(values))
        return shown(median(values)) + (f" ({ends[0]} to {ends[1]})" if ends[0] != ends[1] else "")


def add_performance(
    check: Check,
    request: CheckRequest,
    runner: ProjectRunner,
    plans: tuple[Plan | None, Plan],
    tools: Toolbox,
) -> None:
    """Run the command on both stacks in turn, with no recording, and report what changes."""
    limits = {"slower": request.max_slowdown, "more-memory": request.max_memory_growth}
    is_asked_for = bool(request.repeat or any(limits.values()))
    if not (is_asked_for or (runner.command and request.compares and request.repeat is None)):
        return
    current, candidate = plans
    has_failed = any(
        each.id in (COMMAND, SET_UP) for each in (*check.breaks, *check.fixes, *check.existing)
    )
    try:
        is_in_doubt = any(each.what in (COMMAND, SET_UP) for each in check.unchecked)
        if has_failed or is_in_doubt or not (current and runner.command):
            raise Unfinished("it takes a --command that passes on both stacks")
        with ExitStack() as held:
            sides = [_timer(runner, plan, tools, held) for plan in (current, candidate)]
            rounds = take_turns(sides, request.repeat, limits)
    except TorchmatrixError as error:
        why = f"it was not measured: {error.message}"
        check.unchecked += [Unchecked(name, why) for name, limit in limits.items() if limit]
        check.not_checked += [] if has_failed else ["time and memory"]
        return
    report(check, rounds, limits)


def _timer(
    runner: ProjectRunner, plan: Plan, tools: Toolbox, held: ExitStack
) -> Callable[[], Sample]:
    fresh_copy = held.enter_context(runner.repeatable(plan, tools))

    def timed() -> Sample:
        tools.tell(f"timing the command on {plan.stack.name}")
        with fresh_copy() as run, scratch_folder(tools) as folder:
            sample = measure(lambda observers: run(runner.command or "", observers), folder)
        if not sample:
            raise Unfinished(f"the command failed when it was run again on {plan.stack.name}")
        return sample

    return timed


def take_turns(
    sides: Sequence[Callable[[], Sample]], repeat: int | None, limits: dict[str, float | None]
) -> list[Round]:
    """Run both sides as often as it takes. Each goes first in turn, so that a drift hits both."""
    rounds: list[Round] = []

    def is_enough() -> bool:
        if repeat:
            return len(rounds) == repeat
        measures = _measures(rounds, limits)
        seconds = max(each.work + each.imports for each in rounds[0])
        is_trivial = seconds < _SHORTEST_REPEATED and not any(it.has_changed for it in measures)
        if (is_trivial or seconds > _LONGEST_REPEATED) and not any(limits.values()):
            return True
        is_open = any(it.is_open and it.key != "imports" for it in measures)
        return len(rounds) >= _USUAL_RUNS and not is_open

    while not (rounds and is_enough()):
        samples = {side: sides[side]() for side in ((1, 0) if len(rounds) % 2 else (0, 1))}
        rounds.append((samples[0], samples[1]))
    return rounds


def _measures(rounds: Sequence[Round], limits: dict[str, float | None]) -> list[Measure]:
    found = []
    for key, (_, _, limit) in _MEASURES.items():
        old, new = ([getattr(it[side], key) for it in rounds[1:] or rounds] for side in (0, 1))
        found += [Measure(key, old, new, limits.get(limit))] if any(old + new) else []
    return found


def report(check: Check, rounds: Sequence[Round], limits: dict[str, float | None]) -> None:
    """Say what changed beyond the noise. Only a limit that the user set makes it a break."""
    measures, runs = _measures(rounds, limits), f"{counted(len(rounds), 'more run')} on each stack"
    check.performance = {it.key: {"current": [*it.old], "candidate": [*it.new]} for it in measures}
    check.examined += [f"{each}." for each in measures]
    for each in measures:
        name = _MEASURES[each.key][2]
        allowed = f"{each}, and you allow {100 * (each.limit or 0):g}% more"
        if each.is_over_the_limit and not each.is_open:
            check.breaks.append(Finding(name, allowed, kind="performance", evidence="measured"))
        elif each.seems_over_the_limit:
            why = (
                "it takes --repeat 6 to tell" if each.is_open else "the runs vary too much to tell"
            )
            check.unchecked.append(Unchecked(name, why, detail=allowed))
        elif each.has_changed and not each.is_open:
            check.notes.append(f"{each}.")
        elif each.has_changed and name:
            check.notes.append(f"{each}. That may be noise, and --repeat 6 can tell.")
    suspects = [it for it in measures if it.may_have_changed and it.key != "imports"]
    if len(rounds) < _USUAL_RUNS:
        runs += ", too few for a spread"
    elif not suspects:
        runs += ", no change beyond the noise"
    elif not all(each.has_changed for each in suspects):
        runs += ", which vary too much to tell"
    check.checked.append(f"time and memory ({runs})")
