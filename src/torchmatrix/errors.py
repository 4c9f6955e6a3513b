"""Every exception that torchmatrix raises on purpose, and the exit codes."""

import difflib
from collections.abc import Iterable

NOTHING_TO_ACT_ON, FINDING, BAD_INPUT, COULD_NOT_TELL = range(4)


class TorchmatrixError(Exception):
    exit_code = COULD_NOT_TELL

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.detail = detail


class InputError(TorchmatrixError):
    """A mistake in a file or on the command line."""

    exit_code = BAD_INPUT


class Unfinished(TorchmatrixError):
    """Our side failed: the network, the disk or a tool. It says nothing about the stack."""


class Unreachable(Unfinished):
    """An index or a channel gave no usable answer."""


class HostLacks(TorchmatrixError):
    """This host cannot build the stack: the wrong platform, or no fitting compiler."""


class Uninstallable(TorchmatrixError):
    """The pins cannot be satisfied."""

    exit_code = FINDING


class Conflict(Uninstallable):
    """Each pin exists, but they cannot go together."""


def suggestion(typed: str, choices: Iterable[str]) -> str:
    """The end of a message about a wrong name."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(typed.lower(), by_lower_case, n=1)
    if close:
        return f"did you mean '{by_lower_case[close[0]]}'?"
    listed = list(by_lower_case.values())
    return "choose from " + ", ".join(listed[:20]) + (", ..." if listed[20:] else "")
