"""A cached cell is never older than anything that could change it."""

import shutil

import pytest

from tiny_wheels import wheel
from user import PASSING, cells_of, eventually

TWO = """
from torchmatrix_probe import case, known_failure
known_failure(id="gone", title="", kind="", signature="is gone", cause="", sources=[])

def limit(): return 1

@case(fails_on=[{"torch": "*"}], bare=True)
def test_red(): raise OSError("x is gone")

def test_one(): assert limit() == 1
"""


def ran(answer):
    return [name for name, cell in answer.cells.items() if not cell["measured"]]


def edit(user, old, new, path="cases/test_it.py"):
    text = (user.folder / path).read_text()
    assert old in text
    user.write(path, text.replace(old, new))


def test_only_what_was_edited_runs_again(user, index):
    user.stack(cases=TWO + PASSING)
    assert ran(user.run()) == ["gone", "test_one", "test_fine"]
    shutil.rmtree(user.cache / "environments")
    index.requests.clear()
    again = user.run(GITHUB_RUN_ID="2")
    assert (ran(again), index.requests) == ([], [])
    assert not (user.cache / "environments").exists()

    edit(user, "1 + 1 == 2", "1 + 1 == 3")
    edited = user.run()
    assert (ran(edited), edited.code) == (["test_fine"], 1)
    assert edited.cells["test_one"]["measured"] == again.cells["test_one"]["measured"]
    edit(user, "return 1", "return 2")
    assert user.run().verdicts["test_one"] == "other failure"


def test_an_edited_record_is_judged_anew(user):
    user.stack(cases=TWO)
    assert user.run().code == 0
    edit(user, 'signature="is gone"', 'signature="has moved"')
    answer = user.run()
    assert (answer.verdicts["gone"], ran(answer)) == ("other failure", ["gone"])


def test_whatever_could_change_a_verdict_is_in_the_key(user, index):
    index.wheels.append(wheel("extra", "1"))
    user.stack(cases="import test_shared\n" + PASSING)
    user.write("cases/test_shared.py", "")
    user.run()
    for change in (
        lambda: user.write("cases/data/table.csv", "1"),
        lambda: user.write("cases/test_shared.py", "VALUE = 1"),
        lambda: user.variables.update(LD_LIBRARY_PATH="/nowhere"),
        lambda: edit(user, "1.9.0", "1.9.0, env: {NCCL_DEBUG: INFO}", "matrix.yaml"),
        lambda: edit(user, "1.9.0", "1.9.0, stand-in: sagemaker-debugger", "matrix.yaml"),
        lambda: edit(user, "1.9.0", "1.9.0, packages: [extra]", "matrix.yaml"),
    ):
        change()
        assert ran(user.run()) == ["test_fine"]
    assert ran(user.run()) == []
    for option in ("--fresh", "--timeout=99", "--no-fork"):
        assert ran(user.run(option)) == ["test_fine"]


def test_a_case_that_reaches_outside_its_folder_is_never_cached(user):
    user.write("ours.py", "WORKS = True")
    user.stack(
        cases=f"""
        import subprocess, sys
        def test_imports():
            sys.path.insert(0, {str(user.folder)!r})
            import ours
            assert ours.WORKS
        def test_runs_a_program():
            subprocess.run(["grep", "True", "{user.folder}/ours.py"], check=1)
        def test_starts_python():
            given = {{"PYTHONPATH": "{user.folder}"}}
            subprocess.run([sys.executable, "-Bc", "import ours; 1/ours.WORKS"], env=given, check=1)
        def test_links(tmp_path):
            (tmp_path / "x").symlink_to("{user.folder}/ours.py")
            assert "True" in (tmp_path / "x").read_text()
        def test_keeps_to_itself(tmp_path): (tmp_path / "x").write_text(open(__file__).read())
        """
    )
    assert user.run().code == 0
    user.write("ours.py", "WORKS = False")
    answer = user.run()
    assert list(answer.verdicts.values()) == [*4 * ["other failure"], "pass"]
    assert "test_keeps_to_itself" not in ran(answer)


