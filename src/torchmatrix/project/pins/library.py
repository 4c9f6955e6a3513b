"""What a package declares to its users and what its tests need, without its developers' locks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchmatrix.errors import InputError
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.files import read_toml
from torchmatrix.matrix.markers import can_hold
from torchmatrix.matrix.requirements import Role
from torchmatrix.project.pins import candidate_files
from torchmatrix.project.pins.loading import read_files, read_manifests
from torchmatrix.project.pins.merging import merge
from torchmatrix.project.pins.model import FilePins, Mention, Wanted
from torchmatrix.project.pins.project_pins import ProjectPins
from torchmatrix.project.pins.reader import listed
from torchmatrix.versions import can_meet, joined

_FOR_DEVELOPERS = "dev|develop|development"
# The second is used only where there is none of the first, as it mostly holds other tools.
_FOR_TESTS = ("tests?|testing", _FOR_DEVELOPERS)
# They lint, document or release the code. Their needs would hold back or break an old stack.
_OTHER_TOOLS = re.compile(
    r"(flake8|mkdocs\w*|mypy|pylint|sphinx\w*|tox|types)(-.+)?|autoflake|autopep8|bandit|black"
    r"|build|bump2?version|codecov|codespell|coveralls|furo|ipdb|isort|myst-parser|nox|pre-commit"
    r"|pycodestyle|pydocstyle|pyflakes|pyright|pyroma|ruff|twine|yapf"
)
_FILE = r"_?(requirements?[-_./])?_?({})([-_./]requirements?)?\.(txt|in)"
# A build takes the versions that it needs, which a pin would forbid.
_BUILD_TOOLS = ("pip", "setuptools", "wheel")


@dataclass(frozen=True)
class Library:
    """A package's dependencies, together with those of its tests."""

    pins: ProjectPins
    # What every user gets. The rest is for the tests, and keeps only its upper bounds.
    needed: frozenset[str]
    # The extras, groups and files that the tests' packages came from.
    for_tests: Sequence[str]
    # Sentences about what was declared and is not installed.
    left_out: Sequence[str]

    def mentions_of(self, name: str) -> list[Wanted]:
        """Each line that asks for a package."""
        return [each.wanted for each in self.pins.mentions if each.wanted.name == name]

    def range_of(self, name: str, python: str) -> str | None:
        """The range of a package on one Python, or None if it is not asked for there."""
        holding = [each for each in self.mentions_of(name) if can_hold(each.marker, python)]
        together = ""
        for each in holding:
            if can_meet(together, each.specifier):
                together = joined(together, each.specifier)
        return together if holding else None


def read_library(root: Path) -> Library:
    """Read a folder's package metadata, and the packages that its tests need."""
    root = root.resolve()
    files = [*candidate_files.candidates(root), *sorted(root.glob("test*/requirements.txt"))]
    declaring = read_manifests(root)
    if not _required(declaring) or any(found.unread for found in declaring):
        declaring += _given_elsewhere(declaring, files, root)
    testing: list[FilePins] = []
    for words in _FOR_TESTS:
        groups = {m.group for m in _mentions(declaring) if re.fullmatch(words, m.group, re.I)}
        groups |= {name for name in _included_groups(root) if re.fullmatch(words, name, re.I)}
        testing = read_files([file for file in files if _is_named(file, words, root)], root, [])
        if groups or testing:
            break
    sources = [*sorted(groups), *(found.files[0].path for found in testing)]
    groups |= {extra for found in testing for extra in found.own_extras}
    groups = _with_what_they_include(groups, declaring, root)

    needed = _required(declaring)
    if not any(each.wanted.name == "torch" for each in needed):  # It is one backend of several.
        optional = [m for m in _mentions(declaring) if m.wanted.name == "torch" and m.group]
        extras = sorted(optional, key=lambda m: bool(m.wanted.version))[:1]
        needed += [each for each in extras if not each.wanted.version]

    tools: list[str] = []

    def kept(found: FilePins, is_for_tests: bool) -> Iterator[Mention]:
        for each in found.mentions:
            name, is_wanted = each.wanted.name, is_for_tests or each.group in groups
            if each in needed and not is_for_tests:
                yield replace(each, role=Role.REQUIRED, group="")
            elif is_wanted and words == _FOR_DEVELOPERS and _OTHER_TOOLS.fullmatch(name):
                tools.append(name)
            elif is_wanted and each.role is not Role.CONSTRAINT:
                yield from _for_any_stack(each)

    every = [
        replace(found, mentions=list(kept(found, is_for_tests)), hints=[], hashes=[])
        for is_for_tests, some in ((False, declaring), (True, testing))
        for found in some
    ]
    left_out = [
        f"{found.files[0].path}: {why}: {listed(names)}"
        for found in every
        for why, names in found.left_out.items()
    ]
    left_out += [f"the tests need none of these tools: {listed(tools)}"] if tools else []
    return Library(merge(every), frozenset(m.wanted.name for m in needed), sources, left_out)


