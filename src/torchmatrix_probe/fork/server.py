"""Import once, and fork for each case. A script, in the folder that holds its sockets.

Servers make a tree. Each has run one import statement more than the server that it was forked
from. A bare case is forked from here, so this module imports next to nothing.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import gc
import marshal
import os
import select
import sys

from torchmatrix_probe.fork import shutdown
from torchmatrix_probe.fork.protocol import (
    FAILED,
    OWN_FOLDER,
    READY,
    ROOT,
    SESSION,
    UNCHANGED,
    UNSAFE,
)
from torchmatrix_probe.fork.safety import is_safe_to_fork, reseed
from torchmatrix_probe.runner import events, hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Threads(events.Channel):
    """An exception in a thread fails a case, even where an import started that thread."""

    one_has_failed = False

    def __init__(self) -> None:
        self._report_exceptions_in_threads()

    def send_failure(self, error: BaseException, detail: str = "") -> None:
        _Threads.one_has_failed = True


def import_pytest() -> None:
    """Import pytest and its plugins, so that the forks need not."""
    before = sys.path[:]
    sys.path += filter(None, [os.environ["TORCHMATRIX_PYTEST"]])
    for name in ("pytest", "pdb", "runpy", "torchmatrix_probe.records.reading"):
        __import__(name)
    for name in sys.modules["_pytest.config"].default_plugins:
        __import__(f"_pytest.{name}")
    sys.path[:] = before


def _serve(listener: Any, lifeline: int | None) -> tuple[dict[str, Any], Exception | None]:
    """Returns only in a new process: its request, and the error of its imports."""
    error = None
    while True:
        gc.freeze()  # Else each fork copies every page that the collector touches.
        watched = [listener] if lifeline is None else [listener, lifeline]
        if lifeline in select.select(watched, [], [])[0]:
            os._exit(0)
        connection = listener._accept()[0]
        request = _worth_a_fork(connection)
        if not request or os.fork():
            os.close(connection)
            _reap()
            continue
        listener.close()
        if lifeline is not None:
            os.close(lifeline)
        if "statement" not in request:
            return _keep_cases(request, connection), error
        if request["statement"].startswith(SESSION):
            return {**request, "connection": connection}, None
        answer, error = _import(request["statement"])
        listener, lifeline = _answer(connection, answer, request["name"]), connection


def _worth_a_fork(connection: int) -> dict[str, Any]:
    """The request, unless it asks for what is loaded already, as most statements do."""
    try:
        request = _receive(connection)
        if not is_loaded(request.get("statement", "")):
            return request
        os.write(connection, UNCHANGED)
    except OSError:  # The supervisor hung up.
        pass
    return {}


def is_loaded(statement: str) -> bool:
    """Whether running this import would run no code. When in doubt, it would."""
    words = statement.replace(",", "").split()
    if not (words[:-1] == ["import"] or words[:3:2] == ["from", "import"]):
        return False
    module = sys.modules.get(words[1])
    # A module of any other class may be lazy.
    return type(module) is type(sys) and all(name in vars(module) for name in words[3:])


def _answer(connection: int, answer: bytes, name: str) -> Any:
    """The new server's listener. Where there is to be no new server, the process ends."""
    listener = _listen(name) if answer in (READY, FAILED) else None
    os.write(connection, answer)
    return listener or os._exit(0)


def _listen(name: str) -> Any:
    """The socket gets its name only once it listens, as the supervisor connects when it appears."""
    listener, path = _socket.socket(_socket.AF_UNIX), f"/proc/self/fd/{OWN_FOLDER}/{name}"
    listener.bind(f"{path}.new")
    listener.listen(128)
    os.rename(f"{path}.new", path)
    return listener


def _receive(connection: int) -> dict[str, Any]:
    """Empty if the supervisor hung up."""
    size, raw = int.from_bytes(os.read(connection, 4), "big"), b""
    while len(raw) < size:
        more = os.read(connection, size - len(raw))
        if not more:
            return {}
        raw += more
    return dict(marshal.loads(raw)) if size else {}


def _reap() -> None:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        pass


