"""What every Python process of a case switches on before the case's own code runs."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SYSTEM = (
    "/proc",
    "/sys",
    "/dev/null",
    "/dev/urandom",
    "/etc",
    "/lib",
    "/usr/lib",
    "/usr/share",
    "/usr/include",
)
_TAKES_A_PATH = ("open", "os.listdir", "os.scandir", "os.symlink", "os.link")
_OUT_OF_SIGHT = ("os.system", "os.exec", "os.posix_spawn", "socket.connect", "socket.getaddrinfo")
_HEARD = frozenset([*_TAKES_A_PATH, *_OUT_OF_SIGHT, "subprocess.Popen"])
_PASSED_ON = ("PYTHONPATH", "TORCHMATRIX_OUTSIDE")


def install() -> None:
    if os.environ.get("TORCHMATRIX_STACKS"):
        _answer_requests_for_stacks(os.environ["TORCHMATRIX_STACKS"])
    if os.environ.get("TORCHMATRIX_OUTSIDE"):
        OUTSIDE.watch(*os.environ["TORCHMATRIX_OUTSIDE"].split("\n"))


def watch_a_preload() -> None:
    """What a fork server's import uses, every case that is forked from it has used."""
    if os.environ.get("TORCHMATRIX_WATCH_PRELOADS"):
        own = (os.getcwd(), os.environ.get("TMPDIR"), os.environ.get("TORCHMATRIX_PYTEST"))
        OUTSIDE.watch("", *filter(None, own))


def _answer_requests_for_stacks(path: str) -> None:
    try:
        stacks = os.open(path, os.O_WRONLY | os.O_APPEND)
    except OSError:
        return
    faulthandler.enable(stacks)
    faulthandler.register(getattr(signal, "SIGRTMAX", signal.SIGUSR2), stacks)


class _Outside:
    """Notices the use of anything that the result cache's key lacks."""

    def __init__(self) -> None:
        self._sign = ""
        self._inside: tuple[str, ...] = ()
        self._is_used = self._is_hooked = False
        self._heard: frozenset[str] = frozenset()
        # Bound now, as a test may patch them.
        self._absolute, self._as_text, self._make_folder = os.path.abspath, os.fsdecode, os.makedirs

    def watch(self, sign: str, *own_folders: str) -> None:
        """Make the folder `sign` at the first use, or at once if there has been one."""
        # Not sys.prefix, which for a system's Python is all of /usr.
        libraries = [entry for entry in sys.path if entry.startswith((sys.prefix, sys.base_prefix))]
        folders = (*own_folders, *libraries, os.path.dirname(__file__), *_SYSTEM)
        # A case keeps its server's folder, where torch 2.6 puts a temporary one as it is imported.
        self._inside = tuple({*self._inside, *(f"{folder}/" for folder in folders)})
        self._sign = sign
        self._passed_on = {name: os.environ.get(name) for name in _PASSED_ON}
        self._heard = _HEARD
        if self._is_used or not hasattr(sys, "addaudithook"):  # Python 3.7 cannot tell.
            self._note()
        elif not self._is_hooked:
            self._is_hooked = True

            def hear(event: str, arguments: tuple[Any, ...]) -> None:
                if event in self._heard and self._reaches_out(event, arguments):
                    self._note()

            sys.addaudithook(hear)

    def pause(self) -> None:
        """An audit hook cannot be removed."""
        self._heard = frozenset()

    def _reaches_out(self, event: str, arguments: tuple[Any, ...]) -> bool:
        if event in _TAKES_A_PATH:
            path = arguments[0]
            if type(path) is str and path.startswith(self._inside) and ".." not in path:
                return False  # The quick way, for the thousands of files that an import opens.
            if not isinstance(path, (str, bytes, os.PathLike)):
                return False
            return not f"{self._absolute(self._as_text(path))}/".startswith(self._inside)
        if event != "subprocess.Popen":
            return True
        program, words, _, given = arguments
        # Python asks these about the system: for uuid on 3.8, and for ctypes' find_library.
        if program == "uname" or words == ["/sbin/ldconfig", "-p"]:
            return False
        given = os.environ if given is None else given
        is_alike = all(given.get(name) == value for name, value in self._passed_on.items())
        has_this_hook = program == sys.executable and is_alike and not {"-I", "-E", "-S"} & {*words}
        return not (has_this_hook and self._sign)  # A preload's child has no sign to make.

    def _note(self) -> None:
        self._is_used = True
        if self._sign:
            self._make_folder(self._sign, exist_ok=True)


OUTSIDE = _Outside()
