"""What was measured on GPUs. Each result names its card, and is a measurement of no other."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.evidence.judging import Judgement, judge_case, pins_that_matter
from torchmatrix.evidence.measurements import MeasuredStack
from torchmatrix.families import CORE
from torchmatrix.results.gpu_runs import read_gpu_runs, without_edited_cases
from torchmatrix.results.merging import merge_runs
from torchmatrix.results.model import Cell
from torchmatrix.versions import cuda_of, is_same
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.cases import Case

# The words of a GPU's name that tell only its brand, memory or socket.
_NOT_THE_MODEL = re.compile(r"NVIDIA|GEFORCE|TESLA|[RG]TX|\d+GB|HBM\w*|SXM\d*|PCIE")
_FAILED = (*verdicts.FAILURES, verdicts.FLAKY, verdicts.BLOCKED)


@dataclass(frozen=True)
class GpuResult:
    """The GPU cases' verdicts for one card, driver and set of versions: the worst of its runs."""

    card: str
    capability: str
    driver: str
    date: str
    versions: Mapping[str, str]
    cells: Sequence[tuple[Case, Cell]]
    is_a_stand_in: bool = False

    @property
    def label(self) -> str:
        return f"{self.card}, driver {self.driver}"

    def health(self, *wanted: str) -> list[str]:
        """The health cases that have one of these verdicts, or with none given all of them."""
        checks = [cell for case, cell in self.cells if not case.failure]
        return [cell.id for cell in checks if not wanted or cell.verdict in wanted]

    @property
    def failed_checks(self) -> list[str]:
        return self.health(*_FAILED)

    def is_of(self, gpu: str, capability: str) -> bool:
        """Whether a name such as `H100` means this card. An RTX 3080 is not an RTX 3080 Ti."""
        return capability == self.capability and _model(gpu) == _model(self.card)

    def __str__(self) -> str:
        passed, failed = self.health(verdicts.PASS), self.failed_checks
        others = [cell.id for case, cell in self.cells if case.failure and cell.verdict in _FAILED]
        unrun = len(self.health()) - len(passed) - len(failed)
        needed = {name for case, _ in self.cells for name in case.needs} & self.versions.keys()
        held = ", ".join(f"{name} {self.versions[name]}" for name in CORE if name in needed)
        parts = [f"{len(passed)} of {len(self.health())} GPU health checks passed"]
        parts += [f"{', '.join(failed)} failed"] if failed else []
        parts += [f"{unrun} did not run"] if unrun else []
        parts += [f"these cases of known failures failed: {', '.join(others)}"] if others else []
        return f"On {self.label}, with {held} and CUDA {self.versions['cuda']}: {'; '.join(parts)}."


def read_gpu_results(folder: Path, cases: Sequence[Case]) -> list[GpuResult]:
    """The results in a published folder, without those of cases that were edited since."""
    runs = [without_edited_cases(run, cases) for run in read_gpu_runs(folder)]
    if not runs:
        return []
    merged, by_id = merge_runs(runs), {case.id: case for case in cases}
    parts = {part.id: part for part in merged.parts}
    order = list(dict.fromkeys(row.id for run in runs for row in run.cases))
    results = []
    for stack in merged.stacks:
        if not stack.torch or all(cell.verdict == verdicts.NOT_RUN for cell in stack.cases):
            continue
        host, cells = parts[stack.part].host, sorted(stack.cases, key=lambda c: order.index(c.id))
        results.append(
            GpuResult(
                card=host.gpus[0].name if host.gpus else "",
                capability=(host.gpus[0].capability or "") if host.gpus else "",
                driver=host.driver or "",
                date=parts[stack.part].started[:10],
                versions=stack.packages | {"python": stack.python or "", "cuda": stack.torch.cuda},
                cells=[(by_id[cell.id], cell) for cell in cells],
                is_a_stand_in=bool(stack.stand_in),
            )
        )
    return results


def results_for(versions: Mapping[str, str], results: Iterable[GpuResult]) -> list[GpuResult]:
    """Those of this torch and CUDA, less the cases that ran with another release of a package."""
    torch = versions.get("torch", "")
    stated = {name: text for name, text in versions.items() if text[:1].isdigit() or text == "cpu"}
    if cuda := cuda_of(torch):
        stated["cuda"] = cuda

    def agrees(result: GpuResult, names: Iterable[str]) -> bool:
        both = (name for name in names if name in stated and name in result.versions)
        return all(is_same(name, stated[name], result.versions[name]) for name in both)

    found = []
    for result in (it for it in results if "torch" in stated and agrees(it, ("torch", "cuda"))):
        cells = [
            (case, cell)
            for case, cell in result.cells
            if agrees(result, (*case.needs, *pins_that_matter(case)))
        ]
        found += [replace(result, cells=cells)] if cells else []
    return found


def with_gpu_results(
    judged: Judgement, versions: Mapping[str, str], results: Iterable[GpuResult]
) -> Judgement:
    """Add what GPUs showed of a case. The asker's card is not known, so that is only inferred.

    A failure on any card counts. A pass never overrules a record that expects the failure.
    """
    seen: dict[str, str] = {}
    for result in results_for(versions, results):
        decided = (verdicts.PASS, verdicts.KNOWN_FAILURE)
        ran = {cell.id: cell.verdict for _, cell in result.cells if cell.verdict in decided}
        if judged.case.id in ran:
            measured = MeasuredStack(result.label, result.versions, ran, result.date)
            # With its versions beside those that were asked, only circumstances can differ.
            there = judge_case(judged.case, {**versions, **result.versions}, [measured], {})
            if there.evidence == "measured":
                seen.setdefault(there.state, f"{there.why}, with torch {result.versions['torch']}")
    if not (seen and judged.applies) or judged.missing or judged.evidence == "measured":
        return judged
    if "fails" in seen:
        return replace(judged, state="fails", evidence="inferred", why=seen["fails"])
    if judged.state == "passes":
        return replace(judged, evidence="inferred", why=seen["passes"])
    return replace(judged, why=f"{judged.why}, though it {seen['passes']}")


def _model(name: str) -> str:
    words = re.findall(r"[A-Z0-9]+", re.sub(r"(?<=TX)(?=\d)", " ", name.upper()))
    return "".join(word for word in words if not _NOT_THE_MODEL.fullmatch(word))
