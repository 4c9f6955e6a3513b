"""Waits for the project to import torch, and then starts the recorder."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from typing import Any, Callable

Action = Callable[[Any], object]


class _Imports:
    """A finder that finds nothing itself, and acts once a module that it waits for has run."""

    def __init__(self) -> None:
        self._actions: dict[str, Action] = {}
        self._finding: set[str] = set()

    def after(self, name: str, action: Action) -> None:
        """Call `action` with the module once it is imported, which may be now."""
        if name in sys.modules:
            action(sys.modules[name])
        else:
            self._actions[name] = action

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._actions or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = [each for each in sys.meta_path if hasattr(each, "find_spec")]
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._finding.remove(name)
        loader: Any = spec and spec.loader
        if hasattr(loader, "exec_module") and not isinstance(loader, type):
            load = loader.exec_module

            def load_and_act(module: Any) -> None:
                load(module)
                if module.__name__ in self._actions:
                    self._actions.pop(module.__name__)(module)

            loader.exec_module = load_and_act
        return spec


imports = _Imports()


def install(folder: str, project: str, mode: str, guide: str) -> None:
    """Record into `folder`. `mode` is one of those in `storage`, and `guide` an earlier run's."""
    import os

    start = os.getcwd()
    untouched: dict[str, object] = {}

    def on_torch(torch: Any) -> None:
        from torchmatrix_probe.compare.storage import Run

        run = Run(folder, mode, guide)
        if not hasattr(torch, "nn"):
            return
        with run.guarded():
            from torchmatrix_probe.compare import hooks, randomness
            from torchmatrix_probe.compare.places import Places

            seed = randomness.seed_process(run, untouched)
            imports.after("numpy.random", lambda it: randomness.seed_numpy(it, seed, untouched))
            hooks.install(run, Places(project, start))

    sys.meta_path.insert(0, imports)
    # A generator that the project has seeded before it imports torch must be left as it is.
    imports.after("random", lambda it: untouched.update(random=it.getstate()))
    imports.after("numpy.random", lambda it: untouched.update(numpy=it.get_state()))
    imports.after("torch", on_torch)
