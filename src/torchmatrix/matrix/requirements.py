"""pip's requirements format: what one line says. A ValueError gets its place from the caller."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from torchmatrix.matrix.model import Pin, Source
from torchmatrix.matrix.pins import parse_package

LARGEST_FILE = 20_000_000
INDEX_OPTIONS = ("--index-url", "--extra-index-url", "--find-links", "--no-index", "--trusted-host")
_ALIASES = {
    **{"-i": "--index-url", "--pypi-url": "--index-url", "-f": "--find-links", "-e": "--editable"},
    **{"-r": "--requirement", "-c": "--constraint", "-C": "--config-settings"},
    **{"--requirements": "--requirement", "--constraints": "--constraint"},
}
_FLAGS = (
    *("--no-index", "--pre", "--prefer-binary", "--require-hashes", "--no-build-isolation"),
    *("--no-deps", "--no-cache-dir"),
)
_WITH_A_VALUE = (
    *("--index-url", "--extra-index-url", "--find-links", "--trusted-host", "--hash", "--editable"),
    *("--requirement", "--constraint", "--no-binary", "--only-binary", "--use-feature"),
    *("--config-settings", "--global-option", "--install-option", "--index-strategy"),
    *("--all-releases", "--only-final"),
)


@dataclass
class Line:
    requirement: str = ""
    is_editable: bool = False
    sha256: list[str] = field(default_factory=list)
    # Each file, and whether it holds only constraints.
    includes: list[tuple[str, bool]] = field(default_factory=list)
    # Those of INDEX_OPTIONS, each with its value.
    index_options: list[tuple[str, str]] = field(default_factory=list)


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its number, without comments, and with continued lines joined."""
    pending, start = "", 0
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", raw).rstrip()
        start = start if pending else number
        pending += line.removesuffix("\\")
        if not line.endswith("\\") and pending:
            yield start, pending.strip()
            pending = ""


def parse_line(text: str) -> Line:
    """A requirement, any number of options, or both."""
    requirement, options = (*re.split(r"(?:^|\s+)(?=--?[A-Za-z])", text, maxsplit=1), "")[:2]
    line, hashes, stray = Line(requirement), [], []
    words = _words(options)
    for word in words:
        if not word.startswith("-"):
            stray.append(word)
            continue
        typed, _, value = word.partition("=") if word[:2] == "--" else (word[:2], "", word[2:])
        option = _long_name(typed)
        if option in _WITH_A_VALUE and not (value := value.lstrip("=") or next(words, "")):
            raise ValueError(f"{typed} needs a value")
        if option in INDEX_OPTIONS:
            line.index_options.append((option, value))
        elif option in ("--requirement", "--constraint"):
            line.includes.append((value, option == "--constraint"))
        elif option == "--editable":
            line.is_editable = True
            stray.append(value)
        elif option == "--hash":
            hashes.append(value)
    # pip ignores these words, but `--pre torch` and `-e . ; marker` are plainly meant.
    if not requirement and not line.includes and (line.is_editable or not line.index_options):
        line.requirement = " ".join(stray)
    line.sha256 = [each[7:].lower() for each in hashes if each.startswith("sha256:")]
    if hashes and not line.sha256:
        raise ValueError("only sha256 hashes can be checked; add one, as 'pip hash' prints it")
    return line


def expanded(text: str) -> str:
    """With the values of the variables that are set, as pip reads `${NAME}`."""
    return re.sub(r"\$\{(\w+)\}", lambda found: os.environ.get(found[1]) or found[0], text)


def parse_requirement(text: str, base: Path, is_editable: bool) -> tuple[Pin | Source, str]:
    """The package, and how it was read if only older pips took it or it was plainly a slip."""
    if re.match(r"(\S+\s*@\s*)?(hg|svn|bzr)\+", text):
        raise ValueError("only git repositories can be built")
    try:
        return parse_package(text, base, is_a_location=is_editable), ""
    except ValueError:
        meant = re.sub(r"^([\w.-]+) ?= ?([0-9]+\.[\w.+]*)$", r"\1==\2", text)
        meant = re.sub(r"([<>]=?\s*[0-9.]*[0-9])(\.\*|\+\w+)", r"\1", meant)
        if meant == text:
            raise
        return parse_package(meant, base), meant


def _words(options: str) -> Iterator[str]:
    # A marker keeps its quotation marks, and a Windows path its backslashes.
    options, semicolon, marker = options.partition(" ; ") if "-e" in options else (options, "", "")
    lexer = shlex.shlex(options, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return iter([*lexer, *([f"; {marker}"] if semicolon else [])])
    except ValueError:
        raise ValueError("a quotation mark is not closed") from None


def _long_name(typed: str) -> str:
    """pip takes any start of an option's name that is not another's too."""
    known = (*_FLAGS, *_WITH_A_VALUE)
    if (name := _ALIASES.get(typed, typed)) in known:
        return name
    fitting = [each for each in known if each.startswith(typed)]
    if len(fitting) != 1:
        raise ValueError("pip would not take this option in a requirements file")
    return fitting[0]
