"""Bisect each boundary that the catalogue's records state, starting from the published map.

python scripts/measure_boundaries.py [CASE ...] rewrites reports/published/boundaries.json.
"""

import argparse
import os
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from torchmatrix.bisect.releases import CaseSearch, bisect, plans_at, releases_of
from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.selection import parse_selection
from torchmatrix.cli.shared import tell, toolbox
from torchmatrix.files import to_json
from torchmatrix.install.cache.budget import parse_size
from torchmatrix.install.environments.downloads import sharing_order
from torchmatrix.install.planning import Plan, Planner
from torchmatrix.matrix.model import Stack
from torchmatrix.matrix.pins import parse_pin
from torchmatrix.results.boundaries import Boundaries, Boundary, read_boundaries
from torchmatrix.results.model import Run, StackResult
from torchmatrix.results.store import read_run
from torchmatrix.run.column import Job
from torchmatrix.run.pool import default_jobs, run_stacks
from torchmatrix.run.run_matrix import Options, describe_job
from torchmatrix_probe.records import conditions, ranges, verdicts
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.conditions import WRITER
from torchmatrix_probe.runner.host import host_facts

MAP = Path(__file__).parents[1] / "map.yaml"
# The map starts here.
FLOORS = {"torch": ">=1.7", "torchvision": ">=0.8", "python": ">=3.8"}
NOT_BISECTED = {*conditions.CIRCUMSTANCES, "cuda", "detectron2"}
# Leaving these unnamed lets more cases share a stack.
ALWAYS_THERE = {"torchvision", "numpy", "pillow", "tokenizers", "huggingface-hub", "safetensors"}

BOUNDARIES = bundled.SHIPPED.map / "boundaries.json"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: every known failure")
    parser.add_argument("--run", type=Path, default=bundled.SHIPPED.map / "run.json")
    parser.add_argument("--disk-budget", type=parse_size)
    parser.set_defaults(offline=False)
    arguments = parser.parse_args()
    planner = Planner(MAP, toolbox(arguments, lambda text: None))
    job, run = describe_job(Options(jobs=1), None), read_run(arguments.run)
    cases = [case for case in job.catalogue.cases if case.failure and case.id == case.failure.id]
    cases = [case for case in cases if case.id in arguments.cases or not arguments.cases]
    questions = [ways for case in cases for ways in questions_of(case, run, planner)]
    measure_together([ways[0] for ways in questions], job, planner)
    with ThreadPoolExecutor(default_jobs()) as threads:
        answers = list(threads.map(lambda ways: answer(ways, job, planner), questions))
    old = read_boundaries(BOUNDARIES) if BOUNDARIES.exists() else []
    kept = [each for each in old if arguments.cases and each.case not in arguments.cases]
    found = [*kept, *(boundary for boundaries in answers for boundary in boundaries or ())]
    found.sort(key=lambda boundary: (boundary.case, boundary.package, boundary.change))
    BOUNDARIES.write_bytes(to_json(Boundaries(1, found)))
    return 1 if None in answers else 0


def questions_of(case: Case, run: Run, planner: Planner) -> Iterator[list[CaseSearch]]:
    """For each package, the ways to ask where the failure begins, and where it is fixed."""
    stacks = {stack.name: stack for stack in run.stacks}
    red = [
        (stack, stacks.get(cell.id.partition("@")[2]))
        for stack in run.stacks
        for cell in stack.cases
        if cell.id.partition("@")[0] == case.id and cell.verdict == verdicts.KNOWN_FAILURE
    ]
    for package in sorted(named_by(case) - NOT_BISECTED) if red else ():
        moved = package.removeprefix(WRITER)
        releases = releases_of(moved, FLOORS.get(moved, ""), planner)
        turns: dict[bool, list[tuple[float, int, int]]] = defaultdict(list)
        for place in range(len(releases) - 1):
            for number, pair in enumerate(red):
                held = versions(*pair)
                begins = turn_between(case, package, releases[place : place + 2], held)
                if begins is not None:
                    turns[begins].append((distance(releases, place, held[package]), place, number))
        for found in turns.values():
            _, place, number = min(found)
            alike = [red[other] for _, same, other in found if same == place]
            newest = max(alike, key=lambda pair: Version(pair[0].packages["torch"]))
            two = releases[place : place + 2]
            nearest = ask(case, package, two, *red[number])
            of_today = replace(nearest, stack=replace(nearest.stack, as_of="today"))
            yield [nearest, ask(case, package, two, *newest), of_today]


