"""Which release to try next. Releases are known here only by their position."""

from collections.abc import Mapping
from itertools import pairwise

from torchmatrix.results.boundaries import State

# A failure that began and was fixed leaves both ends good, so the middle is tried too.
_FEWEST_THAT_AGREE = 5
_MOST_THAT_CANNOT_TELL = 24


def next_to_try(count: int, seen: Mapping[int, State]) -> int | None:
    """The position to try next, or None once each change of verdict is narrowed down fully."""
    decided = sorted(place for place, state in seen.items() if state != "skipped")
    for low, high in pairwise(decided):
        untried = [place for place in range(low + 1, high) if place not in seen]
        if untried and seen[low] != seen[high]:
            return min(untried, key=lambda place: abs(2 * place - low - high))
    for end in (count - 1, 0):
        if end not in seen:
            return end
    gaps = [(low, high) for low, high in pairwise(sorted(seen)) if high - low > 1]
    if decided:  # Past an end that cannot tell, find the furthest release that can.
        for low, high in gaps:
            if high == decided[0] or low == decided[-1]:
                return (low + high) // 2
    agree = len({seen[place] for place in decided}) < 2
    if gaps and agree and len(decided) < _FEWEST_THAT_AGREE and len(seen) < _MOST_THAT_CANNOT_TELL:
        return sum(max(gaps, key=lambda gap: gap[1] - gap[0])) // 2
    return None
