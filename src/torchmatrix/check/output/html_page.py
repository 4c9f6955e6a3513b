"""A check as one HTML page, with no script and nothing to load."""

from html import escape

from torchmatrix.check.model import Check
from torchmatrix.check.output.plots import as_svg
from torchmatrix.check.output.sections import (
    Item,
    Section,
    background,
    closing_lines,
    headline,
    reasons,
)

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 52rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.3rem } h2 { font-size: 1.1rem } li { margin: .3rem 0 } figure { margin: 1.5rem 0 }
figcaption { font-size: .9rem } text { font-size: 11px; text-anchor: end; fill: currentColor }
rect.current { fill: #4a86c8 } rect.beyond { fill: #d6453d }
path, polyline { fill: none; stroke: currentColor } .axis { opacity: .4 }
polyline { stroke: #4a86c8; stroke-width: 2 } .candidate { stroke: #e08a1e; stroke-dasharray: 6 4 }
"""


def as_html(check: Check) -> str:
    """The verdict, its reasons, the plots of a comparison, and the other lists folded."""
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width">',
        f"<title>torchmatrix check: {check.verdict}</title><style>{_STYLE}</style>",
        f"<h1>{escape(headline(check))}.</h1>",
        *(f"<h2>{each.title}</h2>{_list(each)}" for each in reasons(check, "all")),
        *as_svg(check.plots),
        *(f"<p>{escape(line)}</p>" for line in closing_lines(check)),
        *(
            f"<details><summary>{each.title}</summary>{_list(each)}</details>"
            for each in background(check)
        ),
    ]
    return "\n".join(parts) + "\n"


def _list(section: Section) -> str:
    return f"<ul>{''.join(map(_item, section.items))}</ul>"


def _item(item: Item) -> str:
    places = "".join(f"<code>{escape(place)}</code> " for place in item.places)
    name = f" <code>[{escape(item.name)}]</code>" if item.name else ""
    details = "".join(f"<br>{escape(line)}" for line in item.details)
    return f"<li>{places}{escape(item.text)}{name}{details}</li>"
