"""A project's first matrix.yaml, from its pins and its tests."""

import configparser
import glob
import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchmatrix.errors import InputError
from torchmatrix.families import CORE, MOVE_WITH_TORCH
from torchmatrix.files import read_text, read_toml
from torchmatrix.matrix.indexes import check_all_were_read
from torchmatrix.matrix.model import Kind, Pin, ProjectIndex, Source, Stack
from torchmatrix.matrix.project import INDEX_FLAGS
from torchmatrix.project.pins import ProjectPins, read_project
from torchmatrix.releases.index_settings import without_login
from torchmatrix_probe.redaction import without_credentials

_TEST_FILES = ("test_*.py", "*_test.py")
_INI_FILES = {"pytest.ini": "pytest", "tox.ini": "pytest", "setup.cfg": "tool:pytest"}
_TEST_FOLDERS = ("tests", "test", "[!.]*/tests", "src/*/tests")
_PLAIN = re.compile(r"[A-Za-z0-9.][\w./=+-]*( [\w./=+-]+)*", re.ASCII)


def first_matrix(root: Path, pins: ProjectPins, follows_files: bool) -> str:
    """Return the text of matrix.yaml.

    With `follows_files`, it names the requirements files and does not copy their pins.
    """
    stack = pins.stack("current")
    check_all_were_read(stack.indexes)
    files = _requirements_files(pins) if follows_files and not stack.notes else []
    in_files = {wanted.name for wanted in pins.wanted if wanted.file in files}
    origins = ", ".join(file.path for file in pins.files) or "no file of pins"
    lines = [
        f"# Written by 'torchmatrix init' from {' '.join(origins.split())}.",
        "stacks:",
        "  # What is written here overrules the project's files, so keep it in step with them.",
        "  # Add 'required: true' to be told of every known failure, and not only of surprises.",
        *_item(_current(stack, in_files)),
        "  # New releases join this one by themselves.",
        *_item(_newest(stack, in_files)),
    ]
    settings = _pyproject(root)
    tests = _tests(root, settings)
    project = {"requirements": files, "setup": tests and _setup(root, settings), "tests": tests}
    project["hashes"] = [file for file in _files_with_hashes(root, pins) if file not in files]
    # A requirements file that is named brings its own.
    indexes = () if {file.path for file in pins.files} <= {*files} else stack.indexes
    if any(project.values()) or indexes:
        lines += ["", "project:", *(f"  {line}" for line in _mapping(project))]
    if indexes:
        lines += ["  indexes:", *(f"  {line}" for each in indexes for line in _item(_index(each)))]
    return without_credentials("\n".join(lines) + "\n")


def _index(index: ProjectIndex) -> dict[str, Any]:
    return {
        "url": without_login(index.location) if "://" in index.location else index.text,
        "name": index.name or None,
        "packages": index.packages,
        **{flag: "true" for flag in INDEX_FLAGS if getattr(index, f"is_{flag}")},
        "ignore-error-codes": list(map(str, index.ignored_codes)),
    }


def _files_with_hashes(root: Path, pins: ProjectPins) -> list[str]:
    locks = [file.path for file in pins.files if file.format.endswith("lock") and pins.hashes]
    return [path for path in locks if {*read_project(root / path).hashes} & {*pins.hashes}]


def _requirements_files(pins: ProjectPins) -> list[str]:
    used = {wanted.file for wanted in pins.wanted}
    return [file.path for file in pins.files if file.format == "requirements" and file.path in used]


def _current(stack: Stack, in_files: set[str]) -> dict[str, Any]:
    keys = {pin.name: _as_a_value(pin) for pin in stack.pins if _has_a_key(pin)}
    rest = [item for item in _items(stack) if item.name not in (*keys, *in_files)]
    has_torch = any(item.name == "torch" for item in _items(stack))
    return {
        "name": "current",
        "python": stack.python,
        "cuda": stack.cuda,
        **({} if has_torch else {"torch": "any"}),
        **keys,
        "packages": list(map(_as_a_package, rest)),
    }


