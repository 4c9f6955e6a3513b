"""Check an upgrade by installing both stacks, and running in them what can tell them apart."""

from contextlib import ExitStack
from functools import partial

from torchmatrix.bisect.releases import every_release
from torchmatrix.catalogue import bundled
from torchmatrix.check import catalogue_cases
from torchmatrix.check.answer import (
    add_failures_of_the_stack,
    conclude,
    judge_known_failures,
    moves_between,
    note_that_no_gpu_ran,
    start_check,
    unbuilt_extension,
)
from torchmatrix.check.building import BuiltStack, add_installs, build, without_long_builds
from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.checkpoints import Checkpoints
from torchmatrix.check.forecast import estimate_current, forecast
from torchmatrix.check.known_failures import add_known_failures
from torchmatrix.check.model import Check, counted
from torchmatrix.check.observers import scratch_folder
from torchmatrix.check.own_tests import OwnTests
from torchmatrix.check.pairing import failures_of_the_stack
from torchmatrix.check.performance import add_performance
from torchmatrix.check.pin_conflicts import conflicting_pins
from torchmatrix.check.project_runner import ProjectRunner
from torchmatrix.check.relevance import trigger_finder
from torchmatrix.check.resolve_candidate import CandidateResolver
from torchmatrix.check.traced_uses import Trace, add_traced_uses, clear_what_ran, tracer
from torchmatrix.check.uses.comparison import Comparison, compare
from torchmatrix.evidence.estimates import estimate
from torchmatrix.install.environments.model import Environment
from torchmatrix.install.planning import Planner
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Stack
from torchmatrix.project.code.model import Scan
from torchmatrix.project.pins.reader import listed
from torchmatrix.run.run_matrix import Options, describe_job
from torchmatrix.uses.indexed import Releases
from torchmatrix.uses.lookups import Python
from torchmatrix.uses.relevance import cases_for
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.cases import canonical_name


