"""Constructors of the project's models and tokenizers that no longer suit their base class."""

import ast
import re
from collections.abc import Iterator

from torchmatrix.check.model import at_use
from torchmatrix.findings import Finding
from torchmatrix.project.code.model import Use
from torchmatrix.uses.outcomes import Side
from torchmatrix.versions import within

# A finished model, such as BertModel, calls post_init itself.
_AN_EMPTY_MODEL = re.compile(r"[\w.]*Pre[Tt]rainedModel")


def findings(current: Side | None, candidate: Side) -> Iterator[Finding]:
    """A break for each whose base class begins, in this move, to ask for more."""

    def begins(releases: str) -> bool:
        was, now = (it and it.facts.versions.get("transformers") for it in (current, candidate))
        return bool(now and within(releases, [now]) and not (was and within(releases, [was])))

    for use, outcome in zip(candidate.uses, candidate.outcomes, strict=True):
        package, last = use.lookup.route[0], use.lookup.route[-1]
        if package == "transformers" and outcome.state == "works":
            if last == "init_weights" and begins(">=5"):
                found = _without_post_init(use)
            elif last == "PreTrainedTokenizer" and use.kind == "base" and begins(">=4.34"):
                found = _with_a_late_vocabulary(use)
            else:
                continue
            yield from found if candidate.facts.runs(use.guard) else ()


def _without_post_init(call: Use) -> Iterator[Finding]:
    """`init_weights` reads what only `post_init` sets."""
    match call.around:
        case [*_, ast.ClassDef(bases=[first, *_]), ast.FunctionDef("__init__") as method]:
            used = _attributes_of_self(method, ast.Load)
            is_its_own = "init_weights" in used and "post_init" not in used
            if is_its_own and _AN_EMPTY_MODEL.fullmatch(ast.unparse(first)):
                yield at_use(
                    call.location,
                    "transformers5-all-tied-weights-keys",
                    "a model's init_weights() fails unless post_init() has run",
                    "Call self.post_init() in its place (transformers 4.13 and later).",
                    "inferred",
                )


def _with_a_late_vocabulary(base: Use) -> Iterator[Finding]:
    """The base's constructor calls `get_vocab`, to add the special tokens."""
    methods = {it.name: it for it in base.around[-1].body if isinstance(it, ast.FunctionDef)}
    if not {"__init__", "get_vocab"} <= methods.keys() or "_add_tokens" in methods:
        return
    needed = ["get_vocab"]
    for name in needed:  # It grows.
        read = _attributes_of_self(methods[name], ast.Load) if name in methods else {}
        needed += [it for it in read if it not in needed]
    assigned = _attributes_of_self(methods["__init__"], ast.Store)
    for line in (it.lineno for it in methods["__init__"].body if _calls_the_base(it)):
        if late := next((it for it in needed if assigned.get(it, 0) > line), None):
            yield at_use(
                base.nearby(line),
                "override-changed[transformers.PreTrainedTokenizer.__init__]",
                f"PreTrainedTokenizer's constructor now calls get_vocab, before self.{late} is set",
                f"Set self.{late} before you call super().__init__.",
                "inferred",
            )


def _calls_the_base(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(_, "__init__"))):
            return True
    return False


def _attributes_of_self(method: ast.FunctionDef, how: type[ast.expr_context]) -> dict[str, int]:
    """The first line on which each is read, or assigned."""
    found = [it for it in ast.walk(method) if isinstance(it, ast.Attribute)]
    own = [it for it in found if isinstance(it.ctx, how) and getattr(it.value, "id", "") == "self"]
    return {it.attr: it.lineno for it in sorted(own, key=lambda it: -it.lineno)}
