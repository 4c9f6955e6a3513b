"""The stacks that a night adds to the map: for each minor of torch, one with the latest releases.

They are not written in map.yaml. Each is the stack there with the newest torch, with other pins.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from torchmatrix.errors import InputError
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.releases import builds
from torchmatrix.results.model import Run
from torchmatrix.versions import minor, release

MOVED = ("torch", "transformers")
_SUFFIX = "-latest"


def is_latest(name: str) -> bool:
    """Whether a night made the stack of this name."""
    return name.endswith(_SUFFIX)


def latest_stack(versions: Mapping[str, str], written: Sequence[Stack]) -> Stack:
    """The stack for this torch and transformers. Its name is that of its torch's minor."""
    torches = {pin.text: stack for stack in reversed(written) if (pin := stack.pin("torch"))}
    if not torches:
        raise InputError("the map's matrix has no stack that pins torch, to model a new one on")
    model = torches[max(torches, key=lambda text: release("torch", text))]
    moved = [Pin(name, it, Kind.EXACT, f"=={it}") for name, it in versions.items()]
    torch = builds.release("torch", versions["torch"])
    return replace(
        model,
        name=f"torch{minor(versions['torch'])}{_SUFFIX}",
        python=model.python if not torch or model.python in torch.pythons else None,
        pins=(*moved, *(pin for pin in model.pins if pin.name not in versions)),
        as_of="today",
        tags=(),
    )


def latest_stacks_of(published: Run, written: Sequence[Stack]) -> list[Stack]:
    """Those that the map holds already."""
    return [
        latest_stack({name: stack.pins[name] for name in MOVED if name in stack.pins}, written)
        for stack in published.stacks
        if is_latest(stack.name) and stack.name not in (each.name for each in written)
    ]
