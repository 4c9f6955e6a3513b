"""The file that new-case writes can be committed to the catalogue as it is."""

import subprocess
import sys

import pytest

from record_checks import check_records
from torchmatrix.cli import main
from torchmatrix_probe.records.reading import read_directory
from user import CHECKOUT


@pytest.mark.parametrize("package", ["torch", "huggingface_hub", "pillow"])
def test_it_passes_the_catalogues_checks(tmp_path, package):
    assert main(["new-case", "it-broke", "--package", package, "--cases", str(tmp_path)]) == 0
    cases = read_directory(tmp_path)
    assert [case.id for case in cases] == ["it-broke", "it-broke[workaround]"]
    check_records(cases)
    source = (tmp_path / "test_it_broke.py").read_text()
    for command in (["check"], ["format", "--check"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename=tests/cases/test_it.py"]
        subprocess.run(ruff, input=source, text=True, cwd=CHECKOUT, check=True)
