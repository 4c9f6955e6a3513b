"""Puts the recorder around model calls, generate, backward, optimizers and data loaders."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any, Callable

from torchmatrix_probe.compare import generation, loaders, models, training
from torchmatrix_probe.compare.places import Places
from torchmatrix_probe.compare.recorder import Call, Recorder, Scope, is_compiling
from torchmatrix_probe.compare.startup import imports
from torchmatrix_probe.compare.storage import Run

torch: Any = sys.modules["torch"]

Handler = Callable[[Recorder, Call], Any]


def install(run: Run, places: Places) -> None:
    """Wrap what torch has now, and what other packages bring once they are imported."""
    recorder = Recorder(run, places)
    os.register_at_fork(after_in_child=recorder.forget)

    def wrapped(original: Any, handler: Handler, is_for_layers_too: bool = False) -> Any:
        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if (
                is_compiling()
                or recorder.thread.is_quiet
                or (recorder.thread.inner and not is_for_layers_too)
            ):
                return original(*args, **kwargs)
            return handler(recorder, Call(original, args, kwargs))

        return wrapper

    def wrap(owner: Any, name: str, handler: Handler) -> None:
        if hasattr(owner, name):
            setattr(owner, name, wrapped(getattr(owner, name), handler))

    stepping: set[Any] = set()

    def on_new_optimizer(_: Recorder, call: Call) -> None:
        call.run()
        kind, Scope.has_an_optimizer = type(call.args[0]), True
        if kind not in stepping:  # Each subclass has a `step` of its own.
            stepping.add(kind)
            wrap(kind, "step", training.step)

    def on_compile(_: Recorder, call: Call) -> Any:
        made = call.run()
        source = call.args[0] if call.args else call.kwargs.get("model")
        if source is None:  # As a decorator with options.
            return wrapped(made, on_compile)
        is_torchs_own = sys._getframe(2).f_globals.get("__name__", "").startswith("torch.")
        if is_torchs_own or not isinstance(made, type(install)):
            return made
        return wrapped(made, functools.partial(models.call_compiled, source), True)

    def on_generation(module: Any) -> None:
        wrap(getattr(module, "GenerationMixin", None), "generate", generation.generate)

    def on_tokenizers(module: Any) -> None:
        wrap(getattr(module, "PreTrainedTokenizerBase", None), "__init__", generation.new_tokenizer)

    module = torch.nn.Module
    module.__call__ = wrapped(module.__call__, models.call_module, True)
    wrap(torch, "compile", on_compile)
    wrap(torch.Tensor, "backward", training.backward)
    wrap(torch.optim.Optimizer, "__init__", on_new_optimizer)
    wrap(torch.utils.data.DataLoader, "__iter__", loaders.start)
    iterator = torch.utils.data.dataloader._BaseDataLoaderIter
    wrap(iterator, "__next__", loaders.next_batch)
    iterator._next_index = loaders.in_the_guides_order(recorder, iterator._next_index)
    imports.after("transformers.generation.utils", on_generation)
    imports.after("transformers.generation_utils", on_generation)
    imports.after("transformers.tokenization_utils_base", on_tokenizers)
    # torch.compile must pass over the wrappers' frames, as it does over torch's own.
    code = module.__call__.__code__
    imports.after("torch._dynamo.eval_frame", lambda it: getattr(it, "skip_code", id)(code))
    if not run.is_plain:
        wrap(torch, "save", models.save)
        imports.after("safetensors.torch", lambda it: wrap(it, "save_file", models.save))
