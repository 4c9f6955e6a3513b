"""Read files as people really save them, and versioned JSON documents."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import platformdirs

from torchmatrix.errors import InputError
from torchmatrix_probe.redaction import Redactor, printable

Document = TypeVar("Document")


def cache_folder() -> Path:
    """The folder in TORCHMATRIX_CACHE, or else in the platform's cache folder."""
    chosen = os.environ.get("TORCHMATRIX_CACHE") or platformdirs.user_cache_dir("torchmatrix")
    return Path(chosen).expanduser().resolve()


def read_text(path: Path, largest: int = 200_000_000) -> str:
    """Read a user's text file in UTF-8, UTF-16 or UTF-32, with `\\n` for every line ending."""
    try:
        with path.open("rb") as file:
            raw = file.read(largest + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(raw) > largest:
        raise InputError(f"{path}: larger than the limit of {largest / 1e6:g} MB")
    try:
        # Decided by the first bytes alone. A detector that guesses turns short files into nonsense.
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def tidy(text: str) -> str:
    """Remove colours, and the invisible characters that copying from a page brings."""
    text = re.sub("[\ufeff\u200b]", "", text).replace("\xa0", " ").replace("\f", " ")
    return printable(text)


def read_toml(file: Path) -> dict[str, Any]:
    """Read a TOML file."""
    return parse_toml(read_text(file), str(file))


def parse_toml(text: str, name: str) -> dict[str, Any]:
    """Parse the text of the TOML file `name`. An error gives the line."""
    # uv and pixi take TOML 1.1, and tomllib does not. Imported here, as `list` should not wait.
    import tomli

    try:
        return tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        reason, _, place = str(error).partition(" (at ")
        line = found[1] if (found := re.match(r"line (\d+)", place)) else text.count("\n") + 1
        raise InputError(f"{name}:{line}: not valid TOML: {reason}") from None


def read_json(path: Path, kind: type[Document], what: str, newest_format: int) -> Document:
    """Read a JSON file as `kind`. Error messages call it `what`."""
    text = read_text(path)
    try:
        raw = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: not {what}: it is nested too deeply") from None
    version = raw.get("format") if isinstance(raw, dict) else None
    if isinstance(version, int) and version > newest_format:
        raise InputError(
            f"{path}: format {version} is from a newer torchmatrix; upgrade to read it"
        )
    try:
        return msgspec.convert(raw, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{path}: not {what}: {error}") from None


def to_json(document: object) -> bytes:
    """Encode a struct or a dataclass as indented JSON."""
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def redacted(document: Document) -> Document:
    """A copy of a struct or a dataclass, with no secret in any of its texts."""
    return msgspec.convert(Redactor().document(msgspec.to_builtins(document)), type(document))


def digest(*parts: object) -> str:
    """A short key for anything that JSON can hold."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]


def sha256_of(path: str | Path) -> bytes:
    """A file's SHA-256, read in blocks since a wheel or a library can be gigabytes."""
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.digest()
