"""Find the releases between which a project's own test or command turns."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from torchmatrix.bisect.releases import search_releases
from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.folders import read_folder
from torchmatrix.check.building import build
from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.own_test_results import has_failed
from torchmatrix.check.project_runner import ProjectRunner
from torchmatrix.check.resolve_candidate import CandidateResolver
from torchmatrix.errors import Unfinished, Uninstallable
from torchmatrix.evidence.estimates import estimate
from torchmatrix.install.planning import Planner
from torchmatrix.results.boundaries import Bisection, Probe
from torchmatrix.results.model import SET_UP, Cell
from torchmatrix_probe import run_files
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.redaction import without_credentials


def bisect_project(
    upgrade: Upgrade,
    package: str,
    versions: Sequence[str],
    scan: bool,
    planner: Planner,
    tried: Callable[[Probe], None],
) -> Bisection:
    runner, tools = ProjectRunner.of(upgrade.request, read_folder(bundled.CASES)), planner.tools
    runner.prepare([upgrade.wanted], tools)
    before = estimate(upgrade.current, upgrade.knowledge).versions
    seen: dict[str, Probe] = {}

    def measure(version: str, is_a_repeat: bool) -> Probe:
        moved, today = upgrade.moved_to(package, version), run_files.timestamp()[:10]
        resolver = CandidateResolver(planner, moved.fixed, before)
        with ExitStack() as held:
            side = build(runner.equipped(moved.wanted), resolver.settle, moved.fixed, tools, held)
            if isinstance(problem := side.plan.problem, Uninstallable):
                return Probe(
                    version, "skipped", "uninstallable", today, without_credentials(problem.message)
                )
            if problem:
                raise Unfinished(f"on {package} {version}: {problem.message}")
            cell = _deciding(list(runner.run(side.plan, tools).cells.values()))
        if cell.verdict == verdicts.ERROR:
            raise Unfinished(f"on {package} {version}: {cell.id}: {cell.message}")
        names = ("python", "torch", package, *sorted(upgrade.named))
        stack = {name: side.versions[name] for name in names if name in side.versions}
        message = cell.message and f"{cell.id}: {cell.message}"
        probe = Probe(version, "skipped", cell.verdict, today, message, stack=stack)
        if cell.verdict == verdicts.PASS:
            probe.state = "good"
        elif has_failed(cell) and not (side.left_out and "No module named" in cell.message):
            probe.state = "bad"
        if lacking := [*side.left_out, *(["your detectron2"] if side.swapped else [])]:
            probe.message = f"{probe.message} (without {', '.join(lacking)})".strip()
            tools.tell(f"{package} {version} was tried without {', '.join(lacking)}")
        if is_a_repeat and probe.state != seen[version].state:
            return replace(probe, state="skipped", verdict="flaky", message="two runs differed")
        return seen.setdefault(version, probe)

    for each in upgrade.unchecked:
        if each.what == "pins":
            tools.tell(f"{each.file} was not wholly read: {each.message}")
    subject = without_credentials(" ".join([*runner.tests, *filter(None, [runner.command])]))
    first = range(len(versions) if scan else 0)
    return search_releases(subject, package, versions, first, measure, tried)


def _deciding(cells: Sequence[Cell]) -> Cell:
    """Any failure makes a release bad, and only a test that passed can make it good."""
    own = [cell for cell in cells if cell.id != SET_UP or cell.verdict != verdicts.PASS]
    ranked = [
        *(cell for cell in own if cell.verdict == verdicts.ERROR),
        *filter(has_failed, own),
        *(cell for cell in own if cell.verdict == verdicts.FLAKY),
        *(cell for cell in own if cell.verdict == verdicts.PASS),
        *own,
    ]
    return ranked[0] if ranked else Cell("tests", "not run", "no test was selected")
