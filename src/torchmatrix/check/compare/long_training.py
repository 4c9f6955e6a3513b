"""What training beyond the first steps leads to, where rounding errors may have grown large."""

import math
from collections.abc import Mapping

from torchmatrix.check.compare.distances import Gap, Ruler, Tensor, distance
from torchmatrix_probe.compare.storage import Event

# One run with rounding errors says only roughly how far they grow over many steps.
_MARGIN = 10
# The noise may set in this many steps after the difference does.
_LAG = 5


def trained_gap(
    ruler: Ruler, before: Tensor, after: Tensor, noisy: Tensor | None, is_alike: bool
) -> Gap | None:
    """How a trained weight differs. Unless both stacks trained `is_alike`, only NaNs count."""
    gap = ruler.gap(before, after, is_trained=True)
    noise = distance(before, noisy) if noisy else 0.0
    if gap and gap.kind == "odd values":
        return gap if noise < math.inf else None
    return gap if gap and is_alike and gap.size > _MARGIN * noise else None


def first_other_loss(
    runs: list[Mapping[str, Event]], tolerance: float, is_alike: bool
) -> tuple[Event, str] | None:
    """The first loss that differs, given the events before, after and with rounding errors."""
    series: dict[str, list[str]] = {}
    for key, event in runs[0].items():
        if event["kind"] == "loss" and key in runs[1]:
            series.setdefault(key.rpartition(" ")[0], []).append(key)
    for keys in series.values():
        before, after, noisy = ([(run.get(k) or runs[0][k])["value"] for k in keys] for run in runs)
        noise = [abs(a - b) for a, b in zip(before, noisy, strict=True)]
        for at, (was, now) in enumerate(zip(before, after, strict=True)):
            if not math.isfinite(was + noisy[at]):
                break
            # A loss may come near zero, so it is measured against those so far.
            allowed = tolerance * sum(map(abs, before[: at + 1])) / (at + 1)
            is_far = abs(now - was) > max(allowed, _MARGIN * max(noise[: at + _LAG]))
            if not math.isfinite(now) or (is_alike and is_far):
                words = f"the loss of backward pass {at + 1} is {now:.4g}, where it was {was:.4g}"
                return runs[1][keys[at]], words
    return None
