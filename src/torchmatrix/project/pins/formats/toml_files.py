"""pyproject.toml, as PEP 621, uv and Poetry write it, and Pipfile."""

import re
from dataclasses import replace
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchmatrix.families import TORCH_FAMILY
from torchmatrix.matrix.markers import PYTHONS, holds_on
from torchmatrix.matrix.requirements import Role
from torchmatrix.project.pins.formats import pixi
from torchmatrix.project.pins.formats.index_tables import (
    Table,
    read_pdm_sources,
    read_pipenv_sources,
    read_poetry_sources,
    read_uv_indexes,
    tie_to_source,
    with_its_workspace,
)
from torchmatrix.project.pins.formats.package_tables import (
    document_of,
    located,
    read_table,
    with_marker,
)
from torchmatrix.project.pins.formats.requirements import add_requirement, include
from torchmatrix.project.pins.model import Strength
from torchmatrix.project.pins.reader import Reader


def read_pyproject(reader: Reader) -> None:
    """Read a pyproject.toml, with the tables of uv, Poetry, PDM and pixi."""
    document = document_of(reader)
    project, tool = document.get("project", {}), document.get("tool", {})
    project = {key.lower(): value for key, value in project.items()}
    is_pixis = "channels" in project or {"dependencies", "pypi-dependencies"} & document.keys()
    if is_pixis:  # pixi.toml used to call its first table [project].
        reader.note_format("pixi")
        pixi.read_manifest(reader, document, "")
        if "dependencies" not in project:
            return
    poetry, uv = tool.get("poetry", {}), tool.get("uv", {})
    reader.note_format("pyproject-poetry" if poetry else "pyproject-uv" if uv else "pyproject")
    uv = with_its_workspace(reader, uv)
    reader.found.own_names.add(canonicalize_name(project.get("name") or poetry.get("name", "")))
    if python := project.get("requires-python"):
        reader.python_range(str(SpecifierSet(python)), reader.line_of("requires-python"))
    groups = [
        *project.get("optional-dependencies", {}).items(),
        *document.get("dependency-groups", {}).items(),
    ]
    constraining = replace(reader, role=Role.CONSTRAINT)
    lists = [
        # First, as it wins over what the project asks for.
        (constraining, "override-dependencies", uv.get("override-dependencies", [])),
        (reader, "dependencies", project.get("dependencies", [])),
        *((reader.in_group(name), name, texts) for name, texts in groups),
        (reader.in_group("dev"), "dev-dependencies", uv.get("dev-dependencies", [])),
        (constraining, "constraint-dependencies", uv.get("constraint-dependencies", [])),
    ]
    indexes = {**read_uv_indexes(reader, uv), **read_poetry_sources(reader, document)}
    read_pdm_sources(reader, tool.get("pdm", {}).get("source", []))
    if "pixi" in tool:
        pixi.read_manifest(reader, tool["pixi"], "tool.pixi.")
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
    if "workspace" in uv:
        reader.assume(0, "the workspace's members are not read; uv.lock holds their pins")
    if "metadata" in tool.get("flit", {}):
        line = reader.line_of(r"^\[tool\.flit")
        reader.cannot_read(line, "[tool.flit]", "the packages of this tool are not read")
    if isinstance(default_groups := uv.get("default-groups"), list):
        reader.found.chosen_groups.update(set(default_groups) - {"dev"})
    read_table(reader, "tool.poetry.dependencies", poetry.get("dependencies", {}), indexes)
    tables = {f"group.{name}.": group for name, group in poetry.get("group", {}).items()}
    tables["dev-"] = {"dependencies": poetry.get("dev-dependencies", {})}
    for key, group in tables.items():
        lister = reader.in_group(key.removeprefix("group.").strip(".-"))
        read_table(lister, f"tool.poetry.{key}dependencies", group.get("dependencies", {}), indexes)


def read_pipfile(reader: Reader) -> None:
    """Read a Pipfile."""
    document = document_of(reader)
    reader.note_format("pipfile")
    indexes = read_pipenv_sources(reader, document.get("source", []))
    # A package that names no index comes from the first source, even if PyPI is another.
    reader.scope.names_pypi = False
    for key, python in document.get("requires", {}).items():
        reader.python(python, reader.line_of(re.escape(key)), Strength.STATED, python)
    read_table(reader, "packages", document.get("packages", {}), indexes)
    read_table(reader.in_group("dev"), "dev-packages", document.get("dev-packages", {}), indexes)


def read_uv_toml(reader: Reader) -> None:
    """Read the indexes in a uv.toml."""
    reader.note_format("uv-toml")
    read_uv_indexes(reader, document_of(reader))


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
    required = dynamic.get("dependencies", {})
    extras = dynamic.get("optional-dependencies", {}).items()
    for lister, entry in [(reader, required), *((reader.in_group(n), it) for n, it in extras)]:
        files = entry.get("file", [])
        for file in [files] if isinstance(files, str) else files:
            include(lister, file, reader.line_of(re.escape(file)))
    if "dependencies" in project.get("dynamic", []) and not required.get("file"):
        reader.assume(reader.line_of(r"^dynamic"), "the dependencies are given somewhere else")
