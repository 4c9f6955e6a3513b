"""pytest for an environment that has none, in a folder beside it."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from importlib.util import cache_from_source
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchmatrix.errors import Conflict, TorchmatrixError, Unfinished
from torchmatrix.files import digest
from torchmatrix.install.environments.wheel_seals import install_unchanged
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools.uv import requirements_file
from torchmatrix_probe.runner.contents import Contents

# The environment's own copies of these are the ones that pytest will import.
_PYTESTS_NEEDS = (
    *("attrs", "exceptiongroup", "importlib-metadata", "iniconfig", "packaging", "pluggy"),
    *("py", "pygments", "pyparsing", "toml", "tomli", "typing-extensions", "zipp"),
)


@contextmanager
def pytest_folder(contents: Contents, tools: Toolbox) -> Iterator[str]:
    """Hold a folder with a pytest that fits the environment. Empty if it has its own."""
    if "pytest" in contents.packages:
        yield ""
        return
    held = [
        f"{n}=={v.partition('+')[0]}" for n, v in contents.packages.items() if n in _PYTESTS_NEEDS
    ]
    python = contents.python.rpartition(".")[0]
    entry = tools.cache.entry("tools", f"pytest-py{python}-{digest(held)[:8]}")
    with entry.held():
        yield str(entry.fill(lambda folder: _provide(folder, held, contents, tools)))


def _provide(folder: Path, held: list[str], contents: Contents, tools: Toolbox) -> None:
    python = contents.python.rpartition(".")[0] + ".99"
    arguments = [
        "pip",
        "install",
        f"--target={folder}",
        f"--python={sys.executable}",
        f"--python-version={python}",
        "pytest>=6.1",
    ]

    def install() -> None:
        try:
            with requirements_file(held) as constraints:
                tools.uv.check(*arguments, "--only-binary=:all:", f"--constraints={constraints}")
        except Conflict:  # A vendor's version, which no index has.
            tools.uv.check(*arguments)

    try:
        install_unchanged(install, folder, tools)
    except TorchmatrixError as error:
        if not _lend(folder, "pytest", contents):
            raise Unfinished(
                f"this environment has no pytest, and none for Python {contents.python} could be "
                "fetched; run once where an index can be reached, with the same cache",
                error.detail,
            ) from None


def _lend(folder: Path, name: str, contents: Contents) -> bool:
    """With no index to ask, copy the driver's own, which is pure Python, if it fits."""
    try:
        distribution = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return canonicalize_name(name) in contents.packages
    if contents.python not in SpecifierSet(distribution.metadata["Requires-Python"] or ""):
        return False
    for file in distribution.files or ():
        if ".." not in file.parts and file.suffix not in (".pyc", ".so"):
            _copy(Path(str(file.locate())), folder / file)
    target = {"python_version": contents.python.rpartition(".")[0], "extra": ""}
    target["python_full_version"] = contents.python
    needs = map(Requirement, distribution.requires or ())
    return all(
        _lend(folder, n.name, contents) for n in needs if not n.marker or n.marker.evaluate(target)
    )


def _copy(source: Path, target: Path) -> None:
    """With its bytecode, which an existing interpreter is not allowed to write."""
    pairs = [(source, target)]
    if source.suffix == ".py":
        pairs.append((Path(cache_from_source(str(source))), Path(cache_from_source(str(target)))))
    for old, new in pairs:
        if old.exists():
            new.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(old, new)
