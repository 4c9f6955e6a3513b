"""Ordinary pytest idioms that could hide a failure, or drop its row."""

import shutil

import pytest

from user import CHECKOUT, PASSING, verdicts_of


@pytest.fixture
def project(user):
    def run(**files):
        user.write("cases/test_it.py", PASSING)
        stacks = f"stacks: [{{interpreter: {user.virtual_environment()}}}]"
        user.write("matrix.yaml", stacks + "\nproject: {tests: [tests]}")
        for name, text in files.items():
            user.write(f"tests/{name}.py", text)
        return user.run()

    return run


def test_a_report_gets_through_mocks_and_other_plugins(project):
    answer = project(
        conftest="""
        import pytest
        @pytest.hookimpl(tryfirst=True, hookwrapper=True)
        def pytest_runtest_makereport(item, call):
            report = (yield).get_result()
            if item.name == "test_overruled" and call.when == "call":
                report.outcome, report.longrepr = "failed", "leaked a file"
        """,
        test_ours="""
        import unittest
        from unittest import mock
        def test_overruled(): pass
        def test_patched(monkeypatch):
            monkeypatch.setattr("builtins.open", mock.mock_open())
            monkeypatch.setattr("os.getpid", lambda: 1)
        class Ours(unittest.TestCase):
            @mock.patch("builtins.open", mock.mock_open())
            def test_subtest(self):
                with self.subTest(): self.fail()
        """,
    )
    assert answer.verdicts == {
        **dict.fromkeys(["test_fine", "test_patched"], "pass"),
        **dict.fromkeys(["test_overruled", "test_subtest"], "other failure"),
    }


@pytest.mark.parametrize(
    ("conftest", "verdict"),
    [
        ("def pytest_sessionfinish(): raise OSError('late')", "other failure"),
        ("import atexit, os\ndef pytest_runtest_call(): atexit.register(os.abort)", "crash"),
    ],
)
def test_a_suite_that_ends_badly_is_a_finding(project, conftest, verdict):
    answer = project(conftest=conftest, test_ours="def test_a(): pass")
    assert answer.code == 1
    assert verdict in (answer.verdicts.get("project-tests"), answer.verdicts.get("tests"))


def test_a_path_with_no_tests_is_an_error(project):
    answer = project(tests="def test_a(): assert False")
    assert answer.code == 3
    assert answer.verdicts["tests"] == "error"


def test_no_case_is_lost_or_misread(user):
    user.write("cases/a/test_same.py", PASSING)
    user.write(
        "cases/dist/test_same.py",
        """
        import unittest
        class Ours(unittest.TestCase):
            def test_same_file_name(self): self.fail()
        """,
    )
    user.write("cases/skipped/conftest.py", "import pytest\npytest.importorskip('absent')")
    user.write("cases/skipped/test_skipped.py", "def test_skipped(): pass")
    user.write(
        "cases/test_records.py",
        """
        import os, pytest, torchmatrix_probe as probe
        from torchmatrix_probe import case, known_failure
        known_failure(id="old", title="", kind="", signature="no attribute", cause="", sources=[])

        @probe.case(gpus=1)
        def test_aliased(): pass
        class TestNeverCollected:
            def __init__(self): pass
            @case("uncollected")
            def test_a(self): pass
        @case(fails_on=[{"python": "*"}])
        def test_broken_fallback():
            try: os.old()
            except AttributeError: 1 / 0
        @pytest.mark.parametrize("value", {("a",), ("b",), ("c",)})
        def test_set(value): assert value != ("b",)
        """,
    )
    verdicts = user.run("--python", user.virtual_environment()).verdicts
    from_a_set = [verdicts.pop(f"test_set[value{n}]") for n in range(3)]
    assert sorted(from_a_set) == ["other failure", "pass", "pass"]
    assert verdicts == {
        **{"test_fine": "pass", "test_skipped": "not run"},
        **dict.fromkeys(["test_same_file_name", "old"], "other failure"),
        **dict.fromkeys(["test_aliased", "old[uncollected]"], "error"),
    }


def test_ranks_that_never_ran_do_not_pass(user):
    user.write("cases/ours/__init__.py", "ANSWER = 1")
    user.stack()
    user.write(
        "cases/ours/test_ranks.py",
        """
        import unittest
        from . import ANSWER
        def fine(): assert ANSWER
        def skips(): raise unittest.SkipTest("no")
        async def never(): pass
        def test_in_a_package(start_ranks): start_ranks(fine, 1).join()
        def test_not_joined(start_ranks): start_ranks(fine, 1)
        def test_coroutine(start_ranks): start_ranks(never, 1).join()
        def test_skips(start_ranks): start_ranks(skips, 1).join()
        """,
    )
    found = list(user.run("-k", "ranks").verdicts.values())
    assert found == ["pass", "other failure", "other failure", "not run"]


def test_a_misspelt_id_is_not_passed_over(user):
    user.stack()
    assert user.run("--case", "test_it.py::test_fine", "--case", "misspelt").code == 3


def test_plain_pytest_records_what_it_could_not_run(user):
    shutil.copy(CHECKOUT / "conftest.py", user.folder)
    user.write("cases/test_a.py", "import absent")
    user.write("cases/test_b.py", PASSING)
    user.type("cases", module="pytest")
    assert verdicts_of(user.latest_run()["stacks"][0]) == {
        "test_a.py": "other failure",
        "unfinished": "error",
    }


def test_accepting_a_case_does_not_accept_an_uninstallable_stack(user):
    user.stack("torch: 9.9, accept: {test_it*: ours}")
    assert user.run().code == 1
    user.stack("torch: 9.9, accept: {environment: not released yet}")
    assert user.run().code == 0


def test_a_shared_fixture_that_fails_at_teardown_is_not_flaky(project):
    answer = project(
        test_ours="""
        import pytest
        @pytest.fixture(scope="session")
        def group():
            yield
            raise OSError("cannot destroy it")
        def test_uses_it(group): pass
        def test_comes_last(): pass
        """
    )
    assert answer.code == 1
    assert answer.verdicts["test_comes_last"] == "other failure"


def test_of_many_tests_with_one_error_only_five_are_repeated_and_all_fail(project, user, tmp_path):
    log = tmp_path / "attempts"
    answer = project(
        test_ours=f"""
        import pytest
        @pytest.mark.parametrize("name", "abcdefgz")
        def test_it(name):
            print(name, end="", file=open({str(log)!r}, "a"))
            raise KeyError("another" if name == "z" else "the same")
        """
    )
    assert log.read_text() == "abcdefgz" + "abcdez"
    assert [*answer.verdicts.values()].count("other failure") == 8
    to_act_on = user.type("report").stdout.partition("To act on:\n")[2].splitlines()
    assert to_act_on[0].endswith("test_it[a] and 6 more: other failure: KeyError: 'the same'")
    assert to_act_on[1].endswith("test_it[z]: other failure: KeyError: 'another'")


def test_a_folder_that_starts_to_skip_itself_is_lost_coverage(project, user):
    assert project(**{"gpu/test_gpu": PASSING, "test_ours": PASSING}).code == 0
    user.write("tests/gpu/conftest.py", "import pytest\npytest.importorskip('a_gpu')")
    assert user.run().code == 3
