"""The files of one recorded run. The driver reads them too, so nothing here needs torch.

A run has one file of JSON lines for each test, or for each process outside tests. Files of the
same name in two runs, and events with the same key in those, are the ones to compare.
"""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Dict, Iterator

Event = Dict[str, Any]

# Nothing is changed, except that a generator which the project leaves unseeded gets a seed.
PLAIN = "plain"
# Another seed and no dropout. What then differs from the plain run is random, and is kept whole.
REFERENCE = "reference"
# As the reference, with its random tensors and the states of its generators put in.
REPLAY = "replay"
# A replay with errors the size of rounding in the weights, to see how far they grow.
NOISY = "noisy"

MOST_EVENT_BYTES = 200 * 10**6
MOST_TENSOR_BYTES = 2 * 10**9
# The optimizer steps that are compared. After more, rounding errors have grown too large.
STEPS = 3

TROUBLE = "trouble"
_BLOCK = 4096


class Run:
    """The folder that all the processes of one run write to."""

    def __init__(self, folder: str, mode: str, guide: str) -> None:
        self.folder, self.mode, self.guide = Path(folder), mode, Path(guide)
        self.is_plain, self.is_replay = mode == PLAIN, mode in (REPLAY, NOISY)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A fault of the recorder must not reach the project, nor pass for a clean run."""
        try:
            yield
        except Exception as error:
            # The error's own text may quote a tensor.
            frame: Any = error.__traceback__
            frame = frame.tb_next or frame
            place = f"{Path(frame.tb_frame.f_code.co_filename).name}:{frame.tb_lineno}"
            self._note(f"the recorder failed with {type(error).__name__} at {place}")

    def claim(self, name: str, suffix: str) -> Path:
        """Make the next file of this name, so that a program that runs twice gets two."""
        for number in itertools.count():
            with suppress(FileExistsError):
                file = self.folder / f"{digest(name.encode())}-{number}{suffix}"
                file.touch(exist_ok=False)
                break
        return file

    def write(self, file: Path, event: Event) -> None:
        """Append an event, unless the run has used up its room."""
        line = json.dumps(event) + "\n"
        if self._has_room("events", len(line), MOST_EVENT_BYTES):
            with file.open("a") as stream:
                stream.write(line)
        else:
            self._note(f"the recording reached its limit of {MOST_EVENT_BYTES // 10**6} MB")

    def keep(self, name: str, size: int, read: Any) -> bool:
        """Keep the `size` bytes that `read()` gives, and say whether there was room."""
        file = self.folder / f"{name}.bin"
        if not file.exists() and self._has_room("tensors", size + _BLOCK, MOST_TENSOR_BYTES):
            partial = self.folder / f"{os.getpid()}.partial"
            partial.write_bytes(read())
            partial.replace(file)
        return file.exists()

    def kept(self, name: str) -> Path:
        """The file in which the guide kept something."""
        return self.guide / f"{name}.bin"

    def _has_room(self, ledger: str, size: int, most: int) -> bool:
        """Processes share the count by appending one byte for each kilobyte."""
        with (self.folder / ledger).open("ab", buffering=0) as stream:
            if stream.tell() * 1000 + size > most:
                return False
            stream.write(bytes(size // 1000 + 1))
            return stream.tell() * 1000 <= most

    def _note(self, trouble: str) -> None:
        with suppress(OSError):
            (self.folder / TROUBLE).write_text(trouble)


def read_events(file: Path) -> dict[str, Event]:
    """A file's events by key, in order. A process that was killed may have left half a line."""
    lines = file.read_text().split("\n")[:-1] if file.is_file() else []
    return {event["key"]: event for event in map(json.loads, lines)}


def process_name() -> str:
    """What tells this process from the others of a run, and is the same on any stack."""
    processes = sys.modules.get("multiprocessing")
    name = processes.current_process().name if processes else ""
    number = name.partition("-")[2]
    return f"{os.path.basename(sys.argv[0])} {os.environ.get('RANK', '')} {number}"


def digest(content: bytes) -> str:
    """A short name for some bytes."""
    return hashlib.sha256(content).hexdigest()[:20]
