"""Each verdict, through the real command, uv and pytest."""

import json
import shlex
import signal

import jsonschema
import pytest

from user import CHECKOUT, PASSING, eventually, is_running

KNOWN = """
from torchmatrix_probe import case, known_failure

known_failure(id="gone", title="", kind="", signature="is gone", cause="", sources=[])
"""
MISBEHAVING = """
import ctypes, os, signal, subprocess, sys, threading, time, atexit, pytest

def test_first(): pass
def test_wrong(): assert 1 == 2
def test_segfault(): ctypes.string_at(0)
def test_abort(): os.abort()
def test_exit_zero(): os._exit(0)
def test_system_exit(): sys.exit(0)
def test_pytest_exit(): pytest.exit("bye", returncode=0)
def test_crash_at_exit(): atexit.register(os.abort)
def test_skip(): pytest.skip("no network here")
def test_full_disk(): open("/dev/full", "wb", buffering=0).write(b"x")
def test_noise(): os.write(1, b"\\xff\\x1b[2J" * 2_000_000); assert False

def test_thread():
    thread = threading.Thread(target=lambda: 1 / 0)
    thread.start(); thread.join()

def test_flaky():
    first = not os.path.exists(os.environ["NOTES"])
    open(os.environ["NOTES"], "w").close()
    assert not first

@pytest.fixture
def bad_teardown():
    yield
    raise RuntimeError("teardown")

def test_teardown(bad_teardown): pass

@pytest.mark.xfail(reason="ours")
def test_xfail(): assert False

@pytest.mark.parametrize("n", [1, 2])
def test_each(n): assert n == 1

def test_last(): pass
"""
HANGING = """
import os, signal, subprocess, sys, time

CHILD = '''
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork(): os._exit(0)
os.setsid()
open(os.environ["NOTES"], "a").write(f"{os.getpid()} ")
def asleep_in_the_orphan(): time.sleep(900)
asleep_in_the_orphan()
'''

def test_hang():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    open(os.environ["NOTES"], "a").write(f"{os.getpid()} ")
    subprocess.run([sys.executable, "-c", CHILD])
    time.sleep(900)

def test_passes_but_leaves_a_process():
    left = subprocess.Popen(["sleep", "900"], start_new_session=True)
    open(os.environ["NOTES"], "a").write(f"{left.pid} ")
"""


def test_whatever_a_case_does_costs_only_itself(user, tmp_path):
    user.stack(cases=MISBEHAVING)
    answer = user.run(NOTES=str(tmp_path / "notes"))
    assert answer.verdicts == {
        **dict.fromkeys(["test_first", "test_each[1]", "test_last"], "pass"),
        **dict.fromkeys(["test_wrong", "test_each[2]", "test_system_exit"], "other failure"),
        **dict.fromkeys(["test_thread", "test_teardown", "test_noise"], "other failure"),
        **dict.fromkeys(["test_segfault", "test_abort", "test_exit_zero"], "crash"),
        **dict.fromkeys(["test_pytest_exit", "test_crash_at_exit"], "crash"),
        "test_skip": "not run",
        "test_full_disk": "error",
        "test_flaky": "flaky",
        "test_xfail": "known failure",
    }
    assert answer.code == 3
    assert "SIGSEGV" in answer.cells["test_segfault"]["message"]
    assert "in test_segfault" in answer.cells["test_segfault"]["detail"]
    assert len(answer.cells["test_noise"]["detail"]) < 50_000
    jsonschema.validate(answer.json, json.loads((CHECKOUT / "docs/run.schema.json").read_text()))


def test_a_hang_shows_every_stack_and_leaves_no_process(user, tmp_path):
    user.stack(cases=HANGING)
    answer = user.run("--timeout", "4", NOTES=str(tmp_path / "pids"))
    assert answer.verdicts == {"test_hang": "hang", "test_passes_but_leaves_a_process": "pass"}
    assert "in test_hang" in answer.cells["test_hang"]["detail"]
    assert "in asleep_in_the_orphan" in answer.cells["test_hang"]["detail"]
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 5
    assert not any(map(is_running, pids))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_cut_short_leaves_no_process_and_no_green(user, tmp_path, number):
    user.stack(cases=HANGING)
    pids = tmp_path / "pids"
    with user.start("run", "--cases", "cases", "-k", "hang", NOTES=str(pids)) as process:
        assert eventually(lambda: pids.exists() and len(pids.read_text().split()) == 2)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (-9 if number == signal.SIGKILL else 3)
    assert eventually(lambda: not any(map(is_running, pids.read_text().split())))
    assert {cell["verdict"] for cell in user.latest_run()["stacks"][0]["cases"]} == {"error"}


