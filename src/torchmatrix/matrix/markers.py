"""Environment markers, before a stack's Python is known."""

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName

from torchmatrix.versions import minor

_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}


def can_hold(marker: str, python: str | None, extra: str = "") -> bool:
    if not marker:
        return True
    try:
        return any(
            Marker(marker).evaluate(
                _LINUX
                | {"os_name": "posix", "extra": extra, "python_full_version": f"{version}.99"}
                | {"python_version": version}
            )
            for version in _minors(python)
        )
    except (UndefinedComparison, UndefinedEnvironmentName):
        return True  # The resolver will say what is wrong with it.


def _minors(python: str | None) -> list[str]:
    return [minor(python)] if python else [f"3.{n}" for n in range(7, 30)]
