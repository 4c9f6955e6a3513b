"""Whether a function or a class would take a call, from its signature and its source."""

from __future__ import annotations

import ast
import inspect
import re
from typing import Any, Iterator, Sequence

from torchmatrix_probe.scripts.function_sources import body_of, source_of, text_in, texts_known_to

_REMOVED = re.compile(r"(?i)removed|no longer|deprecated")
_DEPRECATED = re.compile(r"(?i)deprecat|will be removed")
_ERRORS = ["Exception", "BaseException"]


def is_method(owner: type, name: str) -> bool:
    """Whether the class has a method of this name."""
    return inspect.isroutine(inspect.getattr_static(owner, name, None))


def takes_self(owner: type, name: str) -> bool:
    """Whether that method is a plain one, neither static nor a class method."""
    return inspect.isfunction(inspect.getattr_static(owner, name, None))


def is_set_on_instances(owner: Any, name: str) -> bool:
    """Whether the class's source assigns this attribute to `self`, or has it as a field."""
    functions = [it for base in getattr(owner, "__mro__", ()) for it in vars(base).values()]
    return name in getattr(owner, "__dataclass_fields__", ()) or any(
        name in it.__code__.co_names and re.search(rf"self\.{name}\b[^=\n(]*=[^=]", source_of(it))
        for it in map(inspect.unwrap, filter(inspect.isfunction, functions))
        if inspect.isfunction(it)
    )


def makes_attributes(owner: Any) -> bool:
    """Whether it makes attributes on request, as a tokenizer does. torch's Module does not."""
    hooks = [inspect.getattr_static(owner, it, None) for it in ("__getattr__", "__getattribute__")]
    return any(
        inspect.isfunction(it) and it.__module__ != "torch.nn.modules.module" for it in hooks
    )


def examine(
    called: Any, is_bound: bool, positional: int, keywords: Sequence[str], is_complete: bool
) -> dict[str, Any]:
    """Say whether a call would be refused or is deprecated, as fields of a lookup's answer."""
    stub = _placeholder(called) or _stub(called)
    if stub:
        return stub
    chain = list(_receivers(called))
    if not chain:
        return {}
    names = {name for _, signature in chain for name in signature.parameters}
    is_open = _takes_any(chain[-1][1])
    strays = [it for it in keywords if it not in names]
    unnamed = [it for it in strays if not any(_takes_out(each, it) for each, _ in chain)]
    rescued = [it for it in unnamed if any(_is_rescued(each, it) for each, _ in chain)]
    unnamed = [it for it in unnamed if it not in rescued]
    lost = [f"{it}= has left the signature, and only a wrapper still takes it" for it in rescued]
    told: dict[str, Any] = {
        "has_signature": True,
        "absorbed": unnamed if is_open else [],
        "deprecations": [*_deprecations(called, chain[0][0], keywords), *lost],
    }
    function, signature = chain[0]
    label = getattr(function, "__qualname__", "")
    if unnamed and not is_open:
        error = f"{label}() got an unexpected keyword argument '{unnamed[0]}'"
        return {**told, **_refusal(error), "refused": unnamed}
    if not strays and not hasattr(function, "__wrapped__"):
        is_bound = is_bound or isinstance(called, type)
        bind = signature.bind if is_complete else signature.bind_partial
        given = {name: None for name in keywords if name in signature.parameters}
        try:
            bind(*[None] * (positional + is_bound), **given)
        except TypeError as error:
            return {**told, **_refusal(f"{label}(): {error}")}
    return told


def _refusal(error: str) -> dict[str, Any]:
    return {"state": "refused", "error": f"TypeError: {error}", "raises": ["TypeError", *_ERRORS]}


