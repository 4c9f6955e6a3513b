"""What launchers, schedulers and peers say when a rank dies or stalls."""

import re
from dataclasses import dataclass

from torchmatrix.explain.cleaning import Line
from torchmatrix.explain.passages import Passage

_TIMEOUT = (
    r"Watchdog caught collective operation timeout|Timed out (?:waiting|initializing|after)"
    r"|Socket Timeout|wait timeout after|(?:client|server) socket has timed out"
    r"|failed to pass monitoredBarrier"
)
_LOST_PEER = (
    r"Connection (?:reset|closed) by (?:remote )?peer|remote process exited|Broken pipe"
    r"|NCCL communicator was aborted|[Ff]ailed to recv, got 0 bytes"
)
_OF_RANKS = r"(?i:gloo|nccl|c10d|Dist\w+Error|torch.distributed|TCPStore)"
_MESSENGER = re.compile(
    r"ChildFailedError|ProcessRaisedException|ProcessExitedException|SignalException"
    r"|CalledProcessError|KeyboardInterrupt|SystemExit|RayTaskError|Rendezvous\w+Error"
    r"|[Pp]rocess \d+ terminated with|DataLoader worker \(pid|Caught \w+ in (?:DataLoader|replica)"
    r"|Error compiling objects for extension|Error building extension|error: command .* failed"
    r"|error: (?:subprocess-exited|metadata-generation|legacy-install|failed-wheel)"
    rf"|(?:srun|slurmstepd\S*): error|{_TIMEOUT}|{_LOST_PEER}"
)
_OF_A_SOCKET = re.compile(r"ConnectionResetError|BrokenPipeError|(?:requests|urllib3?|http)\.")
_OF_A_COLLECTIVE = re.compile(r"NCCL error|Dist(?:Backend|Network)Error")
_ENDINGS = re.compile(
    r"exitcode\s*: (?P<exitcode>-\d+|13\d\b)\)?(?: local_rank: (?P<local>\d+))?"
    r"|[Pp]rocess (?P<process>\d+) terminated with signal (?P<name>SIG[A-Z]+)"
    r"|rank (?P<rank>\d+) exited with status (?P<status>\d+)"
    r"|died with <Signals\.(?P<died>SIG[A-Z]+)|exits with return code = (?P<code>-\d+)"
)
_SIGNALS = {4: "SIGILL", 7: "SIGBUS", 9: "SIGKILL", 11: "SIGSEGV"}
_MEANINGS = {
    "SIGKILL": "which is most often the host running out of memory: see dmesg, or sacct's MaxRSS",
    "SIGSEGV": "a crash in native code: often an extension built for another torch or CUDA",
    "SIGBUS": "which is most often a full /dev/shm",
    "SIGILL": "an instruction that this CPU lacks",
}
_MESSAGES = {
    r"oom[-_]kill(?:er|ed)?\b|Out Of Memory|OOMKilled|Out of memory: Kill": (
        "death",
        "The host ran out of memory, and a process was killed. Ask for more memory, or use "
        "fewer DataLoader workers.",
    ),
    r"killed by signal: Killed|^Killed$|task \d+: Killed|line \d+: +\d+ Killed": (
        "death",
        f"A process was ended by SIGKILL, {_MEANINGS['SIGKILL']}.",
    ),
    r"killed by signal: Bus error|insufficient shared memory": (
        "death",
        "A DataLoader worker ran out of shared memory. Enlarge /dev/shm (docker --shm-size).",
    ),
    r"Segmentation fault": ("death", f"A process was ended by SIGSEGV, {_MEANINGS['SIGSEGV']}."),
    r"DUE TO TIME LIMIT": ("stall", "Slurm ended the job at its time limit."),
    _TIMEOUT: ("stall", "A rank gave up waiting for the others. The fault is usually in another."),
    rf"{_OF_RANKS}.{{0,300}}(?:{_LOST_PEER})": (
        "stall",
        "A rank lost its connection to a peer, which had ended first. Read that peer's log.",
    ),
}
_COMPILED = [(re.compile(pattern), *meaning) for pattern, meaning in _MESSAGES.items()]
_WORDS = re.compile(
    r"ill|exit|ignal|emory|egmentation|LIMIT|imeout|imed out|peer|pipe|abort|Barr|recv"
)
_DUMPED_FRAME = re.compile(r'\s*File "(?P<file>[^"]+)", line (?P<line>\d+) in (?P<function>\S+)')


@dataclass(frozen=True)
class Clue:
    """A line that shows a process dying, waiting, or where it was."""

    # `death`, `stall`, or `stack` for where a stack dump shows a process to be.
    kind: str
    meaning: str
    line: int
    rank: int | None
    text: str


def is_a_consequence(error: str, passage: Passage) -> bool:
    """Whether an error only reports that something else went wrong."""
    if _OF_A_SOCKET.match(error):  # A download's lost connection is the job's own error.
        peers = f"{_OF_RANKS}|multiprocessing"
        return any(re.search(peers, line.text) for line in passage.frames)
    if is_of_a_collective(error) and re.search(_LOST_PEER, passage.message):
        return True
    return _MESSENGER.search(error) is not None


def is_of_a_collective(error: str) -> bool:
    """Whether an error is from NCCL or the like, and so probably follows another rank's error."""
    return _OF_A_COLLECTIVE.search(error) is not None


def clue_in(line: Line, before: Line | None) -> Clue | None:
    """The clue in a line, if there is one. `before` is the process's previous line."""
    text = line.text.strip()
    is_a_dump = before and before.text.endswith("(most recent call first):")
    if is_a_dump and (frame := _DUMPED_FRAME.match(text)):
        meaning = f"A thread was in {frame['function']} ({frame['file']}:{frame['line']})."
        return Clue("stack", meaning, line.number, line.rank, text)
    if not _WORDS.search(text):
        return None
    if (ending := _ENDINGS.search(text)) and (name := _signal_of(ending)) in _MEANINGS:
        given = ending["local"] or ending["process"] or ending["rank"]
        meaning = f"A process was ended by {name}, {_MEANINGS[name]}."
        return Clue("death", meaning, line.number, int(given[:9]) if given else line.rank, text)
    for pattern, kind, meaning in _COMPILED:
        if pattern.search(text):
            return Clue(kind, meaning, line.number, line.rank, text)
    return None


def _signal_of(ending: re.Match[str]) -> str:
    status = int((ending["status"] or ending["exitcode"] or ending["code"] or "0")[:9])
    # Python negates the signal's number, and a shell adds 128 to it.
    number = -status if status < 0 else status - 128
    return ending["name"] or ending["died"] or _SIGNALS.get(number, "")
