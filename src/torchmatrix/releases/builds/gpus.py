"""NVIDIA's GPUs by name: their compute capability and first driver. The facts are in gpus.toml."""

import re
from functools import cache

import msgspec

from torchmatrix.files import read_toml
from torchmatrix.releases.builds.reported import BUNDLED

_CAPABILITY = re.compile(r"(\d\d?)\.(\d)|SM ?(\d\d?)(\d)")


class Generation(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The GPUs of one compute capability."""

    capability: str
    label: str
    # A regular expression.
    names: str
    # The first branch of the driver that knows them. Empty when every CUDA's least driver does.
    driver: str = ""


@cache
def generations() -> list[Generation]:
    """Every generation, newest first."""
    return msgspec.convert(read_toml(BUNDLED / "gpus.toml")["gpus"], list[Generation])


def capability_of(name: str) -> str | None:
    """The compute capability of a GPU such as `RTX 5090`, or one written as `12.0` or `sm_120`."""
    words = " ".join(re.findall(r"[A-Z0-9.]+", name.upper()))
    if stated := _CAPABILITY.fullmatch(words):
        return f"{int(stated[1] or stated[3])}.{stated[2] or stated[4]}"
    named = (each for each in generations() if re.search(rf"\b(?:{each.names})\b", words))
    return next((each.capability for each in named), None)


def first_driver(capability: str) -> str:
    """The first branch of the driver that knows such a GPU. Empty when that is no limit."""
    return next((each.driver for each in generations() if each.capability == capability), "")
