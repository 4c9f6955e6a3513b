"""Find a Python on this machine, or fetch it: from uv's downloads, else from conda-forge."""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torchmatrix.errors import Conflict, Unfinished
from torchmatrix.install.cache.entries import remove_tree
from torchmatrix.install.toolbox import Toolbox

DOWNLOAD_BYTES = 45_000_000
DISK_BYTES = 400_000_000


@contextmanager
def python_at(version: str, tools: Toolbox) -> Iterator[Path]:
    """Hold an interpreter of this version, and fetch one if the machine has none."""
    entry = tools.cache.entry("pythons", version)
    own = None if entry.is_complete else _on_this_machine(version, tools)
    if own:
        yield own
        return
    with entry.held():
        yield entry.fill(lambda folder: _fetch(version, folder, tools)) / "python/bin/python3"


def must_be_fetched(version: str, tools: Toolbox) -> bool:
    """Whether neither the machine nor the cache has this Python."""
    return not (
        tools.cache.entry("pythons", version).is_complete or _on_this_machine(version, tools)
    )


def is_the_drivers(version: str) -> bool:
    """Whether this is the version of the Python that runs torchmatrix."""
    return f"{platform.python_version()}.".startswith(f"{version}.")


def _on_this_machine(version: str, tools: Toolbox) -> Path | None:
    if is_the_drivers(version):
        return Path(sys.executable).resolve()
    ended = tools.uv.run("python", "find", "--system", "--no-project", f"cpython@{version}")
    lines = ended.output.strip().splitlines()
    return Path(lines[-1]).resolve() if ended.succeeded and lines else None


def _fetch(version: str, folder: Path, tools: Toolbox) -> None:
    if tools.settings.offline:
        raise Unfinished(f"Python {version} is not on this machine; run once online to fetch it")
    tools.tell(f"fetching Python {version}")
    if os.environ.get("UV_PYTHON_DOWNLOADS") != "never" and _fetch_with_uv(version, folder, tools):
        return
    # From 3.13 on there are free-threaded builds of the same version.
    minor = int(version.split(".")[1])
    spec = f"python {version}.*" + (f" *_cp3{minor}" if minor >= 13 else " *_cpython")
    try:
        records = tools.conda.solve([spec])
    except Conflict as error:
        raise Unfinished(
            f"Python {version} is neither on PATH nor to be had from uv or conda-forge",
            error.detail,
        ) from None
    tools.conda.install(records, folder / "python", folder / "downloads")
    remove_tree(folder / "downloads")


def _fetch_with_uv(version: str, folder: Path, tools: Toolbox) -> bool:
    arguments = ["python", "install", "--no-bin", f"--install-dir={folder / 'uv'}", version]
    wishes = {"UV_PYTHON_DOWNLOADS": "manual", "UV_HTTP_RETRIES": "1"}
    ended = tools.uv.run(*arguments, extra_variables=wishes)
    installed = sorted(folder.glob("uv/cpython-*/bin/python3")) if ended.succeeded else []
    if installed:
        (folder / "python").symlink_to(installed[-1].parent.parent)
    return bool(installed)
