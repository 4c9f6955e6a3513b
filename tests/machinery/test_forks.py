"""Forking saves imports, and must change no verdict."""

import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tiny_wheels import wheel
from torchmatrix_probe.fork.protocol import PYTEST, SESSION
from torchmatrix_probe.fork.server import is_loaded
from torchmatrix_probe.runner.attempts import Interpreter
from torchmatrix_probe.runner.scheduler import Scheduler
from user import PASSING

NOTES_ITS_IMPORT = """
import os
MODE, HOME = os.environ.get("MODE"), os.environ["HF_HOME"]
state = []
open(os.environ["NOTES"], "a").write(__name__ + " ")
"""
STARTS_A_THREAD = """
import queue, threading
jobs = queue.Queue()
threading.Thread(target=lambda: (jobs.get(), jobs.task_done()), daemon=True).start()
"""
CASES = """
import os, pytest
from torchmatrix_probe import case

@pytest.mark.parametrize("n", [1, 2, 3])
def test_starts_clean(n):
    import noted
    assert not noted.state and not os.listdir() and not os.path.exists(noted.HOME)
    noted.state.append(n), os.makedirs(noted.HOME), open("left", "w").close()

def test_sets_a_variable_first():
    os.environ["MODE"] = "strict"
    import noted
    assert noted.MODE is None

def test_needs_its_thread():
    import threaded
    threaded.jobs.put(1), threaded.jobs.join()

@case(id="broken", bare=True)
def test_broken():
    import broken

"""
BARE = """
from torchmatrix_probe import case

@case(id="bare", bare=True)
def test_bare():
    import noted, sys
    assert "pytest" not in sys.modules
"""
AT_EXIT = """
import os
from torchmatrix_probe import case
KEPT = []
def doomed(): return type("Doomed", (), {"__del__": lambda _, abort=os.abort: abort()})()

def test_its_own_object(): KEPT.append(doomed())

def test_one_that_a_library_holds():
    import helper
    helper.kept = doomed()

@case(id="a-librarys-object", bare=True)
def test_bare():
    import helper
    helper.kept = doomed()
"""


@pytest.fixture
def stack(user, index, tmp_path):
    index.wheels += [wheel("noted", "1", code=NOTES_ITS_IMPORT)]
    index.wheels += [wheel("threaded", "1", code=STARTS_A_THREAD)]
    user.variables["NOTES"] = str(tmp_path / "notes")
    return lambda cases: user.stack("torch: 1.9.0, packages: [noted, threaded, broken]", cases)


def test_forked_and_fresh_verdicts_agree_and_an_import_is_shared(user, stack, tmp_path):
    stack(CASES)
    user.write("cases/test_bare.py", BARE)
    assert user.run("-k", "clean").code == 0
    assert (tmp_path / "notes").read_text() == "noted "
    forked, fresh = user.run(), user.run("--no-fork")
    assert forked.verdicts == fresh.verdicts
    assert [name for name, verdict in forked.verdicts.items() if verdict != "pass"] == [
        "test_sets_a_variable_first",
        "broken",
    ]
    assert all(cell["forked"] == (cell["verdict"] == "pass") for cell in forked.cells.values())
    assert not any(cell["forked"] for cell in fresh.cells.values())


@pytest.mark.parametrize(
    ("statement", "runs_no_code"),
    [
        ("import ast", True),
        ("from ast import parse, walk", True),
        ("from ast import parse, absent", False),
        ("from ast import *", False),
        ("import absent", False),
        ("import blocked", False),
        ("from lazy import name", False),
        (PYTEST, False),
        (SESSION + "-k\0import ast", False),
        ("", False),
    ],
)
def test_a_server_skips_only_an_import_that_would_run_no_code(statement, runs_no_code, monkeypatch):
    lazy = type("Lazy", (type(sys),), {})("lazy")
    lazy.name = None
    monkeypatch.setitem(sys.modules, "lazy", lazy)
    monkeypatch.setitem(sys.modules, "blocked", None)
    assert is_loaded(statement) == runs_no_code


def test_a_crash_at_exit_is_seen_in_a_fork(user):
    user.stack(cases=AT_EXIT)
    assert list(user.run().verdicts.values()) == 3 * ["crash"]


def test_what_only_a_fork_spoils_is_not_held_against_the_stack(user, index):
    code = "import os\nowner = os.getpid()\ndef work(): assert owner == os.getpid()"
    index.wheels.append(wheel("owned", "1", code=code))
    user.stack("packages: [owned==1]", "def test_it():\n import owned\n owned.work()")
    answer = user.run()
    assert answer.code == 0
    assert answer.verdicts == {"test_it": "pass"}


