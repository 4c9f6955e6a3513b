"""The case behind a `blocked` cell: does a package that is installed import at all?"""

from __future__ import annotations

from importlib import import_module
from typing import Callable

_MODULES = {
    "opencv-python": "cv2",
    "opencv-python-headless": "cv2",
    "pillow": "PIL",
    "protobuf": "google.protobuf",
    "pyyaml": "yaml",
    "scikit-image": "skimage",
    "scikit-learn": "sklearn",
}


def module_of(package: str) -> str:
    """Return the name by which a package is imported."""
    return _MODULES.get(package, package.replace("-", "_"))


def __getattr__(package: str) -> Callable[[], object]:
    """Each package's name is a function of this module, for `bare` to call."""
    if package.startswith("_"):
        raise AttributeError(package)
    return lambda: import_module(module_of(package))
