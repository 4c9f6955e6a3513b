"""`update-grid`, on tiny stand-ins for torch and for a library that is built on it."""

import sys

import pytest

from tiny_wheels import wheel
from torchmatrix.evidence.compatibility import Judge
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.results.grid import Grid, read_grid

CHECKS = """
    import os

    from torchmatrix_probe import case


    @case(id="starts", bare=True)
    def test_starts():
        with open(os.environ["CELLS_RUN"], "a") as log:
            log.write(f"{os.getppid()}\\n")
        import library


    @case(id="extra", needs=["library>=1.1"], bare=True)
    def test_extra():
        import library

        library.extra()
"""
SUBJECT = """
    [subjects.library]
    since = "1.0"
    torch = ">=1"
    core = ["starts"]
    other = ["extra"]
"""
FINE = "import torch\ndef extra(): pass\n"


def torch(version, code=""):
    return wheel("torch", version, requires=["helper"], code=f"import helper\n{code}\n")


def library(version, code=FINE, **more):
    return wheel("library", version, code=code, **more)


@pytest.fixture
def measure(user, index):
    user.write("tests/grid/test_library.py", CHECKS)
    log = user.folder.parent / "cells-run"

    def measure(wheels, *arguments, fits="", code=0):
        index.wheels[:] = [wheel("helper", "1.0"), wheel("helper", "2.0"), *wheels]
        user.write("tests/grid/grid.toml", SUBJECT + fits)
        log.write_text("")
        measure.answer = user.type("update-grid", "-j1", *arguments, CELLS_RUN=str(log))
        assert measure.answer.code == code, measure.answer
        measure.parents = log.read_text().split()
        cells = read_grid(user.folder / "reports/grid").cells
        return {(cell.pins["torch"], cell.pins["library"]): cell for cell in cells}

    return measure


def statuses(cells):
    return {versions: cell.status for versions, cell in cells.items()}


def test_each_status_and_only_what_is_missing_is_measured_again(measure):
    wheels = [
        torch("1.0.0"),
        library("1.0.0", "import torch\n"),
        library("1.1.0", "def extra(): raise KeyError('no such model')"),
        library("1.2.0", requires=["torch>=2"]),
        library("1.3.0", tag="cp27-none-manylinux1_x86_64"),
    ]
    cells = measure(wheels)
    assert [cell.status for cell in cells.values()] == ["works", "partly", *["uninstallable"] * 2]
    assert cells["1.0.0", "1.1.0"].failures == {
        "extra": "KeyError: 'no such model' (library/__init__.py)"
    }
    assert "torch>=2" in cells["1.0.0", "1.2.0"].reason
    assert len(set(measure.parents)) == 1, "both cells are forked from one import of torch"

    assert len(measure([*wheels, library("1.4.0")])) == 5
    assert len(measure.parents) == 1


def test_edges_are_bisected_to_the_patch_and_confirmed_afresh(measure):
    lazy = """
try:
    from torch import new
except ImportError as error:
    raise RuntimeError("a wrapper that says nothing") from error
def extra(): pass
"""
    torches = [torch("1.0.0"), torch("1.1.0"), torch("1.1.1", "new = 1"), torch("1.1.2", "new = 1")]
    libraries = [library(f"1.1.{patch}", lazy if patch >= 2 else FINE) for patch in range(5)]
    cells = measure([*torches, library("1.0.0"), *libraries])

    confirmed = {versions: cell.status for versions, cell in cells.items() if cell.is_confirmed}
    assert confirmed == {
        ("1.0.0", "1.1.1"): "works",
        ("1.0.0", "1.1.2"): "broken",
        ("1.1.0", "1.1.4"): "broken",
        ("1.1.1", "1.1.4"): "works",
    }
    assert cells["1.0.0", "1.1.2"].failures == {
        "starts": "ImportError: cannot import name 'new' from 'torch' (torch/__init__.py) "
        "(library/__init__.py)"
    }


def test_an_extra_pin_reaches_what_torch_itself_imports(measure):
    needs_the_old = "import torch\nassert torch.helper.__version__ == '1.0'\ndef extra(): pass\n"
    needs_the_new = needs_the_old.replace("1.0", "2.0")
    patches = [library(version, needs_the_old) for version in ("1.1.0", "1.1.1")]
    wheels = [torch("1.0.0"), library("1.0.0", needs_the_new), *patches]
    assert measure(wheels)["1.0.0", "1.1.0"].status == "broken"

    fit = '[[fits]]\nwhen = { library = ">=1.1" }\npin = "helper<2"\nwhy = "It is older."\n'
    cells = measure(wheels, fits=fit)
    assert {cell.status for cell in cells.values()} == {"works"}
    assert [cell.extra_pins for cell in cells.values()] == [(), ("helper<2",), ("helper<2",)]


