"""What doctor tries inside an environment. A script: `checkup STEP ...`.

Each step is announced before it starts, so that a crash or a hang has a name.
"""

from __future__ import annotations

import os
import resource
import sys
import warnings
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType
from typing import Any, Callable

from torchmatrix_probe.runner.events import Channel
from torchmatrix_probe.runner.survey import survey_packages, survey_torch

WATCHED = ("torch", "torchvision", "torchaudio", "numpy", "transformers", "fvcore", "detectron2")
# Stock torch marks a function as deprecated with a wrapper from one of these.
_STOCK_WRAPPERS = ("typing_extensions", "warnings", "_py_warnings", "contextlib")


def list_contents() -> dict[str, Any]:
    """List the packages, and the file that `import` finds for each watched one."""
    origins = {}
    for name in WATCHED:
        spec = find_spec(name)
        if spec:  # A folder with no __init__.py has no origin, and imports as an empty package.
            file = spec.origin if spec.has_location else None
            origins[name] = file or next(iter(spec.submodule_search_locations or ()), "")
    return {**survey_packages(), "origins": origins}


def import_torch() -> dict[str, Any]:
    """Import torch, and return its version, its build and the memory that it took."""
    torch = import_module("torch")
    build = getattr(torch, "version", None)
    return {
        "version": str(torch.__version__),
        "cuda": getattr(build, "cuda", None),
        "hip": getattr(build, "hip", None),
        "resident_bytes": _resident_bytes(),
    }


def find_patches() -> dict[str, str]:
    """The functions of torch.nn.functional that were wrapped or replaced, and from which file."""
    torch = import_module("torch")
    home = os.path.dirname(torch.__file__ or "") + os.sep
    patches = {}
    for name, function in vars(torch.nn.functional).items():
        if isinstance(function, FunctionType) and not name.startswith("_"):
            module, file = function.__globals__.get("__name__"), function.__code__.co_filename
            if module == "torch.nn.functional" or module in _STOCK_WRAPPERS:
                continue
            is_wrapper = function.__module__ == "torch.nn.functional" and hasattr(
                function, "__wrapped__"
            )
            # co_filename is that of the machine where the bytecode was compiled.
            file = function.__globals__.get("__file__") or file
            if is_wrapper or not (file.startswith(home) or module == "typing"):
                patches[name] = file
    return patches


def script_a_loss() -> None:
    """Compile a loss with TorchScript, which a patched torch.nn.functional breaks."""
    torch = import_module("torch")
    source = "def loss(x, y):\n    return F.binary_cross_entropy_with_logits(x, y)\n"
    with open("scripted.py", "w") as file:  # TorchScript reads the source from a file.
        file.write(f"import torch.nn.functional as F\n{source}")
    torch.jit.script(import_module("scripted").loss)


def exchange_with_numpy() -> None:
    """Pass an array from numpy to torch and back."""
    torch, numpy = import_module("torch"), import_module("numpy")
    assert torch.from_numpy(numpy.arange(3.0)).numpy().tolist() == [0, 1, 2]


def run_torchvision() -> dict[str, Any]:
    """Run a compiled operator of torchvision, and return its extension's CUDA and file."""
    torch, torchvision = import_module("torch"), import_module("torchvision")
    boxes = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2]])
    assert torchvision.ops.nms(boxes, torch.tensor([0.9, 0.1]), 0.5).tolist() == [0]
    try:
        number = torch.ops.torchvision._cuda_version()
        cuda = f"{number // 1000}.{number // 10 % 100}" if number > 0 else "cpu"
    except (AttributeError, RuntimeError):
        cuda = ""  # Its kernels can still be held against the GPUs.
    libraries = Path(torchvision.__file__ or "").parent.glob("_C*.so")
    return {"cuda": cuda, "file": next(map(str, libraries), None)}


def import_torchaudio() -> None:
    """Import torchaudio, which loads its extension."""
    import_module("torchaudio")


def import_transformers() -> None:
    """Import a model class: the package is lazy, and has placeholders if torch is too old."""
    import_module("transformers").PreTrainedModel.from_pretrained  # noqa: B018


def import_fvcore() -> None:
    """Import fvcore.nn, which scripts its losses."""
    import_module("fvcore.nn")


def load_detectron2s_extension() -> dict[str, Any]:
    """Load detectron2's extension, and return its CUDA and its file."""
    import_module("torch")  # The extension links to its libraries.
    extension = import_module("detectron2._C")
    built_with = extension.get_cuda_version()  # "CUDA 11.1", "HIP 4.2" or "not available"
    cuda = built_with[len("CUDA ") :] if built_with.startswith("CUDA ") else "cpu"
    return {"cuda": cuda, "file": extension.__file__}


def import_detectron2() -> None:
    """Import detectron2's model zoo."""
    import_module("detectron2.model_zoo")


STEPS: dict[str, Callable[[], object]] = {
    "contents": list_contents,
    "torch": import_torch,
    "gpus": survey_torch,
    "patches": find_patches,
    "torchscript": script_a_loss,
    "numpy": exchange_with_numpy,
    "torchvision": run_torchvision,
    "torchaudio": import_torchaudio,
    "detectron2-extension": load_detectron2s_extension,
    "fvcore": import_fvcore,
    "detectron2": import_detectron2,
    "transformers": import_transformers,
}


def _resident_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


class _Pulse:
    """Shows each import to the supervisor, which on macOS and gVisor cannot count page faults."""

    def __init__(self, events: str) -> None:
        self._events = events

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        os.utime(self._events)


def main(steps: list[str]) -> None:
    """Run the steps in order, and report each before and after."""
    sys.meta_path.insert(0, _Pulse(os.environ["TORCHMATRIX_EVENTS"]))
    channel = Channel()
    warnings.simplefilter("ignore")
    answers: dict[str, Any] = {}
    for step in steps:
        channel.node = step
        if step == "torchscript" and not answers.get("patches"):
            channel.send("skipped")  # It is there to show what a patch does.
            continue
        channel.send("began", pid=os.getpid())
        try:
            answers[step] = STEPS[step]()
            channel.send("passed", answer=answers[step])
        except BaseException as error:
            channel.send_failure(error)
            channel.send("gave up")
            if step == "torch":
                break


if __name__ == "__main__":
    main(sys.argv[1:])
    os._exit(0)  # Tearing the libraries down takes most of a second.
