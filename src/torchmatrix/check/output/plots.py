"""A comparison's two plots, as text for Markdown and as SVG for HTML."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from torchmatrix.check.compare.distances import percent
from torchmatrix.check.model import LayerDifference, Plots

_BLOCKS = "▁▂▃▄▅▆▇█"
_ROWS, _COLUMNS, _BAR = 14, 60, 24
# The differences that the scale runs between, as powers of ten.
_LEAST, _MOST = -8, 1
_WIDTH, _HEIGHT, _MARGIN = 640, 160, 56


def as_text(plots: Plots) -> list[str]:
    """The lines of both plots, for a fixed-width font."""
    lines = []
    if plots.layers:
        lines += [f"{_layers_title(plots)}; ! is beyond the tolerance", *_bars(plots.layers), ""]
    if _has_curves(plots):
        low, high = _bounds(plots.losses)
        lines.append(f"Loss at each backward pass, from {low:.4g} to {high:.4g}")
        stride = math.ceil(max(map(len, plots.losses)) / _COLUMNS)
        for name, curve in zip(("current", "candidate"), plots.losses, strict=True):
            heights = (round(7 * (each - low) / (high - low or 1)) for each in curve[::stride])
            ends = f"{curve[0]:.4g} -> {curve[-1]:.4g}"
            lines.append(f"{name:<10}{''.join(_BLOCKS[each] for each in heights)}  {ends}")
    return lines


def _bars(layers: Sequence[LayerDifference]) -> Iterator[str]:
    """Layers spread evenly, and the first that differs with the one before it."""
    first = next((at for at, each in enumerate(layers) if each.size > each.tolerance), 0)
    spread = {round(row * (len(layers) - 1) / (_ROWS - 1)) for row in range(_ROWS)}
    shown = [layers[at] for at in sorted({max(first - 1, 0), first, *spread})]
    paths = [" ".join(each.path.split())[-44:] for each in shown]
    for path, each in zip(paths, shown, strict=True):
        bar = "█" * round(_BAR * _height(each.size))
        mark = " !" if each.size > each.tolerance else ""
        yield f"{path:<{max(map(len, paths))}} |{bar:<{_BAR}}| {percent(each.size)}{mark}"


def as_svg(plots: Plots) -> list[str]:
    """A figure for each plot."""
    figures = []
    if layers := plots.layers:
        step, shapes = _WIDTH / len(layers), []
        for number, each in enumerate(layers):
            height, line = _HEIGHT * _height(each.size), _HEIGHT * (1 - _height(each.tolerance))
            kind = "beyond" if each.size > each.tolerance else "current"
            shapes.append(
                f'<rect class="{kind}" x="{number * step:.1f}" y="{_HEIGHT - height:.1f}" '
                f'width="{0.85 * step:.1f}" height="{height:.1f}">'
                f"<title>{escape(each.path)}: {percent(each.size)}</title></rect>"
                f'<path class="limit" d="M{number * step:.1f} {line:.1f}h{step:.1f}"/>'
            )
        ticks = [(_height(10**power), percent(10**power)) for power in (-6, -4, -2, 0)]
        caption = f"{_layers_title(plots)}. The line is the tolerance, and red is beyond it."
        figures.append(_figure(shapes, ticks, caption))
    if _has_curves(plots):
        (low, high), shapes = _bounds(plots.losses), []
        step = _WIDTH / (max(map(len, plots.losses)) - 1)
        for kind, curve in zip(("current", "candidate"), plots.losses, strict=True):
            heights = (_HEIGHT * (high - each) / (high - low or 1) for each in curve)
            points = " ".join(f"{n * step:.1f},{y:.1f}" for n, y in enumerate(heights))
            shapes.append(f'<polyline class="{kind}" points="{points}"/>')
        caption = "Loss at each backward pass: solid on the current stack, dashed on the candidate."
        figures.append(_figure(shapes, [(0, f"{low:.4g}"), (1, f"{high:.4g}")], caption))
    return figures


def _figure(shapes: list[str], ticks: list[tuple[float, str]], caption: str) -> str:
    labels = [f'<text x="-6" y="{_HEIGHT * (1 - at) + 4:.0f}">{text}</text>' for at, text in ticks]
    box = f"{-_MARGIN} -10 {_WIDTH + _MARGIN + 4} {_HEIGHT + 20}"
    axes = f'<path class="axis" d="M0 0V{_HEIGHT}H{_WIDTH}"/>'
    return (
        f'<figure><svg viewBox="{box}" role="img" aria-label="{escape(caption)}">'
        f"{axes}{''.join(labels + shapes)}</svg><figcaption>{escape(caption)}</figcaption></figure>"
    )


def _layers_title(plots: Plots) -> str:
    name = " ".join(plots.model.split())
    return f"Difference by layer of {name}, in the order they ran, on a log scale"


def _has_curves(plots: Plots) -> bool:
    return bool(plots.losses) and all(len(each) > 1 for each in plots.losses)


def _bounds(curves: Sequence[Sequence[float]]) -> tuple[float, float]:
    return min(map(min, curves)), max(map(max, curves))


def _height(size: float) -> float:
    return min(max((math.log10(size or 10**_LEAST) - _LEAST) / (_MOST - _LEAST), 0), 1)
