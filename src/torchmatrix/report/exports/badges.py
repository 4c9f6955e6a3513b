"""SVG badges. A picture cannot tell that it has gone stale, so each one shows its date."""

import hashlib
import re
from collections.abc import Sequence
from html import escape

from torchmatrix import errors
from torchmatrix.evidence.stack_health import pins_of
from torchmatrix.report.digest import Digest
from torchmatrix.report.facts import labelled

OF_STACKS = "badges/stack-*.svg"
VERSIONS = "badges/versions.svg"

_GREEN, _RED, _AMBER, _GREY = "#1a7f37", "#c62828", "#8a6100", "#57606a"
_COLOURS = {"healthy": _GREEN, "broken": _RED, "unknown": _AMBER}
_TONES = {"good": _GREEN, "bad": _RED, "unsure": _AMBER}
_STATUS_COLOURS = {errors.NOTHING_TO_ACT_ON: _GREEN, errors.FINDING: _RED}
_WORST_FIRST = ("broken", "unknown", "healthy")
_LONGEST_TEXT = 60


def badges(digest: Digest) -> dict[str, str]:
    """Each badge's path and SVG: the status, a project's range, the stack to pin, each stack."""

    def badge(label: str, said: str, colour: str) -> str:
        return _drawn([(label, "#30363d"), (said, colour), (digest.started[:10], _GREY)])

    colour = _STATUS_COLOURS.get(digest.exit_code, _AMBER)
    drawn = {"badges/status.svg": badge("torchmatrix", digest.status, colour)}
    if answer := digest.answer:
        drawn[VERSIONS] = badge(answer.package, answer.badge, _TONES[answer.tone])
    columns = digest.table.columns
    if digest.to_pin is None:
        drawn["badges/pin.svg"] = badge("newest healthy", "none", _AMBER)
    else:
        label = f"newest {digest.health[digest.to_pin].in_words}"
        first_pin = next(iter(pins_of(columns[digest.to_pin].stack).items()))
        drawn["badges/pin.svg"] = badge(label, " ".join(first_pin), _GREEN)
    pairs = sorted(
        zip(columns, digest.health, strict=True), key=lambda p: _WORST_FIRST.index(p[1].state)
    )
    for column, health in pairs:  # Of two columns with one name, the worse has the badge.
        stack = column.stack
        said = labelled(health.in_words, stack)
        colour = _AMBER if stack.stand_in else _COLOURS[health.state]
        drawn.setdefault(badge_of(stack.name), badge(stack.name, said, colour))
    return drawn


def badge_of(stack: str) -> str:
    """The path of a stack's badge. A name that is unsafe in a path is changed and gets a hash."""
    plain = re.sub(r"[^a-z0-9._-]+", "-", stack.lower())[:80]
    apart = "" if plain == stack else f"-{hashlib.sha256(stack.encode()).hexdigest()[:8]}"
    return OF_STACKS.replace("*", plain + apart)


def _drawn(parts: Sequence[tuple[str, str]]) -> str:
    shapes, said, left = [], [], 0
    for whole, colour in parts:
        text = "".join(filter(str.isprintable, whole))[:_LONGEST_TEXT]
        length = round(sum(3.6 if each in " .:-ijlft()" else 6.9 for each in text))
        shapes.append(
            f'<rect x="{left}" width="{length + 12}" height="20" fill="{colour}"/>'
            f'<text x="{left + 6}" y="14" textLength="{length}" lengthAdjust="spacingAndGlyphs">'
            f"{escape(text)}</text>"
        )
        said.append(escape(text))
        left += length + 12
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left}" height="20" role="img">'
        f"<title>{', '.join(said)}</title>"
        f'<clipPath id="c"><rect width="{left}" height="20" rx="3"/></clipPath>'
        '<g clip-path="url(#c)" fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" '
        f'font-size="11">{"".join(shapes)}</g></svg>\n'
    )
