"""Edits that change a project's pins, written as the project writes them."""

import re
from collections.abc import Mapping

from packaging.utils import canonicalize_name

from torchmatrix.families import TORCH_FAMILY
from torchmatrix.matrix.requirements import Role
from torchmatrix.project.pins.model import Edit, Hint, Mention, Syntax
from torchmatrix.project.pins.project_pins import ProjectPins
from torchmatrix.project.pins.reader import build_of, safe
from torchmatrix.versions import can_meet, cuda_tag

CONSTRAINTS = "constraints.txt"
_LOCK_AGAIN = {
    "uv-lock": "uv lock --upgrade-package '{}'",
    "poetry-lock": "poetry add '{}'",
    "pipfile-lock": "pipenv install '{}'",
}
_HEAD = re.compile(r"(?:[\w./:-]+::)?[\w.-]+(?:\s*\[[\w\s,.-]*\])?")


def rewrite(pins: ProjectPins, moves: Mapping[str, str]) -> list[Edit]:
    """The edits that move the project's pins. `moves` has a version or a range for each name."""
    moves = {str(canonicalize_name(name)): version for name, version in moves.items()}
    lines = _Lines(pins)
    added: list[Edit] = []
    for name, version in moves.items():
        if name in ("python", "cuda"):
            added += _move_setting(name, version, pins, lines)
        else:
            added += _move_package(name, version, moves.get("cuda"), pins, lines)
    torch = pins.get("torch")
    if torch and torch.url and "torch" in moves and pins.cuda == moves.get("cuda", "cpu"):
        added.append(_index_line(moves.get("cuda", "cpu"), pins))  # Only the URL chose the build.
    return [*lines.edits(), *added]


class _Lines:
    def __init__(self, pins: ProjectPins) -> None:
        self._texts = pins.texts
        self._scripts = {file.path for file in pins.files if file.format in ("dockerfile", "cog")}
        self._changed: dict[tuple[str, int], str] = {}

    def replace(self, file: str, line: int, old: str, new: str) -> bool:
        """False when `old` is not written out in that line."""
        text = self._changed.get((file, line)) or self._line(file, line)
        before = r"(?<![\w./-])" if old[:1].isalnum() else ""
        # In `torch = { version = "*" }` and in a RUN line, other words stand around it.
        found = re.search(rf"{before}{re.escape(old)}(?![\w.=<>-])", text) if old else None
        if found:
            is_quoted = text[: found.start()].endswith(("'", '"'))
            if file in self._scripts and re.search("[<>!*]", new) and not is_quoted:
                new = f'"{new}"'
            self._changed[file, line] = text[: found.start()] + new + text[found.end() :]
        return bool(found)

    def edits(self) -> list[Edit]:
        return [
            Edit(file, line, safe(self._line(file, line)), safe(new))
            for (file, line), new in sorted(self._changed.items())
            if new != self._line(file, line)
        ]

    def _line(self, file: str, line: int) -> str:
        return "".join(self._texts.get(file, "").split("\n")[line - 1 : line])


def _move_package(
    name: str, version: str, cuda: str | None, pins: ProjectPins, lines: _Lines
) -> list[Edit]:
    specifier = version if version[:1] in "<>=!~" else f"=={version}"
    same = [m for m in pins.mentions if m.wanted.name == name]
    in_the_way = [
        m
        for m in same
        if m.wanted.version or m.wanted.url or not can_meet(m.wanted.specifier, specifier)
    ]
    # A range that admits the move stays, unless nothing else would hold the package there.
    to_edit = in_the_way or sorted(same, key=lambda m: m.role is Role.OPTIONAL)[:1]
    stuck = []
    for mention in to_edit:
        wanted = mention.wanted
        new = _respelled(mention, specifier, cuda)
        if not (new and lines.replace(wanted.file, wanted.line, mention.spelled, new)):
            stuck.append(wanted)
    if to_edit and not stuck:
        return []
    if not stuck and (plain := _requirements_file(pins)):
        return [Edit(plain, 0, "", name + specifier)]
    formats = {file.path: file.format for file in pins.files}
    holder = stuck[0].file if stuck else next(iter(formats), "")
    command = _LOCK_AGAIN.get(formats.get(holder, ""), "").format(name + specifier)
    if command:
        note = f"{holder} is not edited by hand; run {command}"
    elif stuck:
        note = f"{stuck[0].place} is generated or computed; make it again with this constraint"
    else:
        note = f"install with -c {CONSTRAINTS}"
    return [Edit(CONSTRAINTS, 0, "", name + specifier, note)]


