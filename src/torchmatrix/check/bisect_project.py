"""`bisect --tests` and `bisect --command`, from a request to the boundaries."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from torchmatrix.bisect.bisect_case import BisectRequest, with_held_pins
from torchmatrix.bisect.releases import releases_of, search_releases
from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.folders import read_folder
from torchmatrix.check.building import build
from torchmatrix.check.check_request import CheckRequest, Upgrade, read_upgrade
from torchmatrix.check.compare.project_comparison import ProjectComparison
from torchmatrix.check.compare.reporting import NUMBERS
from torchmatrix.check.model import Check
from torchmatrix.check.observers import scratch_folder
from torchmatrix.check.own_test_results import failed_to_import, has_failed
from torchmatrix.check.project_runner import ProjectResults, ProjectRunner
from torchmatrix.check.resolve_candidate import CandidateResolver
from torchmatrix.errors import Unfinished, Uninstallable
from torchmatrix.evidence.estimates import estimate
from torchmatrix.install.planning import Plan, Planner
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Stack
from torchmatrix.results.boundaries import Bisection, Probe
from torchmatrix.results.model import SET_UP, Cell
from torchmatrix_probe import run_files
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.redaction import without_credentials


def bisect_project(
    project: CheckRequest, request: BisectRequest, planner: Planner, tried: Callable[[Probe], None]
) -> Bisection:
    """Find the releases where the project's tests or command begin or cease to fail."""
    package, tools = request.package, planner.tools
    with_held_pins(Stack(""), request)  # Only to refuse what cannot be held.
    upgrade = read_upgrade(project, needs_current=False)
    versions = releases_of(package, request.within, planner, upgrade.wanted)
    runner = ProjectRunner.of(upgrade.request, read_folder(bundled.CASES))
    runner.prepare([upgrade.wanted], tools)
    for each in upgrade.unchecked:
        if each.what == "pins":
            tools.tell(f"{each.file} could not be read in full: {each.message}")
    firsts: dict[str, Probe] = {}

    def measure(version: str, is_a_repeat: bool) -> Probe:
        probe = _try_release(upgrade, package, version, baseline, planner)
        if is_a_repeat and probe.state != firsts[version].state:
            return replace(probe, state="skipped", verdict="flaky", message="two runs differed")
        return firsts.setdefault(version, probe)

    subject = without_credentials(" ".join([*runner.tests, *filter(None, [runner.command])]))
    # The oldest release goes first, so that the others are compared with it.
    first = range(len(versions) if request.scan else 1 if project.compares else 0)
    with scratch_folder(tools) as folder:
        baseline = _Baseline(runner, upgrade.request, tools, folder)
        return search_releases(subject, package, versions, first, measure, tried)


class _Baseline:
    """Runs the project on each release, and compares its numbers with the first that passed."""

    def __init__(
        self, runner: ProjectRunner, request: CheckRequest, tools: Toolbox, folder: Path
    ) -> None:
        self.runner, self._request, self._tools, self._folder = runner, request, tools, folder
        self._comparison: ProjectComparison | None = None
        self._first = ""
        self._results = ProjectResults()

    def run(self, plan: Plan, release: str) -> Cell:
        """The cell that decides whether the release is good."""
        if not self._request.compares or release == self._first:
            return _deciding(self.runner.run(plan, self._tools))
        if not self._comparison:
            comparison = ProjectComparison(
                self.runner, plan, self._tools, self._folder, self._request
            )
            self._results = self.runner.run(plan, self._tools, None, [comparison.recorder])
            cell = _deciding(self._results)
            if cell.verdict == verdicts.PASS and comparison.has_recorded:
                self._comparison, self._first = comparison, release
                self._tools.tell(f"numbers are compared with those of {release}")
            return cell
        results = self.runner.run(plan, self._tools, None, [self._comparison.new_candidate()])
        if (cell := _deciding(results)).verdict != verdicts.PASS:
            return cell
        check = Check({}, {}, ran=True)
        self._comparison.add_to(check, plan, self._results, results)
        for each in (each for each in check.breaks if each.certain):
            return Cell(each.id, "other failure", f"compared with {self._first}, {each.message}")
        doubts = [each.message for each in check.breaks] + [each.why for each in check.unchecked]
        return Cell(NUMBERS, "not run", doubts[0]) if doubts else cell


def _try_release(
    upgrade: Upgrade, package: str, version: str, baseline: _Baseline, planner: Planner
) -> Probe:
    moved, today = upgrade.moved_to(package, version), run_files.timestamp()[:10]
    before, tools = estimate(upgrade.current, upgrade.knowledge).versions, planner.tools
    resolver = CandidateResolver(planner, moved.fixed, before)
    with ExitStack() as held, baseline.runner.workspaces.keeping():
        side = build(
            baseline.runner.equipped(moved.wanted), resolver.settle, moved.fixed, tools, held
        )
        if isinstance(problem := side.plan.problem, Uninstallable):
            message = without_credentials(problem.message)
            return Probe(version, "skipped", "uninstallable", today, message)
        if problem:
            raise Unfinished(f"on {package} {version}: {problem.message}")
        cell = baseline.run(side.plan, f"{package} {version}")
    if cell.verdict == verdicts.ERROR:
        raise Unfinished(f"on {package} {version}: {cell.id}: {cell.message}")
    names = ("python", "torch", package, *sorted(upgrade.named))
    stack = {name: side.versions[name] for name in names if name in side.versions}
    message = cell.message and f"{cell.id}: {cell.message}"
    probe = Probe(version, "skipped", cell.verdict, today, message, stack=stack)
    if cell.verdict == verdicts.PASS:
        probe.state = "good"
    elif has_failed(cell) and not (side.left_out and failed_to_import(cell)):
        probe.state = "bad"
    if lacking := [*side.left_out, *(["your detectron2"] if side.swapped else [])]:
        probe.message = f"{probe.message} (without {', '.join(lacking)})".strip()
        tools.tell(f"{package} {version} was tried without {', '.join(lacking)}")
    return probe


def _deciding(results: ProjectResults) -> Cell:
    """Any failure makes a release bad, and only a test that passed can make it good."""
    cells = results.cells.values()
    own = [cell for cell in cells if cell.id != SET_UP or cell.verdict != verdicts.PASS]
    ranked = [
        *(cell for cell in own if cell.verdict == verdicts.ERROR),
        *filter(has_failed, own),
        *(cell for cell in own if cell.verdict == verdicts.FLAKY),
        *(cell for cell in own if cell.verdict == verdicts.PASS),
        *own,
    ]
    return ranked[0] if ranked else Cell("tests", "not run", "no test was selected")
