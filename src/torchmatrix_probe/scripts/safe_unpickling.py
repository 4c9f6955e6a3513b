"""Make torch.load and pickle.load run none of a file's code, with or without `weights_only`."""

from __future__ import annotations

import inspect
import pickle
import re
from types import SimpleNamespace
from typing import Any

# What tensors and plain containers are made with. Not `torch.storage._load_from_bytes`, which
# unpickles its argument.
_BUILT = re.compile(
    r"torch\._utils\._rebuild_\w+|torch\._?tensor\._rebuild_from_type(_v2)?"
    r"|torch\.(\w*Storage|\w*Tensor|Size|device|nn\.parameter\.Parameter|serialization\._get_layout)"
    r"|torch\.((b?float|complex|q?u?int)\d\w*|bool|per_(tensor|channel)_\w+)"
    r"|collections\.(OrderedDict|Counter)|_codecs\.encode"
)
# Values that checkpoints often hold. That each still exists is all that there is to check.
_PLAIN = re.compile(
    r"argparse\.Namespace|types\.SimpleNamespace|pathlib\.(_local\.)?\w*Path|datetime\.\w+"
    r"|collections\.(defaultdict|deque)|numpy\.(dtype|ndarray)"
    r"|numpy\._?core\.multiarray\.(scalar|_reconstruct)"
    r"|(builtins|__builtin__)\.(set|frozenset|complex|bytes|bytearray|slice|x?range|list|dict"
    r"|tuple|int|long|float|str|unicode)"
)


class Placeholder:
    """Stands for an object that was not built, and keeps what it was to be built from."""

    parts: list[Any]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Placeholder:
        made = super().__new__(cls)
        made.parts = [*arguments, *keywords.values()]
        return made

    def __call__(self, *arguments: Any) -> Placeholder:
        return Placeholder(*arguments)

    def __setstate__(self, state: Any) -> None:
        self.parts.append(state)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.parts.append(value)

    append = extend = __setstate__


def guard_unpickling(torch: Any) -> set[str]:
    """Replace both loads. Returns the set that will hold the names that they leave unbuilt.

    A load with `weights_only` stays torch's own, so that it fails where the user's would.
    """
    unbuilt: set[str] = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            dotted = f"{module}.{name}"
            if "." not in name and _BUILT.fullmatch(dotted):
                return super().find_class(module, name)
            if "." not in name and _PLAIN.fullmatch(dotted):
                super().find_class(module, name)
            else:
                unbuilt.add(dotted)
            return type("Placeholder", (Placeholder,), {})

    guarded = SimpleNamespace(
        __name__="pickle",
        Unpickler=Unpickler,
        load=lambda file, **options: Unpickler(file, **options).load(),
    )
    load = torch.load
    has_the_option = "weights_only" in inspect.signature(load).parameters
    is_strict = tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 6)

    def guarded_load(f: Any, map_location: Any = None, **options: Any) -> Any:
        asked = options.get("weights_only")
        if has_the_option and (is_strict if asked is None else asked):
            return load(f, map_location, **{**options, "weights_only": True})
        return load(f, map_location, **{**options, "pickle_module": guarded})

    guarded_load.__wrapped__ = load  # type: ignore[attr-defined]
    # Before transformers 4.36, a folder can name a tokenizer that unpickles its vocabulary.
    torch.load, pickle.load = guarded_load, guarded.load
    return unbuilt
