"""Dockerfiles and cog.yaml: what an image starts from, and what it installs."""

import re
import shlex
from dataclasses import replace

from torchmatrix.project.pins.formats import requirements
from torchmatrix.project.pins.formats.conda import by_key, line_of, top_keys
from torchmatrix.project.pins.formats.install_commands import (
    index_setting,
    joined_lines,
    read_commands,
)
from torchmatrix.project.pins.model import Strength
from torchmatrix.project.pins.reader import LONGEST_LINE, Reader
from torchmatrix.versions import BUILD_TAG

_VARIABLE = re.compile(r"\$(?:\{(\w+)(?::?-([^}]*))?\}|(\w+))")
_RELEASE = r"([0-9]\.[0-9]+(?:\.[0-9]+)?)(?![0-9])"
_CUDA = re.compile(rf"cuda[-_]?([0-9]{{1,2}}\.[0-9])|(?<![a-z])({BUILD_TAG})(?![0-9a-z])")
_EXACT_PIN = re.compile(r"(?<![\w.$-])[A-Za-z][\w.-]*==[0-9]+\.[\w.+]*")
_PYTHON = re.compile(r"(?<![a-z])py(?:thon)?[-_]?3\.?([0-9]{1,2})(?![0-9])")


def read_dockerfile(reader: Reader) -> None:
    """Read a Dockerfile's base images, variables and install commands."""
    reader.note_format("dockerfile")
    reader.found.later_wins = True
    variables: dict[str, str] = {}
    stages: set[str] = set()
    for number, line in joined_lines(reader.text):
        word, rest = (*line.split(None, 1), "")[:2]
        rest = _expanded(rest, variables)
        if word.upper() in ("ARG", "ENV"):
            given = _assignments(rest)
            variables |= given
            for name, value in given.items():
                if name.startswith(("PIP_", "UV_")):
                    index_setting(reader, name.partition("_")[2], value, number)
        elif word.upper() == "FROM" and not re.search(r"\simport\s", line):
            image, *others = [each for each in rest.split() if not each.startswith("--")] or [""]
            if image.lower() not in stages:
                _read_base_image(replace(reader, by_pip=False), image, number)
            stages.update(name.lower() for name in others[-1:])
        elif word.upper() not in ("CMD", "ENTRYPOINT", "LABEL"):  # RUN, or a here-document's line.
            script = rest if word.upper() == "RUN" else f"{word} {rest}"
            if script.startswith('["'):
                script = " ".join(map(shlex.quote, re.findall(r'"([^"]*)"', script)))
            if python := re.search(
                r"\b(?:apt|apt-get|yum|dnf)\s[^&;]*\spython(3\.\d+)\s", f"{script} "
            ):
                reader.python(python[1], number, Strength.IMPLIED)
            _read_script(reader, script, number)


def read_cog(reader: Reader) -> None:
    """Read a cog.yaml."""
    reader.note_format("cog")
    reader.found.later_wins = True
    build = by_key(top_keys(reader)["build"])
    build = {key: node for key, node in build.items() if not node.is_empty}
    if python := build.get("python_version"):
        reader.python(python.text(), line_of(python), Strength.STATED, python.text())
    if cuda := build.get("cuda"):
        reader.cuda(cuda.text(), line_of(cuda), Strength.SYSTEM, cuda.text())
    if file := build.get("python_requirements"):
        requirements.include(reader, file.text(), line_of(file))
    for key in ("pre_install", "python_packages", "run"):
        for item in build[key].items() if key in build else ():
            if key == "python_packages":
                requirements.read_line(reader, item.text(), line_of(item))
                continue
            command = item if isinstance(item.raw.value, str) else item.mapping()["command"]
            for number, script in joined_lines(command.text()):
                is_a_block = getattr(command.raw, "style", None) in ("|", ">")
                _read_script(reader, script, line_of(command) + number - 1 + is_a_block)


def _read_script(reader: Reader, script: str, line: int) -> None:
    """A pin may be given to a variable, an alias or a tool that is not known as an installer."""
    found = reader.found
    mentions, unread = len(found.mentions), len(found.unread)
    read_commands(reader, script, line)
    seen = [it.spelled for it in found.mentions[mentions:]] + [*map(str, found.unread[unread:])]
    for pin in dict.fromkeys(_EXACT_PIN.findall(script[:100_000])):
        name = pin.partition("=")[0]
        is_noted = name.lower() in ("python", "pytorch-cuda") or name.startswith("cuda")
        is_noted = is_noted or any(name in names for names in found.left_out.values())
        if not (is_noted or any(pin in text for text in seen)):
            reader.cannot_read(line, pin, "this is not in a pip, uv pip or conda install command")


def _expanded(text: str, variables: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda use: variables.get(use[1] or use[3], use[2] or use[0]), text)


def _assignments(text: str) -> dict[str, str]:
    try:
        words = shlex.split(text[:LONGEST_LINE])
    except ValueError:
        return {}
    if words[1:] and "=" not in words[0]:
        return {words[0]: " ".join(words[1:])}
    return dict(word.split("=", 1) for word in words if "=" in word)


def _read_base_image(reader: Reader, image: str, line: int) -> None:
    folder, _, last = image.lower().partition("@")[0].rpartition("/")
    name, _, tag = last.partition(":")
    if "$" in image:
        reader.cannot_read(line, image, "this variable has no value in the file")
        return
    if name == "python" and re.match(_RELEASE, tag):
        reader.python(tag, line, Strength.STATED, f"{name}:{tag}")
        return
    if name in ("cuda", "cudagl") and re.match(r"[0-9]+\.[0-9]", tag):
        reader.cuda(tag, line, Strength.SYSTEM)
        return
    has_torch = "torch" in name + tag
    torch = re.search(rf"torch[-_]?{_RELEASE}", tag) or (
        "torch" in name and re.match(_RELEASE, tag)
    )
    if torch:
        _add_from_tag(reader, "torch", torch[1], line)
    elif has_torch or "nvcr.io" in folder:
        reason = "the tag does not say which torch the image holds; use the pip freeze of the image"
        reader.cannot_read(line, image, reason)
    if transformers := re.search(rf"transformers[-_]?{_RELEASE}", tag):
        _add_from_tag(reader, "transformers", transformers[1], line)
    if cuda := _CUDA.search(tag):
        reader.cuda(cuda[1] or cuda[2], line, Strength.IMPLIED if torch else Strength.SYSTEM)
    if python := _PYTHON.search(tag):
        reader.python(f"3.{python[1]}", line, Strength.STATED)


def _add_from_tag(reader: Reader, name: str, version: str, line: int) -> None:
    series = "" if version.count(".") == 2 else ".*"
    requirements.add_requirement(reader.generated(), f"{name}=={version}{series}", line)
