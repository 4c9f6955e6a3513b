"""How far apart two recorded tensors are, and how far rounding alone may take them."""

import math
from array import array
from base64 import b64decode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

# What the probe records of a tensor: its dtype, shape, sketch and counts of odd values.
Tensor = Mapping[str, Any]

# By dtype, the relative difference allowed in a forward pass, and in what depends on a gradient.
# One ReLU that rounds to the other side of zero moves a gradient far more than it does an output.
_TOLERANCES = {
    "float64": (1e-6, 1e-4),
    "float32": (1e-4, 1e-2),
    "float16": (5e-3, 5e-2),
    "bfloat16": (3e-2, 1e-1),
}
_EPSILONS = {"float64": 2**-52, "float32": 2**-23, "float16": 2**-10}
# A difference may be this many times what rounding errors grow to on the current stack.
_NOISE_MARGIN = 3
_SMALLEST_ELEMENT = 1e-7


@dataclass(frozen=True)
class Gap:
    """A difference between two tensors that is more than their dtype's tolerance."""

    kind: Literal["dtype", "shape", "odd values", "values"]
    # Such as "is bfloat16, where it was float32".
    words: str
    size: float = math.inf
    # Whether rounding errors on the current stack grow about as large.
    is_noise: bool = False
    # Whether the candidate's values are the current ones times a number.
    is_scaled: bool = False


def is_float(tensor: Tensor) -> bool:
    """Whether its dtype is one of floating point."""
    return "float" in tensor["dtype"]


def sketch(tensor: Tensor) -> Sequence[float]:
    """The sums that stand for a tensor's values."""
    if isinstance(tensor["sketch"], list):
        return tensor["sketch"]
    is_single = is_float(tensor) and tensor["dtype"] != "float64"
    return array("f" if is_single else "d", b64decode(tensor["sketch"]))


def norm(tensor: Tensor) -> float:
    """The square root of the sum of the squares."""
    return math.hypot(*sketch(tensor))


def typical(tensor: Tensor) -> float:
    """The root mean square of the elements."""
    return norm(tensor) / math.sqrt(math.prod(tensor["shape"]) or 1)


def zeros_like(tensor: Tensor) -> Tensor:
    """What no gradient amounts to."""
    return {**tensor, "sketch": [0.0] * len(sketch(tensor)), "nans": 0, "infinite": 0}


def change(before: Tensor, after: Tensor) -> Tensor:
    """What was added to a tensor, since a sketch is linear."""
    return {**after, "sketch": [b - a for a, b in zip(sketch(before), sketch(after), strict=True)]}


def rounding(tensor: Tensor) -> float:
    """The error in a typical element that storing it brings."""
    return _EPSILONS.get(tensor["dtype"], 2**-7) * typical(tensor)


def is_another_scale(before: Tensor, after: Tensor) -> bool:
    """Whether two random tensors are too far apart in size to come from one distribution."""
    sizes = sorted(map(typical, (before, after)))
    are_large = min(math.prod(each["shape"]) for each in (before, after)) >= 64
    return are_large and is_float(before) and sizes[1] > 5 * sizes[0]


def is_pixel_rounding(before: Tensor, gap: Gap) -> bool:
    """Whether images differ by under half an 8-bit level, as between two releases of Pillow."""
    half_a_level = (before.get("level") or 0.0) / 2 / (typical(before) or math.inf)
    return gap.size <= min(half_a_level, 0.01)


def distance(before: Tensor, after: Tensor, floor: float = 0.0) -> float:
    """The norm of the difference, over that of `before` or of a tensor filled with `floor`."""
    if any(before[key] != after[key] for key in ("shape", "nans", "infinite")):
        return math.inf
    if before["sketch"] == after["sketch"]:
        return 0.0
    least = max(floor, _SMALLEST_ELEMENT) * math.sqrt(math.prod(before["shape"]))
    apart = math.dist(sketch(before), sketch(after))
    size = apart / max(norm(before) or norm(after), least)
    return math.inf if math.isnan(size) else size


@dataclass(frozen=True)
class Ruler:
    """Measures gaps. `given` is the user's own tolerance, which also lets a dtype change."""

    given: float | None = None
    # The dtypes that the numbers have been through, such as bfloat16 before a float32 loss.
    dtypes: frozenset[str] = frozenset()

    def after(self, tensors: Iterable[Tensor]) -> "Ruler":
        """The ruler for what is computed from these tensors."""
        return replace(self, dtypes=self.dtypes | {it["dtype"] for it in tensors if is_float(it)})

    def coarsest(self, *tensors: Tensor) -> str:
        """The least exact of the dtypes that bear on some tensors of floating point."""
        dtypes = self.after(tensors).dtypes
        return max(sorted(dtypes), key=lambda each: _TOLERANCES.get(each, _TOLERANCES["bfloat16"]))

    def tolerance(self, *tensors: Tensor, is_trained: bool = False) -> float:
        """The relative difference that the coarsest of their dtypes allows. Integers get none."""
        if not any(map(is_float, tensors)):  # Pixels may be given a tolerance, and token ids not.
            return (self.given or 0.0) if tensors[0]["dtype"] == "uint8" else 0.0
        own = _TOLERANCES.get(self.coarsest(*tensors), _TOLERANCES["bfloat16"])
        return max(own[is_trained], self.given or 0.0)

    def gap(
        self,
        before: Tensor,
        after: Tensor,
        noisy: Tensor | None = None,
        *,
        is_trained: bool = False,
        floor: float = 0.0,
    ) -> Gap | None:
        """How `after` differs, if it does. `noisy` is `before` again, with rounding errors."""
        was, now = before["dtype"], after["dtype"]
        if was != now and is_float(before) and is_float(after) and self.given is None:
            return Gap("dtype", f"is {now}, where it was {was}")
        size = distance(before, after, floor)
        allowed = self.tolerance(before, after, is_trained=is_trained)
        if size <= allowed:
            return None
        noise = _NOISE_MARGIN * distance(before, noisy, floor) if noisy else 0.0
        is_noise = size <= noise
        if before["shape"] != after["shape"]:
            words = f"has the shape {after['shape']}, where it had {before['shape']}"
            return Gap("shape", words, is_noise=is_noise)
        for key, name in (("nans", "NaNs"), ("infinite", "infinite or masked values")):
            if before[key] != after[key]:
                words = f"has {after[key]:,} {name}, where it had {before[key]:,}"
                return Gap("odd values", words, is_noise=is_noise)
        if not allowed:
            return Gap("values", "holds other integers", size, is_noise)
        if noise > allowed:
            limit = f"rounding explains {percent(noise)}"
        elif allowed == self.given:
            limit = f"you allow {percent(allowed)}"
        else:
            limit = f"{self.coarsest(before, after)} allows {percent(allowed)}"
        factor = norm(after) / (norm(before) or math.inf)
        scaled = {**before, "sketch": [factor * each for each in sketch(before)]}
        if abs(factor - 1) > 0.4 and factor and distance(scaled, after) <= allowed:
            words = f"is {factor:.3g} times what it was, where {limit}"
            return Gap("values", words, size, is_noise, is_scaled=True)
        shown = (
            f"just over {percent(size)}" if limit.endswith(f" {percent(size)}") else percent(size)
        )
        return Gap("values", f"differs by {shown}, where {limit}", size, is_noise)


def percent(fraction: float) -> str:
    """A relative difference, to two figures."""
    return f"{float(f'{100 * fraction:.2g}'):,.10f}".rstrip("0").rstrip(".") + "%"
