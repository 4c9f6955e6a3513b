"""What a function's definition says about calling it, and the rule that judges a call by that.

An installed function and one in the release index are judged by the same rule.
"""

from __future__ import annotations

import ast
import re
from inspect import Signature
from typing import Any, Container, Iterable, Iterator, Mapping, NamedTuple, Sequence

# Steps of a route that are not names: an instance of the class, and a star import.
INSTANCE, STAR = "()", "*"
# In `deprecations_in`, the key of a warning that every call gives.
EVERY_CALL = ""
_REMOVED = re.compile(r"(?i)removed|no longer|deprecated")
_DEPRECATED = re.compile(r"(?i)deprecat|will be removed")
_CANNOT_RETURN = (ast.Assign, ast.Expr, ast.Import, ast.ImportFrom)
_ERRORS = ["Exception", "BaseException"]


class Receiver(NamedTuple):
    """A function that gets a call's arguments."""

    label: str
    signature: Signature
    # The keywords that it may take out of its `**kwargs`, and those that a wrapper may take.
    takes: Container[str]
    rescues: Container[str]
    is_wrapped: bool
    deprecations: Mapping[str, str]


def judge_call(
    chain: Sequence[Receiver],
    is_bound: bool,
    positional: int,
    keywords: Sequence[str],
    is_complete: bool,
) -> dict[str, Any]:
    """Say whether a call would be refused or is deprecated, as fields of a lookup's answer.

    Each of the chain passes its `**kwargs` on to the next.
    """
    first = chain[0]
    names = {name for each in chain for name in each.signature.parameters}
    is_open = takes_any(chain[-1].signature)
    strays = [it for it in keywords if it not in names]
    unnamed = [it for it in strays if not any(it in each.takes for each in chain)]
    rescued = [it for it in unnamed if any(it in each.rescues for each in chain)]
    unnamed = [it for it in unnamed if it not in rescued]
    warned = [text for key, text in first.deprecations.items() if key in (EVERY_CALL, *keywords)]
    lost = [f"{it}= has left the signature, and only a wrapper still takes it" for it in rescued]
    told = {"has_signature": True, "absorbed": unnamed if is_open else []}
    told["deprecations"] = [*warned, *lost]
    if unnamed and not is_open:
        error = f"TypeError: {first.label}() got an unexpected keyword argument '{unnamed[0]}'"
        return {**told, **failure("refused", error), "refused": unnamed}
    if not strays and not first.is_wrapped:
        bind = first.signature.bind if is_complete else first.signature.bind_partial
        given = {name: None for name in keywords if name in first.signature.parameters}
        try:
            bind(*[None] * (positional + is_bound), **given)
        except TypeError as error:
            return {**told, **failure("refused", f"TypeError: {first.label}(): {error}")}
    return told


def failure(state: str, error: str) -> dict[str, Any]:
    """The fields of an answer for an error such as `TypeError: ...`."""
    return {"state": state, "error": error, "raises": [error.partition(":")[0], *_ERRORS]}


def takes_any(signature: Signature) -> bool:
    """Whether it has `**kwargs`."""
    return any(it.kind is it.VAR_KEYWORD for it in signature.parameters.values())


def body_of(definition: Any) -> list[ast.stmt]:
    """A function's statements, without its docstring."""
    first = definition.body[0]
    has_docstring = isinstance(first, ast.Expr) and _string_of(first.value) is not None
    return list(definition.body[has_docstring:])


def removal_in(definition: Any) -> str:
    """The error of a function that does nothing but say that it was removed."""
    *before, last = body_of(definition) or [ast.Pass()]
    always_raises = all(isinstance(it, _CANNOT_RETURN) for it in before)
    if always_raises and isinstance(last, ast.Raise) and isinstance(last.exc, ast.Call):
        kind, text = getattr(last.exc.func, "id", "Exception"), text_in(last)
        if _REMOVED.search(text):
            return f"{kind}: {text}"
    return ""


def deprecations_in(definition: Any) -> dict[str, str]:
    """For each keyword, the deprecation warning that passing it gives. See also EVERY_CALL."""
    found: dict[str, str] = {}
    for statement in body_of(definition):
        keyword, block = EVERY_CALL, [statement]
        if isinstance(statement, ast.If):
            keyword = _passed_in(statement.test)
            block = statement.body if keyword or _is_a_switch(statement.test) else []
        for text in warnings_in(block):
            found.setdefault(keyword, text)
    return found


def warnings_in(block: Iterable[ast.stmt]) -> Iterator[str]:
    """The text of each of these statements that warns of a deprecation."""
    for each in block:
        if isinstance(each, ast.Expr) and isinstance(each.value, ast.Call):
            called = each.value.func
            if "warn" in getattr(called, "attr", getattr(called, "id", "")):
                text = text_in(each.value)
                if _DEPRECATED.search(text):
                    yield text


def words_in(nodes: Iterable[ast.AST], *, with_keywords: bool = False) -> set[str]:
    """The string literals that could be a keyword's name, and if asked, the keywords of calls."""
    found = set()
    for node in (each for top in nodes for each in ast.walk(top)):
        text = node.arg if with_keywords and isinstance(node, ast.keyword) else _string_of(node)
        if text and text.isidentifier():
            found.add(text)
    return found


def only_passes_on(definition: Any) -> bool:
    """Whether all that it does with its `**kwargs` is to give them to `super().__init__`."""
    name = definition.args.kwarg.arg
    nodes = [each for statement in definition.body for each in ast.walk(statement)]
    uses = [it for it in nodes if isinstance(it, ast.Name) and it.id == name]
    return len(uses) == 1 and any(
        isinstance(call, ast.Call)
        and isinstance(call.func, ast.Attribute)
        and call.func.attr == "__init__"
        and getattr(getattr(call.func.value, "func", None), "id", "") == "super"
        and any(it.arg is None and it.value is uses[0] for it in call.keywords)
        for call in nodes
    )


def text_in(node: ast.AST) -> str:
    """Join the string literals in a node."""
    if isinstance(node, ast.FormattedValue):
        return "..."
    text = _string_of(node)
    return "".join(map(text_in, ast.iter_child_nodes(node))) if text is None else text


def _string_of(node: ast.AST) -> str | None:
    """Python 3.7 has a string's text in `s`."""
    field = {"Constant": "value", "Str": "s"}.get(type(node).__name__)
    value = getattr(node, field) if field else None
    return value if isinstance(value, str) else None


def _is_a_switch(test: ast.expr) -> bool:
    """As in `if not no_deprecation_warning`."""
    return isinstance(test, ast.UnaryOp) and "deprecation" in getattr(test.operand, "id", "")


def _passed_in(test: ast.expr) -> str:
    """The name in `name is not None` and `"name" in kwargs`."""
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.IsNot):
        return getattr(test.left, "id", "")
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In):
        return text_in(test.left)
    return ""
