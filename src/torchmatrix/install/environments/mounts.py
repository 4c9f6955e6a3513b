"""Overlay mounts that only this process and its children see. Linux allows them to any user."""

import ctypes
import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_REC, _MS_SLAVE, _MNT_DETACH = 0x4000, 0x80000, 2


@contextmanager
def overlay(original: Path, changes: Path, target: Path) -> Iterator[None]:
    """Show `original` at `target`, under what `changes` holds. Every write goes to `changes`."""
    work = changes.with_name(f"{changes.name}-work")
    for folder in (changes, work, target):
        folder.mkdir(parents=True, exist_ok=True)
    options = [_enter_own_namespace()]
    with ExitStack() as opened:
        # By descriptor, since a comma or a colon in a path would end the option.
        for name, folder in (("lowerdir", original), ("upperdir", changes), ("workdir", work)):
            descriptor = os.open(folder, os.O_RDONLY)
            opened.callback(os.close, descriptor)
            options.append(f"{name}=/proc/self/fd/{descriptor}")
        _call("mount", b"overlay", bytes(target), b"overlay", 0, ",".join(options).encode())
    try:
        yield
    finally:
        _call("umount2", bytes(target), _MNT_DETACH)


def hide(path: Path) -> None:
    """Mark `path`, in an overlay's folder of changes, as deleted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    os.mknod(path, stat.S_IFCHR)


@cache
def _enter_own_namespace() -> str:
    """Returns the option that an overlay needs there."""
    if sys.platform != "linux":
        raise OSError(errno.ENOSYS, "it is not Linux")
    if len(os.listdir("/proc/self/task")) > 1:  # The other threads would be left outside.
        raise OSError(errno.EINVAL, "the process has other threads by now")
    user, group = os.getuid(), os.getgid()
    try:
        _call("unshare", _CLONE_NEWNS)
    except PermissionError:
        _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _call("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)
    maps_every_user = Path("/proc/self/uid_map").read_text().split() == ["0", "0", str(2**32 - 1)]
    return "redirect_dir=on" if maps_every_user else "userxattr"


def _call(function: str, *arguments: bytes | int | None) -> None:
    wide = [ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments]
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*wide):
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
