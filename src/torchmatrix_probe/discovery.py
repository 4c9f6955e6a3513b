"""Ask pytest, inside an environment, which cases a suite holds."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

from torchmatrix_probe import records
from torchmatrix_probe.attempts import Launcher, Transcript
from torchmatrix_probe.cases import Case
from torchmatrix_probe.processes import Ended
from torchmatrix_probe.verdicts import Observation


@dataclass
class Discovery:
    cases: list[Case] = field(default_factory=list)
    # What befell each file that could not be collected.
    troubles: dict[Path, Observation] = field(default_factory=dict)


def discover(launcher: Launcher, declared: Sequence[Case]) -> Discovery:
    """A file that fails, hangs or crashes on import costs only its own cases."""
    root = launcher.suite.root
    found = Discovery()
    fatal: list[Path] = []
    while True:
        transcript = _collect(launcher, fatal)
        for event in transcript.of_kind("failed", "skipped"):
            own = Transcript(Ended(0, ""), [event])
            found.troubles[_file_in(event["node"], root)] = launcher.observe(own, False)
        reached = transcript.of_kind("collecting")
        if transcript.of_kind("collected"):
            break
        culprit = _file_in(reached[-1]["node"], root) if reached else root
        last_events = Transcript(transcript.ended, transcript.of_kind("stopped"))
        found.troubles[culprit] = launcher.observe(last_events, False)
        if culprit in fatal or not culprit.is_file():
            # The rest cannot be listed, and a row for the whole suite must say so.
            found.troubles.setdefault(root, found.troubles[culprit])
            break
        fatal.append(culprit)
    for event in transcript.of_kind("collected"):
        for node in event["nodes"]:
            file, _, name = node.partition("::")
            found.cases.append(records.collected_case(Path(file), name, root, declared))
    _add_uncollected(found, declared, root)
    return found


def _collect(launcher: Launcher, fatal: Sequence[Path]) -> Transcript:
    root = launcher.suite.root
    paths = [path for path in launcher.suite.test_paths or ["."] if root / path not in fatal]
    if not paths:
        return Transcript(Ended(0, ""), [{"event": "collected", "node": "", "nodes": []}])
    ignored = [f"--ignore={file}" for file in fatal]
    return launcher.pytest(["--collect-only", *ignored, *(str(root / path) for path in paths)])


def _add_uncollected(found: Discovery, declared: Sequence[Case], root: Path) -> None:
    collected = {case.file for case in found.cases}
    for path in found.troubles:
        inside = [case for case in declared if path == case.file or path in case.file.parents]
        missed = [case for case in inside if case.file not in collected]
        found.cases += missed or [records.plain_case(path, "", root)]
        collected.update(case.file for case in missed)


def _file_in(node: str, root: Path) -> Path:
    return Path(node.partition("::")[0] or root)
