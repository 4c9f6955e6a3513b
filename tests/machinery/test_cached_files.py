"""An edit to an installed file stays private, and a cached file that has changed is not used."""

import os
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tiny_wheels import wheel

SOUND = """
def test_it():
    import helper, torch
    assert not hasattr(torch, "edited") and not hasattr(helper, "edited")
"""
EDIT = "for p in torch helper; do echo edited=1 | tee -a $VIRTUAL_ENV/lib/*/*/$p/__init__.py; done"


def installed(user, name, under):
    return list(user.cache.glob(f"{under}/**/{name}/__init__.py"))


@pytest.fixture(autouse=True)
def stack(user):
    user.stack("torch: 1.9.0, packages: [helper==1.0]", SOUND)


def test_an_edit_in_exec_or_set_up_reaches_no_cached_file(user):
    matrix = (user.folder / "matrix.yaml").read_text()
    user.write("matrix.yaml", f"{matrix}project: {{setup: ['{EDIT}']}}")
    shows = "python -c 'import helper, torch; assert helper.edited and torch.edited'"
    assert user.type("exec", "one", "--", "sh", "-c", shows).code == 0
    assert user.type("exec", "one", "--no-setup", "--", "sh", "-c", f"{EDIT}; {shows}").code == 0
    files = installed(user, "torch", "wheels") + installed(user, "helper", "shared")
    assert ["edited" in file.read_text() for file in files] == [False, False]


def test_a_large_library_is_not_copied_and_an_edit_to_it_reaches_no_later_run(user, index):
    index.wheels.append(wheel("large", "1", files={"large/lib.so": bytes(20 * 10**6)}))
    user.stack("packages: [large]")
    edit = "f=$(echo $VIRTUAL_ENV/lib/*/*/large/lib.so); stat -c '%h %s' $f; echo >> $f"
    for _ in range(2):
        links, size = user.type("exec", "one", "--", "sh", "-c", edit).stdout.split()
        assert (int(links) > 1, int(size)) == (True, 20 * 10**6)


@pytest.mark.parametrize("name", ["torch", "helper"])
def test_a_cached_wheel_that_was_changed_is_fetched_again(user, name):
    assert user.run().code == 0
    [file] = installed(user, name, "environments")
    with file.open("a") as linked:
        linked.write("\nedited = 1\n")
    assert user.run("--offline").verdicts == {"test_it": "error"}
    assert user.run().verdicts == {"test_it": "pass"}


def test_bytecode_that_came_in_a_wheel_may_be_replaced(user, index):
    stale = {f"stale/__pycache__/__init__.cpython-3{minor}.pyc": b"old" for minor in range(7, 20)}
    index.wheels.append(wheel("stale", "1", files=stale))
    imports = (
        "def test_it():\n    import stale\n    open(stale.__spec__.cached, 'ab').write(b'new')"
    )
    user.stack("packages: [stale]", imports)
    assert user.run().verdicts == {"test_it": "pass"}


def test_a_file_that_a_case_added_to_its_environment_is_gone_in_the_next_run(user):
    adds = "import helper\ndef test_it(): open(helper.__path__[0] + '/added.py', 'x').close()"
    user.write("cases/test_it.py", adds)
    assert [user.run().code for _ in range(2)] == [0, 0]


def test_a_cache_whose_dates_were_lost_still_serves_offline(user):
    assert user.run().code == 0
    touch = ["-type", "f", "-exec", "touch", "-d", "2020-01-01", "{}", "+"]
    subprocess.run(["find", user.cache, *touch], check=True)
    assert user.run("--offline").verdicts == {"test_it": "pass"}


@pytest.fixture(params=["a folder", "a served folder"])
def wheelhouse(request, tmp_path):
    (tmp_path / "wheels").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "wheels")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        is_served = "served" in request.param
        yield f"http://127.0.0.1:{server.server_port}/" if is_served else str(tmp_path / "wheels")
        server.shutdown()


def test_a_wheel_that_was_rebuilt_under_its_version_is_met(user, tmp_path, wheelhouse):
    user.bundle_the_cases()
    pins = "torch: 1.9.0, packages: [ours==1.0]"
    user.stack(pins, "def test_it():\n import ours\n assert ours.WORKS")
    for day, (works, verdict) in enumerate([(1, "pass"), (0, "other failure")], 1):
        built = wheel("ours", "1.0", code=f"WORKS = {works}")
        (tmp_path / "wheels" / built.filename).write_bytes(built.content)
        os.utime(tmp_path / "wheels" / built.filename, (day * 86400, day * 86400))
        answer = user.run(PIP_FIND_LINKS=wheelhouse)
        assert answer.verdicts == {"test_it": verdict}, answer


def test_a_cache_that_cannot_be_written_names_its_variable(user):
    answer = user.run(TORCHMATRIX_CACHE="", XDG_CACHE_HOME="", HOME=os.devnull)
    assert answer.code == 3
    assert "set TORCHMATRIX_CACHE" in answer.stderr


def test_no_stack_passes_on_a_file_that_a_test_has_edited(user):
    user.write(
        "test_edits.py", "import helper\ndef test_edits(): open(helper.__file__, 'a').write('#')"
    )
    axes = "axes: {python: $PYTHON, torch: [1.9.0, 2.5.1], helper: 1.0}"
    user.write("matrix.yaml", axes + "\nproject: {tests: [test_edits.py]}")
    for stack in user.run().json["stacks"]:
        assert "installed files of helper were changed" in stack["problem"]["message"]
        assert {cell["verdict"] for cell in stack["cases"]} == {"error"}
