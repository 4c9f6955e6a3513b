"""Run a project as few times as it takes to tell whether its numbers change: 2, 4 or 5."""

import os
import shutil
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from torchmatrix.check.compare.distances import Ruler
from torchmatrix.check.compare.judging import Judge
from torchmatrix.check.compare.model import Numbers
from torchmatrix.check.observers import Observer
from torchmatrix_probe.compare.storage import NOISY, PLAIN, REFERENCE, REPLAY, TROUBLE, read_events

# Runs all of the project's tests and its command on one stack, with an observer.
Rerun = Callable[[Observer], object]


class Comparer:
    """Holds the recordings of the current stack, to compare any number of candidates with."""

    def __init__(self, folder: Path, on_current: Rerun, tolerance: float | None = None) -> None:
        self._folder, self._on_current, self._ruler = folder, on_current, Ruler(tolerance)
        # For the caller's own first run on the current stack.
        self.current = self._observer("current", PLAIN)
        self._reference: Observer | None = None
        self._noisy: Observer | None = None

    def new_candidate(self) -> Observer:
        """The observer for the caller's own first run on a candidate."""
        return self._observer("candidate", PLAIN)

    def compare(
        self, candidate: Observer, on_candidate: Rerun, failed: Collection[str] = ()
    ) -> Numbers:
        """Compare the first runs, and make more where they differ.

        `failed` are the tests, "" for the command, whose failure explains what they left undone.
        """
        files = sorted(self.current.folder.glob("*.jsonl"), key=lambda file: file.stat().st_mtime)
        found = {file.name: self._judge(file.name, self.current, candidate) for file in files}
        tests = {file.name: _test_and_end(file) for file in files}
        for name, numbers in found.items():
            # A test that fails is run again alone, and so has one more file on that stack.
            numbers.doubts = [] if tests[name][0] in failed else numbers.doubts
        unsure = [name for name, each in found.items() if each.passed_over or not each.is_clean]
        used = [self.current, candidate]
        if unsure:
            if not self._reference:
                self._reference = self._observer("reference", REFERENCE, self.current)
                self._on_current(self._reference)
            replay = self._observer("replay", REPLAY, self._reference)
            on_candidate(replay)
            used += [self._reference, replay]
            runs = [self._reference, replay, self._noisy, self.current, candidate]
            found |= {name: self._judge(name, *runs) for name in unsure}
            unsure = [name for name in unsure if _needs_the_noise(found[name])]
            if unsure and not self._noisy:
                runs[2] = self._noisy = self._observer("noisy", NOISY, self._reference)
                self._on_current(self._noisy)
                found |= {name: self._judge(name, *runs) for name in unsure}
            used += [self._noisy] if self._noisy else []
        whole = _together(found, tests, failed)
        troubles = (each.folder / TROUBLE for each in used)
        troubles_told = dict.fromkeys(each.read_text() for each in troubles if each.exists())
        whole.doubts += [(text, None) for text in troubles_told]
        return replace(
            whole, runs=len(used), equal_until={} if troubles_told else whole.equal_until
        )

    def _observer(self, name: str, mode: str, guide: Observer | None = None) -> Observer:
        folder = self._folder / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        settings = {"mode": mode, "guide": str(guide.folder) if guide else ""}
        # The order of a set is random too.
        hashing = {
            "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0") if mode == PLAIN else "7919"
        }
        return Observer("torchmatrix_probe.compare.startup", folder, settings, hashing)

    def _judge(self, name: str, *runs: Observer | None) -> Numbers:
        events = [read_events(each.folder / name) if each else {} for each in runs]
        return Judge(self._ruler, *events).judge()


def _needs_the_noise(numbers: Numbers) -> bool:
    return bool(numbers.doubts) or not all(each.is_settled for each in numbers.differences)


def _test_and_end(file: Path) -> tuple[str, float]:
    """Whose file it is, and when it last recorded what a model computed."""
    events = [each for each in read_events(file).values() if "test" in each]
    ends = [each["time"] for each in events if each["kind"] not in ("loader", "batch")]
    return events[0]["test"] if events else "", max(ends, default=0.0)


def _together(
    found: dict[str, Numbers], tests: dict[str, tuple[str, float]], failed: Collection[str]
) -> Numbers:
    whole, spoiled = Numbers(), set(failed)
    for name, each in found.items():
        test, end = tests[name]
        if test:
            for difference in each.differences:
                difference.effects.append(f"seen in {test}")
        whole.differences += each.differences
        doubts = [(f"in {test}, {why}" if test else why, place) for why, place in each.doubts]
        whole.doubts += [] if test in failed else doubts
        whole.passed_over += [it for it in each.passed_over if it not in whole.passed_over]
        for kind, count in each.equal.items():
            whole.equal[kind] = whole.equal.get(kind, 0) + count
        spoiled |= set() if each.is_clean and not each.passed_over else {test}
        whole.equal_until[test] = max(whole.equal_until.get(test, 0.0), end)
    whole.equal_until = {test: at for test, at in whole.equal_until.items() if test not in spoiled}
    plotted = sorted(found.values(), key=lambda it: (not it.differences, -len(it.plots.losses[0])))
    return replace(whole, plots=plotted[0].plots) if plotted else whole