class CheckerByRunning:
    """Holds the current stack, to compare any number of candidates with."""

    runs = True

    def __init__(self, upgrade: Upgrade, tools: Toolbox, held: ExitStack) -> None:
        request, tools = upgrade.request, without_long_builds(tools)
        self._planner = Planner(bundled.MATRIX, tools, fresh=request.fresh)
        options = Options(cases=request.cases, timeout=request.timeout, fresh=request.fresh)
        self._job = describe_job(options, None)
        self._tools, self._runner = tools, ProjectRunner.of(request, self._job.catalogue)
        self._checkpoints = Checkpoints.of(request, self._runner, tools)
        self._runner.prepare([upgrade.current, upgrade.wanted], tools)
        self.current: BuiltStack | None = None
        if upgrade.knows_current:
            own = upgrade.interpreter
            stack = Stack("current", interpreter=own) if own else upgrade.current
            self.current = build(self._runner.equipped(stack), self._planner.plan, (), tools, held)
        self._stack = upgrade.current
        self.before = (self.current and self.current.versions) or estimate_current(upgrade).versions
        self._plan = self.current.plan if self.current and self.current.environment else None
        self._own_tests = OwnTests(self._runner, self._plan, tools)
        self._own_tests.compare_numbers(request, held)
        self._traced, self._traced_texts = None, upgrade.scan.texts
        if self._plan and self._runner.has_tests and request.compares:
            self._traced = held.enter_context(scratch_folder(tools))
            self._own_tests.observers = [tracer(self._traced)]

    def releases(self, name: str) -> list[str]:
        """The releases of a package on the project's indexes."""
        return every_release(name, self._planner, self._stack)

    def check(self, upgrade: Upgrade) -> Check:
        """Install the candidate, and compare the code's uses, the cases and the project's tests."""
        expected = forecast(upgrade, self.before)
        python = None if upgrade.wanted.python else expected.stack.python
        resolver = CandidateResolver(self._planner, upgrade.immovable, self.before, python)
        wanted = self._runner.equipped(upgrade.wanted)
        with ExitStack() as held, self._runner.workspaces.keeping():
            candidate = build(wanted, resolver.settle, upgrade.asked, self._tools, held)
            sides = ((self.current, upgrade.current), (candidate, wanted))
            check = start_check(upgrade, *(_shown(*side) for side in sides), ran=True)
            add_installs(check, self.current, candidate, list(conflicting_pins(expected)))
            if candidate.environment:
                forced = resolver.forced | dict.fromkeys(candidate.left_out, "it was left out")
                check.moves = moves_between(self.before, candidate.versions, upgrade, forced)
                uses = self._add_uses(check, upgrade, candidate.environment)
                self._add_catalogue(check, upgrade, candidate, uses)
                check.unchecked += [] if self._runner.setup else unbuilt_extension(check, upgrade)
                self._add_own_tests(check, upgrade, candidate, uses)
                self._checkpoints.add_to(check, self.current, candidate, upgrade.scan)
                plans = self._plan, candidate.plan
                add_performance(check, upgrade.request, self._runner, plans, self._tools)
            else:
                moves = moves_between(self.before, wanted.pins_as_text, upgrade, {})
                check.moves = [move for move in moves if move.cause == "asked"]
        return conclude(check, upgrade, has_tested=self._runner.has_tests)

    def _add_uses(self, check: Check, upgrade: Upgrade, candidate: Environment) -> Comparison:
        scan = upgrade.scan
        if not scan.files:
            return compare(scan, None, Releases({}), upgrade.knowledge)
        self._tools.tell(f"looking up {counted(len(scan.uses), 'use')}")
        found = self._compare(upgrade, candidate, scan)
        found.add_to(check)
        _excuse_what_nothing_installs(check, upgrade, found)
        declared = {each.name for each in (*upgrade.pins.wanted, *upgrade.pins.optional)}
        check.unpinned = [
            each
            for each in check.unpinned
            if not declared & set(found.distributions.get(each.module, ()))
        ]
        return found

    def _compare(self, upgrade: Upgrade, candidate: Environment, scan: Scan) -> Comparison:
        current = self.current and self.current.environment
        sides = _python(current) if current else None, _python(candidate)
        return compare(scan, *sides, upgrade.knowledge, upgrade.request.timeout)

    def _add_own_tests(
        self, check: Check, upgrade: Upgrade, candidate: BuiltStack, uses: Comparison
    ) -> None:
        scan = upgrade.scan
        if not (self._traced and candidate.environment):
            self._own_tests.add_to(check, candidate.plan, set(scan.files))
            return
        # The current stack ran before --fix edited any file.
        files = {file for file, text in scan.texts.items() if self._traced_texts.get(file) == text}
        with scratch_folder(self._tools) as folder:
            observers = [tracer(folder, check.to_review)]
            equal_until = self._own_tests.add_to(check, candidate.plan, set(scan.files), observers)
            traces = Trace.read(self._traced, files), Trace.read(folder, files)
        look_up = partial(self._compare, upgrade, candidate.environment)
        traced = add_traced_uses(check, scan, *traces, uses, look_up)
        clear_what_ran(check, [*scan.uses, *traced], *traces, equal_until, upgrade.knowledge)

    def _add_catalogue(
        self, check: Check, upgrade: Upgrade, candidate: BuiltStack, uses: Comparison
    ) -> None:
        knowledge, after = upgrade.knowledge, candidate.versions
        trigger_of = trigger_finder(upgrade, uses)
        # What was left out is judged by its records, on the version that it would have had.
        likely = estimate(upgrade.wanted, knowledge).versions
        absent = {n: v for n, v in likely.items() if n in candidate.left_out}
        loaded = set(map(canonical_name, uses.loaded))
        present = (upgrade.present | loaded) & {*after, *absent}
        cases = cases_for(present, knowledge)
        pairs = judge_known_failures(upgrade, cases, absent | self.before, absent | after)
        ids = [
            n
            for n, pair in pairs.items()
            if catalogue_cases.is_worth_running(pair, trigger_of, upgrade)
        ]
        health = catalogue_cases.health_checks(knowledge.cases, upgrade, present - absent.keys())
        self._tools.tell(f"running {counted(len(ids) + len(health), 'case')} on the candidate")
        seen = catalogue_cases.run_cases(
            [*ids, *health], self._plan, candidate.plan, self._job, self._tools
        )
        pairs = {name: catalogue_cases.as_measured(pair, seen) for name, pair in pairs.items()}
        decided = [pair for pair in pairs.values() if pair[1].state != "unknown"]
        add_known_failures(check, decided, trigger_of, knowledge, upgrade.request.accepted)
        add_failures_of_the_stack(check, failures_of_the_stack(decided, upgrade))
        catalogue_cases.add_unrun(check, pairs, [*ids, *health], seen)
        catalogue_cases.add_health(check, health, seen, upgrade)
        on_gpus = (seen.after.get(case.id) for case in knowledge.cases if case.gpus)
        if all(not cell or cell.verdict == verdicts.NOT_RUN for cell in on_gpus):
            note_that_no_gpu_ran(check, upgrade)
        ran = sum(cell.verdict != verdicts.NOT_RUN for cell in seen.after.values())
        check.checked += [f"{counted(ran, 'catalogue case')} on the candidate"] if ran else []
        check.examined.append(
            f"{ran} cases of the catalogue ran on the candidate. {len(cases) - len(ids)} were "
            "judged by their records and the published runs."
        )


def _excuse_what_nothing_installs(check: Check, upgrade: Upgrade, uses: Comparison) -> None:
    """An import that no file asks for is on neither stack, which says nothing about the move."""
    wanted = {*upgrade.named, "torch"}
    modules = [each for each in uses.absent if wanted.isdisjoint(uses.distributions[each])]
    places = {use.location for use in upgrade.scan.uses if use.lookup.route[0] in modules}
    check.unchecked = [each for each in check.unchecked if each.location not in places]
    if modules:
        check.not_checked.append(f"{listed(sorted(modules), 5)} (in no file of requirements)")


def _python(environment: Environment) -> Python:
    return Python(environment.python, environment.variables)


def _shown(side: BuiltStack | None, asked: Stack) -> dict[str, str]:
    return {"python": "any", "cuda": "any"} | ((side and side.versions) or asked.pins_as_text)
