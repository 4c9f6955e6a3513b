"""A project's first matrix.yaml, from its pins and its tests."""

import configparser
import glob
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from torchmatrix.errors import InputError
from torchmatrix.families import CORE, MOVE_WITH_TORCH
from torchmatrix.files import read_text, read_toml
from torchmatrix.matrix.indexes import check_all_were_read
from torchmatrix.matrix.model import Kind, Pin, ProjectIndex, Source, Stack
from torchmatrix.matrix.project import INDEX_FLAGS
from torchmatrix.matrix.repinning import names_in, with_pin
from torchmatrix.nightly.application_stacks import next_step
from torchmatrix.project.pins import ProjectPins, read_project
from torchmatrix.project.pins.library import Library, is_a_package
from torchmatrix.releases.index_settings import without_login
from torchmatrix.results.gpus import GPU_TAG
from torchmatrix_probe.redaction import without_credentials

# What the user asked the stacks to run on, if anything.
Build = Literal["cpu", "gpu", None]

_TEST_FILES = ("test_*.py", "*_test.py")
_INI_FILES = {"pytest.ini": "pytest", "tox.ini": "pytest", "setup.cfg": "tool:pytest"}
_TEST_FOLDERS = ("tests", "test", "[!.]*/tests", "src/*/tests")
_PLAIN = re.compile(r"[A-Za-z0-9.][\w./=+-]*( [\w./=+-]+)*", re.ASCII)


def application_matrix(
    root: Path, pins: ProjectPins, *, follows_files: bool = True, build: Build = None
) -> str:
    """Return the text of an application's matrix.yaml.

    With `follows_files`, it names the requirements files and does not copy their pins.
    """
    stack = pins.stack("current")
    if build == "cpu" or (build == "gpu" and stack.cuda == "cpu"):
        stack = replace(stack, cuda="cpu" if build == "cpu" else None)
    if "torch" not in names_in(stack):
        stack = with_pin(stack, Pin("torch", "any", Kind.ANY))
    files = _requirements_files(pins) if follows_files and not stack.notes else []
    in_files = {wanted.name for wanted in pins.wanted if wanted.file in files}
    step_up = next_step(stack)
    common = [
        item
        for item in _items(stack)
        if item in _items(step_up) and item.name not in (*in_files, *CORE)
        if not MOVE_WITH_TORCH.fullmatch(item.name)
    ]
    given = [*common, *(item for item in _items(stack) if item.name in in_files)]
    stacks = [
        "  # What is written here overrules the project's files, so keep it in step with them.",
        "  # Add 'required: true' to be told of every known failure, and not only of surprises.",
        *_item(_fields(stack, given)),
        "  # The next step up. Write 'torch: latest' to follow every new release.",
        *_item(_fields(step_up, given)),
    ]
    tests = _tests(root)
    project = {
        "requirements": files,
        "packages": list(map(_as_a_package, common)),
        "setup": ["pip install --no-deps ."] if tests and is_a_package(root) else [],
        "tests": tests,
        "hashes": [file for file in _files_with_hashes(root, pins) if file not in files],
    }
    check_all_were_read(stack.indexes)
    # A requirements file that is named brings its own.
    indexes = () if {file.path for file in pins.files} <= {*files} else stack.indexes
    return _matrix("an application", pins, stacks, project, indexes)


def library_matrix(root: Path, library: Library, chosen: Sequence[Stack], build: Build) -> str:
    """Return the text of a library's matrix.yaml, with these stacks."""
    declared = library.pins.stack("")
    check_all_were_read(declared.indexes)
    stacks = ["  # 'as-of: today' takes what pip gives today, held back by the stack's own pins."]
    for stack in chosen:
        if not library.mentions_of("torchvision"):
            stack = replace(stack, pins=(*stack.pins, Pin("torchvision", "none", Kind.NONE)))
        fields = _fields(replace(stack, cuda="cpu" if build == "cpu" else None), ())
        # An old build has no kernels for a new GPU.
        tag = GPU_TAG if stack.name == chosen[-1].name else "gpu-optional"
        stacks += _item(fields | {"tags": [tag] if build == "gpu" else []})
    packages = []
    for item in _items(declared):
        is_in_every_stack = all(stack.pin(item.name) for stack in chosen)
        if item.name == "torch" or (is_in_every_stack and item.name in CORE):
            continue
        lines = library.mentions_of(item.name)
        if isinstance(item, Pin) and item.kind is not Kind.URL and any(it.marker for it in lines):
            packages += [replace(item, marker=it.marker).requirement(it.specifier) for it in lines]
        else:
            packages.append(_as_a_package(item))
    project = {
        "packages": list(dict.fromkeys(packages)),
        # With its dependencies, so that a new one is installed and a raised bound is noticed.
        "setup": ["pip install ."] if is_a_package(root) else [],
        "tests": _tests(root),
    }
    return _matrix("a library", library.pins, stacks, project, declared.indexes)


def _matrix(
    kind: str,
    pins: ProjectPins,
    stacks: Sequence[str],
    project: dict[str, Any],
    indexes: Sequence[ProjectIndex],
) -> str:
    origins = " ".join((", ".join(file.path for file in pins.files) or "no file of pins").split())
    lines = [f"# Written by 'torchmatrix init' for {kind}, from {origins}.", "stacks:", *stacks]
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


def _fields(stack: Stack, given: Sequence[Pin | Source]) -> dict[str, Any]:
    """A stack's keys, without the packages that the project's files give in the same way."""
    keyed = sorted(filter(_has_a_key, stack.pins), key=lambda pin: CORE.index(pin.name))
    keys = {pin.name: _as_a_value(pin) for pin in keyed}
    rest = [item for item in _items(stack) if item.name not in keys and item not in given]
    return {
        "name": stack.name,
        "python": stack.python,
        "cuda": stack.cuda,
        **keys,
        "packages": list(dict.fromkeys(map(_as_a_package, rest))),
        "as-of": stack.as_of,
    }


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


def _tests(root: Path) -> list[str]:
    settings = _pyproject(root)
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
    packages = _packages_with_tests(root, folders) if is_a_package(root) else []
    folders = [folder for folder in folders if not {*folder.parents} & {*packages}]
    return sorted({path.relative_to(root).as_posix() for path in (*folders, *files, *packages)})


def _packages_with_tests(root: Path, known: Sequence[Path]) -> list[Path]:
    """Those that keep tests among their modules, outside the folders that are known."""
    packages = [file.parent for top in (root, root / "src") for file in top.glob("*/__init__.py")]
    return [
        package
        for package in packages
        if any(
            not {*file.parents} & {*known} and _holds_a_test(file)
            for pattern in _TEST_FILES
            for file in package.rglob(pattern)
        )
    ]


def _testpaths_of_ini_files(root: Path) -> Iterator[str]:
    for name, section in _INI_FILES.items():
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(InputError, configparser.Error, ValueError):
            parser.read_string(read_text(root / name))
            yield from shlex.split(parser.get(section, "testpaths"))


def _holds_a_test(file: Path) -> bool:
    return file.is_file() and bool(re.search(rb"(?m)^\s*def test\w*\(", file.read_bytes()))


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
