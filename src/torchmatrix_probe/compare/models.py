"""Record a model's call: its inputs, weights, layers and outputs."""

from __future__ import annotations

import re
import sys
import weakref
from typing import Any, Callable, Iterator

from torchmatrix_probe.compare import tensors
from torchmatrix_probe.compare.pairing import guess_names
from torchmatrix_probe.compare.randomness import scripted_name
from torchmatrix_probe.compare.recorder import Call, Recorder, Scope
from torchmatrix_probe.compare.storage import NOISY, REFERENCE, STEPS, Event

torch: Any = sys.modules["torch"]

# For each line of the project: the models that it calls, each one's calls, and those with layers.
_MODELS, _CALLS, _CALLS_WITH_LAYERS = 32, 8, 3
_MODELS_IN_ALL, _MOST_LAYERS, _SAVES = 1000, 3000, 4
_WRAPPERS = re.compile(r"^(module\.)+|(_orig_mod|_fsdp_wrapped_module)\.")
_TRANSFORMS = ("torchvision.transforms", "torchaudio.transforms")

Watcher = Callable[[Event, Any], None]


def call_module(recorder: Recorder, call: Call) -> Any:
    """Handle `module(...)`."""
    __tracebackhide__ = True
    if recorder.thread.inner:
        return recorder.thread.inner(call)
    module = call.args[0]
    if vars(module).get("_is_replica"):  # DataParallel's copy, in a thread of its own.
        with recorder.passing():
            return call.run()
    kind = "transform" if type(module).__module__.startswith(_TRANSFORMS) else "call"
    return record_call(recorder, call, kind, module, call.args[1:])


def call_compiled(source: Any, recorder: Recorder, call: Call) -> Any:
    """Handle a function that torch.compile made of `source`, at its boundary."""
    __tracebackhide__ = True
    if recorder.thread.inner:
        with recorder.passing():
            return call.run()
    return record_call(recorder, call, "call", source, call.args)


def record_call(
    recorder: Recorder,
    call: Call,
    kind: str,
    model: Any,
    args: tuple[Any, ...],
    on_step: Watcher | None = None,
    on_result: Watcher | None = None,
) -> Any:
    """Make an outermost call, and record it if it is among the first from its line.

    `on_step` is given what the model itself returns meanwhile, and `on_result` the call's result.
    """
    __tracebackhide__ = True
    scope, event, inner = recorder.scope(), None, None
    with recorder.run.guarded():
        event = scope and _start(recorder, scope, kind, model, args)
    if scope and event:
        with recorder.working():
            scope.add_data(event, tensors.tensors_in({**dict(enumerate(args)), **call.kwargs}))
            if on_step or ("layers" in event and not _is_opaque(model)):
                inner = _Layers(recorder, event, model, on_step).call
    with recorder.without_dropout(), recorder.passing(inner):
        result = call.run()
    if scope and event:
        with recorder.working():
            event["outputs"] = tensors.describe_all(tensors.tensors_in(result, with_numbers=True))
            if recorder.dropout and not (event["is_compiled"] or event["is_scripted"]):
                event["dropout"] = sorted(recorder.dropout.rates)
            if on_result:
                on_result(event, result)
            scope.end(event)
    return result


def _start(recorder: Recorder, scope: Scope, kind: str, model: Any, args: Any) -> Event | None:
    place, is_module = recorder.places.here(), isinstance(model, torch.nn.Module)
    series = f"{place} {kind} {is_module and getattr(model, 'training', False)}"
    has_weights = not is_module or next(model.parameters(), None) is not None
    if has_weights:
        number = scope.number(series, getattr(model, "__self__", model), _MODELS)
        if number is None:
            scope.fresh = None
            return None
        series += f" {number}"
    else:  # A loss or a transform is often made anew for each call.
        series += f" {type(model).__name__}"
    is_fresh = scope.updates - scope.first_updates.setdefault(series, scope.updates) < STEPS
    if has_weights:
        scope.fresh = series if is_fresh else None
    count = scope.count(series)
    if count >= _CALLS or not (is_fresh or kind == "transform"):
        return None
    with recorder.passing(), torch.no_grad():
        event = scope.start(kind, f"{series} {count}", place, _name(model))
        owner = getattr(model, "__self__", model)
        identity = scope.number("model", owner, _MODELS_IN_ALL) if has_weights else None
        event["model"] = series if identity is None else str(identity)
        event["is_needed"] = has_weights and not count
        modules = {"": model} if is_module else dict(_modules_used_by(model, args))
        layers = [layer for each in modules.values() for layer in each.modules()]
        event["is_compiled"] = not is_module or any(map(_is_opaque, layers))
        event["is_scripted"] = any(map(scripted_name, layers))
        if not count:
            _add_weights(scope, event, modules)
        if recorder.dropout:
            for layer in layers:
                recorder.dropout.remove_from(layer)
            if count < _CALLS_WITH_LAYERS:
                event["layers"] = {}
    return event


def _name(model: Any) -> str:
    while type(model).__name__.endswith(("DataParallel", "OptimizedModule")):
        model = next(model.children())
    if not isinstance(model, torch.nn.Module):
        return str(getattr(model, "__name__", "function"))
    return scripted_name(model) or type(model).__name__


def _is_opaque(model: Any) -> bool:
    """Whether it is compiled, so that its layers cannot be watched."""
    return (
        not isinstance(model, torch.nn.Module)
        or type(model).__name__ == "OptimizedModule"
        or vars(model).get("_compiled_call_impl") is not None
    )


