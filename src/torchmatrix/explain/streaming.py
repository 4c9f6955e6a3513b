"""The lines of a log that are worth reading, in constant memory.

Both ends are read whole. In between, only the surroundings of a line that looks like trouble are,
and not again when that line comes back with other numbers or hashes.
"""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import IO

from torchmatrix.errors import InputError

BLOCK = 1 << 19
_BEFORE, _AFTER = 16_000, 8_000
_LONGEST_LINE, _FOLDED = 16_000, 1_000
_MOST_SHAPES = 100_000
_CUES = (
    *(b"Error", b" error: ", b"Exception", b'File "', b"operation timeout"),
    *(b"Timed out", b" signal", b"Killed", b"(exitcode", b" exited with", b" exits with"),
    *(b"Segmentation fault", b"perform barrier", b"PyTorch", b"NumPy", b"Duplicate GPU"),
)
# A line's shape is what is left without these.
_NUMBERS = b"0123456789abcdef"
_CUE_SHAPES = [cue.translate(None, _NUMBERS) for cue in _CUES]
_LINE_END = re.compile(rb"[\r\n]")
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh91AY")
_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_NOT_TEXT = (b"\x89PNG", b"\xff\xd8\xff", b"%PDF-", b"\x7fELF", b"GIF8")


def lines_of(stream: IO[bytes], name: str) -> Iterator[tuple[int, str]]:
    """Yield the lines worth reading, with their numbers. A carriage return keeps the number."""
    seen: set[int] = set()
    number, unread, owed = 1, b"", BLOCK
    blocks = chain(_blocks(_as_utf8(stream, name)), [b"", b""])
    for block, following in _with_what_follows(blocks):
        text = unread + block
        spans = [(0, owed), *_troubled(block, len(unread), seen)]
        if not following:
            spans.append((0, len(text)))
        done = 0
        for start, end in sorted(spans):
            if end <= done:
                continue
            start, end = max(done, _line_start(text, start)), _line_end(text, end)
            if start < end:
                number += text.count(b"\n", done, start)
                for line in text[start:end].splitlines(keepends=True):
                    yield number, line.decode(errors="replace")
                    number += line.endswith(b"\n")
                done = end
        owed = max(end for _, end in spans) - len(text)
        kept = max(done, _line_start(text, len(text) - _BEFORE))
        number += text.count(b"\n", done, kept)
        unread = text[kept:]


def _with_what_follows(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each block, with the one after the next: the last may be only a few bytes."""
    for (block, _), (_, later) in pairwise(pairwise(blocks)):
        yield block, later


def _troubled(block: bytes, offset: int, seen: set[int]) -> list[tuple[int, int]]:
    shapes = set(block.translate(None, _NUMBERS).splitlines())
    unseen = [shape for shape in shapes if hash(shape) not in seen]
    together = b"\n".join(unseen)
    new = {shape for cue in _CUE_SHAPES if cue in together for shape in unseen if cue in shape}
    if len(seen) > _MOST_SHAPES:
        seen.clear()
    seen.update(map(hash, new))
    spans = []
    for line in block.splitlines(keepends=True) if new else ():
        shape = line.translate(None, _NUMBERS + b"\r\n")
        if shape in new:
            new.remove(shape)
            spans.append((offset - _BEFORE, offset + len(line) + _AFTER))
        offset += len(line)
    return spans


def _line_start(text: bytes, at: int) -> int:
    near = max(at - 2 * _LONGEST_LINE, 0), max(at, 0)
    return max(text.rfind(b"\n", *near), text.rfind(b"\r", *near)) + 1


def _line_end(text: bytes, at: int) -> int:
    found = _LINE_END.search(text, at)
    return found.end() if found else len(text)


def _blocks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Whole lines, none of them very long."""
    rest = b""
    for chunk in chunks:
        text = _folded(rest + chunk)
        end = _line_start(text, len(text))
        rest = text[end:]
        if end:
            yield text[:end]
    if rest:
        yield rest


def _folded(text: bytes) -> bytes:
    """Break long lines at spaces, with a carriage return so that they keep their number."""
    pieces, start, at = [], 0, 0
    while at + _LONGEST_LINE < len(text):
        stop = at + _LONGEST_LINE
        if (end := max(text.rfind(b"\n", at, stop), text.rfind(b"\r", at, stop))) >= 0:
            at = end + 1
            continue
        while at + _FOLDED < stop:
            at = text.rfind(b" ", at, at + _FOLDED) + 1 or at + _FOLDED
            pieces.append(text[start:at])
            start = at
    return b"\r".join([*pieces, text[start:]])


def _as_utf8(stream: IO[bytes], name: str) -> Iterator[bytes]:
    first = stream.read(BLOCK)
    if first.startswith(_PACKED + _PICKLES):
        raise InputError(f"{name}: this is an archive or a checkpoint; give the log as text")
    if first.startswith(_NOT_TEXT):
        raise InputError(f"{name}: this is not text; give the log itself, not a picture of it")
    first = re.sub(rb"\A\0{4,}", b"", first)  # A truncated or shared file starts with a hole.
    chunks = chain([first], iter(lambda: stream.read(BLOCK), b""))
    texts = codecs.iterdecode(chunks, json.detect_encoding(first), "replace")
    # PowerShell's >> appends UTF-16 to a file of any encoding.
    return (text.encode().replace(b"\0", b"") for text in texts)