def _receivers(called: Any) -> Iterator[tuple[Any, inspect.Signature]]:
    """The function, and for a class each `__init__` that its `**kwargs` may be passed on to."""
    functions = [called]
    if isinstance(called, type):
        makers = filter(inspect.isfunction, (called.__new__, type(called).__call__))
        if any(maker.__module__ != "typing" for maker in makers):
            return
        functions = [called.__init__]  # type: ignore[misc]
    if not (inspect.isfunction(functions[0]) or inspect.ismethod(functions[0])):
        return
    for function in functions:
        try:
            signature = inspect.signature(function)
        except (TypeError, ValueError):
            return
        yield function, signature
        owner = _owner(called, function)
        if owner and _takes_any(signature) and _only_passes_on(function):
            later = called.__mro__[called.__mro__.index(owner) + 1 :]
            inits = [vars(base)["__init__"] for base in later if "__init__" in vars(base)]
            functions += [it for it in inits[:1] if inspect.isfunction(it)]


def _owner(called: Any, function: Any) -> type | None:
    bases = getattr(called, "__mro__", ())
    return next((base for base in bases if vars(base).get("__init__") is function), None)


def _takes_any(signature: inspect.Signature) -> bool:
    return any(it.kind is it.VAR_KEYWORD for it in signature.parameters.values())


def _only_passes_on(function: Any) -> bool:
    text = source_of(function)
    name = list(inspect.signature(function).parameters)[-1]
    is_passed = re.search(rf"super\([^)]*\)\.__init__\((?:[^()]|\([^()]*\))*\*\*{name}\b", text)
    return bool(is_passed) and len(re.findall(rf"\b{name}\b", text)) == 2


def _takes_out(function: Any, keyword: str) -> bool:
    """Of its `**kwargs`."""
    is_named = re.search(rf"""["']{keyword}["']""", source_of(function)) is not None
    return is_named and _takes_any(inspect.signature(function))


def _is_rescued(function: Any, keyword: str) -> bool:
    """A wrapper may accept an old name that the signature has lost."""
    decorators = re.split(r"(?m)^\s*(?:async )?def ", source_of(function))[0]
    if re.search(rf"""["']{keyword}["']|\b{keyword}=""", decorators):
        return True
    function = getattr(function, "__func__", function)
    while hasattr(function, "__wrapped__"):
        if keyword in texts_known_to(function):
            return True
        function = function.__wrapped__
    return False


def _stub(called: Any) -> dict[str, Any]:
    body = body_of(called.__init__ if isinstance(called, type) else called)  # type: ignore[misc]
    if len(body) == 1 and isinstance(body[0], ast.Raise) and isinstance(body[0].exc, ast.Call):
        kind, text = getattr(body[0].exc.func, "id", "Exception"), text_in(body[0])
        if _REMOVED.search(text):
            return {"state": "stub", "error": f"{kind}: {text}", "raises": [kind, *_ERRORS]}
    return {}


def _placeholder(called: Any) -> dict[str, Any]:
    """What transformers and diffusers export when a backend is missing. Calling it only raises."""
    owner = getattr(called, "__self__", called)
    module = inspect.getattr_static(owner, "__module__", "")
    module = owner.__module__ if inspect.isfunction(owner) else module
    if type(owner).__name__ != "DummyObject" and ".dummy_" not in str(module):
        return {}
    try:
        called()
    except ImportError as error:
        return {
            "state": "stub",
            "error": f"ImportError: {error}",
            "raises": ["ImportError", *_ERRORS],
        }
    except Exception:
        pass
    return {}


def _deprecations(called: Any, function: Any, keywords: Sequence[str]) -> Iterator[str]:
    """Warnings that every call gives, and those given whenever one of these keywords is passed."""
    marked = getattr(called, "__dict__", {}).get("__deprecated__")
    if isinstance(marked, str):
        yield marked
    for statement in body_of(function):
        tested = _passed_in(statement.test) if isinstance(statement, ast.If) else ""
        block = statement.body if isinstance(statement, ast.If) else [statement]
        for each in block if tested in keywords or not isinstance(statement, ast.If) else ():
            if isinstance(each, ast.Expr) and isinstance(each.value, ast.Call):
                text = text_in(each.value)
                if "warn" in ast.dump(each.value.func) and _DEPRECATED.search(text):
                    yield text


def _passed_in(test: ast.expr) -> str:
    """The name in `name is not None` and `"name" in kwargs`."""
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.IsNot):
        return getattr(test.left, "id", "")
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In):
        return text_in(test.left)
    return ""
