"""Record transformers' `generate` as one call: its tokens, and the logits behind each."""

from __future__ import annotations

import sys
import weakref
from contextlib import suppress
from typing import Any

from torchmatrix_probe.compare import tensors
from torchmatrix_probe.compare.models import record_call
from torchmatrix_probe.compare.recorder import Call, Recorder
from torchmatrix_probe.compare.storage import Event

torch: Any = sys.modules["torch"]

_MOST_STEPS, _MOST_ROWS = 256, 64


def generate(recorder: Recorder, call: Call) -> Any:
    """Handle `model.generate(...)`."""
    __tracebackhide__ = True
    multinomial = torch.multinomial
    steps: list[Any] = []
    sampled: dict[str, Any] = {}

    def sample(probabilities: Any, *args: Any, **kwargs: Any) -> Any:
        """What is sampled from can be compared, even where the samples cannot."""
        if steps and not (sampled or recorder.thread.is_quiet):
            with recorder.working():
                sampled.update(tensors.describe_all({"probabilities": probabilities}))
        return multinomial(probabilities, *args, **kwargs)

    def on_step(event: Event, output: Any) -> None:
        if len(steps) >= _MOST_STEPS:
            steps.append(None)
            return
        logits = output["logits"] if hasattr(output, "logits") else output[0]
        # Older releases compute logits for the whole prompt, and newer ones for its last token.
        last = logits[:, -1]
        step = tensors.describe_all({"logits": last})["logits"]
        finite = last.float().masked_fill(last < -1e4, 0)
        best = last.float().topk(2).values
        lead = (best[..., 0] - best[..., 1]) / finite.pow(2).mean(-1).sqrt()
        steps.append({**step, "leads": lead.reshape(-1).tolist()})

    def on_result(event: Event, result: Any) -> None:
        tokens = getattr(result, "sequences", result)
        is_tokens = isinstance(tokens, torch.Tensor) and not tokens.is_floating_point()
        if is_tokens and tokens.dim() == 2:
            rows = tokens[:_MOST_ROWS].tolist()
            event.update(tokens=rows, texts=_decoded(recorder, rows), steps=steps, **sampled)
            event["outputs"] = tensors.describe_all({"tokens": tokens})

    torch.multinomial = sample
    try:
        model, args = call.args[0], call.args[1:]
        return record_call(recorder, call, "generate", model, args, on_step, on_result)
    finally:
        torch.multinomial = multinomial


def new_tokenizer(recorder: Recorder, call: Call) -> None:
    """Remember a tokenizer, to show tokens as text."""
    __tracebackhide__ = True
    call.run()
    recorder.tokenizers[:] = [weakref.ref(call.args[0]), *recorder.tokenizers[:7]]


def _decoded(recorder: Recorder, rows: list[list[int]]) -> list[str] | None:
    """By the newest tokenizer that has all the tokens."""
    for tokenizer in (each() for each in recorder.tokenizers):
        with suppress(Exception):
            if tokenizer is not None and max(map(max, rows)) < len(tokenizer):
                return [tokenizer.decode(row) for row in rows]
    return None
