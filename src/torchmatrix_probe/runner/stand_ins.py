"""Stand-ins: imitations of a vendor's patch, applied in memory when its package is imported.

Installed files are never edited, as they are hard-linked between environments.
"""

from __future__ import annotations

import functools
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

LABELS = {
    "sagemaker-debugger": (
        "Stock torch, with binary_cross_entropy_with_logits wrapped from another module as "
        "SageMaker's debugger does. It shows the mechanism and is not the real container."
    ),
}


def install(name: str) -> None:
    """Apply the named stand-in to torch as soon as it is imported."""
    if name not in LABELS:
        raise SystemExit(f"no stand-in is called {name!r}")
    sys.meta_path.insert(0, _TorchPatcher())


def _wrap_the_loss(torch: ModuleType) -> None:
    functional = torch.nn.functional
    original = functional.binary_cross_entropy_with_logits

    # TorchScript reads the original's source, then looks its names up in this module.
    @functools.wraps(original)
    def wrapper(*args: object, **kwargs: object) -> object:
        return original(*args, **kwargs)

    functional.binary_cross_entropy_with_logits = wrapper


class _TorchPatcher:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "torch" else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_patch(module: ModuleType) -> None:
                load(module)
                _wrap_the_loss(module)

            spec.loader.exec_module = load_and_patch  # type: ignore[method-assign]
        return spec
