"""Packages given by where they are: a wheel, an archive, a folder or a git repository."""

import re
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchmatrix.matrix.model import Kind, Pin, Source

ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".zip")
# An @ before the path belongs to the user name; one inside it starts the ref.
_GIT = re.compile(r"(?:git\+)?((?:\w+://[^/]*|git@[^:]+:)[^@]*)(?:@([^-].*))?")


def parse_location(name: str, text: str, base: Path) -> Pin | Source:
    """Read a package's URL or path, with any marker. `name` may have extras, or be empty."""
    place, marker = (*re.split(r"\s+;\s*|;\s+", text, maxsplit=1), "")[:2]
    location, _, fragment = place.partition("#")
    options = {key: values[0] for key, values in parse_qs(fragment).items()}
    location, extras = (*re.split(r"(?=\[[\w, -]*\]$)", location, maxsplit=1), "")[:2]
    is_remote = not location.startswith("file:") and bool(re.search(r"://|^(git\+)?git@", location))
    path = None if is_remote else _existing(location, base)
    last = path.name if path else unquote(urlsplit(location).path.rstrip("/").rpartition("/")[2])
    is_git = (
        is_remote and not last.endswith(ARCHIVES) and not re.search(r"/(tar|zip)ball/", location)
    )
    is_archive = not is_git and not (path and path.is_dir())
    if is_archive and not (name or "egg" in options or re.search(r"-\d", last)):
        raise ValueError(f"name the package, as in 'name @ {place}'")
    named = _named(name or options.get("egg") or _guessed(last), extras, marker, place)
    name = canonicalize_name(named.name)
    if is_archive:
        target = path.as_uri() if path else place
        return Pin(name, place, Kind.URL, f" @ {target}", extras_of(named), str(named.marker or ""))
    subdirectory = options.get("subdirectory", "")
    parts = None if path else _GIT.fullmatch(location)
    if not (path or parts):
        raise ValueError(f"'{place}' is not a git URL such as git+https://host/repo.git@ref")
    if path and not any((path / subdirectory / f).exists() for f in ("setup.py", "pyproject.toml")):
        raise ValueError(f"{path / subdirectory} has no setup.py or pyproject.toml to build")
    url, ref = (parts[1], parts[2] or "") if parts else ("", "")
    wanted = tuple(sorted(named.extras))
    return Source(name, place, path, url, ref, subdirectory, wanted, str(named.marker or ""))


def extras_of(requirement: Requirement) -> str:
    """A requirement's extras as pip writes them, such as `[a,b]`."""
    return f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""


def _guessed(last: str) -> str:
    stem = re.split(r"-\d", last)[0] if last.endswith(ARCHIVES) else last.partition("@")[0]
    return re.sub(r"[^A-Za-z0-9]+", "-", stem.removesuffix(".git")).strip("-") or "source"


def _named(name: str, extras: str, marker: str, place: str) -> Requirement:
    try:
        return Requirement(name + extras + (f" ; {marker}" if marker else ""))
    except InvalidRequirement:
        raise ValueError(f"pip would not take the name, extras or marker of '{place}'") from None


def _existing(location: str, base: Path) -> Path:
    text = unquote(urlsplit(location).path) if location.startswith("file:") else location
    try:
        return (base / Path(text).expanduser()).resolve(strict=True)
    except (OSError, RuntimeError):
        raise ValueError(f"'{text}' does not exist; paths start from {base.resolve()}") from None
