"""How `update-grid` measures the packages around torch, on tiny stand-ins."""

from pathlib import Path

import pytest

from tiny_wheels import wheel
from torchmatrix.grid.planning import Planner
from torchmatrix.grid.subjects import Subjects
from torchmatrix.results.grid import Cell, Grid, read_grid

REAL = Subjects(Path(__file__).parents[1] / "grid")
CHECKS = """
    from torchmatrix_probe import case


    @case(id="base", bare=True)
    def test_base():
        import transformers


    @case(id="starts", needs=["transformers"], bare=True)
    def test_starts():
        import library


    @case(id="kernel", gpus=1, bare=True)
    def test_kernel():
        raise AssertionError("there is no GPU")
"""
SUBJECTS = """
    [subjects.transformers]
    since = "5.0"
    core = ["base"]

    [subjects.library]
"""


@pytest.fixture
def measure(user, index):
    user.write("tests/grid/test_library.py", CHECKS)

    def measure(wheels, core='["starts"]', code=0):
        index.wheels[:] = wheels
        user.write("tests/grid/grid.toml", f"{SUBJECTS}    core = {core}\n")
        measure.answer = user.type("update-grid", "library", "-j1")
        assert measure.answer.code == code, measure.answer
        cells = read_grid(user.folder / "reports/grid").of("library")
        return {(cell.pins["torch"], cell.pins.get("transformers")): cell for cell in cells}

    return measure


def planner(**releases):
    return Planner(REAL, releases.__getitem__, Grid())


def record(plan, task, status="works", **failures):
    cell = Cell(task.subject, task.pins, status, "2026-01-01", failures=failures, key=task.key)
    plan.grid.add(cell)


def test_each_torch_gets_the_newest_transformers_that_works_there(measure):
    cells = measure(
        [
            wheel("torch", "2.0.0"),
            wheel("torch", "2.1.0", code="new = 1"),
            wheel("transformers", "5.0.0"),
            wheel("transformers", "5.1.0", code="from torch import new"),
            wheel("library", "1.0", code="import transformers"),
        ]
    )
    assert {cell.status for cell in cells.values()} == {"works"}
    assert {place: (cell.extra_pins, cell.beside) for place, cell in cells.items()} == {
        ("2.0.0", None): (("transformers==5.0.0",), {"transformers": "5.0.0"}),
        ("2.1.0", None): ((), {"transformers": "5.1.0"}),
        ("2.1.0", "5.0.0"): ((), {}),
        ("2.1.0", "5.1.0"): ((), {}),
    }


def test_an_unmet_requirement_is_the_reason_and_what_needs_a_gpu_is_not_run(measure):
    torches = [wheel("torch", "2.0.0"), wheel("torch", "2.1.0")]
    library = wheel("library", "1.0", requires=["torch>=2.1"])
    cells = measure([*torches, wheel("transformers", "5.0.0"), library], '["starts", "kernel"]')
    old, new = cells["2.0.0", None], cells["2.1.0", None]
    assert (old.status, old.reason) == ("uninstallable", "library 1.0 requires torch>=2.1")
    assert (new.status, new.failures) == ("not run", {})


@pytest.mark.parametrize(
    ("lacked", "statuses", "code"),
    [("libGL.so.1", set(), 3), ("libcuda.so.1", {"not run"}, 0), ("libcudart.so.9", {"broken"}, 0)],
)
def test_what_the_host_lacks_is_no_verdict(measure, lacked, statuses, code):
    fails = f"raise ImportError('{lacked}: cannot open shared object file')"
    wheels = [wheel("torch", "2.0.0"), wheel("transformers", "5.0.0")]
    cells = measure([*wheels, wheel("library", "1.0", code=fails)], code=code)
    assert {cell.status for cell in cells.values()} == statuses


def test_a_transformers_that_fails_what_the_package_relies_on_is_passed_over():
    plan = planner(torch=["2.6.0"], transformers=["5.0.0", "5.1.0"], trl=["1.0"], peft=["1.0"])
    older, newer = plan.missing(["transformers"])
    record(plan, newer, "partly", trainer="ImportError")

    def pins_for(name):
        tasks = plan.missing([name])
        return [it.extra_pins for it in tasks if it.pins == {"torch": "2.6.0", name: "1.0"}]

    assert pins_for("peft") == [()]
    assert pins_for("trl") == [], "it waits for the older one"
    assert older in plan.missing(["trl"])
    record(plan, older)
    assert pins_for("trl") == [("transformers==5.0.0",)]


def test_only_the_last_twelve_minors_of_transformers_and_only_on_the_newest_torch():
    minors = [f"5.{number}.{patch}" for number in range(14) for patch in (0, 1)]
    plan = planner(torch=["2.6.0", "2.7.0"], transformers=minors, peft=["0.9", "1.0"])
    pins = [tuple(task.pins.values()) for task in plan.missing(["peft"]) if task.subject == "peft"]
    assert pins == [("2.7.0", "1.0", f"5.{number}.1") for number in range(2, 14)]


def test_a_package_that_is_tied_to_torch_is_also_measured_at_the_release_for_each():
    plan = planner(torch=["2.1.2", "2.4.1"], torchaudio=["2.1.2", "2.4.1"])
    pins = [tuple(task.pins.values()) for task in plan.missing(["torchaudio"])]
    assert pins == [("2.1.2", "2.4.1"), ("2.1.2", "2.1.2"), ("2.4.1", "2.4.1")]


def test_every_package_has_an_import_and_a_use():
    assert [name for name, subject in REAL.all.items() if len(subject.core) < 2] == []