def is_a_package(root: Path) -> bool:
    """Whether the folder is meant to be installed with pip."""
    with suppress(InputError, AttributeError):
        settings = read_toml(root / "pyproject.toml")
        tool = settings.get("tool", {})
        if False in (tool.get("uv", {}).get("package"), tool.get("poetry", {}).get("package-mode")):
            return False
        # `uv init` leaves the build system out of an application.
        if "build-system" in settings or ("project" in settings and not any(root.glob("*uv.lock"))):
            return True
    return (root / "setup.py").exists()


def _is_named(file: Path, words: str, root: Path) -> bool:
    return bool(re.fullmatch(_FILE.format(words), file.relative_to(root).as_posix(), re.I))


def _mentions(every: Sequence[FilePins]) -> list[Mention]:
    return [mention for found in every for mention in found.mentions]


def _required(every: Sequence[FilePins]) -> list[Mention]:
    return [mention for mention in _mentions(every) if mention.role is Role.REQUIRED]


def _given_elsewhere(
    declaring: Sequence[FilePins], files: Sequence[Path], root: Path
) -> list[FilePins]:
    """Dependencies that are computed when the package is built come from a requirements file."""
    if any(each.wanted.name == "torch" for each in _required(declaring)):
        return []
    plain = [f for f in files if f.suffix in (".txt", ".in") and "test" not in f.name.lower()]
    for file in plain:
        found = read_files([file], root, [])
        if any(each.wanted.name == "torch" for each in _required(found)):
            return found
    return []


def _included_groups(root: Path) -> dict[str, set[str]]:
    """For each dependency group, those that it names with `include-group`."""
    with suppress(InputError, AttributeError, KeyError, TypeError):
        groups = read_toml(root / "pyproject.toml").get("dependency-groups", {})
        return {
            name: {each["include-group"] for each in entries if isinstance(each, dict)}
            for name, entries in groups.items()
        }
    return {}


def _with_what_they_include(groups: set[str], every: Sequence[FilePins], root: Path) -> set[str]:
    """An extra includes others by naming the package itself, as `mine[vision]`."""
    included = _included_groups(root)
    own = {name for found in every for name in found.own_names}
    for each in (each for each in _mentions(every) if each.wanted.name in own):
        included.setdefault(each.group, set()).update(each.wanted.extras)
    while more := {other for group in groups for other in included.get(group, ())} - groups:
        groups = groups | more
    return groups - {""}


def _for_any_stack(mention: Mention) -> Iterator[Mention]:
    """A test's package, free to be as old or as new as the stack's torch and Python need."""
    wanted = mention.wanted
    if wanted.name in _BUILD_TOOLS:
        return
    if wanted.name in TORCH_FAMILY:
        wanted, mention = replace(wanted, specifier="", url=""), replace(mention, location=None)
    wanted = replace(wanted, specifier=_ceiling(wanted.specifier), version=None)
    yield replace(mention, wanted=wanted, role=Role.REQUIRED, group="")


def _ceiling(specifier: str) -> str:
    """A range without its lower bound: `<2` for `~=1.2`.

    `==1.2` is what the developers have on their one Python, and says nothing of later releases.
    """
    parts = []
    for each in SpecifierSet(specifier):
        if each.operator in ("<", "<=", "!="):
            parts.append(str(each))
        elif each.operator == "~=" or (each.operator == "==" and "*" in each.version):
            numbers = Version(each.version.removesuffix(".*")).release
            *first, last = numbers[:-1] if each.operator == "~=" else numbers
            parts.append("<" + ".".join(map(str, (*first, last + 1))))
    return ",".join(sorted(parts))