def test_surprises_go_either_way(user):
    user.stack(
        cases=KNOWN
        + """
@case(fails_on=[{"torch": "<1.10"}])
def test_a(): raise AttributeError("x is gone")
@case("early", fails_on=[{"torch": ">=1.10"}])
def test_b(): raise AttributeError("x is gone")
@case("fixed", fails_on=[{"torch": "*"}])
def test_c(): pass
@case("wrong-way", fails_on=[{"torch": "*"}])
def test_d(): raise KeyError("x is gone"[:1])
"""
    )
    answer = user.run()
    assert {name: (cell["verdict"], cell["surprise"]) for name, cell in answer.cells.items()} == {
        "gone": ("known failure", False),
        "gone[early]": ("known failure", True),
        "gone[fixed]": ("pass", True),
        "gone[wrong-way]": ("other failure", True),
    }
    assert answer.code == 1
    repeated = user.type(*shlex.split(answer.cells["gone"]["repeat"])[1:], "--json")
    assert repeated.code == 0
    assert repeated.verdicts == {"gone": "known failure"}


def test_a_required_stack_must_accept_its_failures(user):
    cases = KNOWN + "@case(fails_on=[{'torch': '*'}])\ndef test_a(): raise OSError('x is gone')"
    user.stack("torch: 1.9.0, required: true", cases)
    assert user.run().code == 1
    user.stack("torch: 1.9.0, required: true, accept: {gon*: we do not use x}", cases)
    answer = user.run()
    assert answer.code == 0
    assert answer.verdicts == {"gone": "known failure"}
    assert answer.cells["gone"]["accepted"] == "we do not use x"


def test_an_absent_package_is_not_run_and_a_broken_one_blocks(user):
    user.stack(
        "torch: 1.9.0, packages: [broken]",
        KNOWN
        + """
@case("absent", needs=["timm"])
def test_a(): import timm
@case("broken", needs=["broken"])
def test_b(): import broken
@case(fails_on=[{"torch": "*"}])
def test_c(): raise OSError("x is gone")
""",
    )
    user.write(
        "cases/test_other.py",
        """
        from torchmatrix_probe import case
        @case(id="victim", blocked_by=["gone"])
        def test_a(): raise OSError("x is gone")
        @case(id="culprit", blocked_by=["gone"])
        def test_b(): raise OSError("a fault of its own")
        """,
    )
    answer = user.run("-k", "absent or broken or victim or culprit")
    assert answer.verdicts == {
        "gone[absent]": "not run",
        "gone[broken]": "blocked",
        "import-broken": "other failure",
        "victim": "blocked",
        "gone": "known failure",
        "culprit": "other failure",
    }
    assert answer.cells["gone[broken]"]["blocked_by"] == "import-broken"
    assert "undefined symbol" in answer.cells["import-broken"]["message"]


def test_a_gpu_case_runs_only_on_a_gpu_that_the_build_has_kernels_for(user):
    user.stack(
        cases=KNOWN
        + PASSING
        + "@case(gpus=1)\ndef test_a(): pass\n@case('two', gpus=2)\ndef test_b(): pass"
    )
    none = user.run()
    assert none.code == 0
    assert none.verdicts["gone"] == "not run"
    fitting = user.run(PRETEND_GPUS="7.5")
    assert fitting.verdicts["gone"] == "pass"
    assert fitting.verdicts["gone[two]"] == "not run"
    for _ in range(2):  # Lost coverage is not forgotten after one night.
        too_new = user.run(PRETEND_GPUS="9.0")
        assert too_new.code == 3
        assert too_new.cells["gone"]["lost"]
    assert "no kernels for Pretend GPU (9.0)" in too_new.cells["gone"]["message"]
    assert too_new.stack["torch"]["gpus"][0]["has_kernels"] is False


