"""`night`, on tiny stand-ins for torch and transformers. tiny_checkout.py has the set-up."""

from dataclasses import replace

import pytest

from local_index import Fault
from tiny_checkout import Checkout, transformers
from tiny_wheels import wheel
from torchmatrix.grid.pruning import superseded
from torchmatrix.grid.subjects import Subjects
from torchmatrix.releases.builds.store import Store
from torchmatrix.releases.names import NameIndex
from torchmatrix.results.grid import Cell, Grid
from user import CHECKOUT

BROKEN = "raise ImportError('it is gone')"


@pytest.fixture
def checkout(user, index, tmp_path_factory):
    return Checkout(user, index, tmp_path_factory)


def test_a_new_release_is_indexed_measured_and_mapped_and_a_patch_replaces_it(checkout, index):
    index.wheels.append(transformers("4.1.0", "def new(): ..."))
    answer = checkout.night()
    assert answer.code == 0, answer
    assert "`transformers 4.1.0`: 1 works" in answer.stdout
    names = NameIndex(bundled=checkout.knowledge.index / "names")
    assert names.history("transformers.new").ranges == [("4.1.0", None)]
    assert checkout.cells() == {"4.0.0": "works", "4.1.0": "works"}
    assert checkout.stacks() == {"first": "4.0.0", "torch2.5-latest": "4.1.0"}
    assert "torch2.5-latest" in (checkout.knowledge.map / "index.html").read_text()

    index.requests.clear()
    assert checkout.night().stdout == "Nothing is new.\n"
    assert not [each for each in index.requests if "/files/" in each]

    parts = len(checkout.run().parts)
    for version in ("4.1.1", "4.1.2"):
        index.wheels.append(transformers(version))
        answer = checkout.night()
        assert ("`transformers.new`" in answer.stdout) == (version == "4.1.1"), "its notes say so"
    assert list(checkout.cells()) == ["4.0.0", "4.1.1", "4.1.2"]
    assert checkout.stacks() == {"first": "4.0.0", "torch2.5-latest": "4.1.2"}
    assert len(checkout.run().parts) == parts


def test_what_a_release_breaks_is_on_the_map_until_a_record_explains_it(checkout, index):
    index.wheels.append(transformers("4.1.0", BROKEN))
    answer = checkout.night()
    assert answer.code == 1, answer
    assert "`torch2.5-latest`, `imports`: other failure" in answer.stdout
    assert checkout.cells()["4.1.0"] == "broken"
    assert [cell.surprise for cell in checkout.run().stacks[-1].cases] == [True]

    checkout.explain_the_failure(">=4.1")
    answer = checkout.user.type("update-map", "--cases", "cases", "-s", "torch2.5-latest")
    assert answer.code == 0, answer
    assert [cell.verdict for cell in checkout.run().stacks[-1].cases] == ["known failure"]


def test_a_pre_release_is_measured_apart_and_dropped_for_its_final(checkout, index):
    index.wheels.append(transformers("4.1.0rc1", BROKEN))
    answer = checkout.night()
    assert "`transformers 4.1.0rc1`: 1 broken" in answer.stdout, answer
    assert "with transformers 4.1.0rc1`, `imports`: other failure" in answer.stdout
    assert "reports/releases/transformers-4.1.0rc1.json" in checkout.files()
    for path, content in checkout.files().items():
        is_about_it = "4.1.0rc1" in path or path.endswith("index.html")  # The page has its notes.
        assert is_about_it or b"4.1.0rc1" not in content
    assert checkout.night().stdout == "Nothing is new.\n"
    for pin, said in (("==4.1.0rc1", "4.1.0rc1 is broken (measured)"), (">=4", "4.0.0 works")):
        asked = ("lookup", "torch==2.5.1", f"transformers{pin}")
        assert said in checkout.user.type(*asked, TORCHMATRIX_KNOWLEDGE=".").stdout

    index.wheels.append(transformers("4.1.0"))
    answer = checkout.night("--no-map")
    assert "dropped\n\n- `transformers 4.1.0rc1`" in answer.stdout, answer
    assert not [path for path in checkout.files() if "rc1" in path]


def test_an_outage_or_the_time_limit_is_no_verdict_and_the_next_night_goes_on(checkout, index):
    index.wheels.append(transformers("4.1.0"))
    index.faults.append(Fault("/files/transformers-4.1.0", 503))
    answer = checkout.night()
    assert answer.code == 3, answer
    assert "Left for the next night" in answer.stdout
    index.faults[:] = [Fault("/files/transformers-4.1.0", "stall")]
    answer = checkout.night("--time-limit", "1", UV_HTTP_TIMEOUT="3")
    assert "The time ran out" in answer.stdout, answer
    assert (checkout.cells(), checkout.stacks()) == ({"4.0.0": "works"}, {"first": "4.0.0"})
    index.faults.clear()
    assert checkout.night().code == 0
    assert checkout.cells()["4.1.0"] == "works"


def test_an_old_cell_that_has_decayed_is_confirmed_and_reported(checkout, index):
    checkout.age_the_cells()
    index.wheels.append(wheel("tokenizers", "2.0", code=BROKEN))
    answer = checkout.night("--no-map")
    assert answer.code == 1, answer
    assert "transformers 4.0.0` was `works` on `2020-01-01`, and is `broken (" in answer.stdout
    assert [cell.is_confirmed for cell in checkout.grid().cells] == [True]


def test_a_release_that_was_yanked_or_got_another_wheel_is_read_again(user, index):
    def read():
        (user.folder / "data").mkdir(exist_ok=True)
        user.type("update-index", "builds", "--index", "data")
        return [
            (it.wheels, it.is_yanked) for it in Store(user.folder / "data/builds").releases("timm")
        ]

    index.wheels[:] = [wheel("timm", "1.0", tag="cp311-cp311-manylinux1_x86_64")]
    assert read() == [(("3.11",), False)]
    index.wheels.append(wheel("timm", "1.0", tag="cp312-cp312-manylinux1_x86_64"))
    assert read() == [(("3.11", "3.12"), False)]
    index.wheels[:] = [replace(each, yanked=True) for each in index.wheels]
    assert read() == [(("3.11", "3.12"), True)]


def test_a_mistake_is_named_before_anything_is_changed(user):
    assert "has no release index" in user.type("night").stderr
    answer = user.type(
        "night", "torhc", "--knowledge", CHECKOUT, "--checks", CHECKOUT / "tests/grid"
    )
    assert (answer.code, "did you mean 'torch'" in answer.stderr) == (2, True)


@pytest.mark.parametrize(
    ("subject", "line", "gone"),
    [
        ("transformers", "5.0.0 5.1.0 5.1.1 5.1.2", ["5.1.0"]),
        # Without its cell, a broken patch would be judged by the one that mends it.
        ("transformers", "5.0.0 5.1.0! 5.1.1 5.1.2", []),
        ("transformers", "5.0.0 5.1.0! 5.1.1! 5.1.2!", []),
        ("transformers", "5.0.0 5.1.0 5.2.0 5.3.0", []),
        ("timm", "1.0.0 1.1.0 1.2.0 1.3.0", ["1.0.0"]),
    ],
)
def test_which_cells_the_last_release_replaces(subject, line, gone):
    cells = [
        Cell(
            subject,
            {"torch": "2.0", subject: it.strip("!")},
            "broken" if "!" in it else "works",
            "",
        )
        for it in line.split()
    ]
    places = superseded(Grid(cells), {cells[-1].place}, Subjects(CHECKOUT / "tests/grid"))
    assert [dict(pins)[subject] for _, pins in places] == gone