def test_a_fit_can_hold_python_back_and_the_cell_then_says_nothing_of_another(measure):
    own = "{}.{}".format(*sys.version_info)
    fit = f'[[fits]]\nwhen = {{}}\npin = "python=={own}.*"\nwhy = "Others crash."\n'
    [cell] = measure([torch("1.0.0"), library("1.0.0")], fits=fit).values()
    assert cell.python.startswith(own)
    assert (cell.extra_pins, cell.python_pins) == ((), (f"python=={own}.*",))

    judge = Judge(Grid([cell]), bundled_knowledge())
    assert judge.compatibility({**cell.pins, "python": own}).status == "works"
    assert judge.compatibility({**cell.pins, "python": "3.9"}).status == "unknown"


def test_cells_that_need_different_versions_of_what_torch_imports_share_no_server(measure):
    def asking(version, helper):
        code = f"import torch\nassert torch.helper.__version__ == {helper!r}\ndef extra(): pass\n"
        return library(version, code, requires=[f"helper=={helper}"])

    wheels = [torch("1.0.0"), asking("1.0", "1.0"), asking("1.1", "2.0"), asking("1.2", "1.0")]
    assert set(statuses(measure(wheels)).values()) == {"works"}
    assert len(set(measure.parents)) == 2


def test_a_crash_is_a_verdict_and_our_own_fault_is_not(measure):
    def ending(how):
        return f"import os, signal\nos.kill(os.getpid(), signal.{how})"

    wheels = [
        torch("1.0.0"),
        library("1.0.0", ending("SIGSEGV")),
        library("1.1.0", ending("SIGKILL")),
        library("1.2.0", "raise OSError(28, 'No space left on device')"),
        library("1.3.0"),
    ]
    cells = measure(wheels, code=3)
    assert statuses(cells) == {("1.0.0", "1.0.0"): "broken", ("1.0.0", "1.3.0"): "works"}
    assert cells["1.0.0", "1.0.0"].failures == {"starts": "the process was ended by SIGSEGV"}
    assert "2 could not be measured" in measure.answer.stdout


def test_a_torch_that_does_not_import_breaks_its_cells(measure):
    cells = measure([torch("1.0.0", "raise OSError('bad build')"), library("1.0"), library("1.1")])
    assert [cell.failures for cell in cells.values()] == [
        {"starts": "OSError: bad build (torch/__init__.py)"}
    ] * 2


def test_an_index_that_fails_makes_no_cell(measure, index):
    index.status = 503
    assert measure([torch("1.0.0"), library("1.0.0")], code=3) == {}


def test_shards_write_different_files_and_make_the_whole(measure, user):
    wheels = [torch("1.0.0"), torch("1.1.0"), torch("1.2.0"), library("1.0.0")]
    assert {torch for torch, _ in measure(wheels, "--shard", "2/2")} == {"1.1.0"}
    assert len(measure(wheels, "--shard", "1/2")) == 3
    assert len(list((user.folder / "reports/grid").iterdir())) == 3


def test_every_range_that_is_given_holds(measure):
    wheels = [torch("1.0.0"), torch("1.1.0"), torch("1.2.0"), library("1.0.0")]
    assert list(measure(wheels, "--only", "torch<1.2", "--only", "torch>1.0")) == [
        ("1.1.0", "1.0.0")
    ]


@pytest.mark.parametrize(
    ("arguments", "fits", "said"),
    [
        (["librery"], "", "did you mean 'library'?"),
        ([], "sinse = 1", "grid.toml: Object contains unknown field `sinse`"),
        ([], '[subjects.x]\ncore = ["start"]', "did you mean 'starts'?"),
        ([], '[[fits]]\nwhen = { torch = "1.9" }\npin = "a"\nwhy = ""', "'1.9' is not a range"),
        ([], '[[fits]]\nwhen = {}\npin = "numpy 1"\nwhy = ""', "'numpy 1' is not a pin"),
        (["--only", "torch 2"], "", "'torch 2' is not a pin"),
    ],
)
def test_bad_input_is_named(measure, arguments, fits, said):
    measure([], *arguments, fits=fits, code=2)
    assert said in measure.answer.stderr
