"""A module of the probe, running in the user's interpreter with the user's variables."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from torchmatrix_probe.runner import events, variables
from torchmatrix_probe.runner.keeper import DUMP_SIGNAL, read_result
from torchmatrix_probe.runner.processes import Keeper, describe_exit

Self = TypeVar("Self", bound="ScriptProcess")

_FRAME = re.compile(r'File "(.*)", line (\d+) in (\S+)')
# Where a mere import writes, unless it is sent elsewhere.
_CACHES = ("XDG_CACHE_HOME", "MPLCONFIGDIR", "CUDA_CACHE_PATH", "TRANSFORMERS_CACHE", "KERAS_HOME")


class ScriptProcess:
    """Whatever it writes goes to a folder of its own, and no process of it outlives the `with`."""

    def __init__(
        self, python: Path, arguments: Sequence[str], given: Mapping[str, str] = os.environ
    ) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="torchmatrix-")
        self.folder = Path(self._temporary.name)
        for name in ("events", "stacks"):
            (self.folder / name).touch()
        module, *rest = arguments
        command = [str(python), "-m", f"torchmatrix_probe.scripts.{module}", *rest]
        self._keeper = Keeper(str(self.folder), command, self._variables(given), self.folder)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._keeper.close()
        self._temporary.cleanup()

    def has_ended(self, within: float = 0) -> bool:
        """Wait up to `within` seconds, and return whether it has ended."""
        return self._keeper.has_ended(within)

    def events(self) -> list[dict[str, Any]]:
        """Return what it has reported so far."""
        return events.read(self.folder / "events")

    def ending(self) -> tuple[str, str]:
        """Return how it ended, and its last output."""
        status, output = read_result(str(self.folder))
        how = "was killed" if status is None else describe_exit(status)
        return how, events.shorten(f"{output.strip()}\n{self.stack()}".strip(), 6000)

    def ask_for_stack(self) -> None:
        """Signal it to dump its stack."""
        if (pid := self._pid()) and not self.has_ended():
            with suppress(OSError):
                os.kill(pid, DUMP_SIGNAL)

    def stack(self) -> str:
        """Return the stacks that it has dumped."""
        lines = (self.folder / "stacks").read_text(errors="replace").splitlines()
        return "\n".join(line for line in lines if "<frozen " not in line).strip()

    def waiting_in(self) -> str:
        """Where its main thread is, once it has answered `ask_for_stack`."""
        if self._status()[:1] in (["T"], ["t"]):
            return "a stopped process"
        # The oldest thread is listed last.
        main = re.split(r"(?im)^(?:current thread|thread|stack) .*$", self.stack())[-1]
        frame = _FRAME.search(main)
        return f"{frame[3]} ({frame[1]}:{frame[2]})" if frame else ""

    def signs_of_life(self) -> tuple[object, ...]:
        """Its last import, and its page faults: they go up however slowly a library loads."""
        return (self.folder / "events").stat().st_mtime_ns, *self._status()[7:11]

    def _status(self) -> list[str]:
        try:
            return Path(f"/proc/{self._pid()}/stat").read_text().rpartition(")")[2].split()
        except (OSError, ValueError):
            return []

    def _pid(self) -> int | None:
        return next((int(event["pid"]) for event in self.events() if "pid" in event), None)

    def _variables(self, given: Mapping[str, str]) -> dict[str, str]:
        own = {name: value for name, value in given.items() if not name.startswith("TORCHMATRIX_")}
        for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):  # It runs in another folder.
            if own.get(name):
                own[name] = os.pathsep.join(map(os.path.abspath, own[name].split(os.pathsep)))
        for name in ("PYTHONINSPECT", "PYTHONSAFEPATH", "PYTHONOPTIMIZE"):
            own.pop(name, None)
        return {
            **variables.with_probe(own, stand_in=None),
            **variables.private_caches(self.folder),
            **dict.fromkeys(_CACHES, str(self.folder / "cache")),
            "TMPDIR": str(self.folder),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
            "TORCHMATRIX_EVENTS": str(self.folder / "events"),
            "TORCHMATRIX_STACKS": str(self.folder / "stacks"),
        }
