"""What changed between two runs: verdicts, and the packages that moved between their locks."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from torchmatrix import errors
from torchmatrix.families import CORE
from torchmatrix.results.model import Cell, Run, StackResult
from torchmatrix.results.outcome import concerns
from torchmatrix_probe.records import verdicts

ChangeKind = Literal[
    "turned red", "no longer measured", "turned green", "changed", "newly measured"
]
# The most pressing first.
CHANGE_KINDS: tuple[ChangeKind, ...] = (
    "turned red",
    "no longer measured",
    "turned green",
    "changed",
    "newly measured",
)

_RED = (*verdicts.FAILURES, verdicts.UNINSTALLABLE, verdicts.BLOCKED)
_UNMEASURED = (verdicts.NOT_RUN, verdicts.ERROR, None)
_NO_STACK = StackResult("", {}, [])


class Change(Struct):
    """One cell. A verdict is None where its run has no such cell."""

    turn: ChangeKind
    stack: str
    case: str
    before: str | None
    after: str | None
    message: str = ""
    surprise: bool = False


class Move(Struct):
    """A version is None where the package is absent."""

    package: str
    before: str | None
    after: str | None
    stacks: list[str]


class Side(Struct):
    id: str
    started: str


class Difference(Struct):
    before: Side
    after: Side
    # How many cells have a verdict in both runs.
    compared: int
    counts: dict[ChangeKind, int]
    changes: list[Change]
    moves: list[Move]
    added_stacks: list[str]
    removed_stacks: list[str]
    # How many things the later run could not tell: errors, missing shards, lost coverage.
    untold: int = 0

    @property
    def exit_code(self) -> int:
        """3 if the later run measured less, else 1 if something turned red or is a surprise."""
        is_in_doubt = any(
            c.turn == "no longer measured" or (c.after == verdicts.FLAKY and c.before not in _RED)
            for c in self.changes
        )
        if is_in_doubt or self.untold or self.removed_stacks or not self.compared:
            return errors.COULD_NOT_TELL
        is_finding = any(c.turn == "turned red" or c.surprise for c in self.changes)
        return errors.FINDING if is_finding else errors.NOTHING_TO_ACT_ON


def change_between(before: str | None, after: str | None) -> ChangeKind | None:
    """How a cell changed from one verdict to another, or None if it did not."""
    if before == after:
        return None
    if after in _UNMEASURED:
        return None if before in _UNMEASURED else "no longer measured"
    if before in _UNMEASURED:
        return "newly measured"
    if after == verdicts.PASS:
        return "turned green"
    return "turned red" if after in _RED and before not in _RED else "changed"


def compare(before: Run, after: Run, *, pair_lone_stacks: bool = False) -> Difference:
    """What changed. Stacks pair by name, or with `pair_lone_stacks` if each run has only one."""
    earlier = {stack.name: stack for stack in before.stacks}
    if pair_lone_stacks and len(before.stacks) == len(after.stacks) == 1:
        earlier = {after.stacks[0].name: before.stacks[0]}
    changes: list[Change] = []
    moved: dict[tuple[str, str | None, str | None], list[str]] = {}
    compared = 0
    # A case of the catalogue that the project's code cannot meet was left out, and is not lost.
    theirs = {row.id for row in before.cases if row.suite or row.own}
    for stack in after.stacks:
        if old := earlier.get(stack.name):
            kept = theirs | {cell.id for cell in stack.cases}
            pairs = list(_pairs(old, stack))
            pairs = [p for p in pairs if p[0] in kept or not stack.is_beside_the_project(p[0])]
            compared += sum(_is_measured(one) and _is_measured(other) for _, one, other in pairs)
            for move in _moves(old, stack):
                moved.setdefault(move, []).append(stack.name)
        else:  # All of a new stack is new, and only its surprises are news.
            pairs = [pair for pair in _pairs(_NO_STACK, stack) if _is_news(pair[2])]
        changes += filter(None, (_change(stack.name, *pair) for pair in pairs))
    changes.sort(key=lambda change: (CHANGE_KINDS.index(change.turn), not change.surprise))
    names = {stack.name for stack in after.stacks}
    return Difference(
        Side(before.id, before.started),
        Side(after.id, after.started),
        compared,
        dict(Counter(change.turn for change in changes)),
        changes,
        sorted((Move(*move, stacks) for move, stacks in moved.items()), key=_rank),
        [stack.name for stack in after.stacks if stack.name not in earlier],
        [name for name in earlier if name not in names],
        sum(concern.exit_code == errors.COULD_NOT_TELL for concern in concerns(after)),
    )


def _pairs(old: StackResult, new: StackResult) -> Iterator[tuple[str, Cell | None, Cell | None]]:
    """A stack with no environment has its problem in every cell."""
    sides = [{cell.id: cell for cell in stack.cases} for stack in (old, new)]
    for case_id in sides[1] | sides[0] or [""]:
        one, other = sides[0].get(case_id), sides[1].get(case_id)
        yield case_id, one or _problem(old, case_id), other or _problem(new, case_id)


def _problem(stack: StackResult, case_id: str) -> Cell | None:
    problem = stack.problem
    return Cell(case_id, problem.verdict, problem.message) if problem else None


def _is_measured(cell: Cell | None) -> bool:
    return cell is not None and cell.verdict not in _UNMEASURED


def _is_news(cell: Cell | None) -> bool:
    if cell is None or cell.accepted:
        return False
    return cell.surprise or cell.verdict == verdicts.UNINSTALLABLE


def _change(stack: str, case_id: str, old: Cell | None, new: Cell | None) -> Change | None:
    before, after = (cell.verdict if cell else None for cell in (old, new))
    turn = change_between(before, after)
    # The same verdict is a new surprise on versions where its record does not expect it.
    if not turn and (not _is_news(new) or _is_news(old)):
        return None
    message = new.message if new else ""
    return Change(turn or "changed", stack, case_id, before, after, message, _is_news(new))


def _moves(old: StackResult, new: StackResult) -> Iterator[tuple[str, str | None, str | None]]:
    before, after = _installed(old), _installed(new)
    if before and after:
        for name in before | after:
            if before.get(name) != after.get(name):
                yield name, before.get(name), after.get(name)


def _installed(stack: StackResult) -> dict[str, str]:
    """What was installed, or else what was locked."""
    lock = stack.lock
    packages = stack.packages or (lock.versions if lock else {})
    python = stack.python or (lock and lock.python)
    cuda = stack.torch.cuda if stack.torch else lock and lock.cuda
    more = {"python": python, "cuda": cuda, "stand-in": stack.stand_in}
    return packages | {name: text for name, text in more.items() if text} if packages else {}


def _rank(move: Move) -> tuple[bool, str, str, str]:
    is_minor = move.package not in (*CORE, "python")
    return is_minor, move.package, move.before or "", move.after or ""