def _requirements_file(pins: ProjectPins) -> str | None:
    """One that can be added to, if the pins are kept in such."""
    plain = {file.path for file in pins.files if file.format == "requirements"}
    holders = [wanted.file for wanted in sorted(pins.wanted, key=lambda w: w.name != "torch")]
    return holders[0] if holders and holders[0] in plain else None


def _respelled(mention: Mention, specifier: str, cuda: str | None) -> str:
    old = mention.spelled
    exact = specifier[2:] if re.fullmatch(r"==[\w.!+]+", specifier) else ""
    build = build_of(mention.wanted)
    if exact and build and "+" not in exact and mention.wanted.name in TORCH_FAMILY:
        # An old CUDA suffix would name a build that the new release does not have.
        suffix = cuda or ("cpu" if build == "cpu" else "")
        if suffix and "+" in mention.wanted.specifier and mention.syntax is not Syntax.CONDA:
            exact, specifier = (f"{text}+{cuda_tag(suffix)}" for text in (exact, specifier))
    if mention.syntax is Syntax.GENERATED or not old:
        return ""
    if mention.syntax is Syntax.POETRY:
        return old[0] + (exact if exact and re.match(r".(\^|~?[0-9])", old) else specifier) + old[0]
    head = _HEAD.match(old)
    is_named = head and (not mention.wanted.url or re.match(r"\s*@", old[head.end() :]))
    name = head[0] if head and is_named else mention.wanted.name
    if mention.syntax is Syntax.CONDA:
        return name + (f"={exact}" if exact and "==" not in old else specifier)
    marker = re.search(r"\s*;.*", old)
    return name + specifier + (marker[0] if marker else "")


def _move_setting(name: str, value: str, pins: ProjectPins, lines: _Lines) -> list[Edit]:
    if value == getattr(pins, name):
        return []
    hints = [hint for hint in pins.hints if hint.name == name]
    stuck = [
        hint
        for hint in hints
        if not (new := _setting_respelled(hint, value))
        or not lines.replace(hint.file, hint.line, hint.spelled, new)
    ]
    places = [hint.place for hint in stuck]
    if name == "python" and not can_meet(pins.requires_python, f"=={value}.*"):
        places.append(f"the project's Python range, {pins.requires_python}")
    if hints and not places:
        return []
    note = f"also change {', '.join(dict.fromkeys(places))}" if places else ""
    if name == "python":
        return [Edit(CONSTRAINTS, 0, "", f"# needs Python {value}", note)]
    return [_index_line(value, pins, note)]


def _index_line(cuda: str, pins: ProjectPins, note: str = "") -> Edit:
    option = f"--extra-index-url https://download.pytorch.org/whl/{cuda_tag(cuda)}"
    return Edit(_requirements_file(pins) or CONSTRAINTS, 0, "", option, note)


def _setting_respelled(hint: Hint, value: str) -> str:
    if hint.spelled.startswith("/"):
        return f"/{cuda_tag(value)}"
    if "cpu" in (value, hint.value):
        return ""
    new, count = re.subn(r"[0-9]+\.[0-9]+(\.[0-9]+)?(=\S+)?", value, hint.spelled, count=1)
    if hint.name == "cuda" and not value.startswith(("9.", "10.", "11.")):
        new = new.replace("cudatoolkit", "pytorch-cuda")  # cudatoolkit ends at 11.8.
    return new if count else ""
