"""Runs first in every Python process of a case: this folder is alone on PYTHONPATH.

The probe's parent folder cannot go on the path, as it may be the driver's site-packages.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_HERE = os.path.dirname(os.path.abspath(__file__))


class _ProbeFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name != "torchmatrix_probe":
            return None
        return PathFinder.find_spec(name, [os.path.normpath(f"{_HERE}/../../..")])


def _run_the_environments_own_sitecustomize() -> None:
    spec = PathFinder.find_spec("sitecustomize", sys.path)
    if spec and spec.loader:
        module = type(sys)("sitecustomize")
        module.__file__, module.__spec__ = spec.origin, spec
        sys.modules["sitecustomize"] = module
        spec.loader.exec_module(module)


def _start_observers() -> None:
    import json
    from importlib import import_module

    for module, folder, settings in json.loads(os.environ["TORCHMATRIX_OBSERVERS"]):
        import_module(module).install(folder, os.environ["TORCHMATRIX_PROJECT"], **settings)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
sys.meta_path.insert(0, _ProbeFinder())
if os.environ.get("TORCHMATRIX_STACKS"):
    from torchmatrix_probe.runner import hooks

    hooks.install()
if os.environ.get("TORCHMATRIX_STAND_IN"):
    from torchmatrix_probe.runner import stand_ins

    stand_ins.install(os.environ["TORCHMATRIX_STAND_IN"])
if os.environ.get("TORCHMATRIX_OBSERVERS"):
    _start_observers()
_run_the_environments_own_sitecustomize()