def test_a_poisoned_device_costs_only_its_own_case_and_gpus_are_shared_out(user, tmp_path):
    user.stack(
        cases="""
        import os, time, pytest
        from torchmatrix_probe import case
        @case(id="gpu", gpus=1)
        @pytest.mark.parametrize("n", range(4))
        def test_it(n):
            import torch
            assert not hasattr(torch, "device_side_assert")
            torch.device_side_assert = True
            mine = os.environ["NOTES"] + os.environ["CUDA_VISIBLE_DEVICES"].split(",")[0]
            os.mkdir(mine), time.sleep(0.3), os.rmdir(mine)
        """
    )
    given = {"PRETEND_GPUS": "7.0 7.0", "CUDA_VISIBLE_DEVICES": "5,6"}
    answer = user.run("-j4", NOTES=str(tmp_path / "gpu"), **given)
    assert [(cell["verdict"], cell["forked"]) for cell in answer.cells.values()] == 4 * [
        ("pass", False)
    ]


def test_a_fork_carries_nothing_into_a_bare_case_or_a_rank(user):
    user.write(
        "cases/conftest.py",
        """
        import helper, pytest
        @pytest.fixture
        def launch(start_ranks): return start_ranks
        """,
    )
    user.stack(
        cases="""
        import sys
        from torchmatrix_probe import case
        SETTINGS = {}
        def rank(): assert SETTINGS
        def test_ranks(launch):
            SETTINGS["set"] = True
            launch(rank, 1).join()
        @case(id="bare", bare=True)
        def test_bare(): assert "helper" in sys.modules
        """
    )
    assert list(user.run().verdicts.values()) == ["other failure", "other failure"]


def test_cases_that_want_one_port_or_one_gpu_take_turns(user):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    cases = f"""
        import socket, time, pytest
        @pytest.mark.parametrize("n", range(2))
        def test_port(n):
            with socket.create_server(("127.0.0.1", {port})): time.sleep(0.3)
        """
    user.stack(cases=cases)
    assert set(user.run("-j2").verdicts.values()) == {"pass"}
    user.write("ours/test_ours.py", PASSING)
    axes = "axes: {python: $PYTHON, torch: 1.9.0, helper: [1.0, 2.0]}"
    user.write("matrix.yaml", axes + "\nproject: {cases: [ours]}")
    assert user.run("-j2", PRETEND_GPUS="7.0", CUDA_VISIBLE_DEVICES="9").code == 0


SHARES_A_SESSION = """
import early, gc, os, pathlib, pytest, sys

@pytest.mark.parametrize("n", range(3))
def test_has_pytest_to_itself(n, request, tmp_path):
    assert not hasattr(request.config, "used") and len(request.session.items) == 1
    request.config.used = True
    assert tmp_path.is_relative_to(os.environ["TMPDIR"])
    assert request.config.invocation_params.dir == pathlib.Path.cwd()
    assert request.config.args == sys.argv[-1:] == [__file__]
    assert gc.isenabled() and gc.get_threshold()[0]

@pytest.mark.filterwarnings("error")
def test_warns():
    import helper, warnings
    warnings.warn("old", DeprecationWarning)

@pytest.mark.xfail(strict=True)
def test_was_to_fail():
    import helper
"""


def test_cases_forked_from_one_pytest_session_fare_as_they_do_alone(user, index, tmp_path):
    code = "import os, traceback; traceback.print_stack(file=open(os.environ['NOTES'], 'a'))"
    index.wheels.append(wheel("early", "1", code=code))
    user.stack("torch: 1.9.0, packages: [early]", SHARES_A_SESSION)
    notes = tmp_path / "notes"
    forked = user.run(NOTES=str(notes))
    assert notes.read_text().count("in pytest_sessionstart") == 1
    assert list(forked.verdicts.values()) == 3 * ["pass"] + 2 * ["other failure"]
    assert forked.verdicts == user.run("--no-fork", NOTES=str(notes)).verdicts


def test_a_conftest_sees_the_whole_session_of_each_case(user):
    user.write(
        "cases/deep/conftest.py",
        """
        import os
        def pytest_sessionstart(): os.environ["STRICT"] = "1"
        """,
    )
    user.write(
        "cases/deep/test_deep.py", "import os\ndef test_deep(): assert not os.getenv('STRICT')"
    )
    user.stack(cases=PASSING)
    assert user.run("-k", "deep").code == 1


