"""A difference between two runs, in words."""

from collections.abc import Iterator

from torchmatrix.report.facts import to_the_minute
from torchmatrix.results.differences import CHANGE_KINDS, Difference, Move
from torchmatrix.results.outcome import first_few


def headline(found: Difference) -> str:
    """A difference in one line, such as `2 turned red, 1 new stack`."""
    parts = [f"{found.counts[turn]} {turn}" for turn in CHANGE_KINDS if found.counts.get(turn)]
    for names, how in ((found.added_stacks, "new"), (found.removed_stacks, "removed")):
        if names:
            parts.append(f"{len(names)} {how} stack{'s' if names[1:] else ''}")
    if not found.compared:
        parts.append("no case has a verdict on the same stack in both runs")
    gaps = f"; errors or missing results in the later run: {found.untold}" if found.untold else ""
    return (", ".join(parts) or "no verdict changed") + gaps


def version_move(move: Move) -> str:
    """A package's change, such as `numpy 1.26 -> 2.0`."""
    return f"{move.package} {move.before or 'absent'} -> {move.after or 'absent'}"


def difference_lines(found: Difference) -> Iterator[str]:
    """A difference as `torchmatrix diff` prints it."""
    before, after = (to_the_minute(side.started) for side in (found.before, found.after))
    yield f"{before} -> {after}: {headline(found)}"
    for turn in filter(found.counts.get, CHANGE_KINDS):
        yield f"{turn.capitalize()}:"
        for change in (change for change in found.changes if change.turn == turn):
            verdicts = f"{change.before or 'absent'} -> {change.after or 'absent'}"
            said = (
                change.stack,
                change.case,
                f"{verdicts} (surprise)" if change.surprise else verdicts,
            )
            yield "  " + ": ".join(filter(None, (*said, change.message.partition("\n")[0][:200])))
    for title, names in (("New", found.added_stacks), ("Removed", found.removed_stacks)):
        if names:
            yield f"{title} stacks: {', '.join(names)}"
    if found.moves:
        yield "Package changes:"
        yield from (f"  {version_move(m)}: {first_few(m.stacks)}" for m in found.moves)
