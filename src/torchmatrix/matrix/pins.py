"""Read a pin: a version, a range, a URL or a path. The caller gives a ValueError its place."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchmatrix.errors import suggestion
from torchmatrix.matrix.model import Kind, Pin, Source

OLDEST_PYTHON = 7
NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")
_WORDS = (Kind.LATEST, Kind.PRE, Kind.NIGHTLY, Kind.ANY, Kind.NONE)
_LOCATION = re.compile(r"git\+|[a-z]+://|git@|file:|[./]|~/|[\w.-]+/")
ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".zip")
# An @ before the path belongs to the user name; one inside it starts the ref.
_GIT = re.compile(r"(?:git\+)?((?:\w+://[^/]*|git@[^:]+:)[^@]*)(?:@([^-].*))?")


def parse_python(text: str) -> str:
    """Check a Python version such as `3.10`, and return it."""
    found = re.fullmatch(r"3\.([0-9]{1,2})(\.[0-9]{1,3})?", text)
    if found and int(found[1]) >= OLDEST_PYTHON:
        return text
    if text == "3.1":
        raise ValueError("there is no torch for Python 3.1; did you mean 3.10?")
    if found or re.fullmatch(r"2\.\d+", text):
        raise ValueError(f"Python {text} is too old; cases need 3.{OLDEST_PYTHON} or later")
    digits = re.search(r"3[.,]?([0-9]{1,2})", text)
    advice = (
        f"did you mean 3.{digits[1]}?" if digits else "leave it out to get the newest that fits"
    )
    raise ValueError(f"'{text}' is not a Python version; {advice}")


def parse_as_of(text: str) -> str:
    """Read `today`, or a date, which is returned in ISO form."""
    if text.lower() == "today":
        return "today"
    found = re.fullmatch(r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})", text)
    try:
        return date(*map(int, found.groups() if found else (0, 0, 0))).isoformat()
    except ValueError:
        raise ValueError(f"'{text}' is not a date; write it as 2021-07-15, or 'today'") from None


def parse_pin(name: str, text: str, base: Path) -> Pin | Source:
    """Read the value of a key such as `torch:`."""
    for kind in _WORDS:
        if text.lower() == kind.value:
            return _word_pin(name, kind)
    if _LOCATION.match(text):
        return _parse_location(name, text, base)
    if text[0] in "<>=!~":
        try:
            return _specified(name, SpecifierSet(text), text)
        except InvalidSpecifier:
            raise ValueError(f"'{text}' is not a range; write one such as '>=2.0,<2.3'") from None
    series = re.fullmatch(r"v?([0-9]+(?:\.[0-9]+)?)(?:\.[x*])?", text)
    if series:
        return Pin(name, text, Kind.SERIES, f"=={series[1]}.*")
    try:
        return Pin(name, text, Kind.EXACT, f"=={Version(text)}")
    except InvalidVersion:
        raise ValueError(f"'{text}' is not a version of {name}; {_advice(text)}") from None


def parse_package(text: str, base: Path, *, is_a_location: bool = False) -> Pin | Source:
    """Read an item of `packages:`, or a requirement as pip takes it."""
    named = re.fullmatch(rf"(?P<name>{NAME.pattern}\s*(\[.*?\])?)\s*@\s*(?P<at>\S.*)", text)
    if named and not text.startswith("git@"):
        return _parse_location(named["name"], named["at"], base)
    if is_a_location or _LOCATION.match(text) or text.endswith(ARCHIVES):
        return _parse_location("", text, base)
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        loose = re.fullmatch(r"([\w.-]+)\s*[=: ]\s*([0-9][\w.]*)", text)
        advice = f"did you mean {loose[1]}=={loose[2]}?" if loose else "write it as timm==0.4.12"
        raise ValueError(f"pip would not take '{text}'; {advice}") from None
    name = canonicalize_name(requirement.name)
    pin = _specified(name, requirement.specifier, str(requirement.specifier).removeprefix("=="))
    return replace(pin, extras=_extras_of(requirement), marker=str(requirement.marker or ""))


def _word_pin(name: str, kind: Kind) -> Pin:
    if kind is Kind.NIGHTLY and name != "torch":
        raise ValueError(
            f"only torch has a nightly, and torchvision follows it; for {name}, use a git URL"
        )
    if kind is Kind.NONE and name != "torchvision":
        raise ValueError(f"{name} is not installed unless it is asked for; remove the line")
    return Pin(name, kind.value, kind)


def _specified(name: str, specifiers: SpecifierSet, text: str) -> Pin:
    if not specifiers:
        return Pin(name, "any", Kind.ANY)
    first, *others = specifiers
    is_exact = not others and first.operator in ("==", "===") and "*" not in first.version
    return Pin(name, text, Kind.EXACT if is_exact else Kind.RANGE, str(specifiers))


def _advice(text: str) -> str:
    if re.fullmatch(r"[0-9]+([.,][0-9]+)+", text):
        return f"did you mean {text.replace(',', '.')}?"
    if re.match(r"each|every", text):
        return "several releases belong under 'axes:'"
    close = suggestion(text, [kind.value for kind in _WORDS])
    return close if close.endswith("?") else "write 2.5.1, 2.5, '>=2.4' or latest"


def _parse_location(name: str, text: str, base: Path) -> Pin | Source:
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
        return Pin(
            name, place, Kind.URL, f" @ {target}", _extras_of(named), str(named.marker or "")
        )
    subdirectory = options.get("subdirectory", "")
    parts = None if path else _GIT.fullmatch(location)
    if not (path or parts):
        raise ValueError(f"'{place}' is not a git URL such as git+https://host/repo.git@ref")
    if path and not any((path / subdirectory / f).exists() for f in ("setup.py", "pyproject.toml")):
        raise ValueError(f"{path / subdirectory} has no setup.py or pyproject.toml to build")
    url, ref = (parts[1], parts[2] or "") if parts else ("", "")
    wanted = tuple(sorted(named.extras))
    return Source(name, place, path, url, ref, subdirectory, wanted, str(named.marker or ""))


def _extras_of(requirement: Requirement) -> str:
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
