"""The GPU health cases' own code on real torch, with the CPU as a stand-in for the GPU."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.xdist_group("real")

# As a case, since `exec` would first copy the whole environment.
CASE = """
import subprocess, sys
def test_it():
    subprocess.run([sys.executable, {script!r}], stdout=open({found!r}, "w"), check=True)
"""


def test_each_passes_and_each_can_fail(tmp_path):
    # The other tests here install the same wheel.
    (tmp_path / "matrix.yaml").write_text("stacks: [{name: one, torch: 2.1.2, python: 3.9}]")
    script, found = Path(__file__).with_name("faults_for_gpu_cases.py"), tmp_path / "outcomes"
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases/test_it.py").write_text(CASE.format(script=str(script), found=str(found)))
    command = [sys.executable, "-m", "torchmatrix", "run", "--cases=cases", "--fresh"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    outcomes = json.loads(found.read_text().splitlines()[-1])
    assert len(outcomes) == 9  # This torch has no GradScaler for the CPU.
    for name, (plain, *with_faults) in outcomes.items():
        assert plain == "pass", name
        assert {each.partition(":")[0] for each in with_faults} == {"AssertionError"}, name