def _import(statement: str) -> tuple[bytes, Exception | None]:
    before, failure, threshold = len(sys.modules), None, gc.get_threshold()[0]
    settings = _settings()
    gc.set_threshold(0)  # Nearly all that an import makes is kept, so collecting is wasted.
    try:
        exec(compile(statement, f"<{statement}>", "exec"), {})
    except Exception as error:
        failure = error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
    except BaseException:
        return UNSAFE, None
    gc.set_threshold(gc.get_threshold()[0] or threshold)
    if _Threads.one_has_failed or _has_children() or _settings() != settings:
        return UNSAFE, None
    if not failure and len(sys.modules) == before:
        return UNCHANGED, None
    if type(failure).__name__ == "SkipTest" or not is_safe_to_fork():
        return UNSAFE, None
    return FAILED if failure else READY, failure


def _settings() -> tuple[object, ...]:
    """What a fork does not keep: it moves to its own folder, and pytest puts its filters first."""
    filters = getattr(sys.modules.get("warnings"), "filters", ())
    errors = [each for each in filters if each[0] == "error"]
    return os.getcwd(), os.getcwd() in sys.path, errors


def _has_children() -> bool:
    """Forks would share them, and to a fork's `subprocess` they would all seem to succeed."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _keep_cases(request: dict[str, Any], connection: int) -> dict[str, Any]:
    """Be the keeper of one case after another. This returns only in a case's own process."""
    # With torch loaded, so is all that a keeper imports, and later cases see no difference.
    is_reusable, on_sigterm = "torch" in sys.modules, _signal.getsignal(_signal.SIGTERM)
    nothing = os.dup(0)
    os.dup2(connection, 0)
    os.close(connection)
    while True:
        output, to_output = os.pipe()
        adopted, to_adopted = os.pipe()
        pid = os.fork()
        if not pid:
            break
        try:
            from torchmatrix_probe.runner import keeper

            keeper.adopt_orphans()
            _close(to_output, adopted, to_adopted)
            keeper.keep(request["folder"], keeper.Child(pid), output)
            if not is_reusable:
                os._exit(0)
            _close(output)
            os.write(0, READY)
            request = _receive(0) or os._exit(0)
        except BaseException:
            os._exit(0)
    os.setsid()
    if on_sigterm is not None:
        _signal.signal(_signal.SIGTERM, on_sigterm)
    for descriptor, stream in ((nothing, 0), (to_output, 1), (to_output, 2)):
        os.dup2(descriptor, stream)
    _close(nothing, output, to_output, to_adopted)
    os.read(adopted, 1)
    _close(adopted)
    _become_the_case(request)
    return request


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _become_the_case(request: dict[str, Any]) -> None:
    os.environ.update(request["variables"])
    _own(os.environ["TMPDIR"])
    sys.path[sys.path.index(os.getcwd())] = request["cwd"]
    os.chdir(request["cwd"])
    if "tempfile" in sys.modules:
        sys.modules["tempfile"].__dict__["tempdir"] = None
    reseed()
    hooks.install()


def _own(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    os.dup2(descriptor, OWN_FOLDER)
    os.close(descriptor)


def _run(request: dict[str, Any], error: Exception | None) -> int:
    if error:  # The case starts with this import, so it has failed already.
        events.Channel().send_failure(error)
        return 0
    import runpy

    sys.argv[1:] = request["arguments"]
    try:
        runpy.run_module(request["module"], run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        return int(ending.code or 0)
    return 0


def _run_session(request: dict[str, Any]) -> tuple[int, int]:
    """Serve from within pytest. In a case's own process: its status, and the modules preloaded."""
    from torchmatrix_probe.runner import worker

    options, preloaded = request["statement"].split("\0")[1:], []

    def wait_for_a_case() -> list[str]:
        connection, answer = request["connection"], READY if is_safe_to_fork() else UNSAFE
        case, error = _serve(_answer(connection, answer, request["name"]), connection)
        if error or case["module"] != worker.__name__:
            os._exit(_run(case, error))
        preloaded.append(len(sys.modules))
        sys.argv[:] = [worker.__file__, *case["arguments"]]
        return sys.argv[-1:]

    status = worker.main(options, wait_for_a_case)
    return status, preloaded[0] if preloaded else os._exit(0)  # Else pytest did not start.


def main() -> int:
    """Serve requests for forks. In a fork, go on to run the module that was asked for."""
    _own(".")
    _Threads()
    request, error = _serve(_listen(ROOT), None)  # The root lives as long as its keeper.
    if "statement" in request:
        status, preloaded = _run_session(request)
    else:
        preloaded = len(sys.modules)
        status = _run(request, error)
    if os.environ.pop("TORCHMATRIX_QUICK_EXIT", ""):
        shutdown.exit_quickly(status, preloaded)
    shutdown.prepare()
    return status


if __name__ == "__main__":
    sys.exit(main())