def _modules_used_by(function: Any, args: Any) -> Iterator[tuple[str, Any]]:
    """The modules that a function is given, or names."""
    reached = {"self": getattr(function, "__self__", None)}
    reached.update((f"argument{number}", each) for number, each in enumerate(args))
    code = getattr(function, "__code__", None)
    if code:
        reached.update((name, function.__globals__.get(name)) for name in code.co_names)
        cells = zip(code.co_freevars, function.__closure__ or ())
        reached.update((name, cell.cell_contents) for name, cell in cells)
    return ((f"{name}.", it) for name, it in reached.items() if isinstance(it, torch.nn.Module))


def plain_path(path: str) -> str:
    """A layer's or a weight's path, without the parts that wrappers such as DDP add."""
    return _WRAPPERS.sub("", path)


def _add_weights(scope: Scope, event: Event, modules: dict[str, Any]) -> None:
    found: dict[str, Any] = {}
    buffers: set[str] = set()
    for prefix, module in modules.items():
        own = dict((*module.named_parameters(), *module.named_buffers()))
        state = [(id(each), _version(each)) for each in own.values()], scope.backwards, scope.steps
        if not own or any(it() is module and then == state for it, then in scope.models):
            continue
        scope.models.append((weakref.ref(module), state))
        found.update((prefix + plain_path(name), each) for name, each in own.items())
        buffers.update(prefix + plain_path(name) for name, _ in module.named_buffers())
    event["weights"] = described = tensors.describe_all(found)
    for name in buffers & described.keys():
        described[name]["is_a_buffer"] = True
    run, guide = scope.run, scope.guide(event)
    if run.is_plain:
        return
    file = run.folder / "saved"
    saved = set(file.read_text().split()) if file.exists() else set()
    event["has_saved"], guides = bool(saved), guide.get("weights", {})
    for each in described.values():
        each["was_saved"] = tensors.name_of(each) in saved
    if run.mode == REFERENCE:
        names = set()
        for name, each in sorted(described.items(), key=lambda item: found[item[0]].numel()):
            names.add(tensors.name_of(each))
            # Training carries rounding errors into the weights, with or without a seed.
            is_trained = scope.updates and tensors.name_of(each) not in scope.weights_seen
            is_other = guides.get(name, {}).get("sketch") != each["sketch"]
            if is_other or is_trained or each["was_saved"]:
                each["is_random"] = True
                tensors.keep(run, found[name], each)
        scope.weights_seen |= set() if scope.updates else names
        return
    for theirs, name in guess_names(guides, described).items():
        if guides[theirs].get("is_random"):
            described[name]["is_replayed"] = tensors.restore(run, found[name], guides[theirs], True)
    if run.mode == NOISY:
        outputs = [each["output"] for each in guide.get("layers", {}).values()]
        seen = [*outputs, *guide.get("outputs", {}).values(), *guides.values()]
        dtypes = {each["dtype"] for each in seen}
        for name in described.keys() - buffers:
            tensors.add_rounding_errors(found[name], dtypes)


def _version(tensor: Any) -> object:
    """What changes when a tensor is written to, moved or converted."""
    try:
        return tensor._version, tensor.data_ptr()
    except (RuntimeError, ValueError):  # It is lazy, or was made in inference mode.
        return None


def save(recorder: Recorder, call: Call) -> Any:
    """Note what is saved. Random weights that are loaded again must come back as they were."""
    __tracebackhide__ = True
    scope = recorder.scope()
    with recorder.working():
        if scope and call.args and scope.count(f"{recorder.places.here()} save") < _SAVES:
            saved = tensors.describe_all(tensors.tensors_in(call.args[0]))
            with (recorder.run.folder / "saved").open("a") as stream:
                stream.write("".join(f"{tensors.name_of(each)}\n" for each in saved.values()))
    return call.run()


class _Layers:
    """Describes the first input and output of each layer's first call, in the order they end."""

    def __init__(self, recorder: Recorder, event: Event, model: Any, on_step: Watcher | None):
        self._recorder, self._event, self._model, self._on_step = recorder, event, model, on_step
        layers = list(model.named_modules())[1:_MOST_LAYERS] if "layers" in event else []
        self._waiting = {id(layer): plain_path(path) for path, layer in layers}
        self._callers = [""]

    def call(self, call: Call) -> Any:
        __tracebackhide__ = True
        layer, recorder = call.args[0], self._recorder
        path, entry = self._waiting.pop(id(layer), None), {}
        if path in ("module", "_orig_mod"):
            path = None
        if path:
            with recorder.working():
                file, line, _ = recorder.places.here()
                entry = {"name": _name(layer), "file": file, "line": line}
                entry.update(caller=self._callers[-1], input=_first((call.args[1:], call.kwargs)))
        self._callers.append(path or self._callers[-1])
        try:
            with recorder.passing(self.call if self._waiting and not _is_opaque(layer) else None):
                result = call.run()
        finally:
            self._callers.pop()
        if entry or (layer is self._model and self._on_step):
            with recorder.working():
                if self._on_step and not entry:
                    self._on_step(self._event, result)
                elif entry.setdefault("output", _first(result)):
                    self._event["layers"][path] = entry
        return result


def _first(value: Any) -> tensors.Description | None:
    for name, tensor in tensors.tensors_in(value).items():
        return tensors.describe_all({name: tensor}).get(name)
    return None
