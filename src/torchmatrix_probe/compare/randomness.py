"""Seeds, the states of the generators, and what keeps two stacks' random draws in step."""

from __future__ import annotations

import functools
import itertools
import json
import random
import re
import sys
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Iterator

from torchmatrix_probe.compare.storage import Run, digest, process_name

torch: Any = sys.modules["torch"]

_OTHER_SEED = 7919
_INITIALISES = re.compile(r"init|reset_param")
_DROPOUTS = ("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout")
# What follows in a CPU generator's state is a cached normal number and padding.
_MERSENNE_BYTES = 5016
# A CUDA generator's state ends with its seed and offset. What is before them differs by release.
_PHILOX_BYTES = 16

_initialisers: dict[Any, Any] = {}


def seed_process(run: Run, untouched: dict[str, Any]) -> int:
    """Give each process a seed of its own, which is the same on both stacks, and return it."""
    name = run.claim(process_name(), ".process").name
    seed = int(digest(f"{name} {run.is_plain}".encode())[:7], 16)
    torch.default_generator.manual_seed(seed)
    torch.cuda.manual_seed_all(seed)  # It waits until CUDA is first used.
    if random.getstate() == untouched.get("random"):
        random.seed(seed)
    if not run.is_plain:
        _shift_seeds()
        for method in ("normal_", "uniform_"):
            setattr(torch.Tensor, method, _apart_if_initialising(getattr(torch.Tensor, method)))
    return seed


def seed_numpy(module: Any, seed: int, untouched: dict[str, Any]) -> None:
    """Seed numpy's global generator, unless the project has used or seeded it already."""
    now = module.get_state()
    first = untouched.get("numpy", now)
    if now[2] == first[2] and (now[1] == first[1]).all():
        module.seed(seed)
    made = itertools.count()

    def entropy(bits: int) -> int:
        return random.Random(f"{seed} {process_name()} {next(made)}").getrandbits(bits)

    # Where default_rng() takes its seed from, when it is given none.
    source = sys.modules.get("numpy.random.bit_generator")
    if hasattr(source, "randbits"):
        vars(source)["randbits"] = entropy


def _shift_seeds() -> None:
    """With another seed than the project's, whatever is random shows itself by changing."""

    def shifted(original: Any) -> Any:
        @functools.wraps(original)
        def manual_seed(seed: int) -> Any:
            _initialisers.clear()
            return original((int(seed) + _OTHER_SEED) % 2**63)

        return manual_seed

    torch.manual_seed = torch.random.manual_seed = shifted(torch.manual_seed)
    for name in ("manual_seed", "manual_seed_all"):
        setattr(torch.cuda, name, shifted(getattr(torch.cuda, name)))


def _apart_if_initialising(original: Any) -> Any:
    """Releases draw different amounts to initialise a model, which would shift all later draws."""

    @functools.wraps(original)
    def draw(self: Any, *args: Any, **kwargs: Any) -> Any:
        code = sys._getframe(1).f_code
        is_initialising = code.co_filename.endswith("/init.py") or _INITIALISES.search(code.co_name)
        is_plain = type(self) in (torch.Tensor, torch.nn.Parameter)
        is_real = is_plain and self.device.type in ("cpu", "cuda")
        if is_initialising and is_real and kwargs.get("generator") is None:
            if self.device not in _initialisers:
                _initialisers[self.device] = torch.Generator(device=self.device)
                _initialisers[self.device].manual_seed(torch.initial_seed() ^ 1)
            kwargs["generator"] = _initialisers[self.device]
        return original(self, *args, **kwargs)

    return draw


def synchronise(run: Run, guides: str | None) -> str:
    """Name the generators' state as it was found. A replay then goes on from the guide's."""
    content = json.dumps(_state()).encode()
    name = digest(content)
    if not run.is_replay:
        run.keep(name, len(content), lambda: content)
    elif guides and guides != name and run.kept(guides).exists():
        _set_state(json.loads(run.kept(guides).read_bytes()))
    return name


def _state() -> dict[str, Any]:
    state = {"torch": torch.get_rng_state().tolist()[:_MERSENNE_BYTES], "python": random.getstate()}
    if "numpy" in sys.modules:
        kind, keys, *rest = import_module("numpy.random").get_state()
        state["numpy"] = [kind, keys.tolist(), *rest]
    if torch.cuda.is_initialized():
        state["cuda"] = torch.cuda.get_rng_state().tolist()[-_PHILOX_BYTES:]
    return state


def _set_state(state: dict[str, Any]) -> None:
    own = torch.get_rng_state()
    torch.set_rng_state(own.new_tensor(state["torch"] + own.tolist()[_MERSENNE_BYTES:]))
    version, keys, gauss = state["python"]
    random.setstate((version, tuple(keys), gauss))
    if "numpy" in state and "numpy" in sys.modules:
        import_module("numpy.random").set_state(tuple(state["numpy"]))
    if "cuda" in state and torch.cuda.is_initialized():
        own = torch.cuda.get_rng_state()
        torch.cuda.set_rng_state(own.new_tensor(own.tolist()[:-_PHILOX_BYTES] + state["cuda"]))


def scripted_name(layer: Any) -> str:
    """The class that a TorchScript module was made from, or nothing for another module."""
    return str(layer.original_name) if hasattr(type(layer), "original_name") else ""


class Dropout:
    """Switches dropout off and notes its rates. Fused attention has no mask to replay."""

    def __init__(self, is_compiling: Any) -> None:
        self.rates: set[float] = set()
        # The calls in progress, of which each thread may have one.
        self._calls: list[None] = []
        functional = torch.nn.functional
        names = [name + ending for name in _DROPOUTS for ending in ("", "_")]
        attention = getattr(functional, "scaled_dot_product_attention", None)

        def in_place(values: Any, p: float, train: bool) -> Any:
            if train and p and not is_compiling():
                self.rates.add(float(p))
            return values

        def dropout(values: Any, p: float, train: bool) -> Any:
            """The caller may write to the result, which the real one makes anew."""
            return in_place(values, p, train).clone() if train and p else values

        def attend(*args: Any, **kwargs: Any) -> Any:
            in_place(None, args[4] if len(args) > 4 else kwargs.pop("dropout_p", 0), True)
            assert attention
            return attention(*args[:4], *([0.0] if len(args) > 4 else []), *args[5:], **kwargs)

        self._patches: list[Any] = [
            (torch._VF, name, getattr(torch._VF, name), in_place if name[-1] == "_" else dropout)
            for name in names
        ]
        if attention:
            self._patches.append((functional, "scaled_dot_product_attention", attention, attend))

    @contextmanager
    def off(self) -> Iterator[None]:
        """Only for the length of a call, since TorchScript must find the real functions."""
        self.rates = self.rates if self._calls else set()
        self._calls.append(None)
        for owner, name, _, ours in self._patches:
            setattr(owner, name, ours)
        try:
            yield
        finally:
            self._calls.pop()
            for owner, name, original, _ in [] if self._calls else self._patches:
                setattr(owner, name, original)

    @staticmethod
    def remove_from(layer: Any) -> None:
        """The dropout of an RNN or of a scripted layer does not pass through Python."""
        if isinstance(layer, torch.nn.RNNBase):
            layer.dropout = 0.0
        elif "Dropout" in scripted_name(layer):
            layer.training = False
            # The optimised graph of some releases has a wrong gradient for dropout that is off.
            torch._C._set_graph_executor_optimize(False)
