"""Under xdist the controller collects nothing, and must still guard the folder that it writes."""

import shutil

from user import CHECKOUT


def test_a_users_run_file_is_refused_before_any_case_runs(user):
    shutil.copy(CHECKOUT / "conftest.py", user.folder)
    mark = user.folder / "ran"
    user.write("tests/cases/test_it.py", f"def test_it(): open({str(mark)!r}, 'w')")
    theirs = user.write("reports/run.json", "their own")
    answer = user.type("tests/cases", "-n1", module="pytest")
    assert answer.code == 4, answer
    assert "--torchmatrix-out" in answer.stderr
    assert not mark.exists()
    assert theirs.read_text() == "their own"
