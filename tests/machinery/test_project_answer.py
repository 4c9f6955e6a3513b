"""What a run says of its project: the range, the badge, and whether the declared range is true."""

import re
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement

from torchmatrix.project.pins.declared import read_metadata
from torchmatrix.report.digest import Digest
from torchmatrix.report.exports import markdown
from torchmatrix.report.project_answer import answer_of
from torchmatrix.results.differences import compare
from torchmatrix.results.merging import merge_runs
from torchmatrix.results.model import (
    AskedStack,
    Cell,
    DeclaredRange,
    Host,
    KnownFailure,
    Met,
    Problem,
    ProjectFacts,
    Row,
    Run,
    StackResult,
)

RELEASES = ["1.12.1", "1.13.0", "1.13.1", "2.0.0", "2.1.2", "2.15.0", "2.16.0"]
ONE, TWO = "tests/test_a.py::test_one", "tests/test_a.py::test_two"
CELLS = {
    "pass": {ONE: "pass", TWO: "pass"},
    "fail": {ONE: "pass", TWO: "other failure"},
    "skip": {ONE: "not run", TWO: "not run"},
    "flaky": {ONE: "pass", TWO: "flaky"},
    "error": {ONE: "pass", TWO: "error"},
    "import": {"tests/test_a.py": "other failure"},
    "set-up": {"project-setup": "other failure", "tests": "blocked"},
    "uninstallable": {},
}


def stack_of(version, how, name="", **fields):
    cells = [
        Cell(row, verdict, "boom" if verdict != "pass" else "", surprise="fail" in verdict)
        for row, verdict in CELLS[how].items()
    ]
    for cell in cells:
        cell.blocked_by = "project-setup" if cell.verdict == "blocked" else None
    fields = {"python": "3.11.9", "packages": {"torch": version}, "suites": ["project"], **fields}
    problem = Problem("uninstallable", "no wheel") if how == "uninstallable" else None
    return StackResult(name or version, {"torch": version}, cells, problem=problem, **fields)


def run_of(*stacks, declared=">=1.12"):
    """A stack is such as `2.1.2 fail`. One that is `absent` is in the matrix and not in the run."""
    stacks = [each.split() if isinstance(each, str) else each for each in stacks]
    absent = [each[0] for each in stacks if isinstance(each, list) and each[1] == "absent"]
    stacks = [
        stack_of(*each) if isinstance(each, list) else each
        for each in stacks
        if not (isinstance(each, list) and each[1] == "absent")
    ]
    ranges = [DeclaredRange("torch", declared, "", "pyproject.toml:3")]
    asked = [AskedStack(each.name, each.pins) for each in stacks]
    asked += [AskedStack(version, {"torch": version}) for version in absent]
    project = ProjectFacts("lib", True, True, ranges, {"torch": RELEASES}, asked, ["tests"], [])
    rows = [Row(row, own=True) for row in {cell.id: 0 for s in stacks for cell in s.cases}]
    host = Host("h", "Linux", "x86_64", None, "", 2, 0, None, [])
    return Run(1, "r", "2026-01-01T00:00:00Z", "0", host, [], rows, stacks, project=project)


def answer(*stacks, **options):
    return answer_of([run_of(*stacks, **options)])


def notes(found):
    every = [*found.on_the_tests, *found.on_the_range]
    return "\n".join(f"{''.join(note.said)} {note.line}" for note in every)


@pytest.mark.parametrize(
    ("hows", "badge", "tone"),
    [
        ("pass pass pass", "1.13 to 2.16", "good"),
        ("fail pass pass", "2.1 to 2.16; fails on 1.13", "bad"),
        ("pass fail pass", "1.13, 2.16; fails on 2.1", "bad"),
        ("import import pass", "2.16; fails on 1.13, 2.1", "bad"),
        ("pass pass set-up", "1.13 to 2.1; set-up fails on 2.16", "bad"),
        ("pass absent pass", "1.13, 2.16; 2.1 not tested", "unsure"),
        ("pass skip pass", "1.13, 2.16; 2.1 not tested", "unsure"),
        ("uninstallable pass pass", "2.1 to 2.16; 1.13 not tested", "unsure"),
        ("pass pass flaky", "1.13 to 2.1; 2.16 unclear", "unsure"),
        ("skip skip skip", "not tested", "unsure"),
        ("fail fail fail", "1.13 to 2.16; 1 test failing", "unsure"),
        ("import fail fail", "2.1 to 2.16; fails on 1.13; 1 test failing", "bad"),
        ("import import import", "tests fail", "bad"),
        ("set-up set-up set-up", "set-up fails", "bad"),
    ],
)
def test_the_badge(hows, badge, tone):
    found = answer(*map(" ".join, zip(["1.13.1", "2.1.2", "2.16.0"], hows.split(), strict=True)))
    assert (found.badge, found.tone) == (badge, tone)


