"""Packages and versions that are typed as a question: `vllm`, `torch==2.4`, `"numpy<2"`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix.matrix.model import Kind, Pin
from torchmatrix.matrix.pins import parse_package
from torchmatrix_probe.redaction import without_credentials

_BETWEEN = re.compile(r"[\s,]+(?=[A-Za-z])(?![^\[]*\])")


def read_typed_pins(words: Sequence[str], place: str) -> dict[str, Pin]:
    """By name, the pins in these words. `torch==2.4` means the newest 2.4.x, and not 2.4.0."""
    pins: dict[str, Pin] = {}
    for text in (text for word in words for text in _BETWEEN.split(word.strip(", "))):
        try:
            pin = _read(text)
            if pin.name in pins:
                raise ValueError(f"{pin.name} is given twice")
        except ValueError as error:
            raise InputError(without_credentials(f"{place}: {error}")) from None
        pins[pin.name] = pin
    return pins


def _read(text: str) -> Pin:
    if re.search(r"[@/;]|===|\d!\d", text):
        raise ValueError(f"'{text}' is not a package with a version or a range, such as timm==1.0")
    pin = parse_package(text, Path())
    if not isinstance(pin, Pin) or pin.kind is Kind.URL:
        raise ValueError(f"'{text}' is a file or a folder; name a package, such as timm==1.0")
    if pin.name == "pytorch":
        raise ValueError("on PyPI it is called torch")
    if re.fullmatch(r"==\d+(\.\d+)?", pin.specifier):
        return replace(pin, kind=Kind.SERIES, specifier=f"{pin.specifier}.*")
    return pin