def ask(
    case: Case, package: str, two: Sequence[str], reader: StackResult, writer: StackResult | None
) -> CaseSearch:
    named = named_by(case)
    theirs = {name.removeprefix(WRITER) for name in named if name.startswith(WRITER)}
    stack = like(reader, case, named)
    torch = two[0] if package == "torch" else reader.packages["torch"]
    has_a_later_date = named - {"torch", "torchvision", "python"} and not writer
    if has_a_later_date and "numpy" not in named and ranges.contains("<2.3", torch):
        # With numpy 2 that torch is broken, which would block the case.
        stack = replace(stack, pins=(*stack.pins, parse_pin("numpy", "<2", Path())))
    writing = like(writer, case, theirs) if writer else None
    return CaseSearch(case, package, stack, writing, f">={two[0]},<={two[1]}")


def named_by(case: Case) -> set[str]:
    return {name for condition in case.fails_on for name in condition}


def versions(reader: StackResult, writer: StackResult | None) -> dict[str, str]:
    theirs = {WRITER + name: text for name, text in (writer.packages if writer else {}).items()}
    return {**reader.packages, "python": (reader.python or "").rpartition(".")[0], **theirs}


def turn_between(case: Case, package: str, two: Sequence[str], held: dict[str, str]) -> bool | None:
    """True where the record has the failure begin, False where it ends, and else None."""
    if not all(ranges.contains(case.ranges.get(package, "*"), version) for version in two):
        return None
    facts = held | host_facts(os.environ)
    before, after = (
        bool(conditions.expects_failure(case.fails_on, facts | {package: v})) for v in two
    )
    return None if before == after else after


def distance(releases: Sequence[str], place: int, version: str) -> float:
    below = bisect_left(releases, Version(version).release, key=lambda r: Version(r).release)
    return abs(below - place - 0.5)


def like(result: StackResult, case: Case, exact: set[str]) -> Stack:
    """The packages that the case is about, with the rest of their own time."""
    loose = [name for name in case.needs if name not in ALWAYS_THERE]
    texts = dict.fromkeys([*loose, *(["accelerate"] if "transformers" in loose else [])], "any")
    for name in {"torch", *exact} & {*result.packages}:
        texts[name] = "==" + result.packages[name].partition("+")[0].partition(".post")[0]
    if "detectron2" in texts:
        texts["detectron2"] = "0.6"
    pins = tuple(parse_pin(name, text, Path()) for name, text in sorted(texts.items()))
    python = (result.python or "").rpartition(".")[0]
    return Stack(result.name, python, "cpu" if "detectron2" in texts else None, pins)


def measure_together(questions: Sequence[CaseSearch], job: Job, planner: Planner) -> None:
    """Fill the result cache a stack at a time, since many failures share a boundary."""
    wanted: dict[str, tuple[Plan, list[str]]] = {}
    asked = [
        (question, version)
        for question in questions
        for version in releases_of(question.moved, question.within, planner)
        if not question.writer
    ]
    with ThreadPoolExecutor(4) as threads:
        plans = threads.map(lambda each: plans_at(*each, planner)[0], asked)
        for (question, _), plan in zip(asked, plans, strict=True):
            wanted.setdefault(plan.stack.fingerprint, (plan, []))[1].append(question.case.id)
    work = list(wanted.values())
    order = sharing_order([plan.lock for plan, _ in work], planner.tools.cache)

    def measure(position: int) -> None:
        plan, ids = work[order[position]]
        own = replace(job, selection=parse_selection("", ids), confirm=True)
        [column] = run_stacks([plan], own, planner.tools)
        said = ", ".join(f"{cell.id} {cell.verdict}" for cell in column.result.cases)
        tell(f"[{position + 1}/{len(work)}] {plan.stack.summary}: {said}")

    with ThreadPoolExecutor(default_jobs()) as threads:
        list(threads.map(measure, range(len(work))))


def answer(ways: Sequence[CaseSearch], job: Job, planner: Planner) -> list[Boundary] | None:
    """None where the record is contradicted. Empty where one side could never be measured."""
    for question in ways:
        found = bisect(question, job, planner, lambda probe: None)
        agrees = not any(probe.surprise for probe in found.probes)
        if found.boundaries and agrees:
            return found.boundaries
        said = "; ".join(f"{p.version} {p.verdict} {p.message[:200]}" for p in found.probes)
        tell(f"no boundary of {found.case} by {found.package} in {question.stack.summary}: {said}")
    return [] if agrees else None


if __name__ == "__main__":
    sys.exit(main())
