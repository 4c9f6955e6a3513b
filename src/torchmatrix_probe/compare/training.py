"""Record the loss, the gradients and the optimizer's first steps."""

from __future__ import annotations

import sys
from typing import Any

from torchmatrix_probe.compare import tensors
from torchmatrix_probe.compare.models import plain_path
from torchmatrix_probe.compare.recorder import Call, Recorder, Scope
from torchmatrix_probe.compare.storage import STEPS

torch: Any = sys.modules["torch"]

_LOSSES, _RATES, _OPTIMIZERS = 200, 2000, 32
_OPTIONS = ("lr", "betas", "eps", "weight_decay", "momentum", "dampening", "alpha")


def backward(recorder: Recorder, call: Call) -> Any:
    """Handle `loss.backward()`."""
    __tracebackhide__ = True
    scope, loss, event = recorder.scope(), call.args[0], None
    if scope:
        with recorder.working():
            place = recorder.places.here()
            count = scope.count(f"{place} loss")
            if count < _LOSSES and loss.numel() == 1:
                key = f"{place} loss {count}"
                scope.write({"kind": "loss", "key": key, "value": loss.item(), **place._asdict()})
            series = f"{place} backward {scope.fresh}"
            count = scope.count(series)
            if scope.fresh is not None and count < STEPS:
                leaves = _leaves(loss)
                event = scope.start("backward", f"{series} {count}", place)
                event.update(is_needed=not count, outputs=tensors.describe_all({"loss": loss}))
        scope.backwards += 1
    # A checkpointed layer runs again in here.
    with recorder.without_dropout(), recorder.passing():
        result = call.run()
    if scope and event:
        with recorder.working():
            event["gradients"] = _gradients(_named(scope, leaves, with_all_weights=True))
            scope.end(event)
    return result


def step(recorder: Recorder, call: Call) -> Any:
    """Handle `optimizer.step()`, whose closure may call the model."""
    __tracebackhide__ = True
    scope, optimizer, event = recorder.scope(), call.args[0], None
    if recorder.is_stepping or not scope:
        return call.run()
    has_closure = bool(call.args[1:] and call.args[1]) or bool(call.kwargs.get("closure"))
    groups = getattr(optimizer, "param_groups", [])
    weights = [each for group in groups for each in group["params"]]
    with recorder.working():
        number = scope.number("optimizer", optimizer, _OPTIMIZERS)
        count = scope.count(f"step {number}")
        if number is not None and STEPS <= count < _RATES:
            rates = sorted({float(group["lr"]) for group in groups if group.get("lr") is not None})
            key, where = f"rates {number} {count}", recorder.places.here()._asdict()
            scope.write({"kind": "rates", "key": key, "rates": rates, "count": count, **where})
        if number is not None and count < STEPS and scope.fresh is not None:
            place, name = recorder.places.here(), type(optimizer).__name__
            before = tensors.describe_all({str(id(each)): each for each in weights})
            gradients = {} if has_closure else _gradients(_named(scope, weights))
            event = scope.start("step", f"step {number} {count}", place, name)
            event.update(is_needed=not count, gradients=gradients, count=count)
    seen, recorder.is_stepping = len(scope.models), True
    try:
        result = call.run()
    finally:
        recorder.is_stepping = False
    # Two optimizers that take turns, as in a GAN, make one update between them.
    if id(optimizer) in scope.stepped or not scope.stepped:
        scope.steps, scope.stepped = scope.steps + 1, set()
    scope.stepped.add(id(optimizer))
    if event:
        with recorder.working():
            named = _named(scope, weights)
            options = {id(each): _options(group) for group in groups for each in group["params"]}
            event["options"] = {name: options[id(each)] for name, each in named.items()}
            if has_closure:
                event["gradients"] = _gradients(named)
            if len(scope.models) == seen:  # Else the closure's call may have replaced the weights.
                event["before"] = {name: before.get(str(id(it))) for name, it in named.items()}
                event["after"] = tensors.describe_all(named)
            scope.end(event)
    return result


def _options(group: dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return list(map(plain, value)) if isinstance(value, (tuple, list)) else float(value)

    return {name: plain(group[name]) for name in _OPTIONS if group.get(name) is not None}


def _leaves(loss: Any) -> list[Any]:
    """The tensors that the loss has a gradient for, which need not be any model's."""
    nodes = [loss.grad_fn] if loss.grad_fn else []
    seen = set(nodes)
    for node in nodes:
        for each, _ in node.next_functions:
            if each is not None and each not in seen:
                seen.add(each)
                nodes.append(each)
    return [node.variable for node in nodes if type(node).__name__ == "AccumulateGrad"]


def _named(scope: Scope, wanted: list[Any], with_all_weights: bool = False) -> dict[str, Any]:
    """Name tensors by their paths in the models that were called, or else by their shapes."""
    named: dict[int, tuple[str, Any]] = {}
    models = dict.fromkeys(each for each, _ in scope.models if each() is not None)
    ids = set(map(id, wanted))
    for number, reference in enumerate(models):
        model: Any = reference()
        own = list(model.named_parameters())
        # The graph does not show the weights of a checkpointed layer.
        takes_all = with_all_weights and any(id(each) in ids for _, each in own)
        for name, each in own:
            if takes_all or (id(each) in ids and each.requires_grad):
                named.setdefault(id(each), (f"{plain_path(name)} {number}", each))
    shapes: list[Any] = []
    for each in (each for each in wanted if id(each) not in named and each.requires_grad):
        shapes.append(each.shape)
        named[id(each)] = (f" {list(each.shape)} {shapes.count(each.shape)}", each)
    return dict(named.values())


def _gradients(named: dict[str, Any]) -> dict[str, Any]:
    """None stands for no gradient."""
    held = {name: each.grad for name, each in named.items() if each.grad is not None}
    return {**dict.fromkeys(named), **tensors.describe_all(held)}
