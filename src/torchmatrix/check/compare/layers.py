"""Where in a model a difference in its output begins.

Layers only locate a difference. One that leaves the output as it was is a matter of how a release
lays the model out.
"""

from collections.abc import Iterator
from typing import NamedTuple

from torchmatrix.check.compare.distances import Gap, Ruler, distance
from torchmatrix.check.model import LayerDifference
from torchmatrix_probe.compare.pairing import pair_names
from torchmatrix_probe.compare.storage import Event


class Origin(NamedTuple):
    """The first layer whose output differs."""

    path: str
    layer: Event
    # Set when the layer was given another input: the module whose own code computed that.
    caller: str | None
    gap: Gap


def first_that_differs(before: Event, after: Event, noisy: Event, ruler: Ruler) -> Origin | None:
    """The first layer to end that differs, inside layers that all differ too."""
    layers, others = before.get("layers", {}), after.get("layers", {})
    pairs = pair_names(layers, others)

    def gap_of(path: str, side: str) -> Gap | bool:
        """True for equal, and False where the two cannot be compared."""
        own, other = layers[path][side], path in pairs and others[pairs[path]][side]
        if not (own and other and own["shape"] == other["shape"]):
            return False
        again = noisy.get("layers", {}).get(path, {}).get(side)
        gap = ruler.gap(own, other, again, is_trained=bool(before["updates"]))
        return gap if gap and not gap.is_noise else True

    def callers(path: str) -> Iterator[str]:
        while (path := layers[path]["caller"]) in layers:
            yield path

    for path in layers:
        gap = gap_of(path, "output")
        if isinstance(gap, Gap) and not any(gap_of(it, "output") is True for it in callers(path)):
            origin = Origin(path, others[pairs[path]], None, gap)
            for each in (path, *callers(path)):
                if not isinstance(given := gap_of(each, "input"), Gap):
                    break
                origin = Origin(each, others[pairs[each]], layers[each]["caller"], given)
            return origin
    return None


def by_layer(before: Event, after: Event, ruler: Ruler) -> list[LayerDifference]:
    """The difference in the output of each layer that both stacks have, in the order they ran."""
    layers, others = before.get("layers", {}), after.get("layers", {})
    outputs = [
        (path, layers[path]["output"], others[other]["output"])
        for path, other in pair_names(layers, others).items()
    ]
    order = {path: number for number, path in enumerate(layers)}
    return [
        # JSON has no infinity, and a plot no room for it.
        LayerDifference(path, min(distance(own, other), 10.0), ruler.tolerance(own))
        for path, own, other in sorted(outputs, key=lambda each: order[each[0]])
        if own["shape"] == other["shape"]
    ]
