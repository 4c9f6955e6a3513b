"""What a build with no isolation needs in its environment."""

from collections.abc import Mapping
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchmatrix.errors import Conflict, InputError
from torchmatrix.families import BUILT_WITH_TORCH
from torchmatrix.files import read_toml
from torchmatrix.install.cache.copying import break_hard_links
from torchmatrix.install.environments.wheel_seals import install_unchanged
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools.uv import cutoff_options, requirements_file

# A build asks for these by version, and must get the stack's own.
_THE_STACKS = (*BUILT_WITH_TORCH, "numpy")


def add_build_tools(
    source: Path, prefix: Path, as_of: str | None, installed: Mapping[str, str], tools: Toolbox
) -> None:
    """Install what building `source` needs into the environment at `prefix`.

    Those of the stack's time where they will do, else the oldest that the source takes.
    """
    file = source / "pyproject.toml"
    build_system = read_toml(file).get("build-system", {}) if file.exists() else {}
    # pip learned to install a pyproject.toml as editable in 21.3.
    declared = [*build_system.get("requires", []), *(["pip>=21.3"] if build_system else [])]
    usual = [name for name in ("pip", "setuptools", "wheel", "ninja") if name not in installed]
    if "pip" in usual and Version(installed.get("setuptools", "64")).major < 64:
        usual[0] = "pip<25.3"  # Later ones cannot make an editable install with that setuptools.
    theirs = [name for name in _THE_STACKS if name in installed or name == "detectron2"]

    def install() -> None:
        command = ["pip", "install", f"--python={prefix}", f"--excludes={excluded}"]
        for text in (*usual, *(text for text in declared if _name(text, file) not in theirs)):
            try:
                tools.uv.check(*command, text, *cutoff_options(as_of))
            except Conflict:
                if text in declared:
                    tools.uv.check(*command, text, "--resolution=lowest-direct")

    with requirements_file(theirs) as excluded:
        install_unchanged(install, prefix, tools)
    break_hard_links(prefix)


def _name(text: str, file: Path) -> str:
    try:
        return canonicalize_name(Requirement(text).name)
    except InvalidRequirement:
        raise InputError(f"{file}: '{text}' in build-system.requires is no requirement") from None
