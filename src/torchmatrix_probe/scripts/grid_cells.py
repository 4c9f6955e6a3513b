"""Run the checks of many cells of the grid, on one import of torch.

python -m torchmatrix_probe.scripts.grid_cells JOBS.json

Each job has a `folder` to work in, the `layers` that hold its packages, and its `checks`. It runs
in a fork, which appends a line to `outcomes` in that folder before and after each check. Nothing
but torch is imported beforehand, and not even that when the first job is `fresh`.
"""

from __future__ import annotations

import gc
import json
import os
import site
import sys
from importlib.machinery import PathFinder

from torchmatrix_probe.fork.safety import is_safe_to_fork, reseed
from torchmatrix_probe.runner.bare import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable, Sequence

_LONGEST_MESSAGE = 300
_OWN_PATH = list(sys.path)


class _ImportLog:
    """Notes each top-level module that is asked for, whether or not it is found."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if path is None:
            self.names.add(name)


def main(jobs: Sequence[dict[str, Any]]) -> None:
    """Run the first job, and every other that would have imported torch from the same files."""
    # A cell makes little garbage, and looking for it takes a fifth of the time of an import.
    gc.disable()
    first = jobs[0]
    _put_on_path(first["layers"])
    asked_for = None if first["fresh"] else _import_torch()
    if asked_for is None:
        _run(first)
    else:
        origins = _origins(asked_for, sys.path)
        for job in jobs:
            if job is first or _origins(asked_for, [*job["layers"], *_OWN_PATH]) == origins:
                _run_in_a_fork(job)
    os._exit(0)  # Tearing torch down takes most of a second.


def _import_torch() -> set[str] | None:
    """The modules that importing torch asks for. None if a fork could not stand for a new start."""
    log = _ImportLog()
    sys.meta_path.insert(0, log)
    try:
        import torch  # type: ignore[import-not-found,unused-ignore]  # noqa: F401
    except Exception:
        _start_again()
    sys.meta_path.remove(log)
    if not is_safe_to_fork():
        _start_again()
    return log.names


def _start_again() -> None:
    os.execv(sys.executable, [sys.executable, "-m", __spec__.name, sys.argv[1], "--fresh"])


def _origins(names: Iterable[str], path: Sequence[str]) -> dict[str, str | None]:
    specs = {name: PathFinder.find_spec(name, path[:]) for name in names}
    return {name: spec.origin for name, spec in specs.items() if spec}


def _put_on_path(layers: Sequence[str]) -> None:
    sys.path[:] = [_OWN_PATH[0], *layers, *_OWN_PATH[1:]]
    for layer in layers:
        site.addsitedir(layer)  # For its .pth files.


def _run_in_a_fork(job: dict[str, Any]) -> None:
    pid = os.fork()
    if not pid:
        try:
            _put_on_path(job["layers"])
            reseed()
            _run(job)
        finally:
            os._exit(0)
    status = os.waitpid(pid, 0)[1]
    _note(job, exit=-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


def _run(job: dict[str, Any]) -> None:
    os.chdir(job["folder"])
    os.environ.update(job["variables"])
    for check in job["checks"]:
        _note(job, started=check["id"])
        try:
            getattr(load(check["file"]), check["function"])()
        except BaseException as error:
            _note(job, ended=check["id"], error=_root_of(error, job["folder"]))
            if check["is_core"]:
                break
        else:
            _note(job, ended=check["id"], error="")
    _note(job, done=True)


def _root_of(error: BaseException, folder: str) -> str:
    """The first error of a chain, and the file that raised it. transformers wraps import errors."""
    import traceback

    while error.__cause__ and error.__cause__ is not error:
        error = error.__cause__
    files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    file = next(name for name in reversed([folder, *files]) if name.startswith("/"))
    message = " ".join(f"{type(error).__name__}: {error}".split())
    for entry in sorted([folder, *sys.path], key=len, reverse=True):
        message, file = (text.replace(f"{entry}/", "") for text in (message, file))
    return f"{message[:_LONGEST_MESSAGE]} ({file})"


def _note(job: dict[str, Any], **fields: object) -> None:
    with open(os.path.join(job["folder"], "outcomes"), "a") as file:
        file.write(json.dumps(fields) + "\n")


if __name__ == "__main__":
    with open(sys.argv[1]) as listed:
        given = json.load(listed)
    given[0]["fresh"] |= "--fresh" in sys.argv
    main(given)
