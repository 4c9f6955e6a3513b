"""Faults of our side: each ends as an error, and the run after its cure passes.

Starting a run is most of the cost, so one run meets several faults, each on a stack of its own.
"""

import io
import itertools
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tarfile
from contextlib import suppress
from operator import methodcaller
from pathlib import Path

import pytest

from local_index import Fault
from tiny_wheels import Wheel, torch_wheel, wheel
from torchmatrix.install.tools.uv import is_our_fault
from torchmatrix_probe.runner import processes
from torchmatrix_probe.runner.transcripts import Transcript, observe
from user import PYTHON, Answer, eventually, is_running

# A wheel's metadata comes first, so only installing reads as far as the middle of this.
BALLAST = {"ballast/weights": bytes(2_000_000)}
IS_WHOLE = """
import os, ballast
def test_whole():
    assert os.path.getsize(ballast.__path__[0] + "/weights") == 2_000_000
"""
SIGNAL_WHILE_WRITING = """
import os, sys

def watch(event, arguments):
    if event == "os.rename" and os.path.basename(arguments[1]) == "run.json":
        os.kill(os.getpid(), int(os.environ["SIGNAL"]))

sys.addaudithook(watch)
"""
BACKEND = """
import os, shutil

def build_wheel(folder, *_, **__):
    exec(os.environ.get("BUILDING_" + {name!r}, ""))
    return os.path.basename(shutil.copy({filename!r}, folder))
"""
GREEDY = """
import os, resource, signal, socket, time

def test_out_of_memory():
    if os.environ.get("IS_SHORT"):
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    bytes(2**31)

def test_prints_a_gigabyte():
    megabyte = b"x" * 1_000_000
    for _ in range(1000):
        os.write(1, megabyte)

def test_killed_while_its_worker_listens():
    server = socket.create_server(("127.0.0.1", 0))
    with open(os.environ["NOTES"], "a") as notes:
        print(server.getsockname()[1], file=notes)
    if not os.fork():
        os.setsid()
        time.sleep(900)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def heavy_stack(user, index):
    index.wheels.append(torch_wheel("3.0.0", "2025-01-01", requires=["helper"], files=BALLAST))
    user.stack("torch: 3.0.0, torchvision: none", IS_WHOLE)


def source_archive(name):
    """It builds with no tools, after running the code in the variable BUILDING_<name>."""
    built = wheel(name, "1.0")
    contents = {
        "pyproject.toml": b"[build-system]\nrequires=[]\nbuild-backend='own'\nbackend-path=['.']",
        "own.py": BACKEND.format(name=name, filename=built.filename).encode(),
        built.filename: built.content,
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, content in contents.items():
            member = tarfile.TarInfo(f"{name}-1.0/{path}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return Wheel(name, f"{name}-1.0.tar.gz", buffer.getvalue(), built.date)


def a_stack_for_each(user, packages):
    """And one called `all`, which shows in one go that none of them stays broken."""
    pins = {name: [f"{name}==1.0"] for name in packages}
    pins["all"] = [pin for [pin] in pins.values()]
    stacks = [{"name": name, "python": PYTHON, "packages": own} for name, own in pins.items()]
    user.stack()
    user.write("matrix.yaml", json.dumps({"stacks": stacks}))


def verdicts_by_stack(answer):
    return {stack["name"]: stack["cases"][0]["verdict"] for stack in answer.json["stacks"]}


def python_after(user, *words):
    """A Python that the given command starts."""
    script = user.write("python", f'#!/bin/sh\nexec {shlex.join([*words, sys.executable])} "$@"')
    script.chmod(0o755)
    return script


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def run_until_stalled(user, index, path, act, **options):
    """Call `act` with the driver while the index holds `path` back."""
    fault = Fault(path, "stall")
    index.faults = [fault]
    with user.start("run", "--cases", "cases", "--json", **options) as driver:
        try:
            assert eventually(lambda: fault.hits or driver.poll() is not None)
            started = descendants(driver.pid)
            assert started, driver.communicate()
            act(driver)
            stdout, stderr = driver.communicate(timeout=600)
        finally:
            driver.kill()
    index.faults = []
    assert "Traceback" not in stderr
    assert eventually(lambda: not any(map(is_running, started)))
    return Answer(driver.returncode, stdout, stderr)


def reports_of(user):
    files = (user.folder / "reports").rglob("[!.]*.*")
    return {file.name: file.read_text() for file in files if file.parent.name != ".expiring"}


def assert_whole(reports):
    assert reports.pop("index.html").rstrip().endswith("</html>")
    assert all(json.loads(text)["stacks"] for text in reports.values())


def test_a_signal_while_resolving_installing_or_writing(user, index, heavy_stack):
    codes = {signal.SIGINT: 3, signal.SIGTERM: 3, signal.SIGKILL: -9}
    for number, code in codes.items():
        send = methodcaller("send_signal", number)
        resolving = run_until_stalled(user, index, "/simple/helper/", send)
        assert resolving.code == code
        assert reports_of(user) == {}

    hook = user.write("hook/sitecustomize.py", SIGNAL_WHILE_WRITING)
    for number, code in codes.items():
        send = methodcaller("send_signal", number)
        installing = run_until_stalled(user, index, "/files/torch-", send)
        assert installing.code == code
        assert "downloading torch" in installing.stderr
        assert [cell["verdict"] for cell in user.latest_run()["stacks"][0]["cases"]] == ["error"]

        assert user.run(PYTHONPATH=str(hook.parent), SIGNAL=str(int(number))).code == code
        assert_whole(reports_of(user))

    cured = user.run()
    assert cured.code == 0
    assert cured.verdicts == {"test_whole": "pass"}


def test_a_failing_network_is_retried_and_then_an_error(user, index):
    index.wheels += [
        *(wheel(name, "1.0") for name in ("slowpage", "cutpage", "slow", "busy")),
        wheel("slowneed", "1.0", requires=["slow", "busy"]),
        *(wheel(name, "1.0", files=BALLAST) for name in ("slowwheel", "cutwheel")),
        *map(source_archive, ("slowsource", "cutsource")),
    ]
    faults = {
        # We read the pages of the pins ourselves, and uv reads those of what they need.
        "slowpage": Fault("/simple/slowpage/", "stall"),
        "cutpage": Fault("/simple/cutpage/", "cut"),
        "slowneed": Fault("/simple/slow/", "stall"),
        "slowwheel": Fault("/files/slowwheel-", "stall"),
        "cutwheel": Fault("/files/cutwheel-", "cut"),
        "slowsource": Fault("/files/slowsource-", "stall"),
        "cutsource": Fault("/files/cutsource-", "cut"),
    }
    a_stack_for_each(user, faults)
    index.faults = list(faults.values())
    failing = user.run(UV_HTTP_TIMEOUT="1")
    assert failing.code == 3
    assert verdicts_by_stack(failing) == dict.fromkeys([*faults, "all"], "error")
    assert faults["slowpage"].hits == faults["cutpage"].hits == 1  # UV_HTTP_RETRIES is 0.

    index.faults = [
        Fault("/simple/slowpage/", 429, times=1),
        Fault("/simple/cutpage/", "cut", times=1),
        Fault("/simple/slow/", 429, times=1),
        Fault("/simple/busy/", 503, times=1),
        Fault("/simple/cutwheel/", 502, times=1),
        Fault("/files/cutwheel-", "cut", times=1),
        Fault("/files/cutsource-", "cut", times=1),
    ]
    recovering = user.run("-s", "all", UV_HTTP_RETRIES="1")
    assert recovering.code == 0
    assert recovering.verdicts == {"test_fine": "pass"}
    assert all(fault.hits for fault in index.faults)


def test_a_build_is_blamed_only_for_a_failure_of_its_own(user, index):
    endings = {
        "killed": "os.kill(os.getpid(), 9)",
        "faulty": "exit('error: no member named data')",
    }
    index.wheels += map(source_archive, endings)
    a_stack_for_each(user, endings)
    answer = user.run(
        "-s", *endings, **{f"BUILDING_{name}": code for name, code in endings.items()}
    )
    expected = {**dict.fromkeys(endings, "error"), "faulty": "uninstallable"}
    assert answer.code == 3
    assert verdicts_by_stack(answer) == expected
    assert user.run("-s", "all").code == 0


@pytest.mark.parametrize(
    "said",
    [
        "Traceback (most recent call last):\nMemoryError",
        "g++: fatal error: Killed signal terminated program cc1plus",
        "OSError: [Errno 28] No space left on device",
    ],
)
def test_what_a_starved_build_says_is_not_held_against_the_stack(said):
    assert is_our_fault(f"error: Failed to build `x==1.0`\n{said}")


def test_uv_is_killed_or_may_not_write(user, index, heavy_stack):
    def kill_uv(driver):
        [uv] = [p for p in descendants(driver.pid) if Path(f"/proc/{p}/comm").read_text() == "uv\n"]
        os.kill(uv, signal.SIGKILL)

    for path in ("/simple/helper/", "/files/torch-"):
        killed = run_until_stalled(user, index, path, kill_uv)
        assert killed.code == 3
        assert killed.verdicts == {"test_whole": "error"}
        assert "SIGKILL" in killed.stack["problem"]["message"]

    installing = user.run(python=python_after(user, "prlimit", "--fsize=1000000"))
    assert installing.code == 3
    assert installing.verdicts == {"test_whole": "error"}

    before = reports_of(user)
    writing = user.run(python=python_after(user, "prlimit", "--fsize=1200"))
    assert writing.code == 3
    assert reports_of(user) == before

    cured = user.run()
    assert cured.code == 0
    assert cured.verdicts == {"test_whole": "pass"}


@pytest.fixture
def small_disk(user):
    """The cache is a tmpfs, seen only by the Python given, and by us through the path given."""
    user.cache.mkdir()
    script = 'mount -t tmpfs -o size=40m tmpfs "$0" && echo && read _'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, user.cache]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"no tmpfs may be mounted here: {holder.stderr.read().strip()}")
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        python = python_after(user, *enter, "env", f"--chdir={user.folder}")
        yield python, Path(f"/proc/{holder.pid}/root{user.cache}")


def test_the_disk_fills_up_during_a_download(user, index, heavy_stack, small_disk):
    python, disk = small_disk

    def fill(_):
        with suppress(OSError):
            (disk / "theirs").write_bytes(bytes(50_000_000))
        index.resume()

    assert user.type("lock", python=python).code == 0
    full = run_until_stalled(user, index, "/files/torch-", fill, python=python)
    assert full.code == 3
    assert full.verdicts == {"test_whole": "error"}
    assert "No space left" in full.stack["problem"]["message"]
    (disk / "theirs").unlink()
    cured = user.run(python=python)
    assert cured.code == 0
    assert cured.verdicts == {"test_whole": "pass"}


def test_a_greedy_case_costs_no_memory_disk_or_port(user, tmp_path):
    user.stack(cases=GREEDY)
    # Keeping the gigabyte, in memory or in a file, would break one of these limits.
    python = python_after(user, "prlimit", "--data=800000000:", "--fsize=50000000")
    short = user.run(python=python, IS_SHORT="1", NOTES=str(tmp_path / "ports"))
    assert short.code == 3
    assert list(short.verdicts.values()) == ["error", "pass", "crash"]
    for port in (tmp_path / "ports").read_text().split():
        socket.create_server(("127.0.0.1", int(port))).close()
    cured = user.run("-k", "memory")
    assert cured.code == 0
    assert cured.verdicts == {"test_out_of_memory": "pass"}


def test_a_timeout_that_is_no_number_is_bad_input(user):
    user.stack()
    answer = user.run(UV_HTTP_TIMEOUT="soon")
    assert answer.code == 2
    assert "UV_HTTP_TIMEOUT is 'soon'" in answer.stderr


def test_a_status_is_not_lost_when_the_caller_ignores_its_children():
    ignoring = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)"
    running = "from torchmatrix_probe.runner.processes import supervise"
    script = f"{ignoring}; {running}; exit(supervise(['/bin/sh', '-c', 'exit 7'], {{}}).status)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 7


def test_the_hosts_killing_for_memory_is_not_a_crash(monkeypatch):
    monkeypatch.setattr(processes, "_out_of_memory_kills", itertools.count().__next__)
    for script in ("kill -9 $$", "echo rank 1 was ended by SIGKILL; exit 1"):
        ended = processes.supervise(["/bin/sh", "-c", script], {})
        assert observe(Transcript(ended), False, 1, False).outcome == "error"


def test_what_an_index_refused_is_not_remembered(user, index):
    user.stack()
    typo = user.run(PIP_INDEX_URL="http://me:[hunter2@127.0.0.1/simple")
    assert typo.code == 3
    assert typo.verdicts == {"test_fine": "error"}
    assert "hunter2" not in typo.stdout + typo.stderr
    for status in (401, 403):  # Only uv reads this page, and it says "No solution found".
        index.faults = [Fault("/simple/helper/", status)]
        refused = user.run()
        assert refused.code == 3
        assert refused.verdicts == {"test_fine": "error"}
    index.faults = []
    assert user.run().verdicts == {"test_fine": "pass"}
