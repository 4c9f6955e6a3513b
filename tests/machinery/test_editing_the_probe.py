"""An edit to the probe discards cached verdicts only where it could change one."""

from user import PASSING


def test_editing_doctor_keeps_cached_verdicts_and_editing_the_runner_does_not(user):
    probe = user.bundle_the_cases() / "torchmatrix_probe"
    user.stack(cases=PASSING)

    def is_cached_after_editing(path):
        (probe / path).write_text((probe / path).read_text() + "# An edit.\n")
        return bool(user.run().cells["test_fine"]["measured"])

    assert user.run().verdicts == {"test_fine": "pass"}
    assert is_cached_after_editing("scripts/checkup.py")
    assert is_cached_after_editing("compare/__init__.py")
    assert not is_cached_after_editing("runner/worker.py")
