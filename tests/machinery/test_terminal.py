"""What is printed at the end of a run."""

import io

from rich.console import Console

from made_up import passing, run, stack
from torchmatrix.report.terminal import print_runs
from torchmatrix.results.model import Cell


def printed(*stacks):
    console = Console(file=io.StringIO(), width=200)
    print_runs([run(*stacks)], console)
    return console.file.getvalue()


def test_a_small_run_is_a_table():
    assert "case-2" in printed(stack("a", *passing(3)))


def test_a_large_run_is_a_line_for_each_stack_and_what_to_act_on():
    cached = Cell("old", "not run", "no GPU", measured="2025-06-07T08:09:10Z", lost=True)
    said = printed(stack("a", *passing(200), cached), stack("b", *passing(200), stand_in="x"))
    assert said.splitlines()[:2] == [
        "a  200 pass, 1 not run (1 lost, 1 from cache)",
        "b  200 pass (STAND-IN: x)",
    ]
    assert "1 of 401 results, the oldest measured 2025-06-07" in said
    assert "a: old: it passed before on this host" in said
    assert "case-2" not in said


def test_unexplained_breakage_is_grouped_by_message():
    def broken(case_id, message, verdict="other failure"):
        return Cell(case_id, verdict, message)

    said = printed(
        stack(
            "a",
            broken("x", "OSError: <environment>/lib/python3.9/a.so: float16 at 0x7f01, size 3"),
            broken("y", "OSError: /tmp/a: float32 at 0x1, size 3"),
            broken("z", "OSError: explained", "known failure"),
        ),
        stack("b", broken("y", "OSError: build/b.so: float16 at 0xABC, size 4.5")),
    )
    assert (
        "  2 x other failure: OSError: <path>: float16 at <address>, size <n>\n"
        "    cases: x, y\n"
        "    stacks: a, b\n"
        "  1 x other failure: OSError: <path>: float32"
    ) in said
    assert "OSError: explained" not in said
