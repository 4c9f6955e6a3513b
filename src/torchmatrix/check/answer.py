"""The steps that a check takes whether or not it runs anything."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.known_failures import Pair, judge_both
from torchmatrix.check.model import Check, Move, counted
from torchmatrix.evidence.estimates import oldest_allowed
from torchmatrix.evidence.gpu_results import results_for
from torchmatrix.evidence.judging import pins_that_matter
from torchmatrix.families import BRINGS
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.project.code.distributions import likely_distributions
from torchmatrix.versions import is_same
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case

_EXTENSION = re.compile(r"torch\.utils\.cpp_extension\.(CppExtension|CUDAExtension|load)")


def start_check(
    upgrade: Upgrade, current: dict[str, str], candidate: dict[str, str], *, ran: bool
) -> Check:
    """An answer that holds only what reading the project has found so far."""
    check = Check(current, candidate, ran, unpinned=list(upgrade.unpinned))
    check.assumptions += upgrade.assumptions
    check.notes += upgrade.notes
    check.unchecked += upgrade.unchecked
    for name in () if ran else upgrade.request.checkpoints:
        check.unchecked.append(Unchecked(f"checkpoint[{name}]", "with --no-run, it was not loaded"))
    return check


def unbuilt_extension(check: Check, upgrade: Upgrade) -> list[Unchecked]:
    """Note that the project has a C++ or CUDA extension, which was not built for the new torch."""
    message = "the project's extension was not built; a run with --setup builds it"
    uses = [use for use in upgrade.scan.uses if _EXTENSION.fullmatch(use.name)]
    if not any(move.name in ("torch", "cuda") for move in check.moves):
        check.not_checked += ["building the project's extension"] if uses else []
        return []
    return [Unchecked("extension", message, location=use.location) for use in uses[:1]]


def note_that_no_gpu_ran(check: Check, upgrade: Upgrade) -> None:
    """It leaves the verdict open only when the CUDA build is all that was asked to move."""
    check.not_checked.append("anything on a GPU")
    check.notes += map(str, results_for(check.candidate, upgrade.knowledge.on_gpus))
    asked = {move.name: move.after for move in check.moves if move.cause == "asked"}
    if asked.keys() == {"cuda"} and asked["cuda"] != "cpu":
        message = f"nothing ran on a GPU, so the move to CUDA {asked['cuda']} was not tried"
        check.unchecked.append(Unchecked("cuda", message))


def moves_between(
    before: Mapping[str, str],
    after: Mapping[str, str],
    upgrade: Upgrade,
    forced: Mapping[str, str],
) -> list[Move]:
    """The pins that change. Of unpinned packages, only those that the project or a case names."""
    if not upgrade.knows_current:
        before = {n: text for n, text in upgrade.current.pins_as_text.items() if text != "any"}
    asked, pinned = upgrade.asked, upgrade.current.pins_as_text
    notable = {"python", "cuda", *upgrade.named, *upgrade.knowledge.packages}
    # A package that the project neither lists nor imports has no current version.
    imported = {it for module in upgrade.scan.modules for it in likely_distributions(module)}
    had = {"python", "cuda", "torch", *pinned, *imported}
    had |= {each for name in had for each in BRINGS.get(name, ())}
    moves = []
    for name in sorted({*notable, *forced}, key=lambda name: (name != "torch", name)):
        old, new = before.get(name), after.get(name)
        if old == new or (old and new and old[0].isdigit() and is_same(name, old, new)):
            continue
        if name in asked:
            moves.append(Move(name, old if name in had else None, new, "asked"))
        # A Python or a CUDA build that was only guessed is nothing that the project has to change.
        elif name in forced and (name in pinned or name not in ("python", "cuda")):
            moves.append(Move(name, old, new, "forced", forced[name]))
        elif upgrade.knows_current and ((old and new) or name in upgrade.named):
            moves.append(Move(name, old, new, "drifted"))
    return sorted(moves, key=lambda move: ("asked", "forced", "drifted").index(move.cause))


def judge_known_failures(
    upgrade: Upgrade, cases: Iterable[Case], before: Mapping[str, str], after: Mapping[str, str]
) -> dict[str, Pair]:
    """Judge the cases on both stacks. With no current one, on the oldest that the pins allow."""
    if not upgrade.knows_current:
        before = oldest_allowed(upgrade.current, after, upgrade.knowledge)
        cases = [case for case in cases if not case.reads]  # Nothing says what wrote its files.
    return judge_both(cases, before, after, upgrade.knowledge)


def add_failures_of_the_stack(check: Check, found: Collection[Finding]) -> None:
    """Add them as breaks, in place of what the code's own triggers gave for the same failures."""
    ids = {each.id for each in found}
    check.existing = [each for each in check.existing if _failure_of(each) not in ids]
    sure = {_failure_of(each) for each in check.breaks if each.certain}
    sure -= {each.id for each in found if each.certain}
    check.breaks = [e for e in check.breaks if _failure_of(e) not in ids - sure]
    check.breaks[:0] = [each for each in found if each.id not in sure]