def _newest(stack: Stack, in_files: set[str]) -> dict[str, Any]:
    """Old pins of other packages would hold the newest torch back, so they are let go."""
    # conda-forge's detectron2 decides which torch it can have.
    keys = {"torch": "any", "detectron2": "latest"} if stack.pin("detectron2") else {}
    keys = keys or {"torch": "latest"}
    keys |= {"transformers": "latest"} if stack.pin("transformers") else {}
    packages = []
    for item in _items(stack):
        is_torchs = MOVE_WITH_TORCH.fullmatch(item.name) and item.name != "torchaudio"
        if item.name in keys or is_torchs:
            continue
        is_held = isinstance(item, Pin) and item.kind not in (Kind.ANY, Kind.URL)
        if isinstance(item, Pin) and is_held:
            packages.append(replace(item, marker="").requirement(""))
        elif item.name not in in_files:
            packages.append(_as_a_package(item))
    cuda = "cpu" if stack.cuda == "cpu" else None
    return {"name": "newest", "cuda": cuda, **keys, "packages": list(dict.fromkeys(packages))}


def _items(stack: Stack) -> list[Pin | Source]:
    return [*stack.pins, *stack.sources]


def _has_a_key(pin: Pin) -> bool:
    return pin.name in CORE and not (pin.extras or pin.marker or pin.kind is Kind.URL)


def _as_a_value(pin: Pin) -> str:
    """To a matrix, `2.1` is the newest 2.1.x."""
    is_short = pin.kind is Kind.EXACT and pin.text.count(".") < 2
    return pin.specifier if is_short or pin.kind is Kind.RANGE else pin.text


def _as_a_package(item: Pin | Source) -> str:
    """A location as it was typed, so that no variable's value is written down."""
    if isinstance(item, Pin):
        return item.requirement(f" @ {item.text}" if item.kind is Kind.URL else None)
    extras = f"[{','.join(item.extras)}]" if item.extras else ""
    return f"{item.name}{extras} @ {item.text}" + (f" ; {item.marker}" if item.marker else "")


def _pyproject(root: Path) -> dict[str, Any]:
    try:
        return read_toml(root / "pyproject.toml")
    except InputError:  # There is none, or reading the pins has told of it.
        return {}


def _setting(settings: Any, *keys: str) -> list[str]:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    found = settings.split() if isinstance(settings, str) else settings
    return [each for each in found if isinstance(each, str)] if isinstance(found, list) else []


def _tests(root: Path, settings: dict[str, Any]) -> list[str]:
    stated = _setting(settings, "tool", "pytest", "ini_options", "testpaths")
    stated += _setting(settings, "tool", "pytest", "testpaths")
    stated += _testpaths_of_ini_files(root)
    found = [sorted(glob.glob(path, root_dir=root, recursive=True)) for path in stated]
    if any(found):
        return list(dict.fromkeys(path for paths in found for path in paths))
    folders = [folder for pattern in _TEST_FOLDERS for folder in root.glob(pattern)]
    folders = [f for f in folders if any(any(f.rglob(pattern)) for pattern in _TEST_FILES)]
    # A script called test_net.py evaluates a model, and holds no test.
    files = [file for pattern in _TEST_FILES for file in root.glob(pattern) if _holds_a_test(file)]
    return sorted({path.relative_to(root).as_posix() for path in (*folders, *files)})


def _testpaths_of_ini_files(root: Path) -> Iterator[str]:
    for name, section in _INI_FILES.items():
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(InputError, configparser.Error, ValueError):
            parser.read_string(read_text(root / name))
            yield from shlex.split(parser.get(section, "testpaths"))


def _holds_a_test(file: Path) -> bool:
    return file.is_file() and bool(re.search(rb"(?m)^\s*def test\w*\(", file.read_bytes()))


def _setup(root: Path, settings: dict[str, Any]) -> list[str]:
    if not ((root / "setup.py").exists() or {"project", "build-system"} & set(settings)):
        return []
    # Nothing is built in isolation here, and the stack has chosen the torch.
    needs = _setting(settings, "build-system", "requires")
    needs = [need for need in needs if not re.match(r"torch(?![\w-])", need)]
    tools = [f"pip install {shlex.join(needs)}"] if needs else []
    return [*tools, "pip install --no-deps ."]


def _item(fields: dict[str, Any]) -> Iterator[str]:
    for number, line in enumerate(_mapping(fields)):
        yield f"  {' ' if number else '-'} {line}"


def _mapping(fields: dict[str, Any]) -> Iterator[str]:
    for key, value in fields.items():
        if isinstance(value, str):
            yield f"{key}: {_scalar(value)}"
        elif value:
            yield f"{key}:"
            yield from (f"  - {_scalar(each)}" for each in value)


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and text.lower() != "null":
        return text
    # YAML does not join the two halves that JSON escapes an emoji as.
    return json.dumps(text, ensure_ascii=not text.isprintable())
