"""pyproject.toml, as PEP 621, uv and Poetry write it, and Pipfile."""

import re
from dataclasses import replace
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchmatrix.families import TORCH_FAMILY
from torchmatrix.files import parse_toml
from torchmatrix.matrix.markers import PYTHONS, holds_on, marker_for, pythons_within
from torchmatrix.matrix.requirements import Role
from torchmatrix.project.pins.formats.index_tables import (
    Table,
    read_pdm_sources,
    read_pipenv_sources,
    read_poetry_sources,
    read_uv_indexes,
    tie_to_source,
    with_its_workspace,
)
from torchmatrix.project.pins.formats.range_syntax import from_poetry
from torchmatrix.project.pins.formats.requirements import add_requirement, include
from torchmatrix.project.pins.model import Strength, Syntax, Wanted
from torchmatrix.project.pins.reader import Reader, exact_pin


def document_of(reader: Reader, text: str | None = None) -> Table:
    """The file's TOML, or that of `text`, with its top keys in lower case."""
    document = parse_toml(reader.text if text is None else text, reader.file)
    return {key.lower(): value for key, value in document.items()}


def read_pyproject(reader: Reader) -> None:
    """Read a pyproject.toml, with uv's and Poetry's tables."""
    document = document_of(reader)
    project, tool = document.get("project", {}), document.get("tool", {})
    project = {key.lower(): value for key, value in project.items()}
    poetry, uv = tool.get("poetry", {}), tool.get("uv", {})
    reader.note_format("pyproject-poetry" if poetry else "pyproject-uv" if uv else "pyproject")
    uv = with_its_workspace(reader, uv)
    reader.found.own_names.add(canonicalize_name(project.get("name") or poetry.get("name", "")))
    if python := project.get("requires-python"):
        reader.python_range(str(SpecifierSet(python)), reader.line_of("requires-python"))
    groups = {**project.get("optional-dependencies", {}), **document.get("dependency-groups", {})}
    constraining = replace(reader, role=Role.CONSTRAINT)
    lists = [
        # First, as it wins over what the project asks for.
        (constraining, "override-dependencies", uv.get("override-dependencies", [])),
        (reader, "dependencies", project.get("dependencies", [])),
        *((reader.in_group(name), name, texts) for name, texts in groups.items()),
        (reader.in_group("dev"), "dev-dependencies", uv.get("dev-dependencies", [])),
        (constraining, "constraint-dependencies", uv.get("constraint-dependencies", [])),
    ]
    indexes = {**read_uv_indexes(reader, uv), **read_poetry_sources(reader, document)}
    read_pdm_sources(reader, tool.get("pdm", {}).get("source", []))
    for lister, key, texts in lists:
        _read_list(lister, key, texts, uv, indexes)
    # A workspace's member, or a dependency of one, may be the one that asks for these.
    for name, sources in uv.get("sources", {}).items():
        source, name = _source_on_linux(sources, ""), canonicalize_name(name)
        if "index" in source and name not in reader.found.ways and name not in TORCH_FAMILY:
            tie_to_source(
                reader, name, source["index"], indexes, reader.line_of(r"^\[tool\.uv\.sources")
            )
    _read_dynamic(reader, project, tool.get("setuptools", {}).get("dynamic", {}))
    if "dependencies" in document:
        line = reader.line_of(r"^\[dependencies")
        reader.cannot_read(line, "[dependencies]", "the packages of pixi are not read")
    if "workspace" in uv:
        reader.assume(0, "the workspace's members are not read; uv.lock holds their pins")
    for name in ("pixi", "flit"):
        if {"dependencies", "pypi-dependencies", "metadata"} & set(tool.get(name, {})):
            line = reader.line_of(rf"^\[tool\.{name}")
            reader.cannot_read(line, f"[tool.{name}]", "the packages of this tool are not read")
    _read_table(reader, "tool.poetry.dependencies", poetry.get("dependencies", {}), indexes)
    tables = {f"group.{name}.": group for name, group in poetry.get("group", {}).items()}
    tables["dev-"] = {"dependencies": poetry.get("dev-dependencies", {})}
    for key, group in tables.items():
        lister = reader.in_group(key.removeprefix("group.").strip(".-"))
        _read_table(
            lister, f"tool.poetry.{key}dependencies", group.get("dependencies", {}), indexes
        )


def read_pipfile(reader: Reader) -> None:
    """Read a Pipfile."""
    document = document_of(reader)
    reader.note_format("pipfile")
    indexes = read_pipenv_sources(reader, document.get("source", []))
    # A package that names no index comes from the first source, even if PyPI is another.
    reader.scope.names_pypi = False
    for key, python in document.get("requires", {}).items():
        reader.python(python, reader.line_of(re.escape(key)), Strength.STATED, python)
    _read_table(reader, "packages", document.get("packages", {}), indexes)
    _read_table(reader.in_group("dev"), "dev-packages", document.get("dev-packages", {}), indexes)


def read_uv_toml(reader: Reader) -> None:
    """Read the indexes in a uv.toml."""
    reader.note_format("uv-toml")
    read_uv_indexes(reader, document_of(reader))