def judge_alone_if_nothing_moves(check: Check, upgrade: Upgrade) -> None:
    """With no move to blame, what surely fails is a break, though it fails on both stacks."""
    if upgrade.knows_current and any(move.cause == "asked" for move in check.moves):
        return
    failing = [e for e in check.existing if e.certain and e.kind in ("use", "known failure")]
    check.existing = [each for each in check.existing if each not in failing]
    check.breaks += failing
    places = {each.location for each in failing if each.location}
    check.unchecked = [each for each in check.unchecked if each.location not in places]


def conclude(check: Check, upgrade: Upgrade, *, has_tested: bool = False) -> Check:
    """Drop what is said twice, mark what is accepted and give the verdict."""
    if not (upgrade.scan.files or upgrade.scan.unread or has_tested):
        check.unchecked.append(_no_code(check, upgrade))
    judge_alone_if_nothing_moves(check, upgrade)
    if not upgrade.knows_current:
        check.fixes, check.existing = [], []
    check.breaks = _merged_into_uses(check.breaks)
    check.fixes = _merged_into_uses(check.fixes)
    check.existing = _merged_into_uses(check.existing)
    broken = set(map(_failure_of, check.breaks))
    check.folded = [each for each in check.folded if _failure_of(each) not in broken]
    check.assumptions = list(dict.fromkeys(check.assumptions))
    unique = {(each.what, each.message, each.file, each.line): each for each in check.unchecked}
    check.unchecked = list(unique.values())
    check.settle(upgrade.request.accepted)
    return check


def _no_code(check: Check, upgrade: Upgrade) -> Unchecked:
    """With nothing to rule them out, name a known failure of each package that has to move."""
    why = "no code was read, so give the project's folder to see what applies to it"
    brought = {_failure_of(each) for each in check.folded}
    examples = {
        tuple(pins_that_matter(case)): case.id
        for case in reversed(upgrade.knowledge.cases)
        if case.id in brought
    }
    moved = [(move.name,) for move in check.moves if move.cause != "drifted"]
    if named := [examples[name] for name in moved if name in examples]:
        count = counted(len(brought), "known failure")
        why += f". The move brings {count}, such as {', '.join(named)}; --verbose lists them"
    return Unchecked("code", why)


def _merged_into_uses(findings: list[Finding]) -> list[Finding]:
    """Where the code itself shows a known failure, the use stands for both and takes its fixes."""
    known = [each for each in findings if each.kind == "known failure"]
    with_fixes = {_failure_of(each): each for each in reversed(known) if each.fix}
    shown = {(_failure_of(each), each.file, each.line) for each in findings if each.kind == "use"}

    def is_shown(known: Finding) -> bool:
        """A place in the code is shown only by a use on its own line."""
        if known.location and known.location.column:
            return (_failure_of(known), known.file, known.line) in shown
        return any(_failure_of(known) == failure for failure, *_ in shown)

    merged = []
    for each in findings:
        if each.kind == "use" and not each.fix and (same := with_fixes.get(_failure_of(each))):
            merged.append(replace(each, fix=same.fix, other_fixes=same.other_fixes))
        elif each.kind != "known failure" or not is_shown(each):
            merged.append(each)
    return merged


def _failure_of(finding: Finding) -> str:
    return CaseId.parse(finding.id).failure