@pytest.mark.parametrize("record", ["", "@case(bare=True)"])
def test_a_case_whose_import_reaches_outside_is_never_cached(user, index, record):
    setting = user.folder / "setting"
    libraries = {
        "reads": f"ON = open({str(setting)!r}).read()",
        "asks": f"import subprocess; ON = subprocess.getoutput('cat {setting}')",
        # As torch 2.6 and 2.16 do, which must not cost them the cache.
        "plain": "import ctypes.util, tempfile\n"
        "ctypes.util.find_library('m'); own = tempfile.TemporaryDirectory(); ON = 'yes'",
    }
    index.wheels += [wheel(n, "1.0", code=code) for n, code in libraries.items()]
    cases = [f"{record}\ndef test_{n}():\n import {n}\n assert {n}.ON == 'yes'" for n in libraries]
    source = "\n".join(["from torchmatrix_probe import case", *cases])
    user.stack("packages: [reads==1.0, asks==1.0, plain==1.0]", source)
    setting.write_text("yes")
    assert [cell["forked"] for cell in user.run().cells.values()] == [True, True, True]
    setting.write_text("no")
    answer = user.run()
    assert list(answer.verdicts.values()) == ["other failure", "other failure", "pass"]
    assert ran(answer) == ["test_reads", "test_asks"]


def test_what_ran_after_an_edit_is_not_kept_under_the_key_from_before(user):
    switch = user.write("cases/switch", "off")
    user.stack(cases=f"def test_it(): open({str(switch)!r}, 'w').write('on')")
    user.run()
    switch.write_text("off")
    assert ran(user.run()) == ["test_it"]


@pytest.mark.parametrize("trouble", ["raise MemoryError", "assert next_time()"])
def test_an_error_or_a_flaky_cell_is_not_cached_and_ends_the_pass_before_it(
    user, tmp_path, trouble
):
    # The cache cannot see os.path.exists or os.rmdir, so this case looks self-contained.
    user.stack(
        cases=f"""
        import os
        def next_time(): os.rmdir("{tmp_path}/trouble")
        def test_it():
            if os.path.exists("{tmp_path}/trouble"): {trouble}
        """
    )
    user.run()
    (tmp_path / "trouble").mkdir()
    assert user.run("--fresh").verdicts["test_it"] in ("error", "flaky")
    assert ran(user.run()) == ["test_it"]


def test_an_existing_interpreter_is_never_cached(user):
    user.stack()
    python = user.virtual_environment()
    assert [ran(user.run("--python", python)) for _ in range(2)] == 2 * [["test_fine"]]


def test_a_series_meets_its_new_patch(user, index):
    user.stack("packages: [helper==1.0], transformers: 4.8")
    user.run()
    index.wheels.append(wheel("transformers", "4.8.3", "2021-12-01"))
    assert user.run().stack["packages"]["transformers"] == "4.8.3"


def test_stacks_share_bytecode_and_run_side_by_side(user, tmp_path):
    user.write("matrix.yaml", "axes: {python: $PYTHON, torch: 1.9.0, helper: [1.0, 2.0]}")
    user.write(
        "cases/test_it.py",
        f"""
        import os, time
        def test_meets_the_other_stack():
            import helper
            open("{tmp_path}/" + helper.__version__, "w").close()
            while not all(os.path.exists("{tmp_path}/" + v) for v in ("1.0", "2.0")):
                time.sleep(0.02)
        """,
    )
    stacks = user.run("-j2", "--timeout=60").json["stacks"]
    assert [cells_of(s)["test_meets_the_other_stack"]["verdict"] for s in stacks] == 2 * ["pass"]
    user.stack("torch: 1.9.0, transformers: 4.8.2")
    assert (
        user.type("exec", "one", "--", "sh", "-c", "ls $VIRTUAL_ENV/lib/*/*/torch/*/*.pyc").code
        == 0
    )


def test_bytecode_that_pytest_compiled_stays_in_its_environment(user, index):
    index.wheels.append(wheel("tested", "1", files={"tested/test_inside.py": ""}))
    cases = """
    import glob, sys
    def test_where():
        rewritten = f"{sys.prefix}/lib/*/*/tested/__pycache__/*-pytest-*"
        assert not glob.glob(rewritten)
        import tested.test_inside
        assert glob.glob(rewritten)
    """
    for pins in ("packages: [tested==1]", "packages: [tested==1], torch: 1.9.0"):
        user.stack(pins, cases)
        assert user.run().verdicts == {"test_where": "pass"}


def test_the_run_after_a_killed_one_goes_on_from_there(user, tmp_path):
    waits = f"""
import os, time
def test_waits():
    if not os.path.exists("{tmp_path}/go"): time.sleep(900)
"""
    user.stack(cases=PASSING + waits)

    def has_kept_a_pass():
        files = user.cache.glob("shared/results/*.jsonl")
        return any('"pass"' in file.read_text() for file in files)

    with user.start("run", "--cases", "cases") as driver:
        try:
            assert eventually(has_kept_a_pass)
        finally:
            driver.kill()
    (tmp_path / "go").mkdir()
    after = user.run()
    assert (after.code, ran(after)) == (0, ["test_waits"])
