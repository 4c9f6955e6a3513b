"""--checkpoint: how a project loads its files, what is never unpickled, and what is reported."""

import argparse
import os
import pickle
from collections import OrderedDict
from types import SimpleNamespace

import pytest

from in_process import call
from torchmatrix.check.checkpoints import Loaded, Loading, Tensor, judge
from torchmatrix.check.model import Check
from torchmatrix.findings import Finding, Location
from torchmatrix.project.code.scanning import scan
from torchmatrix_probe.scripts.safe_unpickling import guard_unpickling

WEIGHT = Tensor("float32", [2], "a")
REFUSAL = Loaded(
    error="UnpicklingError: Weights only load failed. This file can still be loaded",
    refused=["argparse.Namespace"],
)
PLAINLY = Loading(None, False, False, True, False)


@pytest.fixture(autouse=True)
def pickle_is_put_back(monkeypatch):
    monkeypatch.setattr(pickle, "load", pickle.load)


def torch_of(version):
    """A stand-in whose `load` unpickles as that release's does."""

    def old(file, map_location=None, pickle_module=pickle):
        with open(file, "rb") as opened:
            return pickle_module.Unpickler(opened).load()

    def new(file, map_location=None, pickle_module=pickle, *, weights_only=None):
        return "torch's own check" if weights_only else old(file, None, pickle_module)

    return SimpleNamespace(__version__=version, load=old if version.startswith("1.9") else new)


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize(
    ("version", "options"), [("1.9.0", {}), ("2.1.2", {}), ("2.10.0", {"weights_only": False})]
)
def test_no_code_of_a_file_runs(tmp_path, version, options, protocol):
    held = OrderedDict(step=3, args=argparse.Namespace(tags={1}), code=MakesAFolder(tmp_path / "x"))
    (tmp_path / "file").write_bytes(pickle.dumps(held, protocol))
    torch = torch_of(version)
    unbuilt = guard_unpickling(torch)
    assert torch.load(tmp_path / "file", **options)["step"] == 3
    assert unbuilt == {"posix.mkdir"}
    assert not (tmp_path / "x").exists()


def test_no_code_runs_when_a_library_unpickles_a_file_itself(tmp_path):
    (tmp_path / "vocab.pkl").write_bytes(pickle.dumps(MakesAFolder(tmp_path / "x")))
    unbuilt = guard_unpickling(torch_of("2.10.0"))
    with open(tmp_path / "vocab.pkl", "rb") as file:
        pickle.load(file)
    assert unbuilt == {"posix.mkdir"}
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    ("version", "options"), [("2.10.0", {}), ("2.1.2", {"weights_only": True})]
)
def test_a_strict_load_stays_torchs_own(version, options):
    torch = torch_of(version)
    guard_unpickling(torch)
    assert torch.load("file", **options) == "torch's own check"


@pytest.mark.parametrize(
    ("code", "weights_only", "is_mixed"),
    [
        ("torch.load(a)", None, False),
        ("torch.load(a, weights_only=False)", False, False),
        ("torch.load(a, weights_only=False); torch.load(b)", None, True),
        ("torch.load(a, weights_only=False); torch.load(b, weights_only=True)", True, True),
        ("torch.load(a, weights_only=safe)", None, True),
        ("torch.serialization.add_safe_globals([A]); torch.load(a)", None, True),
        ("os.environ['TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD'] = '1'; torch.load(a)", False, False),
    ],
)
def test_the_strictest_load_of_the_project_counts(tmp_path, code, weights_only, is_mixed):
    (tmp_path / "train.py").write_text(f"import os, torch\n{code}\n")
    loading = Loading.of(scan(tmp_path))
    assert (loading.weights_only, loading.is_mixed) == (weights_only, is_mixed)


def judged(old, new, loading=PLAINLY, breaks=()):
    check = Check({"torch": "2.1.2"}, {"torch": "2.6.0"}, True, breaks=list(breaks))
    is_good = judge(check, "a.pt", old, new, loading)
    check.settle(())
    assert is_good == (check.verdict == "safe")
    return check


@pytest.mark.parametrize(
    ("new", "verdict", "said"),
    [
        ({"w": WEIGHT}, "safe", ""),
        ({"w": Tensor("bfloat16", [2], "b")}, "breaks", "as bfloat16, and not as float32"),
        ({"w": Tensor("float32", [1, 2], "a")}, "breaks", "from [2] to [1, 2]"),
        ({"w": Tensor("float32", [2], "b")}, "breaks", "other values"),
        ({"w": Tensor("float32", [2], None)}, "breaks", "at random"),
        ({"v": WEIGHT}, "could not tell", "renamed"),
    ],
)
def test_each_way_in_which_tensors_differ(new, verdict, said):
    old = {"w": WEIGHT, "position_ids": Tensor("int64", [9], "c", is_buffer=True)}
    check = judged(Loaded(old), Loaded(new))
    assert check.verdict == verdict
    assert said in "".join(each.message for each in check.breaks)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (REFUSAL, REFUSAL),
        (REFUSAL, Loaded({"w": WEIGHT})),
        (Loaded({"w": WEIGHT}), Loaded(lost="memory ran out")),
        (Loaded({"w": WEIGHT}, unbuilt=["models.Net"]), Loaded({"w": WEIGHT})),
    ],
)
def test_what_was_not_compared_is_never_safe(old, new):
    assert [each.what for each in judged(old, new).open_unchecked] == ["checkpoint[a.pt]"]


def test_a_refused_file_settles_the_line_that_was_to_review():
    [alone] = judged(Loaded({"w": WEIGHT}), REFUSAL).sure_breaks
    assert (alone.id, alone.file) == ("torch-load-weights-only", "a.pt")
    assert "argparse.Namespace" in alone.message
    doubt = Finding(alone.id, "", alone.fix, location=Location("train.py", 5), certain=False)
    [merged] = judged(Loaded({"w": WEIGHT}), REFUSAL, breaks=[doubt]).breaks
    assert (merged.certain, merged.line) == (True, 5)
    mixed = Loading(None, True, False, True, False)
    assert judged(Loaded({"w": WEIGHT}), REFUSAL, mixed).verdict == "could not tell"


def test_a_function_that_runs_programs_is_never_to_be_allowed():
    new = Loaded(error=REFUSAL.error, refused=["posix.system"])
    [found] = judged(Loaded({"w": WEIGHT}), new).breaks
    assert "safe_globals" not in " ".join(found.advice)


def test_a_missing_file_is_bad_input_and_no_run_is_no_proof(tmp_path):
    (tmp_path / "requirements.txt").write_text("torch==2.1.2")
    (tmp_path / "train.py").write_text("import torch")
    words = ["check", ".", "--to", "torch==2.4.1", "--checkpoint", "a.pt", "--offline"]
    answer = call(words, tmp_path, {"TORCHMATRIX_CACHE": str(tmp_path / "cache")})
    assert answer.code == 2
    assert "a.pt does not exist" in answer.stderr
    answer = call([*words, "--no-run", "--json"], tmp_path, {})
    assert [each["id"] for each in answer.json["unchecked"]] == ["checkpoint[a.pt]"]
