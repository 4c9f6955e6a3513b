"""setup.cfg."""

import configparser
import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from torchmatrix.errors import InputError
from torchmatrix.matrix.requirements import logical_lines
from torchmatrix.project.pins.formats.requirements import add_requirement, include
from torchmatrix.project.pins.reader import Reader


def read_setup_cfg(reader: Reader) -> None:
    """Read a setup.cfg."""
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(reader.text)
    except configparser.Error as error:
        at = re.search(r"line:? +(\d+)", str(error))
        raise InputError(f"{reader.file}:{at[1] if at else 1}: not valid INI") from None
    reader.note_format("setup-cfg")
    sections = {name.lower(): dict(parser[name]) for name in parser.sections()}
    reader.found.own_names.add(canonicalize_name(sections.get("metadata", {}).get("name", "")))
    options = {key.replace("-", "_"): text for key, text in sections.get("options", {}).items()}
    if "python_requires" in options:
        add_python_requires(reader, options["python_requires"], reader.line_of("^python.requires"))
    lists = [(reader, "install.requires", options.get("install_requires", ""))]
    for name, text in sections.get("options.extras_require", {}).items():
        lists.append((reader.in_group(name), re.escape(name), text))
    for lister, key, text in lists:
        line = reader.line_of(rf"^{key}\s*[=:]")
        if text.startswith("file:"):
            for file in text.removeprefix("file:").split(","):
                include(lister, file.strip(), line)
            continue
        # On one line, setuptools separates requirements by semicolons.
        is_one_line = "\n" not in text and not re.search("[\"']", text)
        for _, requirement in logical_lines(text.replace(";", "\n") if is_one_line else text):
            line = reader.line_of(rf"(^|[\s=;]){re.escape(requirement)}\s*($|;)", line)
            add_requirement(lister, requirement, line)


def add_python_requires(reader: Reader, text: str, line: int) -> None:
    """Add the range of Pythons that `python_requires` gives."""
    try:
        reader.python_range(
            str(SpecifierSet(re.sub(r"([<>]=?[\d.]+)\.\*", r"\1", text.strip("\"'")))), line
        )
    except InvalidSpecifier:
        reader.cannot_read(line, text, "not a range of Python versions")