def test_one_stack_is_no_range_and_refutes_nothing():
    assert answer("2.16.0 pass").badge == "tested on 2.16 only"
    failing = answer("2.16.0 fail")
    assert (failing.badge, failing.tone, failing.is_range_false) == ("fails on 2.16", "bad", False)


def test_stacks_with_no_torch_have_no_range():
    bare = msgspec.structs.replace(stack_of("1", "pass"), pins={}, packages={"numpy": "2.0"})
    assert answer(bare) is None


def test_patches_that_differ_are_named_in_full():
    assert answer("1.13.0 fail", "1.13.1 pass").badge == "1.13.1; fails on 1.13.0"


def test_a_failure_that_the_project_excludes_leaves_the_badge_green():
    found = answer("1.12.1 fail", "2.1.2 pass", "2.16.0 pass", declared=">=2.1")
    assert (found.badge, found.tone, found.is_range_false) == ("2.1 to 2.16", "good", False)


def test_selected_tests_are_not_the_suite():
    found = answer(stack_of("2.1.2", "pass", suites=[]), stack_of("2.16.0", "pass", suites=[]))
    assert (found.badge, found.tone) == ("2.1 to 2.16; some tests only", "unsure")


def test_a_nightly_or_a_stand_in_has_no_part_in_the_range():
    nightly = stack_of("2.17.0.dev20270101", "fail")
    stand_in = stack_of("1.12.1", "pass", stand_in="ngc")
    found = answer(stand_in, "2.1.2 pass", "2.16.0 pass", nightly)
    assert (found.badge, found.is_range_false) == ("2.1 to 2.16", False)
    assert [line.remark for line in found.stacks] == ["stand-in", "", "", "pre-release"]


def test_a_release_that_passes_in_another_stack_is_not_blamed():
    found = answer("2.1.2 pass", "2.16.0 pass", stack_of("2.16.0", "fail", "other"))
    assert (found.badge, found.tone) == ("2.1; some stacks fail on 2.16", "bad")
    assert not found.is_range_false


def test_stacks_of_one_torch_give_a_range_of_the_package_that_they_vary():
    def with_transformers(version, how):
        packages = {"torch": "2.1.2", "transformers": version}
        return stack_of("2.1.2", how, version, packages=packages)

    found = answer(with_transformers("4.40.0", "pass"), with_transformers("5.0.0", "fail"))
    assert (found.package, found.badge) == ("transformers", "4.40; fails on 5.0")


@pytest.mark.parametrize(
    ("declared", "stacks", "line"),
    [
        (">=1.12", "1.12.1 fail,2.1.2 pass,2.16.0 pass", "torch>=2.1.2"),
        (">=1.12,<3", "1.12.1 fail,2.1.2 pass", "torch>=2.1.2,<3"),
        (">=1.12", "1.12.1 pass,2.1.2 pass,2.16.0 fail", "torch>=1.12,<=2.1.2"),
        (">=1.12", "1.12.1 pass,2.15.0 pass,2.16.0 fail", "torch>=1.12,<2.16.0"),
        (">=1.12", "2.16.0 pass,2.18.0 fail", "torch>=1.12,<=2.16.0"),
        (">=1.12", "1.12.1 pass,2.1.2 fail,2.16.0 pass", "torch>=1.12,!=2.1.2"),
        ("~=2.0", "2.0.0 fail,2.1.2 pass", "torch>=2.1.2,<3"),
        ("", "1.12.1 fail,2.1.2 pass", "torch>=2.1.2"),
    ],
)
def test_the_line_to_declare(declared, stacks, line):
    assert answer(*stacks.split(","), declared=declared).declare == line


def test_a_requirement_with_no_bound_is_not_called_a_false_range():
    said = notes(answer("1.12.1 fail", "2.1.2 pass", declared=""))
    assert "declares torch with no bound, but the tests fail on torch 1.12.1" in said


def test_untested_releases_beside_a_bound_come_with_the_command_that_finds_it():
    said = notes(answer("1.12.1 fail", "2.1.2 pass"))
    assert "pyproject.toml:3 declares torch>=1.12, which is false" in said
    assert "3 releases between torch 1.12.1 and 2.1.2 were not tested" in said
    assert f"bisect --package torch --range '>=1.12.1,<=2.1.2' --tests {TWO} " in said
    exact = notes(answer("1.12.1 fail", "1.13.0 pass"))
    assert "that bound is exact" in exact
    assert "bisect" not in exact


