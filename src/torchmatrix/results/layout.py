"""JSON with one record to a line, made in pieces: it diffs well, and is never whole in memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import msgspec

from torchmatrix.results.model import Run, StackResult

Fields = Mapping[str, Any]

_encode = msgspec.json.Encoder().encode


def lay_out(
    run: Run, fields_of: Callable[[StackResult], Fields] = msgspec.structs.asdict
) -> Iterator[bytes]:
    """A run as JSON, in pieces. `fields_of` gives what is stored of each stack."""
    fields = msgspec.structs.asdict(run)
    del fields["stacks"]
    yield b"{\n" + _members(fields) + b',\n"stacks":['
    for position, stack in enumerate(run.stacks):
        own = dict(fields_of(stack))
        lock = own.pop("lock")
        locked = b"{\n%s\n}" % _members(msgspec.structs.asdict(lock)) if lock else b"null"
        yield b'%s\n{\n%s,\n"lock":%s\n}' % (b"," if position else b"", _members(own), locked)
    yield b"\n]\n}\n"


def _members(fields: Fields) -> bytes:
    return b",\n".join(
        _encode(key) + b":" + (_lines(value) if _has_items(value) else _encode(value))
        for key, value in fields.items()
    )


def _has_items(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value)


def _lines(items: Iterable[object]) -> bytes:
    return b"[\n%s\n]" % b",\n".join(map(_encode, items))
