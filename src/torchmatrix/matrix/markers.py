"""Environment markers, before a stack's Python is known."""

from collections.abc import Sequence
from functools import lru_cache

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName

from torchmatrix.versions import can_meet, minor

PYTHONS = tuple(f"3.{minor}" for minor in range(7, 20))
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}


def can_hold(marker: str, python: str | None, extra: str = "") -> bool:
    """Whether a marker holds on Linux x86_64 with this Python, or with some Python if None."""
    if not marker:
        return True
    try:
        return any(
            Marker(marker).evaluate(
                _LINUX
                | {"os_name": "posix", "extra": extra, "python_full_version": f"{version}.99"}
                | {"python_version": version}
            )
            for version in ([minor(python)] if python else PYTHONS)
        )
    except (UndefinedComparison, UndefinedEnvironmentName):
        return True  # The resolver will say what is wrong with it.


@lru_cache(maxsize=1024)
def pythons_within(specifier: str) -> tuple[str, ...]:
    """The minor releases of Python that a range allows."""
    return tuple(python for python in PYTHONS if can_meet(specifier, f"=={python}.*"))


@lru_cache(maxsize=4096)
def holds_on(marker: str, pythons: tuple[str, ...], extra: str = "") -> tuple[str, ...]:
    """The Pythons on which a marker holds, on Linux."""
    try:
        if "python" not in marker:
            return pythons if can_hold(marker, PYTHONS[0], extra) else ()
        return tuple(python for python in pythons if can_hold(marker, python, extra))
    except InvalidMarker:
        raise ValueError(f"'{marker}' is not an environment marker") from None


def marker_for(pythons: Sequence[str]) -> str:
    """A marker that holds on exactly these Pythons."""
    return " or ".join(f'python_version == "{python}"' for python in pythons)
