"""One column from what several hosts saw of one stack."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from torchmatrix.files import digest
from torchmatrix.results.model import SET_UP, Cell, Part, StackResult
from torchmatrix_probe.records import verdicts

# No stack's own name can hold this.
_VARIANT = "~"
# A failure outranks a pass, so that whoever reads only `verdict` sees no false green.
_LEAST_FIRST = (
    verdicts.NOT_RUN,
    verdicts.ERROR,
    verdicts.PASS,
    verdicts.FLAKY,
    verdicts.BLOCKED,
    verdicts.UNINSTALLABLE,
    *verdicts.FAILURES,
)
_PROBLEMS = (verdicts.NOT_RUN, verdicts.UNINSTALLABLE, verdicts.ERROR)

Parts = Mapping[str, Part]


def combine(stacks: Sequence[StackResult], parts: Sequence[Part]) -> list[StackResult]:
    """Merge the columns of each stack. Those with other installed versions become `NAME~2`."""
    by_id = {part.id: part for part in parts}
    by_name: dict[str, list[StackResult]] = defaultdict(list)
    for stack in stacks:
        by_name[planned_name(stack)].append(stack)
    return [
        replace(
            _as_one_column(alike, by_id), name=f"{name}{_VARIANT}{number}" if number > 1 else name
        )
        for name, named in by_name.items()
        for number, alike in enumerate(_environments(named, by_id), 1)
    ]


def planned_name(stack: StackResult) -> str:
    """A stack's name in the matrix, without the `~2` that a merge may add."""
    return stack.name.partition(_VARIANT)[0]


def preference(part: Part) -> tuple[bool, str, str]:
    """A sort key for which host to name when several agree: one with a GPU, then the latest."""
    return bool(part.host.gpus), part.started, part.id


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key under which torch2.9 comes before torch2.10."""
    return [
        piece.zfill(12) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)
    ], name


def _environments(named: Sequence[StackResult], parts: Parts) -> list[list[StackResult]]:
    """A verdict is never shown under versions that it was not measured with."""
    groups: dict[tuple[str, str], list[StackResult]] = {}
    # Those that were built come first, so that one which was not can join them.
    for stack in sorted(named, key=lambda s: (bool(s.python), _rank(s, parts)), reverse=True):
        asked, held = digest(stack.fingerprint, stack.pins, stack.stand_in), _installed(stack)
        alike = (key for key in groups if key[0] == asked and held in ("", key[1]))
        groups.setdefault(next(alike, (asked, held)), []).append(stack)
    return list(groups.values())


def _installed(stack: StackResult) -> str:
    if not stack.python:
        return ""
    variables = {k: v for k, v in stack.variables.items() if k != "CUDA_VISIBLE_DEVICES"}
    torch = stack.torch and (stack.torch.version, stack.torch.cuda)
    commits = [built.commit for built in stack.lock.built] if stack.lock else []
    return digest(stack.python.split(".")[:2], stack.packages, torch, variables, commits)


def _rank(stack: StackResult, parts: Parts) -> tuple[bool, tuple[bool, str, str]]:
    return not stack.problem, preference(parts[stack.part])


def _as_one_column(alike: Sequence[StackResult], parts: Parts) -> StackResult:
    first = alike[0]
    seen: dict[str, list[Cell]] = defaultdict(list)
    for stack in alike:
        for cell in stack.cases:
            for each in (cell, *cell.others):
                seen[cell.id].append(replace(each, part=each.part or stack.part, others=()))
    problems = [stack.problem for stack in alike if stack.problem]
    worst = max(problems, key=lambda problem: _PROBLEMS.index(problem.verdict), default=None)
    met = [stack.meets for stack in alike if stack.meets is not None and not stack.problem]
    return replace(
        first,
        cases=[_worst_cell(seen[case_id], parts, first.part) for case_id in sorted(seen)],
        required=any(stack.required for stack in alike),
        tags=sorted({tag for stack in alike for tag in stack.tags}),
        suites=sorted({suite for stack in alike for suite in stack.suites}),
        notes=sorted({note for stack in alike for note in stack.notes}),
        meets={k: v for each in met for k, v in sorted(each.items())} if met else first.meets,
        problem=worst if len(problems) == len(alike) else None,
    )


def _worst_cell(seen: Sequence[Cell], parts: Parts, usual_part: str) -> Cell:
    def rank(cell: Cell) -> tuple[object, ...]:
        verdict = _LEAST_FIRST.index(cell.verdict)
        return verdict, cell.lost, not cell.measured, preference(parts[cell.part])

    def kind(cell: Cell) -> tuple[object, ...]:
        host = parts[cell.part].host.identity if cell.verdict == verdicts.ERROR else ""
        return cell.verdict, cell.surprise, bool(cell.accepted), host

    current = [cell for cell in seen if not _was_tried_again(cell, seen, parts)]
    ordered = sorted(current, key=lambda cell: (rank(cell), msgspec.json.encode(cell)))
    shown, *rest = sorted({kind(cell): cell for cell in ordered}.values(), key=ordered.index)[::-1]
    others = tuple(cell for cell in rest if _disagrees(cell, parts))
    return replace(shown, part="" if shown.part == usual_part else shown.part, others=others)


def _disagrees(cell: Cell, parts: Parts) -> bool:
    """A host that could not run it does not, unless that left the project's tests with no GPU."""
    is_a_gpu_hosts_set_up = cell.id == SET_UP and bool(parts[cell.part].host.gpus)
    return cell.verdict != verdicts.NOT_RUN or is_a_gpu_hosts_set_up


def _was_tried_again(cell: Cell, seen: Sequence[Cell], parts: Parts) -> bool:
    """An error is no result, so the same host's later verdict replaces it."""
    own = parts[cell.part]
    return cell.verdict == verdicts.ERROR and any(
        other.verdict not in (verdicts.ERROR, verdicts.NOT_RUN)
        and parts[other.part].host.identity == own.host.identity
        and other.part >= own.id
        for other in seen
    )
