"""A matrix and check follow a requirements file's includes in the same way."""

import pytest

from torchmatrix.errors import InputError
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.project.pins import read_project


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/base.txt").write_text("timm==0.9.2\u200b\n-r ../r.txt\n-c limits.txt\n")
    (tmp_path / "sub/limits.txt").write_text("-r more.txt\n")
    (tmp_path / "sub/more.txt").write_text("pillow<10\n")
    (tmp_path / "matrix.yaml").write_text("project: {requirements: r.txt}")
    return tmp_path


@pytest.mark.parametrize("line", ["-r sub/base.txt", "-r sub\\base.txt", "-r file:sub/base.txt"])
def test_both_read_cycles_constraints_and_each_spelling_of_a_path(folder, line):
    (folder / "r.txt").write_text(f"{line}\n")
    project = read_matrix(folder / "matrix.yaml").project
    for read in (project, read_project(folder / "r.txt").stack("a")):
        assert [pin.requirement() for pin in read.pins] == ["timm==0.9.2"]
        assert read.constraints == ("pillow<10",)


@pytest.mark.parametrize(
    ("target", "reason"), [("absent.txt", "does not exist"), ("ansi.txt", "save it as UTF-8")]
)
def test_an_include_that_cannot_be_read_is_named_with_its_line(folder, target, reason):
    (folder / "ansi.txt").write_bytes("# données\ntorch==2.1.0\n".encode("cp1252"))
    (folder / "r.txt").write_text(f"numpy==1.26.4\n-r {target}\n")
    said = rf"r\.txt:2: .*{reason}: {target}"
    with pytest.raises(InputError, match=said):
        read_matrix(folder / "matrix.yaml")
    [unread] = read_project(folder / "r.txt").unread
    assert str(unread).startswith("r.txt:2: ")
    assert str(unread).endswith(f"{reason}: {target}")
