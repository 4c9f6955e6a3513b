"""What to install on a GPU, as text."""

from collections.abc import Iterator

from torchmatrix.check.suggest_install import Advice, Offer
from torchmatrix_probe.redaction import printable, without_secrets


def of_advice(advice: Advice) -> str:
    """The command and what is known of it, or the demands that conflict."""
    return printable(without_secrets("\n".join(_lines(advice)))) + "\n"


def _lines(advice: Advice) -> Iterator[str]:
    if advice.conflict:
        yield f"Nothing fits: {advice.conflict}."
        yield from (f"  {reason}" for reason in advice.conflict.reasons)
    for best in advice.stacks[:1]:
        given = [*advice.gpus, *([f"driver {advice.driver}"] if advice.driver else [])]
        yield f"For {', '.join(given)}, on {_python(best)}:" if given else f"On {_python(best)}:"
        yield f"\n  {best.install}\n"
        for each in best.claims:
            yield f"{each.about:<9} {each.evidence or 'unknown':<9} {each.message}"
        has_run = any(each.about == "gpu" for each in best.claims)
        yield f"\nNothing was run on a GPU{' here' if has_run else ''}."
        yield from best.notes
    for other in advice.stacks[1:]:
        resolves = next(each.message for each in other.claims if each.about == "resolves")
        yield f"\nAlso fits, on {_python(other)}. {resolves}\n\n  {other.install}\n"
    yield from advice.notes


def _python(offer: Offer) -> str:
    pythons = offer.pythons
    others = f" (it has wheels for {pythons[0]} to {pythons[-1]})" if pythons[1:] else ""
    return f"Python {offer.pins['python']}{others}"
