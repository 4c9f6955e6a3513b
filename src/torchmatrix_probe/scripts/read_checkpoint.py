"""Load one checkpoint, and describe its tensors. A script: `read_checkpoint QUESTION ANSWER`.

A tensor's values leave this process only as a hash.
"""

from __future__ import annotations

import ctypes
import hashlib
import inspect
import json
import os
import sys
import traceback
import zipfile
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pickle import UnpicklingError
from typing import Any, Iterator

from torchmatrix_probe.scripts.safe_unpickling import guard_unpickling

_MOST_ELEMENTS_COPIED = 2**24


class Withheld(Exception):
    """Loading it could run code from the file."""


def _from_a_folder(path: str, asked: dict[str, Any]) -> dict[str, Any]:
    transformers = import_module("transformers")
    options = {"trust_remote_code": asked["is_trusted"]}
    if os.path.exists(f"{path}/tokenizer_config.json"):
        transformers.AutoTokenizer.from_pretrained(path, **options)
    with open(f"{path}/config.json", encoding="utf-8") as file:
        config = json.load(file)
    if config.get("auto_map") and not asked["is_trusted"]:
        raise Withheld("the Python files that its config.json names")
    name = (config.get("architectures") or ["AutoModel"])[0]
    if config.get("auto_map"):
        name = next((it for it in config["auto_map"] if it.startswith("AutoModel")), name)
    else:
        options = {}
    if asked["sets_dtype"]:
        options["torch_dtype"] = "auto"
    if find_spec("accelerate"):  # Without it, transformers 4 first fills the model at random.
        options["low_cpu_mem_usage"] = True
    model, told = getattr(transformers, name).from_pretrained(
        path, output_loading_info=True, **options
    )
    buffers = {name for name, _ in model.named_buffers()}
    tensors = {name: _described(it) for name, it in model.state_dict().items()}
    for name, tensor in tensors.items():
        tensor["is_buffer"] = name in buffers
        if name in told["missing_keys"] and name not in buffers:
            tensor["digest"] = None
    return tensors


def _from_safetensors(path: str) -> dict[str, Any]:
    with import_module("safetensors").safe_open(path, framework="pt") as file:
        return {name: _described(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118


def _from_torch(path: str, asked: dict[str, Any]) -> dict[str, Any]:
    torch, records = import_module("torch"), []
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        records = archive.namelist()
    is_script = any(name.endswith("/constants.pkl") for name in records)
    if is_script and asked["uses_jit_load"]:
        loaded = torch.jit.load(path, map_location="cpu")
    else:
        options = {"weights_only": asked["weights_only"], "mmap": bool(records) and not is_script}
        taken = inspect.signature(torch.load).parameters
        given = {name: it for name, it in options.items() if name in taken and it is not None}
        loaded = torch.load(path, map_location="cpu", **given)
    found = _tensors_in(loaded.state_dict() if is_script else loaded, "", set())
    return {name: _described(tensor) for name, tensor in found}


def _tensors_in(value: Any, name: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, sys.modules["torch"].Tensor):
        yield name or "the tensor", value
        return
    if id(value) in seen or inspect.isclass(value) or inspect.ismodule(value):
        return
    seen.add(id(value))
    members = dict(enumerate(value)) if isinstance(value, (list, tuple)) else value
    members = members if isinstance(members, dict) else getattr(value, "__dict__", {})
    for position, (key, member) in enumerate(members.items()):
        step = key if isinstance(key, (str, int)) else position
        yield from _tensors_in(member, f"{name}.{step}" if name else str(step), seen)


def _described(tensor: Any) -> dict[str, Any]:
    hasher, parts = hashlib.sha256(), [tensor.detach()]
    if tensor.is_quantized:
        parts = [tensor.dequantize()]
    elif "sparse" in str(tensor.layout):
        sparse = (parts[0] if tensor.is_sparse else parts[0].to_sparse()).coalesce()
        parts = [sparse.indices(), sparse.values()]
    for piece in (it for part in parts if part.device.type != "meta" for it in _pieces(part)):
        size = piece.numel() * piece.element_size()
        # numpy may be missing, or one that this torch cannot use.
        hasher.update((ctypes.c_char * size).from_address(piece.data_ptr()))
    dtype = str(tensor.dtype).rpartition(".")[2]
    return {"dtype": dtype, "shape": list(tensor.shape), "digest": hasher.hexdigest()}


def _pieces(tensor: Any) -> Iterator[Any]:
    """The values in order, as contiguous tensors. Only a strided one is copied, bit by bit."""
    if tensor.is_contiguous() or tensor.numel() <= _MOST_ELEMENTS_COPIED:
        yield from [tensor.contiguous()] if tensor.numel() else []
    else:
        for half in tensor.chunk(2) if len(tensor) > 1 else tensor:
            yield from _pieces(half)


def _withhold_torchscript(*_: Any, **__: Any) -> None:
    raise Withheld("TorchScript code")


def _refused_names(path: str) -> list[str]:
    """What the file holds that `weights_only` does not allow, from torch 2.6."""
    try:
        return list(sys.modules["torch"].serialization.get_unsafe_globals_in_checkpoint(path))
    except Exception:
        return []


def read(asked: dict[str, Any]) -> dict[str, Any]:
    """Load the checkpoint as the question says. The answer has its tensors, or the error."""
    path, unbuilt = asked["path"], set()
    try:
        torch = import_module("torch")
        if not asked["is_trusted"]:
            unbuilt = guard_unpickling(torch)
            # Before 2.6, torch.load hands an archive on to it, even with weights_only.
            if not asked["loads_torchscript"] and hasattr(getattr(torch, "jit", None), "load"):
                torch.jit.load = _withhold_torchscript
        if os.path.isdir(path):
            tensors = _from_a_folder(path, asked)
        elif path.endswith(".safetensors"):
            tensors = _from_safetensors(path)
        else:
            tensors = _from_torch(path, asked)
    except Withheld as error:
        return {"unbuilt": [str(error)]}
    except Exception as error:
        if unbuilt or isinstance(error, MemoryError):  # A placeholder may be what failed.
            return {"unbuilt": sorted(unbuilt), "lost": "" if unbuilt else "memory ran out"}
        return {
            "error": f"{type(error).__name__}: {error}",
            "traceback": traceback.format_exc(),
            "refused": sorted(_refused_names(path)) if isinstance(error, UnpicklingError) else [],
        }
    return {"tensors": tensors, "unbuilt": sorted(unbuilt)}


def main(question: str, answer: str) -> None:
    """Read the question's file, and write the answer's."""
    with open(question) as file:
        found = read(json.load(file))
    with open(answer, "w") as file:
        json.dump(found, file)
    os._exit(0)  # A package's threads and exit handlers are not waited for.


if __name__ == "__main__":
    main(*sys.argv[1:])
