"""Find the tensors in a value, describe each in about a kilobyte, and keep or restore a whole one.

A description holds a count sketch: every element is added, with a fixed random sign, to one of
251 sums. The distance between two sketches is that between the tensors, to within about 10%, and
unlike a sample it cannot miss an element.
"""

from __future__ import annotations

import ctypes
import hashlib
import sys
from array import array
from base64 import b64encode
from collections.abc import Mapping
from contextlib import nullcontext
from functools import lru_cache
from itertools import islice
from typing import Any, Dict

from torchmatrix_probe.compare.storage import Run, digest

Description = Dict[str, Any]

torch: Any = sys.modules["torch"]

_SUMS = 251
_CHUNK = _SUMS * 509
# Anything lower is a mask, whose size would hide every other difference.
_MASKED = -1e8
_MOST_VALUES, _DEEPEST = 2000, 5
_SIGNS = hashlib.shake_128(b"signs").digest(_CHUNK)


def tensors_in(value: Any, with_numbers: bool = False) -> dict[str, Any]:
    """By dotted path, the tensors and arrays in any containers or objects. A lone one is "0"."""
    found: dict[str, Any] = {}
    is_container = isinstance(value, (tuple, list, Mapping)) or hasattr(
        value, "__dataclass_fields__"
    )
    waiting = [("", value if is_container else (value,), 0)]
    for path, item, depth in islice(waiting, _MOST_VALUES):
        if isinstance(item, torch.Tensor):
            found[path] = item
        elif type(item).__module__ == "numpy":
            if getattr(getattr(item, "dtype", None), "kind", "O") in "biuf":
                found[path] = _marked(_from_numpy(item))
        elif with_numbers and _are_numbers(item):
            found[path or "0"] = _marked(torch.tensor(item, device="cpu"))
        elif depth < _DEEPEST:
            for name, part in islice(_parts(item), _MOST_VALUES):
                # A cache of keys and values has another layout in each release.
                if not str(name).startswith("past_key_value"):
                    waiting.append((f"{path}.{name}".lstrip("."), part, depth + 1))
    return found


def _marked(copy: Any) -> Any:
    """A tensor made from an array or a list is not what the project holds, so is not restored."""
    copy.is_a_copy = True
    return copy


def _parts(item: Any) -> Any:
    if isinstance(item, Mapping):
        return ((key, part) for key, part in item.items() if isinstance(key, (str, int)))
    if isinstance(item, (tuple, list)):
        return enumerate(item)
    is_data = not (callable(item) or isinstance(item, type(sys)))
    return iter(getattr(item, "__dict__", {}).items() if is_data else ())


def _are_numbers(item: Any) -> bool:
    items = item if type(item) is list and item else [item]
    return all(type(it) is float or (type(it) is int and abs(it) < 2**63) for it in items)


def _from_numpy(values: Any) -> Any:
    """Without torch's bridge to numpy, which warns or fails when their versions do not fit."""
    is_single = values.dtype.kind == "f" and values.dtype.itemsize <= 4
    kind = "float32" if is_single else "float64" if values.dtype.kind == "f" else "int64"
    tensor = torch.empty(values.shape, dtype=getattr(torch, kind), device="cpu")
    content = values.astype(kind).tobytes()
    ctypes.memmove(tensor.data_ptr(), content, len(content))
    return tensor


def describe_all(tensors: Mapping[str, Any]) -> dict[str, Description]:
    """Describe those that have values to read, which a lazy or a meta tensor has not."""
    readable = ((name, _readable(tensor)) for name, tensor in tensors.items())
    return {name: _describe(tensor) for name, tensor in readable if tensor is not None}


def _readable(tensor: Any) -> Any:
    tensor = getattr(tensor, "_local_tensor", tensor)
    if type(tensor).__name__.startswith(("Uninitialized", "Fake")) or tensor.device.type == "meta":
        return None
    if getattr(tensor, "is_nested", False):
        return torch.cat([each.detach().reshape(-1) for each in tensor.unbind()])
    tensor = tensor.detach()
    if tensor.is_quantized:
        return tensor.dequantize()
    if tensor.layout != torch.strided:
        return tensor.coalesce().values() if _is_huge_and_sparse(tensor) else tensor.to_dense()
    return torch.view_as_real(tensor.clone()) if tensor.is_complex() else tensor


def _is_huge_and_sparse(tensor: Any) -> bool:
    return bool(tensor.is_sparse and tensor.numel() > 10**8)


def _describe(tensor: Any) -> Description:
    is_single = tensor.is_floating_point() and tensor.dtype != torch.float64
    flat, kind = tensor.reshape(-1), torch.float32 if is_single else torch.float64
    sums, nans, infinite = _sketch(flat, kind, is_careful=False)
    if tensor.is_floating_point() and not all(abs(each) < -_MASKED for each in sums):
        sums, nans, infinite = _sketch(flat, kind, is_careful=True)
    return {
        "dtype": str(tensor.dtype).rpartition(".")[2],
        "shape": list(tensor.shape),
        "sketch": b64encode(array("f" if is_single else "d", sums).tobytes()).decode(),
        "nans": nans,
        "infinite": infinite,
    }


