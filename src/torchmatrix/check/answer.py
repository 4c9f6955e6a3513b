"""What the instant and the real answer put together alike."""

import re
from collections.abc import Mapping
from copy import copy

from torchmatrix.check.check_request import Question
from torchmatrix.check.model import ASKED, DRIFTED, Check, Finding, Kind, Move, Unchecked
from torchmatrix.project.code import model
from torchmatrix.versions import is_same

_EXTENSION = re.compile(r"torch\.utils\.cpp_extension\.(CppExtension|CUDAExtension|load)")


def start_check(
    question: Question, current: dict[str, str], candidate: dict[str, str], *, ran: bool
) -> Check:
    check = Check(current, candidate, ran, unpinned=list(question.unpinned))
    check.assumptions += question.assumptions
    check.unchecked += map(copy, question.unchecked)
    return check


def unbuilt(question: Question) -> list[Unchecked]:
    message = "the project's extension was not built; a run with --setup builds it"
    uses = [use for use in question.scan.uses if _EXTENSION.fullmatch(use.name)]
    return [Unchecked("extension", message, use.file, use.line) for use in uses[:1]]


def cuda_move(question: Question) -> list[Unchecked]:
    cuda = question.wanted.cuda
    if "cuda" not in question.fixed or cuda in (question.current.cuda, "cpu"):
        return []
    return [Unchecked("cuda", f"nothing ran on a GPU, so the move to CUDA {cuda} was not tried")]


def from_use(found: model.Finding, kind: Kind = "use") -> Finding:
    advice = [found.replacement] if found.replacement else []
    place = found.file, found.line
    return Finding(
        found.id, kind, found.message, found.evidence, *place, why=found.cell, advice=advice
    )


def moves_between(
    before: Mapping[str, str],
    after: Mapping[str, str],
    question: Question,
    forced: Mapping[str, str],
) -> list[Move]:
    """Of what follows by itself, only the packages that the project or a case names."""
    asked, current = question.wanted.pins_as_text, question.current.pins_as_text
    notable = {"python", "cuda", *question.named, *question.knowledge.packages}
    moves = []
    for name in sorted({*notable, *forced}, key=lambda name: (name != "torch", name)):
        old, new = before.get(name), after.get(name)
        if old == new or (old and new and old[0].isdigit() and is_same(name, old, new)):
            continue
        if name in question.fixed and asked.get(name) != current.get(name):
            moves.append(Move(name, old, new, ASKED))
        elif name in forced:
            moves.append(Move(name, old, new, f"must move: {forced[name]}"))
        elif (old and new) or name in question.named:
            moves.append(Move(name, old, new, DRIFTED))
    return sorted(moves, key=lambda move: (move.reason != ASKED, move.reason == DRIFTED))


def conclude(check: Check, question: Question) -> Check:
    """Where the code itself shows a known failure, that one finding stands for both."""
    for name in ("breaks", "fixes", "existing"):
        found: list[Finding] = getattr(check, name)
        shown = [each for each in found if each.kind == "use"]
        for known in [each for each in found if each.kind == "known failure"]:
            for use in shown:
                if use.id.partition("[")[0] == known.id.partition("[")[0]:
                    use.advice = use.advice or known.advice
                    if known in found:
                        found.remove(known)
    broken = {each.id.partition("[")[0] for each in check.breaks}
    check.folded = [each for each in check.folded if each.id.partition("[")[0] not in broken]
    check.assumptions = list(dict.fromkeys(check.assumptions))
    unique = {(each.id, each.message, each.file, each.line): each for each in check.unchecked}
    check.unchecked = list(unique.values())
    check.settle(question.request.accepted)
    return check
