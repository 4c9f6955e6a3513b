"""Whether two calls of `generate` differ by more than sampling or a tie can explain."""

from typing import Literal, NamedTuple

from torchmatrix.check.compare.distances import Ruler, distance
from torchmatrix_probe.compare.storage import Event

_CONTEXT, _SHOWN = 24, 72
# The largest error among the logits is about this many times their typical error.
_WORST_ERROR = 8


class Parting(NamedTuple):
    """Why two generations went different ways."""

    cause: Literal["real", "sampling", "tie"]
    words: str = ""


def why_they_part(before: Event, after: Event, noisy: Event, ruler: Ruler) -> Parting | None:
    """None when they are the same. The logits of the first step are known to be equal."""
    if len(before["tokens"]) != len(after["tokens"]):
        counts = len(after["tokens"]), len(before["tokens"])
        return Parting("real", "returns {} sequences, where it returned {}".format(*counts))
    if ("probabilities" in before) != ("probabilities" in after):
        return Parting("real", "samples on one stack and not on the other")
    if is_sampled := "probabilities" in before:
        gap = ruler.gap(before["probabilities"], after["probabilities"], noisy.get("probabilities"))
        if gap and not gap.is_noise and gap.kind != "shape":
            return Parting("real", f"samples from a distribution that {gap.words}")
    row, column = _first_other(before, after) or (0, None)
    steps, is_trained = before["steps"], bool(before["updates"])
    last = len(steps) if column is None else column - len(before["tokens"][0]) + len(steps)
    # Beams change places at a tie, so their logits cannot be followed.
    has_beams = bool(steps) and steps[0]["shape"][0] != before["outputs"]["tokens"]["shape"][0]
    again = dict(enumerate(noisy.get("steps", ())))
    error = lead = None
    for step, (own, other) in enumerate(zip(steps, after["steps"], strict=False)):
        if not (own and other) or has_beams or step > last:
            break
        gap = ruler.gap(own, other, again.get(step), is_trained=is_trained)
        if gap and not gap.is_noise:
            return Parting(
                "real", f"has, for new token {step + 1}, a row of logits that {gap.words}"
            )
        if step == last:
            error, lead = distance(own, other), own["leads"][row]
    if column is None:
        return None
    lengths = [len(each["tokens"][row]) for each in (after, before)]
    if column == min(lengths):
        return Parting("real", "stops at {} tokens, where it stopped at {}".format(*lengths))
    if is_sampled:
        return Parting("sampling")
    is_near = error is not None and lead is not None and error > 0 and lead <= _WORST_ERROR * error
    if is_near or ("tokens" in noisy and _first_other(before, noisy)):
        return Parting("tie")
    return Parting("real", f"chooses other tokens from new token {max(last, 0) + 1} on")


def as_text(before: Event, after: Event) -> list[str]:
    """Both generations around the place where they part, or nothing if they do not."""
    if not ("tokens" in before and "tokens" in after and (place := _first_other(before, after))):
        return []
    row, column = place
    if before["texts"] and after["texts"] and before["texts"][row] != after["texts"][row]:
        texts = [each["texts"][row] for each in (before, after)]
        start = max(_common(*texts) - _CONTEXT, 0)
        shown = [
            "..." * bool(start)
            + text[start : start + _SHOWN]
            + "..." * bool(text[start + _SHOWN :])
            for text in texts
        ]
        return [f"generated before: {shown[0]!r}", f"generated now: {shown[1]!r}"]
    rows = [each["tokens"][row][max(column - 3, 0) : column + 8] for each in (before, after)]
    return [f"token ids before: {rows[0]}", f"token ids now: {rows[1]}"]


def _first_other(before: Event, after: Event) -> tuple[int, int] | None:
    """The row and the column of the earliest token that differs."""
    rows = enumerate(zip(before["tokens"], after["tokens"], strict=False))
    partings = [(_common(own, other), row) for row, (own, other) in rows if own != other]
    return min(partings)[::-1] if partings else None


def _common(one: str | list[int], other: str | list[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))
