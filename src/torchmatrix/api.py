"""The Python interface. Every other module of torchmatrix may change without notice."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from torchmatrix.check.model import Check
from torchmatrix.doctor.model import Diagnosis, Rank, check_platform
from torchmatrix.errors import InputError, TorchmatrixError, Unfinished
from torchmatrix.explain.explain_log import explain
from torchmatrix.explain.model import Explanation
from torchmatrix.files import redacted
from torchmatrix.findings import Finding, Unchecked

if TYPE_CHECKING:
    from torchmatrix.install.toolbox import Toolbox

__all__ = [
    "Check",
    "Diagnosis",
    "Explanation",
    "Finding",
    "Rank",
    "TorchmatrixError",
    "Unchecked",
    "check",
    "doctor",
    "doctor_distributed",
    "explain",
]


def check(
    path: str | os.PathLike[str],
    *,
    to: Sequence[str] = (),
    start: Sequence[str] = (),
    run: bool = True,
    tests: Sequence[str] = (),
    command: str | None = None,
    accept: Sequence[str] = (),
    compare: bool = True,
    tolerance: float | None = None,
) -> Check:
    """Say what an upgrade breaks in a project: `torchmatrix check`. `start` is its --from."""
    from torchmatrix.check.check_project import check_project
    from torchmatrix.check.check_request import CheckRequest

    for name, words in {"to": to, "start": start, "tests": tests, "accept": accept}.items():
        if isinstance(words, str):
            raise InputError(f"{name}: give a list, such as [{words!r}]")
    if tolerance is not None and not (isinstance(tolerance, float) and 0 < tolerance < 1):
        raise InputError(f"tolerance: {tolerance!r} is not between 0 and 1")
    request = CheckRequest(
        Path(path),
        start,
        to,
        tests,
        command,
        accepted=accept,
        compares=compare,
        tolerance=tolerance,
    )
    with _as_our_error():
        return check_project(request, _silent_tools() if run else None)


def _silent_tools() -> "Toolbox":
    from torchmatrix.install.cache.entries import Cache
    from torchmatrix.install.toolbox import Toolbox
    from torchmatrix.releases.index_settings import read_settings

    return Toolbox(read_settings(offline=False), Cache.of_this_user(), lambda text: None)


def doctor(
    python: str | os.PathLike[str] | None = None,
    *,
    gpus: int | None = None,
    workers: int | None = None,
    batch_bytes: int | None = None,
    timeout: float | None = None,
) -> Diagnosis:
    """Examine an environment and its host, in other processes: `torchmatrix doctor`."""
    check_platform()
    from torchmatrix.doctor.examine import examine  # Here, so that `explain` works on any OS.

    _check_counts(0, gpus=gpus, workers=workers)
    _check_counts(1, batch_bytes=batch_bytes)
    _check_timeout(timeout)
    with _as_our_error():
        return redacted(
            examine(python, gpus=gpus, workers=workers, batch_bytes=batch_bytes, timeout=timeout)
        )


def doctor_distributed(
    python: str | os.PathLike[str] | None = None,
    *,
    ranks: int | None = None,
    backend: Literal["gloo", "nccl"] | None = None,
    gpus: int | None = None,
    port: int | None = None,
    timeout: float | None = None,
) -> Diagnosis:
    """`torchmatrix doctor --distributed`. Under a launcher, call it on every rank."""
    check_platform()
    from torchmatrix.doctor.distributed.examine import examine_ranks

    _check_counts(0, gpus=gpus)
    _check_counts(1, 256, ranks=ranks)
    _check_counts(1, 65_535, port=port)
    _check_timeout(timeout)
    if backend not in (None, "gloo", "nccl"):
        raise InputError(f"backend: {backend!r} is neither 'gloo' nor 'nccl'")
    with _as_our_error():
        return redacted(
            examine_ranks(
                python, ranks=ranks, backend=backend, gpus=gpus, port=port, timeout=timeout
            )
        )


@contextmanager
def _as_our_error() -> Iterator[None]:
    """A full disk or too few open files, on the very hosts that get examined."""
    try:
        yield
    except OSError as error:
        raise Unfinished(str(error)) from error


def _check_counts(least: int, most: float = math.inf, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int) and least <= count <= most):
            within = f"from {least}" + (f" to {most}" if most < math.inf else " up")
            raise InputError(f"{name}: {count!r} is not a whole number {within}")


def _check_timeout(timeout: float | None) -> None:
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise InputError(f"timeout: {timeout!r} is not a number of seconds above 0")
