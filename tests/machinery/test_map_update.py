"""update-map, on stand-ins for torch."""

import pytest

from torchmatrix.catalogue import bundled
from torchmatrix.cli import main
from torchmatrix.results.origins import Origins
from torchmatrix.results.store import read_run
from user import PASSING

MAP = """
stacks:
- {name: old, python: $PYTHON, torch: 1.9.0}
- {name: new, python: $PYTHON, torch: 2.5.1}
"""
RECORD = """
from torchmatrix_probe import case, known_failure
known_failure(id="gone", title="Gone", kind="name-gone", signature="is gone", cause="", sources=[])
@case(needs=["torch"], fails_on=[{"torch": "$RANGE"}], bare=True)
def test_it():
    import torch
    assert torch.__version__ < "2", "it is gone"
"""


@pytest.fixture
def mapped(user):
    user.write("map.yaml", MAP)
    user.write("cases/test_first.py", PASSING)
    assert user.run("--matrix", "map.yaml").code == user.type("publish").code == 0
    return user


def update(user, *arguments):
    answer = user.type("update-map", "--cases", "cases", *arguments)
    run = read_run(user.folder / "reports/published")
    held = {s.name: {c.id.rpartition("::")[2]: c.verdict for c in s.cases} for s in run.stacks}
    return answer, run, held


def test_only_the_missing_cells_are_measured_and_each_names_its_run(mapped):
    before = read_run(mapped.folder / "reports/published")
    mapped.write("cases/test_gone.py", RECORD.replace("$RANGE", ">=2"))
    answer, run, held = update(mapped, "-s", "new")
    assert answer.code == 0, answer
    assert "Not measured on old: gone." in answer.stdout
    assert held["new"] == {"test_fine": "pass", "gone": "known failure"}
    assert [cell["id"] for s in mapped.latest_run()["stacks"] for cell in s["cases"]] == ["gone"]
    answer, run, held = update(mapped)
    assert "The map is complete." in answer.stdout
    assert held["old"] == {"test_fine": "pass", "gone": "pass"}
    assert [failure.id for failure in run.failures] == ["gone"]
    for old, new in zip(before.stacks, run.stacks, strict=True):
        assert new.cases[0] == old.cases[0]
        assert Origins(run).of(new, new.cases[0]).date == before.started
        assert new.cases[1].part in [part.id for part in run.parts[1:]]
    answer, again, _ = update(mapped)
    assert "Added 0 cells" in answer.stdout
    assert again == run


def test_a_surprise_stays_out_until_the_record_is_mended(mapped):
    mapped.write("cases/test_gone.py", RECORD.replace("$RANGE", ">=3"))
    answer, _, held = update(mapped)
    assert answer.code == 1, answer
    assert "new: gone: its record does not expect this" in answer.stderr
    assert "gone" not in held["new"]
    mapped.write("cases/test_gone.py", RECORD.replace("$RANGE", ">=2"))
    assert update(mapped)[2]["new"]["gone"] == "known failure"


def test_what_this_host_blocks_is_left_for_another(mapped):
    of_the_host = RECORD.replace('"$RANGE"', '">=2", "glibc": "*"')
    mapped.write(
        "cases/test_gone.py", of_the_host.replace('cause=""', 'cause="", blocks=["torch"]')
    )
    later = "@case(id='later', needs=['torch'], bare=True)\ndef test_it(): assert 0, 'it is gone'"
    mapped.write("cases/test_later.py", f"from torchmatrix_probe import case\n{later}")
    answer, _, held = update(mapped, "-s", "new")
    assert answer.code == 3, answer
    assert "later: gone blocks it on this host" in answer.stderr
    assert held["new"] == {"test_fine": "pass", "gone": "known failure"}


def test_a_new_reader_gets_every_writers_file_and_an_edited_stack_is_replaced(mapped):
    mapped.write("map.yaml", MAP.replace("1.9.0", "1.9.1"))
    mapped.write(
        "cases/test_across.py",
        """
        from torchmatrix_probe import case
        @case(id="save", writes="a.txt", bare=True)
        def test_save(): open("a.txt", "w").close()
        @case(id="load", reads="a.txt", bare=True)
        def test_load(): open("a.txt").close()
        """,
    )
    answer, run, held = update(mapped)
    assert answer.code == 0, answer
    passing = dict.fromkeys(["test_fine", "save", "load@old", "load@new"], "pass")
    assert held == {"old": passing, "new": passing}
    assert [stack.packages["torch"] for stack in run.stacks] == ["1.9.1", "2.5.1"]


def test_a_run_that_lacks_cases_does_not_replace_the_bundled_map(mapped, monkeypatch, capsys):
    file = mapped.folder / "reports/published/run.json"
    before = file.read_bytes()
    monkeypatch.setattr(bundled, "SHIPPED", bundled.Folder(mapped.folder))
    assert main(["publish", str(mapped.folder / "reports"), "--out", str(file.parent)]) == 3
    assert "Not measured on 2 stacks" in capsys.readouterr().err
    assert file.read_bytes() == before
    monkeypatch.setattr(bundled, "CASES", mapped.folder / "cases")
    assert main(["publish", str(mapped.folder / "reports"), "--out", str(file.parent)]) == 0