def test_a_file_that_breaks_on_import_costs_only_its_own_cases(user):
    user.stack()
    user.write("cases/test_a.py", "import os\nos.abort()\ndef test_aborts(): pass")
    user.write("cases/test_b.py", "from torch import gone\ndef test_import_error(): pass")
    user.write("cases/test_c.py", "import pytest\npytest.importorskip('x')\ndef test_skips(): pass")
    user.write("cases/test_e.py", "import sys\nsys.exit(0)\ndef test_exits(): pass")
    user.write("cases/test_f.py", "import pytest\npytest.exit('', 0)\ndef test_quits(): pass")
    user.write("cases/sub/conftest.py", "raise RuntimeError('bad conftest')")
    user.write("cases/sub/test_d.py", "def test_under_a_bad_conftest(): pass")
    assert user.run().verdicts == {
        "test_fine": "pass",
        "test_aborts": "crash",
        "test_import_error": "other failure",
        "test_skips": "not run",
        **dict.fromkeys(["test_exits", "test_quits"], "other failure"),
        "test_under_a_bad_conftest": "other failure",
    }


def test_measuring_nothing_is_not_success(user):
    user.stack(cases="import pytest\ndef test_a(): pytest.skip()")
    assert user.run().code == 3
    assert user.run("-k", "nothing").code == 3
    assert user.type("run", "-k", "nothing").code == 3


def test_the_callers_settings_change_no_verdict(user):
    user.stack(
        "torch: 1.9.0, env: {NCCL_DEBUG: INFO, HF_TOKEN: hf_abcdef}",
        """
        import os, sys
        from torchmatrix_probe import case
        def test_asserts_hold(): assert os.environ["HF_TOKEN"] == ""
        def test_variables():
            assert "CUBLAS_WORKSPACE_CONFIG" not in os.environ and sys.flags.no_user_site
            if sys.flags.optimize: raise OSError("pytest keeps only the asserts that it rewrites")
        def test_path():
            import torch
            assert torch.__version__ == "1.9.0"
        @case(id="bare", bare=True)
        def test_bare():
            from importlib.util import find_spec
            assert not any(map(find_spec, ["pytest", "packaging", "yaml", "torchmatrix"]))
        """,
    )
    user.write("torch.py", "__version__ = 'shadow'")
    user.write("pytest.ini", "[pytest]\naddopts = --collect-only")
    user.write("conftest.py", "raise SystemExit")
    answer = user.run(
        PYTHONPATH=str(user.folder),
        PYTHONOPTIMIZE="1",
        PYTEST_ADDOPTS="-k nothing",
        CUBLAS_WORKSPACE_CONFIG=":4096:8",
    )
    assert list(answer.verdicts.values()) == ["other failure", "pass", "pass", "pass"]
    assert answer.stack["variables"] == {"HF_TOKEN": "****", "NCCL_DEBUG": "INFO"}
    assert "hf_abcdef" not in answer.stdout + answer.stderr


def test_a_stand_in_is_applied_in_memory_and_labelled(user):
    user.write(
        "matrix.yaml",
        """
        stacks:
        - {name: patched, python: $PYTHON, torch: 1.9.0, stand-in: sagemaker-debugger}
        - {name: stock, python: $PYTHON, torch: 1.9.0}
        """,
    )
    user.write(
        "cases/test_it.py",
        """
        import torch
        def test_stock(): assert torch.nn.functional.binary_cross_entropy_with_logits is len
        """,
    )
    answer = user.run()
    patched, stock = answer.json["stacks"]
    assert [stack["cases"][0]["verdict"] for stack in (patched, stock)] == ["other failure", "pass"]
    assert "STAND-IN: sagemaker-debugger" in answer.stderr


def test_ranks_fail_as_the_first_one_did(user):
    user.stack(
        cases="""
        import os, time
        def work(how):
            if os.environ["RANK"] == "1" and how: eval(how)
            if how: time.sleep(900)
        def test_fine(start_ranks): start_ranks(work, 2, how="").join()
        def test_error(start_ranks): start_ranks(work, 2, how="1 / 0").join()
        def test_silent(start_ranks): start_ranks(work, 2, how="os._exit(0)").join()
        """
    )
    answer = user.run()
    assert list(answer.verdicts.values()) == ["pass", "other failure", "crash"]
    assert "ZeroDivisionError" in answer.cells["test_error"]["message"]