LEAVE_A_TRACE = {
    "thread": "import threading; t = threading.Thread(target=lambda: 1 / 0); t.start(); t.join()",
    "strict": "import warnings; warnings.simplefilter('error', DeprecationWarning)\n"
    "def work(): warnings.warn('old', DeprecationWarning)",
    "parent": "import subprocess; p = subprocess.Popen(['sh', '-c', 'read x; exit 1'], stdin=-1)\n"
    "def work(): p.communicate(b'x'); assert p.returncode == 0",
    "moves": "import os; os.chdir('/')\ndef work(): assert os.getcwd() != '/'",
    "cyclic": "import os\nclass A:\n def __del__(self, abort=os.abort): abort()\na = A(); a.a = a",
}


def test_what_an_import_leaves_behind_is_not_lost_in_a_fork(user, index):
    cases = "from torchmatrix_probe import case\n"
    for name, code in LEAVE_A_TRACE.items():
        index.wheels.append(wheel(f"lib{name}", "1", code=f"work = int\n{code}"))
        cases += f"@case(id='{name}', bare={name != 'strict'})\n"
        cases += f"def test_{name}():\n import lib{name}\n lib{name}.work()\n"
    user.stack(f"packages: {[f'lib{name}==1' for name in LEAVE_A_TRACE]}", cases)
    expected = {**dict.fromkeys(LEAVE_A_TRACE, "other failure"), "cyclic": "crash"}
    assert user.run().verdicts == expected


def test_pytest_6_goes_back_to_the_cases_folder_and_not_the_servers(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "meta_path", sys.meta_path[:])
    from torchmatrix_probe.runner.worker import Pause

    config = Mock(invocation_params=SimpleNamespace(plugins=[]), invocation_dir="the case's")
    session = SimpleNamespace(config=config, startdir="the server's")
    Pause(list, Mock()).pytest_sessionstart(session)
    assert session.startdir == "the case's"


LARGE = """
import os
data = [b"%1000d" % n for n in range(60_000)]
class Cycle:
    def __del__(self, data=data, write=os.write, notes=os.open(os.environ["NOTES"], os.O_WRONLY)):
        write(notes, b"%d" % sum(map(int, data)))
held = Cycle()
held.itself = held
"""


def test_a_large_librarys_objects_are_destroyed_intact_at_exit(user, index, tmp_path):
    index.wheels.append(wheel("large", "1", code=LARGE))
    user.stack("packages: [large==1]", "def test_it():\n import large")
    (tmp_path / "notes").touch()
    assert user.run(NOTES=str(tmp_path / "notes")).cells["test_it"]["forked"]
    assert (tmp_path / "notes").read_text() == str(sum(range(60_000)))


FINDS_THE_HEAP = """
import os
from torchmatrix_probe.fork.shutdown import _shared_heap
data = b"x" * 2**26
def is_found(): return any(id(data) + 2**25 in stretch for stretch in _shared_heap())
assert not is_found()
if os.fork():
    assert os.wait()[1] == 0
else:
    assert is_found()
"""


def test_only_memory_that_a_fork_shares_is_copied_for_its_shutdown():
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[never]" in setting.read_text():
        pytest.skip("this host has no huge pages")
    subprocess.run([sys.executable, "-c", FINDS_THE_HEAP], check=True)


WAITS_FOR_A_CASE = """
import os, time
deadline = time.monotonic() + 50
while not os.path.exists(os.environ["NOTES"]) and time.monotonic() < deadline:
    time.sleep(0.05)
was_overtaken = os.path.exists(os.environ["NOTES"])
"""


def test_other_cases_run_while_several_wait_for_one_import(user, index, tmp_path):
    index.wheels.append(wheel("awaited", "1", code=WAITS_FOR_A_CASE))
    cases = """
        import os, pytest
        @pytest.mark.parametrize("n", range(3))
        def test_waits(n):
            import awaited
            assert awaited.was_overtaken
        def test_last():
            import helper
            open(os.environ["NOTES"], "w").close()
        """
    user.stack("torch: 1.9.0, packages: [awaited]", cases)
    cells = user.run("-j2", NOTES=str(tmp_path / "notes")).cells.values()
    assert [(cell["verdict"], cell["forked"]) for cell in cells] == 4 * [("pass", True)]


SLOW_TO_LISTEN = """
import _socket, time
class Slow(_socket.socket):
    def listen(self, backlog):
        time.sleep(0.3)
        super().listen(backlog)
_socket.socket = Slow
"""


def test_a_server_that_is_slow_to_start_is_still_used(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SLOW_TO_LISTEN)
    interpreter = Interpreter(sys.executable, {"PYTHONPATH": str(tmp_path)})
    with interpreter.forks(60, Scheduler()) as forks:
        root = forks.server_after([], may_have_failed=False)
        assert forks.server_after(["import colorsys"], may_have_failed=False) is not root