def located(name: str, entry: Table) -> str | None:
    """A table with `git`, `url` or `path`, as pip would write it."""
    if git := entry.get("git"):
        ref = next((entry[key] for key in ("rev", "ref", "tag", "branch") if key in entry), "")
        place = "git+" + git.removeprefix("git+") + (f"@{ref}" if ref else "")
    else:
        place = entry.get("url") or entry.get("file") or entry.get("path")
        if place and "://" not in place and not place.startswith((".", "/")):
            place = f"./{place}"
    folder = f"#subdirectory={entry['subdirectory']}" if entry.get("subdirectory") else ""
    return f"{name} @ {place}{folder}" if place else None


def with_marker(requirement: str, marker: str) -> str:
    """A requirement with its marker, if it has one."""
    return f"{requirement} ; {marker}" if marker else requirement


def both(*markers: str) -> str:
    """A marker that holds where all of these do."""
    given = list(filter(None, markers))
    return " and ".join(f"({marker})" for marker in given) if given[1:] else "".join(given)


def python_marker(versions: str) -> str:
    """The marker for Poetry's `python = "<3.8"`."""
    pythons = {p for part in re.split(r"\|+", versions) for p in pythons_within(from_poetry(part))}
    if len(pythons) == len(PYTHONS):
        return ""
    return marker_for([p for p in PYTHONS if p in pythons]) or 'python_version < "3.7"'


def _read_list(reader: Reader, key: str, texts: list[Any], uv: Table, indexes: Table) -> None:
    if not isinstance(texts, list):
        raise TypeError(f"'{key}' is not a list")
    line = reader.line_of(rf"^\s*\"?{re.escape(key)}\"?\s*=") if texts else 0
    sources = {canonicalize_name(name): each for name, each in uv.get("sources", {}).items()}
    for text in texts:
        if isinstance(text, dict) and "include-group" in text:
            continue  # That group is read in its own right.
        start = re.escape(text.strip().partition(";")[0].strip())
        line = reader.line_of(rf"[\"']\s*{start}\s*[\"';]", line)
        name = canonicalize_name(re.split(r"[^\w.-]", text.strip())[0])
        source = _source_on_linux(sources.get(name, []), reader.group)
        if source.get("workspace"):
            reader.leave_out(name, "left out, as they are in the project's own workspace")
            continue
        marker = text.partition(";")[2].strip()
        place = located(name, source)
        add_requirement(reader, with_marker(place, marker) if place else text.strip(), line)
        if "index" in source:
            tie_to_source(reader, name, source["index"], indexes, line)


def _source_on_linux(sources: Table | list[Table], group: str) -> Table:
    for source in sources if isinstance(sources, list) else [sources]:
        is_ours = source.get("extra", source.get("group", group)) == group
        if is_ours and holds_on(source.get("marker", ""), PYTHONS):
            return source
    return {}


def _read_dynamic(reader: Reader, project: Table, dynamic: Table) -> None:
    files = dynamic.get("dependencies", {}).get("file", [])
    for file in [files] if isinstance(files, str) else files:
        include(reader, file, reader.line_of(re.escape(file)))
    if "dependencies" in project.get("dynamic", []) and not files:
        reader.assume(reader.line_of(r"^dynamic"), "the dependencies are given somewhere else")


def _read_table(reader: Reader, title: str, table: Table, indexes: Table) -> None:
    """Poetry's and pipenv's `name = "version"` and `name = {...}`."""
    start = reader.line_of(rf"^\[{re.escape(title)}\]")
    for name, value in table.items():
        line = reader.line_of(rf"^\s*(\[[\w.]*\.)?[\"']?{re.escape(name)}[\"']?\s*[=\]]", start)
        for entry in value if isinstance(value, list) else [value]:
            entry = entry if isinstance(entry, dict) else {"version": entry}
            try:
                _read_entry(reader, name, entry, line, indexes)
            except (ValueError, TypeError):
                reader.cannot_read(line, reader.lines[line - 1], "not a version or a range")


def _read_entry(reader: Reader, name: str, entry: Table, line: int, indexes: Table) -> None:
    version = entry.get("version", "*")
    specifier = from_poetry(version)
    if "|" in version:
        reader.assume(line, f"of the alternatives for {name}, the last is assumed")
    if name.lower() == "python":
        if re.fullmatch(r"==3\.[0-9]+(\.[0-9]+|\.\*)?", specifier):
            reader.python(specifier[2:], line, Strength.STATED, version)
        else:
            reader.python_range(specifier, line)
        return
    platform = f'sys_platform == "{entry["platform"]}"' if "platform" in entry else ""
    marker = both(entry.get("markers", ""), platform, python_marker(entry.get("python", "*")))
    applies = holds_on(marker, PYTHONS)
    reader = reader.in_group("extras") if entry.get("optional") else reader
    if place := located(name, entry):
        add_requirement(reader, with_marker(place, marker), line)
        return
    if applies and (source := entry.get("source") or entry.get("index")):
        tie_to_source(reader, name, source, indexes, line)
    exact = exact_pin(name, specifier[2:]) if specifier.startswith("==") else None
    wanted = replace(
        exact or Wanted(name, specifier), extras=tuple(entry.get("extras", ())), marker=marker
    )
    written = (
        reader.line_of(rf"([\"']){re.escape(version)}\1", line) if "version" in entry else line
    )
    quote = "'" if f"'{version}'" in reader.lines[written - 1] else '"'
    replace(reader, syntax=Syntax.POETRY).add(wanted, written, quote + version + quote)