def _sketch(flat: Any, kind: Any, is_careful: bool) -> tuple[list[float], int, int]:
    """The sums. With `is_careful`, NaNs, infinities and masks are counted in place of added."""
    total, nans, infinite = None, 0, 0
    for number, start in enumerate(range(0, len(flat), _CHUNK)):
        part = flat[start : start + _CHUNK].to(kind)
        if is_careful:
            is_nan, is_infinite = part != part, (part < _MASKED) | (part == float("inf"))
            nans, infinite = nans + int(is_nan.sum()), infinite + int(is_infinite.sum())
            part = part.masked_fill(is_nan | is_infinite, 0)
        part = part * _signs(part.device)[: len(part)]
        if len(flat) > _SUMS:
            if len(part) % _SUMS:
                part = torch.cat([part, part.new_zeros(-len(part) % _SUMS)])
            part = part.view(-1, _SUMS).sum(0)
        total = part if total is None else total.add(part, alpha=_sign(_SIGNS[number % _CHUNK]))
    return [] if total is None else total.tolist(), nans, infinite


def _sign(byte: int) -> int:
    return 1 if byte & 1 else -1


@lru_cache(maxsize=None)
def _signs(device: Any) -> Any:
    return torch.tensor(list(map(_sign, _SIGNS)), dtype=torch.float32, device="cpu").to(device)


def grey_level(tensor: Any) -> float | None:
    """For images that were made from 8-bit pixels, what one level of 255 has become."""
    plane = _readable(tensor)
    if plane.dim() < 3 or not plane.numel():
        return None
    if not plane.is_floating_point():
        return 1.0 if plane.dtype == torch.uint8 else None
    while plane.dim() > 2:
        plane = plane[0]
    values = sorted(set(plane.reshape(-1)[:_CHUNK].tolist()))
    level = min((b - a for a, b in zip(values, values[1:])), default=0.0)
    return level if len(values) >= 16 and values[-1] - values[0] < 256 * level else None


def name_of(description: Description) -> str:
    """A name that only tensors with the same values share."""
    return digest(str([description[key] for key in ("dtype", "shape", "sketch")]).encode())


def keep(run: Run, tensor: Any, description: Description) -> bool:
    """Write a whole tensor as raw bytes, which any release can read. False if there is no room."""

    def read() -> Any:
        dense = _readable(tensor).cpu().contiguous()
        return bytes(_memory(dense))

    size = _readable(tensor).numel() * _readable(tensor).element_size()
    return run.keep(name_of(description), size, read)


def restore(run: Run, tensor: Any, kept: Description, is_a_weight: bool) -> bool:
    """Give a tensor the values that the guide kept, and say whether that could be done."""
    file = run.kept(name_of(kept))
    tensor = getattr(tensor, "_local_tensor", tensor)
    is_dense = tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_complex())
    fits = list(tensor.shape) == kept["shape"] if is_a_weight else not hasattr(tensor, "is_a_copy")
    if not (is_dense and fits and file.exists()):
        return False
    values = torch.empty(kept["shape"], dtype=getattr(torch, kept["dtype"]), device="cpu")
    with file.open("rb") as stream:
        stream.readinto(_memory(values))
    try:
        with _in_the_mode_of(tensor):
            if is_a_weight:  # In place, as it may be a view of a flat buffer.
                tensor.data.copy_(values)
            else:  # Not in place, as it may be a view of the data set.
                tensor.data = values.to(tensor.device, tensor.dtype).clone()
    except RuntimeError:  # A subclass of Tensor may refuse.
        return False
    return True


def _in_the_mode_of(tensor: Any) -> Any:
    """A tensor that was made in inference mode can be changed only there."""
    is_known = hasattr(tensor, "is_inference")
    return torch.inference_mode(tensor.is_inference()) if is_known else nullcontext()


def _memory(dense: Any) -> Any:
    return (ctypes.c_char * (dense.numel() * dense.element_size())).from_address(dense.data_ptr())


def add_rounding_errors(weight: Any, dtypes: set[str]) -> None:
    """Move each element of a matrix by as much as the coarsest arithmetic of its model would."""
    weight = getattr(weight, "_local_tensor", weight).data
    if weight.dim() < 2 or not weight.is_floating_point() or weight.layout != torch.strided:
        return
    is_tf32 = weight.is_cuda and torch.cuda.get_device_capability(weight.device)[0] >= 8
    if is_tf32 and weight.dim() == 2:  # Convolutions use TF32 unasked, and matrices do not.
        is_tf32 = torch.backends.cuda.matmul.allow_tf32
    size = 2**-8 if "bfloat16" in dtypes else 2**-11 if is_tf32 or "float16" in dtypes else 2**-19
    dense = weight.contiguous()
    for part in dense.view(-1).split(_CHUNK):
        part.copy_(part * (1 + size * _signs(part.device)[: len(part)]))
    weight.copy_(dense)
