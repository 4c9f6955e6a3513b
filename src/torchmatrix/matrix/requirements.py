"""pip's requirements format: what each line says, in a file and in the files that it includes."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix.files import read_text, tidy
from torchmatrix.matrix.model import Pin, Source
from torchmatrix.matrix.pins import parse_package

LARGEST_FILE = 20_000_000
MOST_INCLUDES = 50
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


class Role(Enum):
    """What a file or a line asks of its packages."""

    REQUIRED = "required"
    CONSTRAINT = "constraint"
    OPTIONAL = "optional"


@dataclass
class Line:
    """What one line says."""

    requirement: str = ""
    is_editable: bool = False
    sha256: list[str] = field(default_factory=list)
    includes: list[tuple[str, Role]] = field(default_factory=list)
    # Those of INDEX_OPTIONS, each with its value.
    index_options: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class RequirementsFile:
    """A file being read. Pasted text has no `path`, and cannot include another file."""

    path: Path | None
    text: str
    role: Role = Role.REQUIRED
    parent: "RequirementsFile | None" = None

    def is_inside(self, real_path: str) -> bool:
        """Whether this file, or one that led to it, is at that path."""
        is_there = self.path and os.path.realpath(self.path) == real_path
        return bool(is_there or (self.parent and self.parent.is_inside(real_path)))


@dataclass(frozen=True)
class Statement:
    """A line that was understood."""

    file: RequirementsFile
    number: int
    line: Line


@dataclass(frozen=True)
class Problem:
    """A line that was not understood, or an include that was not followed."""

    file: RequirementsFile
    number: int
    text: str
    reason: str
    # Nothing is lost by it.
    is_a_cycle: bool = False


Step = RequirementsFile | Statement | Problem


@dataclass
class Walk:
    """Goes through requirements in pip's order. A file is yielded before its lines, and once."""

    opened: set[tuple[str, Role]] = field(default_factory=set)
    # Whether an included file's text should be read as requirements at all.
    accepts: Callable[[str], bool] = lambda text: True

    def file(self, file: RequirementsFile) -> Iterator[Step]:
        """Walk a whole file."""
        yield file
        for number, text in logical_lines(file.text):
            if not re.search(r"(^|\s)pip3? freeze$", text):  # The prompt, copied with its output.
                yield from self.line(file, number, text)

    def line(self, file: RequirementsFile, number: int, text: str) -> Iterator[Step]:
        """Walk one line, which may also stand in a file of another format."""
        try:
            line = parse_line(text)
        except ValueError as error:
            yield Problem(file, number, text, str(error))
            return
        yield Statement(file, number, line)
        for target, role in line.includes:
            yield from self.include(file, number, target, role)

    def include(
        self, file: RequirementsFile, number: int, target: str, role: Role
    ) -> Iterator[Step]:
        """Walk the file that line `number` names as `target`."""
        if not file.path or "://" in target:
            yield Problem(file, number, target, "this included file is not on this machine")
            return
        plain = expanded(target).removeprefix("file:").replace("\\", "/").replace("\0", "")
        path = file.path.parent / plain
        real_path = os.path.realpath(path)
        role = role if file.role is Role.REQUIRED else file.role
        if file.is_inside(real_path):
            yield Problem(file, number, target, "includes itself", is_a_cycle=True)
        elif (real_path, role) not in self.opened:
            try:
                text = self._open(path, role)
            except ValueError as error:
                yield Problem(file, number, target, str(error))
            else:
                yield from self.file(RequirementsFile(path, text, role, parent=file))

    def _open(self, path: Path, role: Role) -> str:
        if len(self.opened) >= MOST_INCLUDES:
            raise ValueError(f"past the limit of {MOST_INCLUDES} included files")
        if not os.path.isfile(path):
            raise ValueError("this included file does not exist")
        self.opened.add((os.path.realpath(path), role))
        try:
            text = tidy(read_text(path, LARGEST_FILE))
        except InputError as error:
            raise ValueError(error.message.rpartition(": ")[2]) from None
        if not self.accepts(text):
            raise ValueError("this included file does not hold requirements")
        return text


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
    """Read a requirement, any number of options, or both. Raises ValueError."""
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
            role = Role.CONSTRAINT if option == "--constraint" else Role.REQUIRED
            line.includes.append((value, role))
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
    """Fill in each `${NAME}` whose variable is set, as pip does."""
    return re.sub(r"\$\{(\w+)\}", lambda found: os.environ.get(found[1]) or found[0], text)


def parse_requirement(text: str, base: Path, is_editable: bool) -> tuple[Pin | Source, str]:
    """Read one requirement. Raises ValueError.

    The second result is empty, or the corrected text of a slip such as `numpy=1.21.0`.
    """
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
