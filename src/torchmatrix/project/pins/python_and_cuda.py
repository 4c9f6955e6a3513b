"""Which Python and which CUDA a project uses, from every line that hints at them."""

from collections.abc import Sequence
from dataclasses import replace

from torchmatrix.project.pins.findings import FilePins, Hint, Merged, Strength
from torchmatrix.project.pins.reader import build_of, listed
from torchmatrix.project.pins.versions import PYTHONS, joined, pythons_within
from torchmatrix.versions import CUDA_RUNTIME, can_meet, minor


def choose_python(kept: Sequence[FilePins], merged: Merged) -> tuple[str, ...]:
    for stated in (each for found in kept for each in found.python_ranges):
        if can_meet(merged.requires_python, stated.specifier):
            merged.requires_python = joined(merged.requires_python, stated.specifier)
        else:
            merged.assumptions.append(
                f"{stated.place}: Python {stated.specifier} contradicts "
                f"{merged.requires_python}, which is assumed"
            )
    merged.python = _strongest("python", merged.hints, merged)
    if not merged.python:
        return pythons_within(merged.requires_python) or PYTHONS
    python = minor(merged.python.value)
    if merged.python.strength is not Strength.STATED:
        place = f"{merged.python.file}:{merged.python.line}"
        merged.assumptions.append(f"{place}: no file states the Python; this line implies {python}")
    if not can_meet(merged.requires_python, f"=={python}.*"):
        merged.assumptions.append(
            f"{merged.python.file}:{merged.python.line}: Python {python} is assumed, "
            f"though the project requires {merged.requires_python}"
        )
    return (python,)


def choose_cuda(merged: Merged) -> None:
    hints = []
    for wanted in sorted(merged.wanted, key=lambda wanted: wanted.name != "torch"):
        if build := build_of(wanted):
            hints.append(Hint("cuda", build, Strength.STATED, wanted.file, wanted.line))
    runtimes = [w for w in merged.wanted if CUDA_RUNTIME.fullmatch(w.name)]
    torch = next((wanted for wanted in merged.wanted if wanted.name == "torch"), None)
    is_pips = torch and not any(
        m.wanted.name == "torch" and not m.by_pip and can_meet(m.wanted.specifier, torch.specifier)
        for m in merged.mentions
    )
    # pip's torch brings its own CUDA, whatever conda or the base image holds.
    hints += [
        replace(hint, strength=Strength.SYSTEM) if is_pips and not hint.by_pip else hint
        for hint in merged.hints
    ]
    for wanted in sorted(runtimes, key=lambda wanted: wanted.text, reverse=True)[:1]:
        if wanted.version and "." in wanted.version:
            version = minor(wanted.version)
            hints.append(Hint("cuda", version, Strength.IMPLIED, wanted.file, wanted.line))
    merged.cuda = _strongest("cuda", hints, merged)


def _strongest(name: str, hints: Sequence[Hint], merged: Merged) -> Hint | None:
    ranked = sorted((hint for hint in hints if hint.name == name), key=lambda hint: hint.strength)
    if not ranked:
        return None
    best = ranked[0]
    others = [
        f"{c.value} ({c.file}:{c.line})" for c in ranked if minor(c.value) != minor(best.value)
    ]
    if others:
        merged.assumptions.append(
            f"{best.file}:{best.line}: {name} {best.value} is assumed, not {listed(others)}"
        )
    return best
