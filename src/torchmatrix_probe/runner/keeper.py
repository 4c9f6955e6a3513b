"""Run one command and leave none of its processes behind. A script: `keeper.py FOLDER COMMAND`.

The keeper adopts every orphan of the command, and ends them all when the command exits or its
own standard input closes. So it cleans up even after its caller was killed with SIGKILL.
Any byte on standard input asks for the stack of every process first.

One starts for every command, so it does without subprocess, json and signal: half of its cost.
"""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]
import contextlib
import ctypes
import marshal
import os
import select
import sys
import time

# Also in hooks.py. Programs have their own uses for SIGUSR1 and SIGUSR2.
DUMP_SIGNAL = getattr(signal, "SIGRTMAX", signal.SIGUSR2)
KEPT_BYTES = 256 * 1024
_PR_SET_CHILD_SUBREAPER = 36


class Child:
    """A forked process, with the methods of Popen that we use."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None

    def poll(self) -> int | None:
        """Return the exit status, or None while it runs, as Popen does."""
        if self.returncode is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                killed = os.WIFSIGNALED(status)
                self.returncode = -os.WTERMSIG(status) if killed else os.WEXITSTATUS(status)
        return self.returncode

    def kill(self) -> None:
        """Send SIGKILL, unless it has ended."""
        if self.poll() is None:
            os.kill(self.pid, 9)


def main(folder: str, command: list[str]) -> None:
    """Start the command, and keep it until it ends."""
    adopt_orphans()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If the caller ignores it, statuses are lost.
    output, to_output = os.pipe()
    pid = os.fork()
    if not pid:
        _become(command, to_output)
    os.close(to_output)
    keep(folder, Child(pid), output)


def _become(command: list[str], to_output: int) -> None:
    try:
        os.setsid()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these two.
            signal.signal(number, signal.SIG_DFL)
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor, stream in ((nothing, 0), (to_output, 1), (to_output, 2)):
            os.dup2(descriptor, stream)
        os.execvp(command[0], command)
    except OSError as error:
        os.write(to_output, os.fsencode(f"{command[0]}: {error.strerror}"))
    finally:
        os._exit(127)


def adopt_orphans() -> None:
    """On Linux, become the parent of every descendant whose own parent dies."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))


def keep(folder: str, child: Child, pipe: int) -> None:
    """Watch a child, then kill its descendants and write its result to `folder`."""
    output = bytearray()
    try:
        _watch(child, pipe, output, os.path.join(folder, "stacks"))
    finally:
        _end_all(child)
    os.set_blocking(pipe, False)
    with contextlib.suppress(BlockingIOError):
        output += os.read(pipe, 1 << 20)
    with contextlib.suppress(FileNotFoundError):  # The caller is gone, and its folder with it.
        _write_result(folder, child.returncode, output[-KEPT_BYTES:])


def _watch(child: Child, pipe: int, output: bytearray, stacks: str) -> None:
    watched, pause = [0, pipe], 0.0001
    while child.poll() is None:
        # The pipe closes as the command exits, unless an orphan holds it.
        pause = pause if pipe in watched else min(2 * pause, 0.01)
        ready = select.select(watched, [], [], 0.2 if pipe in watched else pause)[0]
        if 0 in ready:
            if os.read(0, 1):
                _dump_stacks(child.pid, stacks)
            return
        if pipe in ready:
            chunk = os.read(pipe, 1 << 16)
            output += chunk
            del output[:-KEPT_BYTES]
            if not chunk:
                watched.remove(pipe)


def _dump_stacks(leader: int, path: str) -> None:
    # Parents come first: the signal ends a child that is not Python, which wakes its parent.
    for pid in _descendants(leader)[:64]:
        with open(path, "a") as file:
            file.write(f"\nProcess {pid}\n")
        size = os.path.getsize(path)
        _send(pid, DUMP_SIGNAL)
        for _ in range(10):
            time.sleep(0.05)
            if os.path.getsize(path) > size:
                break


def _end_all(child: Child) -> None:
    if child.poll() is not None and sys.platform == "linux":
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:  # No orphan, so no need to list every process of the host.
            return
    deadline = time.monotonic() + 10  # A process stuck in a driver cannot be killed.
    doomed = _descendants(child.pid)
    _send(-child.pid, signal.SIGKILL)
    while doomed and time.monotonic() < deadline:
        for pid in doomed:
            _send(pid, signal.SIGKILL)
        time.sleep(0.005)
        if child.poll() is not None:
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
        doomed = _descendants(child.pid)
    child.poll()


def _descendants(leader: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid, parent in _processes(leader):
        children.setdefault(parent, []).append(pid)
    found = list(children.get(os.getpid(), []))
    for pid in found:
        found += children.get(pid, [])
    return found


def _processes(leader: int) -> list[tuple[int, int]]:
    """Each process with its parent."""
    if sys.platform == "linux":
        table = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
                table.append((int(name), int(file.read().rpartition(b")")[2].split()[1])))
        return table
    import subprocess

    # No adoption here: an orphan is known only while it stays in the command's process group.
    with subprocess.Popen(["ps", "-axo", "pid=,ppid=,pgid="], stdout=subprocess.PIPE) as ps:
        rows = [[int(word) for word in line.split()] for line in ps.communicate()[0].splitlines()]
    return [
        (pid, os.getpid() if group == leader else parent)
        for pid, parent, group in rows
        if pid != ps.pid
    ]


def _send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def _write_result(folder: str, status: int | None, output: bytes | bytearray) -> None:
    with open(os.path.join(folder, "result"), "wb") as file:
        marshal.dump((status, bytes(output)), file, 2)  # A version that every Python reads.


def read_result(folder: str) -> tuple[int | None, str]:
    """The command's status and its last output. No status if the keeper was lost."""
    try:
        with open(os.path.join(folder, "result"), "rb") as file:
            status, output = marshal.load(file)
    except (OSError, EOFError, ValueError, TypeError):
        return None, ""
    return status, output.decode("utf-8", "replace")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
