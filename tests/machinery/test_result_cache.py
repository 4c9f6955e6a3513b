"""A cached cell is never older than anything that could change it."""

import shutil
import sqlite3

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


@pytest.fixture
def bundled(user):
    user.bundle_the_cases()


@pytest.mark.usefixtures("bundled")
def test_only_the_file_that_was_edited_runs_again(user, index):
    user.stack(cases=PASSING)
    user.write("cases/test_two.py", TWO)
    assert ran(user.run()) == ["test_fine", "gone", "test_one"]
    index.requests.clear()
    again = user.run(GITHUB_RUN_ID="2")
    assert ran(again) == []
    assert index.requests == []

    edit(user, "1 + 1 == 2", "1 + 1 == 3")
    edited = user.run()
    assert ran(edited) == ["test_fine"]
    assert edited.code == 1
    assert edited.cells["test_one"]["measured"] == again.cells["test_one"]["measured"]
    edit(user, 'signature="is gone"', 'signature="has moved"', "cases/test_two.py")
    assert user.run().verdicts["gone"] == "other failure"


@pytest.mark.usefixtures("bundled")
def test_a_stack_whose_cells_are_all_cached_is_not_installed(user):
    user.stack(cases="from torchmatrix_probe import case\n@case(id='fine')\ndef test_fine(): pass")
    assert ran(user.run()) == ["fine"]
    shutil.rmtree(user.cache / "environments")
    assert ran(user.run()) == []
    assert not (user.cache / "environments").exists()


@pytest.mark.usefixtures("bundled")
def test_whatever_could_change_a_verdict_is_in_the_key(user, index):
    index.wheels.append(wheel("extra", "1"))
    user.stack(cases="import shared\n" + PASSING)
    user.write("cases/shared.py", "")
    library = user.write("lib/libours.so", "")
    user.run()
    for change in (
        lambda: user.write("cases/data/table.csv", "1"),
        lambda: user.write("cases/shared.py", "VALUE = 1"),
        lambda: user.variables.update(LD_LIBRARY_PATH=str(library.parent)),
        lambda: library.write_text("rebuilt"),
        lambda: edit(user, "1.9.0", "1.9.0, env: {NCCL_DEBUG: INFO}", "matrix.yaml"),
        lambda: edit(user, "1.9.0", "1.9.0, stand-in: sagemaker-debugger", "matrix.yaml"),
        lambda: edit(user, "1.9.0", "1.9.0, packages: [extra]", "matrix.yaml"),
    ):
        change()
        assert ran(user.run()) == ["test_fine"]
    assert ran(user.run()) == []
    for option in ("--fresh", "--timeout=99", "--no-fork"):
        assert ran(user.run(option)) == ["test_fine"]


def test_a_users_own_case_is_measured_every_time(user, tmp_path):
    user.stack(
        cases=f"""
        import os, sqlite3
        from torchmatrix_probe import case
        @case(id="exists")
        def test_exists(): assert not os.path.exists("{tmp_path}/flag")
        @case(id="sqlite")
        def test_sqlite():
            assert not sqlite3.connect("{tmp_path}/db").execute("pragma user_version").fetchone()[0]
        @case(id="variable")
        def test_variable(): assert "CI_STRICT" not in os.environ
        """
    )
    assert user.run().code == 0
    (tmp_path / "flag").touch()
    sqlite3.connect(tmp_path / "db").execute("pragma user_version = 1")
    assert set(user.run(CI_STRICT="1").verdicts.values()) == {"other failure"}


@pytest.mark.usefixtures("bundled")
def test_what_ran_after_an_edit_is_not_kept_under_the_key_from_before(user):
    switch = user.write("cases/switch", "off")
    user.stack(cases=f"def test_it(): open({str(switch)!r}, 'w').write('on')")
    user.run()
    switch.write_text("off")
    assert ran(user.run()) == ["test_it"]


@pytest.mark.usefixtures("bundled")
@pytest.mark.parametrize("trouble", ["raise MemoryError", "assert next_time()"])
def test_an_error_or_a_flaky_cell_is_not_cached_and_ends_the_pass_before_it(
    user, tmp_path, trouble
):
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


@pytest.mark.usefixtures("bundled")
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


@pytest.mark.usefixtures("bundled")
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
    assert after.code == 0
    assert ran(after) == ["test_waits"]
