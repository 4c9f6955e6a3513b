"""Methods that a training framework calls, and that the project defines in an earlier form."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from torchmatrix.check.model import at_use
from torchmatrix.findings import Finding
from torchmatrix.project.code.model import INSTANCE, Scan, Use
from torchmatrix.releases.names import Found, View
from torchmatrix.uses.outcomes import Side, earlier_views

# The package calls what their subclasses define. Other overrides are mostly the user's to call.
_FRAMEWORK = re.compile(
    r"transformers\..*\.Trainer|(pytorch_lightning|lightning)\..*\.(LightningModule|Callback)"
)
_CALLED_BY_THE_USER = re.compile(r"__\w+|forward|train|predict|load_from_checkpoint")
# `generate` passes these to a model's `forward`, in the releases whose own models take them.
_PASSED_BY_GENERATE = ("cache", "cache_position")


def findings(scan: Scan, current: Side | None, candidate: Side) -> Iterator[Finding]:
    """One to review for each that is no longer called, or is called with other arguments."""
    view = candidate.index.view
    for use, outcome in zip(candidate.uses, candidate.outcomes, strict=True):
        if use.kind != "base" or outcome.state != "works":
            continue
        bases = view.bases(view.find(*use.lookup[:2]))
        if any(it.endswith(".GenerationMixin") for it in bases):
            earlier = earlier_views(use.lookup.route[0], current, candidate)
            yield from _unfit_for_generate(use, scan, earlier, view)
        if not any(map(_FRAMEWORK.fullmatch, bases)):
            continue
        earlier = earlier_views(use.lookup.route[0], current, candidate)
        for method in use.around[-1].body:
            if isinstance(method, ast.FunctionDef) and not _CALLED_BY_THE_USER.fullmatch(
                method.name
            ):
                yield from _judged(method, use, scan, earlier, view)


def _judged(
    method: ast.FunctionDef, base: Use, scan: Scan, earlier: Sequence[View], view: View
) -> Iterator[Finding]:
    def look_up(where: View) -> Found:
        return where.find((*base.lookup.route, INSTANCE, method.name), base.lookup.modules)

    # It must have fitted once, or the move is not to blame.
    had = [(it, found) for it in earlier if it.receivers(found := look_up(it))]
    if not any(not _misfit(method, it.parameters(found)) for it, found in had):
        return
    name, now = f"{base.name}.{method.name}", look_up(view)
    if now.state != "found":
        if any(f".{method.name}(" in text for text in scan.texts.values()):
            return
        message = f"{name} is gone, so your override is never called"
        fix = ""
    elif view.receivers(now) and (misfit := _misfit(method, view.parameters(now))):
        message = f"your override of {name} {misfit}"
        fix = f"Give it the parameters ({', '.join(['self', *view.parameters(now)])})."
    else:
        return
    yield _to_review(method, base, message, fix, base.name)


def _unfit_for_generate(
    base: Use, scan: Scan, earlier: Sequence[View], view: View
) -> Iterator[Finding]:
    """A model's own `forward` that refuses a keyword which `generate` has begun to pass."""

    def passed(where: View) -> set[str]:
        found = where.find((*base.lookup.route, INSTANCE, "forward"), base.lookup.modules)
        taken = where.parameters(found) if found.state == "found" else ()
        return {it for it in taken if it in _PASSED_BY_GENERATE}

    for method in base.around[-1].body:
        if not isinstance(method, ast.FunctionDef) or method.name != "forward" or method.args.kwarg:
            continue
        own = {it.arg for it in (*method.args.args, *method.args.kwonlyargs)}
        lacking = ", ".join(sorted(passed(view) - own))
        fitted = lacking and any(passed(it) <= own for it in earlier)
        if fitted and any(".generate(" in text for text in scan.texts.values()):
            message = f"your override of forward does not take {lacking}, which generate passes"
            fix = "Take **kwargs, and hand them on to the base class."
            yield _to_review(method, base, message, fix, "transformers.PreTrainedModel")


def _to_review(method: ast.FunctionDef, base: Use, message: str, fix: str, owner: str) -> Finding:
    place = base.nearby(method.lineno)
    name = f"override-changed[{owner}.{method.name}]"
    return replace(at_use(place, name, message, fix, "inferred"), certain=False)


def _misfit(method: ast.FunctionDef, passed: Sequence[str]) -> str:
    """Why the method cannot be called with these parameters, or nothing if it can."""
    given = method.args
    own = [it.arg for it in (*given.posonlyargs, *given.args)][1:]
    if not passed:  # The base takes `*args`, and the package works out what to pass.
        return ""
    if unfilled := own[len(passed) : len(own) - len(given.defaults)]:
        return f"needs {', '.join(unfilled)}, which is no longer passed"
    named = {*own, *(it.arg for it in given.kwonlyargs)}
    if len(passed) > len(named) and not (given.vararg or given.kwarg):
        return f"does not take {', '.join(it for it in passed if it not in named)}"
    return ""
