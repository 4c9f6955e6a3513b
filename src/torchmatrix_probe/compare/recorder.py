"""What one process knows as it records: whose turn it is, and which events have been seen."""

from __future__ import annotations

import os
import sys
import threading
import time
import weakref
from collections import Counter
from contextlib import contextmanager, nullcontext
from typing import Any, Callable, Iterator, NamedTuple

from torchmatrix_probe.compare import randomness, tensors
from torchmatrix_probe.compare.pairing import pair_values
from torchmatrix_probe.compare.places import Place, Places
from torchmatrix_probe.compare.storage import REFERENCE, Event, Run, process_name, read_events

torch: Any = sys.modules["torch"]

# torch.compile and torch.export take this for True, and so see none of the recorder.
is_compiling: Callable[[], bool] = getattr(
    getattr(torch, "compiler", None), "is_compiling", getattr(torch._utils, "is_compiling", bool)
)


class Call(NamedTuple):
    """A call that a hook has stopped."""

    original: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def run(self) -> Any:
        """Make the call."""
        __tracebackhide__ = True
        return self.original(*self.args, **self.kwargs)


class Scope:
    """One test, or what a process does outside tests. Each is compared by itself."""

    # Without one, a project that trains must update its weights by hand after each backward pass.
    has_an_optimizer = False

    def __init__(self, run: Run, test: str) -> None:
        self.run, self.test = run, test
        self._file = run.claim(f"{test} {process_name()}", ".jsonl")
        self._guide = {} if run.is_plain else read_events(run.guide / self._file.name)
        self._counts: Counter[str] = Counter()
        self._numbers: dict[str, list[weakref.ref[Any]]] = {}
        # The models whose weights were recorded, and how those then were.
        self.models: list[tuple[weakref.ref[Any], object]] = []
        self.weights_seen: set[str] = set()
        # For each line that calls a model, the number of updates at its first call.
        self.first_updates: dict[str, int] = {}
        # The last such line, unless the model has since been trained too far to compare.
        self.fresh: str | None = ""
        self.backwards = self.steps = 0
        # The optimizers that took part in the last step.
        self.stepped: set[int] = set()

    @property
    def updates(self) -> int:
        """How often the weights may have been updated."""
        return self.steps if self.has_an_optimizer else self.backwards

    def count(self, series: str) -> int:
        """How many events of this series came before this one."""
        self._counts[series] += 1
        return self._counts[series] - 1

    def number(self, series: str, thing: Any, most: int) -> int | None:
        """Which of the first `most` objects of this series it is."""
        known = self._numbers.setdefault(series, [])
        for number, each in enumerate(known):
            if each() is thing:
                return number
        known += [weakref.ref(thing)] if len(known) < most else []
        return len(known) - 1 if known[-1]() is thing else None

    def start(self, kind: str, key: str, place: Place, name: str = "") -> Event:
        """A new event. Except in a plain run, the generators are brought into step first."""
        distributed = torch.distributed
        is_a_rank = distributed.is_available() and distributed.is_initialized()
        event = {"kind": kind, "key": key, "file": place.file, "line": place.line, "name": name}
        event.update(test=self.test, rank=distributed.get_rank() if is_a_rank else None)
        event["updates"] = self.updates
        self._synchronise(event, "draws_before")
        return event

    def end(self, event: Event) -> None:
        """Write the event."""
        self._synchronise(event, "draws_after")
        self.write(event)

    def write(self, event: Event) -> None:
        """Write an event that has no bearing on the generators."""
        self.run.write(self._file, {**event, "time": time.time()})

    def guide(self, event: Event) -> Event:
        """The same event in the run that this one follows, or nothing."""
        return self._guide.get(event["key"], {})

    def add_data(self, event: Event, found: dict[str, Any]) -> None:
        """Describe what goes into a model. What is random is kept, or put in from the guide."""
        event["inputs"] = own = tensors.describe_all(found)
        guides = self.guide(event).get("inputs", {})
        pairs = pair_values(guides, own)
        if not self.run.is_replay:
            same = {b for a, b in pairs.items() if guides[a]["sketch"] == own[b]["sketch"]}
            for name, each in own.items():
                each["level"] = tensors.grey_level(found[name])
                each["is_random"] = self.run.mode == REFERENCE and name not in same
                # Pixels that were rounded the other way are no difference, but would lead to one.
                if each["is_random"] or (each["level"] and self.run.mode == REFERENCE):
                    each["is_kept"] = tensors.keep(self.run, found[name], each)
        else:
            for theirs, name in pairs.items():
                is_other = tensors.name_of(guides[theirs]) != tensors.name_of(own[name])
                if guides[theirs].get("is_kept") and is_other:
                    own[name]["is_replayed"] = tensors.restore(
                        self.run, found[name], guides[theirs], is_a_weight=False
                    )

    def _synchronise(self, event: Event, when: str) -> None:
        if not self.run.is_plain:
            event[when] = randomness.synchronise(self.run, self.guide(event).get(when))


class _Thread(threading.local):
    """What the current thread is in the middle of."""

    is_quiet = False
    # While a model runs, what handles the calls of its layers.
    inner: Callable[[Call], Any] | None = None


class Recorder:
    """Only outermost calls are events. The hooks let through whatever those call."""

    def __init__(self, run: Run, places: Places) -> None:
        self.run, self.places = run, places
        self.dropout = None if run.is_plain else randomness.Dropout(is_compiling)
        self.thread = _Thread()
        # While a loader starts, the event of that.
        self.loading: tuple[Any, Event] | None = None
        self.is_stepping = False
        self.tokenizers: list[weakref.ref[Any]] = []
        self._scope: Scope | None = None

    def forget(self) -> None:
        """A forked process has files of its own."""
        self._scope = None

    def scope(self) -> Scope | None:
        """The scope to record in. None where tensors are not real, or in a loader's worker."""
        # Autograd's own threads, which Python did not start, only repeat checkpointed layers.
        is_autograds = type(threading.current_thread()).__name__ == "_DummyThread"
        if is_autograds or _is_transforming() or torch.utils.data.get_worker_info():
            return None
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
        if not (self._scope and self._scope.test == test):
            self._scope = None
            with self.run.guarded():
                self._scope = Scope(self.run, test)
        return self._scope

    @contextmanager
    def working(self) -> Iterator[None]:
        """For the recorder's own use of torch."""
        with self.run.guarded(), self.passing(), torch.no_grad():
            yield

    @contextmanager
    def passing(self, inner: Callable[[Call], Any] | None = None) -> Iterator[None]:
        """Let every call through, except that those of layers go to `inner`."""
        thread = self.thread
        is_nested = thread.inner is not None
        thread.is_quiet, thread.inner = inner is None, thread.inner or inner
        try:
            yield
        finally:
            thread.is_quiet, thread.inner = False, thread.inner if is_nested else None

    def without_dropout(self) -> Any:
        """A context, which does nothing in a plain run."""
        return self.dropout.off() if self.dropout else nullcontext()


def _is_transforming() -> bool:
    """Whether code is being traced, vectorised, faked or captured in a CUDA graph."""
    inside = torch._C
    return bool(
        inside._get_tracing_state()
        or getattr(inside, "_len_torch_dispatch_stack", bool)()
        or getattr(inside, "_are_functorch_transforms_active", bool)()
        or (
            torch.cuda.is_initialized()
            and getattr(torch.cuda, "is_current_stream_capturing", bool)()
        )
    )