def test_a_python_that_passed_nowhere_is_named_as_another_possible_cause():
    assert "Python" not in notes(answer("1.12.1 fail", "2.1.2 pass"))
    old = stack_of("1.12.1", "fail", python="3.8.20")
    assert "No stack passed with the same Python either" in notes(answer(old, "2.1.2 pass"))


def test_a_test_that_always_fails_refutes_no_range_and_may_be_accepted():
    run = run_of("1.12.1 fail", "2.16.0 fail")
    found = answer_of([run])
    assert not found.is_range_false
    assert f"{TWO} fails on every stack" in notes(found)
    for stack in run.stacks:
        stack.cases[1].accepted = "it needs a dataset"
    assert answer_of([run]).tone == "good"


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(RELEASES), st.sampled_from(list(CELLS))), min_size=1))
def test_green_needs_every_stack_to_pass_and_the_line_admits_no_release_that_only_failed(pairs):
    stacks = [stack_of(version, how, f"s{at}") for at, (version, how) in enumerate(pairs)]
    found = answer(*stacks)
    assert (found.tone == "good") == all(how == "pass" for _, how in pairs)
    if found.declare:
        allowed = Requirement(found.declare).specifier
        for version in {version for version, _ in pairs}:
            states = {line.state for line in found.stacks if line.version == version}
            if states in ({"passes"}, {"fails"}):
                assert (version in allowed) == (states == {"passes"})


def test_shards_merge_to_the_answer_of_one_run():
    whole = run_of("1.12.1 fail", "2.1.2 pass", "2.16.0 pass")
    shards = [
        msgspec.structs.replace(whole, id=f"r{at}", stacks=[stack])
        for at, stack in enumerate(whole.stacks)
    ]
    assert answer_of([merge_runs(shards)]) == answer_of([whole])
    assert answer_of([merge_runs(shards[1:])]).tone == "unsure"


def with_fvcore_broken(meets):
    run = run_of("2.1.2 pass", "2.16.0 pass")
    run.failures.append(KnownFailure("no-fvcore", "", "install", "", "", []))
    run.cases.append(Row("no-fvcore", failure="no-fvcore"))
    for stack, verdict in zip(run.stacks, ("pass", "known failure"), strict=True):
        stack.cases.append(Cell("no-fvcore", verdict, ""))
        stack.meets = meets
    return run


def test_a_package_that_the_project_does_not_use_breaks_no_stack():
    unused, used = (Digest([with_fvcore_broken(m)]) for m in ({}, {"no-fvcore": Met(["a.py:1"])}))
    assert ([each.state for each in unused.health], unused.to_pin) == (["healthy"] * 2, 1)
    assert [each.state for each in used.health] == ["healthy", "broken"]
    assert [each.places for each in used.answer.failures] == [["a.py:1"]]


def test_code_that_is_sure_to_fail_keeps_the_badge_from_green_though_no_test_reaches_it():
    def badge(is_certain):
        found = answer_of([with_fvcore_broken({"no-fvcore": Met(["a.py:1"], is_certain)})])
        return found.badge, found.tone

    assert badge(is_certain=True) == ("2.1 to 2.16; 1 known failure", "unsure")
    assert badge(is_certain=False) == ("2.1 to 2.16", "good")


def test_narrowing_is_no_loss_but_a_test_that_went_is():
    before, after = with_fvcore_broken(None), run_of("2.1.2 pass", "2.16.0 pass")
    for stack in after.stacks:
        stack.meets = {}
    assert compare(before, after).changes == []
    after.stacks[0].cases.pop()
    assert [(c.turn, c.case) for c in compare(before, after).changes] == [
        ("no longer measured", TWO)
    ]


def test_the_projects_words_are_only_ever_code_in_the_summary():
    run = run_of("1.12.1 fail", "2.1.2 pass")
    run.project.name = run.project.declared[0].place = run.stacks[0].name = "@all `x` | <b>"
    run.stacks[0].cases[1].message = "@all\n# heading"
    summary = markdown.summary(Digest([run]))
    assert "which is false" in summary
    assert "@all" not in re.sub(r"(`+).*?(?<!`)\1(?!`)", "", summary)


def test_only_the_metadata_declares_a_range(tmp_path: Path):
    files = {
        "setup.py": "from setuptools import setup\n"
        "setup(name='My_Lib', install_requires=open('needs.txt').read().splitlines())",
        "needs.txt": "numpy\ntorch>=1.13",
        "requirements.txt": "torch==2.1.2",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    name, ranges = read_metadata(tmp_path)
    torches = [(each.specifier, each.place) for each in ranges if each.name == "torch"]
    assert (name, torches) == ("my-lib", [(">=1.13", "needs.txt:2")])
