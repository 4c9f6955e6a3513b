"""Record a DataLoader's first batches, and make later runs take its items in the same order."""

from __future__ import annotations

import functools
import sys
from contextlib import suppress
from typing import Any

from torchmatrix_probe.compare import tensors
from torchmatrix_probe.compare.places import Place
from torchmatrix_probe.compare.recorder import Call, Recorder
from torchmatrix_probe.compare.storage import Event

torch: Any = sys.modules["torch"]

# For each line of the project, the passes over a loader. For each of those, batches.
_PASSES, _BATCHES, _ORDERED_BATCHES = 4, 16, 128
_TAG = "_torchmatrix_pass"


def start(recorder: Recorder, call: Call) -> Any:
    """Handle `iter(loader)`, which seeds the workers and gives them their first items."""
    __tracebackhide__ = True
    scope, loader, event = recorder.scope(), call.args[0], None
    with recorder.working():
        place = recorder.places.here()
        series = f"{place} loader {type(loader.dataset).__name__}"
        count = scope.count(series) if scope else _PASSES
        if scope and count < _PASSES:
            event = scope.start("loader", f"{series} {count}", place)
            if not isinstance(loader.dataset, torch.utils.data.IterableDataset):
                with suppress(TypeError):
                    event["length"] = len(loader.dataset)
    recorder.loading = (scope, event) if event else None
    try:
        with recorder.passing():
            iterator = call.run()
        with suppress(AttributeError):
            setattr(iterator, _TAG, recorder.loading)
    finally:
        recorder.loading = None
    if scope and event:
        with recorder.working():
            scope.end(event)
    return iterator


def _pass_of(iterator: Any) -> tuple[Any, Event]:
    """The scope and the event in which an iterator began, if that was recorded."""
    return getattr(iterator, _TAG, None) or (None, {})


def next_batch(recorder: Recorder, call: Call) -> Any:
    """Handle `next(iterator)`. Transforms that run in here count as part of the batch."""
    __tracebackhide__ = True
    scope, started = _pass_of(call.args[0])
    event = None
    is_current = bool(started) and recorder.scope() is scope
    if is_current:
        count = scope.count(f"{started['key']} batch")
        if count < _BATCHES:
            with recorder.working():
                key = f"{started['key']} batch {count}"
                event = scope.start("batch", key, Place(started["file"], started["line"]))
    with recorder.passing():
        batch = call.run()
    if event:
        with recorder.working():
            scope.add_data(event, tensors.tensors_in(batch, with_numbers=True))
            scope.end({**event, "count": count})
    return batch


def in_the_guides_order(recorder: Recorder, original: Any) -> Any:
    """Wrap the method by which an iterator asks its sampler for the next batch's indices."""

    @functools.wraps(original)
    def next_index(iterator: Any) -> Any:
        own = original(iterator)
        scope, started = recorder.loading or _pass_of(iterator)
        if scope and all(type(each) is int for each in (own if type(own) is list else [own])):
            with recorder.run.guarded():
                count = scope.count(f"{started['key']} order")
                event: Event = {"kind": "order", "key": f"{started['key']} order {count}"}
                theirs = scope.guide(event).get("indices")
                is_alike = type(theirs) is type(own) and (
                    type(own) is int or len(theirs) == len(own)
                )
                # An order that another seed leaves as it was is the data itself, and must agree.
                is_random = started.get("is_shuffled") or own != theirs
                if recorder.run.is_replay:
                    is_random = scope.guide(event).get("is_random")
                event["is_random"] = started["is_shuffled"] = bool(is_random)
                is_as_long = scope.guide(started).get("length") == started.get("length")
                if is_random and is_alike and is_as_long:
                    own = theirs
                if count < _ORDERED_BATCHES:
                    scope.write({**event, "indices": own})
        return own

    return next_index
