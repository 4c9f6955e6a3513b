"""Ask pytest, inside an environment, which cases a suite holds."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Sequence

from torchmatrix_probe.records import reading, verdicts
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.verdicts import Observation
from torchmatrix_probe.runner.attempts import Launcher, Suite
from torchmatrix_probe.runner.processes import Ended
from torchmatrix_probe.runner.transcripts import Transcript


@dataclass
class Discovery:
    cases: list[Case] = field(default_factory=list)
    # By id, the cases whose fate was already seen while collecting.
    seen: dict[str, Observation] = field(default_factory=dict)


@dataclass
class Collection:
    # Each node, and whether it carries @case.
    nodes: dict[str, bool] = field(default_factory=dict)
    # What befell each file or folder that could not be collected.
    troubles: dict[Path, Observation] = field(default_factory=dict)


def evident_collection(root: Path, declared: Sequence[Case]) -> Collection | None:
    """Return what pytest would collect, if the source alone shows it, or else None."""
    for file in reading.case_files(root):
        functions = reading.functions_to_test(reading.parse(file).body)
        if not reading.preamble_of(file, root).is_evident or any(
            len(function.decorator_list) != 1 for _, function in functions
        ):
            return None
    if not all(case.has_record for case in declared) or may_have_conftest(root):
        return None
    return Collection({case.node: True for case in declared})


def may_have_conftest(root: Path) -> bool:
    """Whether the folder has a conftest.py, or a link that could lead to one."""
    return any(path.name == "conftest.py" or path.is_symlink() for path in root.rglob("*"))


def collect(launcher: Launcher) -> Collection:
    """Have pytest list the suite's tests, and note each file that it cannot collect."""
    collection = _collect(launcher, _paths(launcher.suite))
    if not launcher.suite.test_paths:
        _retry_alone(launcher, collection)
    return collection


def discover(collection: Collection, suite: Suite, declared: Sequence[Case]) -> Discovery:
    """Match what pytest collected to the records. A case that it missed gets the reason why."""
    by_node = {case.node: case for case in declared}
    found = Discovery()
    for node, is_marked in collection.nodes.items():
        file, _, name = node.partition("::")
        known = by_node.get(CaseId.parse(node).failure)
        found.cases.append(reading.collected_case(Path(file), name, suite.root, known, is_marked))
    collected = {CaseId.parse(case.node).failure for case in found.cases}
    missed = [case for case in declared if case.node not in collected]
    for path, seen in collection.troubles.items():
        inside = [case for case in missed if _holds(path, case.file)]
        missed = [case for case in missed if case not in inside]
        for case in inside or [reading.plain_case(path, "", suite.root)]:
            found.cases.append(case)
            if not case.name or seen.outcome == verdicts.NOT_RUN:
                found.seen[case.id] = seen
    found.cases += [
        replace(case, problem="pytest did not collect it") for case in missed if case.has_record
    ]
    found.cases += [
        replace(reading.plain_case(path, "", suite.root), problem="pytest finds no test there")
        for path in _paths(suite)
        if not any(_holds(path, c.file) or _holds(c.file, path) for c in found.cases)
    ]
    return found


def _paths(suite: Suite) -> list[Path]:
    return [suite.root / path for path in suite.test_paths or ["."]]


def _collect(launcher: Launcher, paths: Sequence[Path]) -> Collection:
    """Leave out each file that ends the process, until the rest are listed."""
    root = launcher.suite.root
    collection = Collection()
    fatal: list[Path] = []
    while any(path not in fatal for path in paths):
        ignored = [f"--ignore={file}" for file in fatal]
        wanted = [str(path) for path in paths if path not in fatal]
        transcript = launcher.pytest(["--collect-only", *ignored, *wanted])
        for event in transcript.of_kind("failed", "skipped"):
            own = Transcript(Ended(0, ""), [event])
            collection.troubles[_file_in(event["node"], root)] = launcher.observe(own, False)
        for event in transcript.of_kind("collected"):
            collection.nodes = event["nodes"]
            return collection
        reached = transcript.of_kind("collecting")
        culprit = _file_in(reached[-1]["node"], root) if reached else root
        seen = launcher.observe(replace(transcript, events=transcript.of_kind("stopped")), False)
        if culprit in fatal or not culprit.is_file():
            collection.troubles[root] = seen
            break
        collection.troubles[culprit] = seen
        fatal.append(culprit)
    return collection


def _retry_alone(launcher: Launcher, collection: Collection) -> None:
    """Cases run alone, so a clash between files, such as one name in two folders, is no fault."""
    for path, seen in list(collection.troubles.items()):
        if path.is_file() and seen.outcome == verdicts.OTHER_FAILURE:
            alone = _collect(launcher, [path])
            if not alone.troubles:
                del collection.troubles[path]
                collection.nodes.update(alone.nodes)


def _holds(path: Path, file: Path) -> bool:
    return path.resolve() in (file.resolve(), *file.resolve().parents) or path in file.parents


def _file_in(node: str, root: Path) -> Path:
    return Path(node.partition("::")[0] or root)
