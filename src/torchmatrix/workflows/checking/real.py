"""The real answer: build both stacks, and run in them what can tell them apart."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from torchmatrix import bundled
from torchmatrix.advice.differences import add_known_failures, cases_for, judge_both
from torchmatrix.advice.estimates import estimate
from torchmatrix.advice.findings import ASKED, Check, Unchecked
from torchmatrix.environments.model import Environment
from torchmatrix.installers.toolbox import Toolbox
from torchmatrix.stacks.model import Stack
from torchmatrix.uses.comparison import compare
from torchmatrix.uses.dependencies import Reached
from torchmatrix.uses.model import Python
from torchmatrix.workflows.bisect import every_release
from torchmatrix.workflows.checking import catalogue
from torchmatrix.workflows.checking.answer import (
    conclude,
    cuda_move,
    from_use,
    moves_between,
    start_check,
    unbuilt,
)
from torchmatrix.workflows.checking.building import Side, add_installs, build
from torchmatrix.workflows.checking.linking import linker
from torchmatrix.workflows.checking.moving import Mover
from torchmatrix.workflows.checking.question import Question
from torchmatrix.workflows.checking.testing import OwnTests
from torchmatrix.workflows.checking.trial import Trial
from torchmatrix.workflows.planning import Planner
from torchmatrix.workflows.run import Options, describe_job
from torchmatrix_probe import verdicts
from torchmatrix_probe.cases import canonical_name


@contextmanager
def examiner(question: Question, tools: Toolbox) -> Iterator["Examiner"]:
    with ExitStack() as held:
        yield Examiner(question, tools, held)


class Examiner:
    """Holds the current stack, to compare any number of candidates with."""

    def __init__(self, question: Question, tools: Toolbox, held: ExitStack) -> None:
        request = question.request
        self.planner = Planner(bundled.MATRIX, tools, fresh=request.fresh)
        options = Options(cases=request.cases, timeout=request.timeout, fresh=request.fresh)
        self._job = describe_job(options, None)
        self._tools, self._trial = tools, Trial.of(request, self._job.catalogue)
        self._trial.prepare([question.current, question.wanted], tools)
        own = question.interpreter
        stack = Stack("current", interpreter=own) if own else question.current
        self.current = build(self._trial.equipped(stack), self.planner.plan, (), tools, held)
        self.before = (
            self.current.versions or estimate(question.current, question.knowledge).versions
        )
        self._plan = self.current.plan if self.current.environment else None
        self._own_tests = OwnTests(self._trial, self._plan, tools)

    def releases(self, name: str) -> list[str]:
        return every_release(name, self.planner, self.current.plan.stack)

    def answer(self, question: Question) -> Check:
        mover = Mover(self.planner, question.fixed, self.before)
        python = question.wanted.python or ".".join(self.before.get("python", "").split(".")[:2])
        wanted = self._trial.equipped(replace(question.wanted, python=python or None))
        current = question.current.pins_as_text
        essential = [n for n in question.fixed if wanted.pins_as_text.get(n) != current.get(n)]
        with ExitStack() as held:
            candidate = build(wanted, mover.settle, essential, self._tools, held)
            sides = ((self.current, question.current), (candidate, wanted))
            check = start_check(question, *(_shown(*side) for side in sides), ran=True)
            add_installs(check, self.current, candidate)
            if candidate.environment:
                forced = mover.forced | dict.fromkeys(candidate.left_out, "it was left out")
                check.moves = moves_between(self.before, candidate.versions, question, forced)
                reached = self._add_uses(check, question, candidate.environment)
                self._add_catalogue(check, question, candidate, reached)
                check.unchecked += [] if self._trial.setup else unbuilt(question)
                self._own_tests.add_to(check, candidate.plan, set(question.scan.files))
            else:
                moves = moves_between(self.before, wanted.pins_as_text, question, {})
                check.moves = [move for move in moves if move.reason == ASKED]
        return conclude(check, question)

    def _add_uses(self, check: Check, question: Question, candidate: Environment) -> Reached | None:
        scan = question.scan
        if not scan.files:
            return None
        self._tools.tell(f"looking up {len(scan.uses)} uses in both environments")
        current = self.current.environment
        found = compare(
            scan,
            _python(current) if current else None,
            _python(candidate),
            question.request.timeout,
        )
        check.breaks += map(from_use, found.breaks)
        check.fixes += map(from_use, found.fixes)
        check.existing += map(from_use, found.standing)
        check.deprecations += [from_use(each, "deprecation") for each in found.deprecations]
        check.unchecked += [Unchecked("code", e.message, e.file, e.line) for e in found.unchecked]
        declared = {each.name for each in (*question.pins.wanted, *question.pins.optional)}
        check.unpinned = [
            each
            for each in check.unpinned
            if not declared & set(found.distributions.get(each.module, ()))
        ]
        check.examined.append(f"{len(scan.uses)} uses in {len(scan.files)} files were looked up.")
        return found.reached

    def _add_catalogue(
        self, check: Check, question: Question, candidate: Side, reached: Reached | None
    ) -> None:
        knowledge, after = question.knowledge, candidate.versions
        link = linker(question, self.before, after, reached)
        # What was left out is judged by its records, on the version that it would have had.
        likely = estimate(question.wanted, knowledge).versions
        absent = {n: v for n, v in likely.items() if n in candidate.left_out}
        loaded = (
            {canonical_name(name.partition(".")[0]) for name in reached.modules}
            if reached
            else set()
        )
        present = (question.present | loaded) & {*after, *absent}
        cases = cases_for(present, knowledge)
        pairs = judge_both(cases, absent | self.before, absent | after, knowledge)
        ids = [name for name, pair in pairs.items() if catalogue.can_matter(pair, link)]
        health = [
            case.id
            for case in knowledge.cases
            if not (case.failure or case.writes) and set(case.needs) <= present - absent.keys()
        ]
        self._tools.tell(f"measuring {len(ids) + len(health)} cases on both sides")
        seen = catalogue.run_cases(
            [*ids, *health], self._plan, candidate.plan, self._job, self._tools
        )
        pairs = {name: catalogue.as_measured(pair, seen) for name, pair in pairs.items()}
        told = [pair for name, pair in pairs.items() if pair[1].state != "unknown"]
        add_known_failures(check, told, link, knowledge, question.request.accepted)
        catalogue.add_unrun(check, pairs, [*ids, *health], seen)
        listed = {each.id for each in (*check.breaks, *check.existing)}
        # The lookup has named it already, with the lines that import it.
        listed |= {name.replace("-fails[", "-").removesuffix("]") for name in listed}
        catalogue.add_health(check, health, seen, listed)
        on_gpus = (seen.after.get(case.id) for case in knowledge.cases if case.gpus)
        if all(not cell or cell.verdict == verdicts.NOT_RUN for cell in on_gpus):
            check.unchecked += cuda_move(question)
        ran = sum(cell.verdict != verdicts.NOT_RUN for cell in seen.after.values())
        check.examined.append(
            f"{ran} cases of the catalogue ran on the candidate. {len(cases) - len(ids)} were "
            "judged by their records, as no use of their triggers was found."
        )


def _python(environment: Environment) -> Python:
    return Python(environment.python, environment.variables)


def _shown(side: Side, asked: Stack) -> dict[str, str]:
    return {"python": "any", "cuda": "any"} | (side.versions or asked.pins_as_text)
