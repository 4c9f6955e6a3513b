"""Values that only hold or hand on other values: lists, dicts, iterators and wrappers."""

import ast
from collections.abc import Callable, Iterable

from torchmatrix.project.code.model import INSTANCE
from torchmatrix.project.code.values import (
    EACH,
    ITERATOR,
    PART,
    Class,
    Function,
    Items,
    Trail,
    Value,
    Variable,
    then,
)

Held = Callable[[ast.expr], Value]

# The result has the attributes, or the items, of the first argument.
_HAND_ON = frozenset(
    {"list", "tuple", "set", "sorted", "reversed", "tqdm", "deepcopy", "ModuleList", "ModuleDict"}
    | {"compile", "unwrap_model", "get_peft_model", "prepare_model_for_kbit_training"}
)
_HOLD_A_MODULE = ("DataParallel", "DistributedDataParallel", "DDP")
# The methods of HfArgumentParser that return an instance of each class that it was given.
_PARSES = ("parse_args_into_dataclasses", "parse_dict", "parse_json_file", "parse_yaml_file")


def written_out(node: ast.Tuple | ast.List | ast.Set | ast.Dict, held: Held) -> Value:
    """A tuple, a list, a set or a dict. One that is empty may be filled later."""
    if isinstance(node, ast.Dict):
        keys = [getattr(it, "value", None) for it in node.keys]
        pairs = zip(node.keys, node.values, strict=True)
        values = [held(it) if key else then(held(it), PART) for key, it in pairs]
        return _container(values, keys)
    if ast.Starred in map(type, node.elts):
        parts = (
            then(held(it.value), EACH) if type(it) is ast.Starred else held(it) for it in node.elts
        )
        return of_any_length(sum(parts, ()))
    return _container([*map(held, node.elts)])


def of_any_length(item: Value, is_dict: bool = False) -> Value:
    """A list, an iterator or a dict that holds such items."""
    return (Trail(Items([], [] if is_dict else None, Variable([*item]))),) if item else ()


def made_by(call: ast.Call, held: Held) -> Value:
    """What a call returns of its arguments, for the common functions that do so."""
    name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
    match name, call.args:
        case "dict" | "OrderedDict", []:
            named = [it for it in call.keywords if it.arg]
            return _container([held(it.value) for it in named], [it.arg for it in named])
        case _, [first, *_] if name in _HAND_ON:
            return held(first)
        case _, [first, *_] if name in _HOLD_A_MODULE:
            return held(first) + _object_with({"module": held(first)})
        case "iter", [first]:
            return then(held(first), ITERATOR)
        case "next", [first, *_]:
            return then(held(first), EACH)
        case "enumerate", [first, *_]:
            return of_any_length(_container([(), then(held(first), EACH)]))
        case "zip", [_, *_]:
            return of_any_length(_container([then(held(it), EACH) for it in call.args]))
        case "getattr", [first, ast.Constant(str(attribute)), *_] if attribute.isidentifier():
            return then(held(first), attribute)
        case "prepare", [first, *others] if "accelerator" in ast.unparse(call.func).lower():
            return _container([*map(held, call.args)]) if others else held(first)
        case "HfArgumentParser", [first, *_]:
            parsed = _container(
                [then(held(it), INSTANCE) for it in getattr(first, "elts", [first])]
            )
            return _object_with(dict.fromkeys(_PARSES, (Trail(_returning(parsed)),)))
    return ()


def method_of(items: Items, name: str) -> Function | None:
    """A method of a list or a dict, as a function that stores or returns its items."""
    item = (Trail(items, (PART,)),)
    if name in ("append", "add"):
        return Function({"item": items.added}, ["item"], set(), Variable())
    if name in ("get", "pop"):
        return _returning(item)
    if name in ("values", "items"):
        return _returning(of_any_length(item if name == "values" else _container([(), item])))
    return None


def _container(values: list[Value], keys: Iterable[object] | None = None) -> Value:
    if values and not any(values):
        return ()
    return (Trail(Items(values, None if keys is None else [*keys])),)


def _returning(value: Value) -> Function:
    return Function({}, [], set(), Variable([*value]))


def _object_with(members: dict[str, Value]) -> Value:
    kind = Class([], False, {name: Variable([*it]) for name, it in members.items()})
    return (Trail(kind, (INSTANCE,)),) if any(members.values()) else ()
