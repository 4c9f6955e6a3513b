"""check for real, on tiny wheels; and the difference between two runs of a project's tests."""

from dataclasses import replace

import pytest

import manual
from in_process import typed
from tiny_wheels import torch_wheel, wheel
from torchmatrix.check.building import BuiltStack, add_installs
from torchmatrix.check.catalogue_cases import CaseResults, add_unrun
from torchmatrix.check.model import Check
from torchmatrix.check.own_test_results import compare_tests
from torchmatrix.check.pin_arguments import read_pin_arguments
from torchmatrix.errors import Unreachable
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.install.planning import Plan, Planner
from torchmatrix.results.model import Cell
from user import PYTHON, User

CASES = """
from torchmatrix_probe import case, known_failure
known_failure(id="$ID", title="", kind="", signature="new", cause="", sources=[], triggers=["$USE"])

@case(needs=["torch"], gpus=$GPUS, fails_on=[{"torch": "$RANGE"}], bare=True)
def test_it():
    import torch
    assert torch.__version__ < "2", "too new"
"""
TESTS = """
import os, pathlib, warnings
import pytest, torch
NEW = torch.version.cuda == "12.4"

def test_fine():
    if NEW:
        warnings.warn("torch.old is deprecated", FutureWarning)

def test_breaks():
    assert not NEW, "it broke"

def test_always_red():
    assert False

def test_red_at_first():
    count = pathlib.Path(os.environ["COUNT"])
    count.write_text(count.read_text() + "x" * NEW)
    assert len(count.read_text()) not in (1, 2)

@pytest.mark.skipif(NEW, reason="not ported")
def test_dropped():
    pass
"""


def write_case(user, name, use, gpus=0, within=">=2"):
    text = CASES.replace("$ID", name).replace("$USE", use).replace("$GPUS", str(gpus))
    user.write(f"../cases/test_{name}.py", text.replace("$RANGE", within))


def ids(answer, key):
    return {each["id"].rpartition("::")[2] for each in answer.json[key]}


@pytest.fixture
def check(user):
    write_case(user, "triggered", "torch.version")
    user.write(".python-version", PYTHON)

    def run(pins, *options, how=typed):
        user.write("requirements.txt", pins.replace(" ", "\n"))
        return how(user, "check", ".", "--cases=../cases", "--json", *options)

    return run


def test_only_the_confirmed_difference_is_reported(user, index, check):
    index.wheels += [
        wheel("lib", "1.0", requires=["torch<2"], code="def old(): pass"),
        wheel("lib", "1.1", requires=["torch<2"]),
        *(wheel("lib", version) for version in ("1.2", "1.3", "1.4")),
    ]
    write_case(user, "untriggered", "torch.absent")
    write_case(user, "gpu", "torch.version", gpus=1, within="<1")
    user.write("model.py", "import torch, lib\ntorch.version.cuda\nlib.old()\n")
    user.write("tests/test_model.py", TESTS)
    user.variables["COUNT"] = str(user.write("../count", ""))
    [command] = manual.commands("check.md", holding="--tests tests")
    answer = check("torch==1.9.0 torchvision==0.10.0 lib==1.0 helper==1.0", *command[2:])

    candidate = answer.json["candidate"]
    assert [candidate[name] for name in ("torchvision", "lib", "helper")] == [
        "0.20.1",
        "1.2",
        "1.0",
    ]
    assert {m["name"] for m in answer.json["moves"] if "must" in m["reason"]} == {
        "torchvision",
        "lib",
    }
    places = {b["id"]: (b["file"], b["line"], b["evidence"]) for b in answer.json["breaks"][::-1]}
    assert places == {
        "triggered": ("model.py", 2, "measured"),
        "name-gone[lib.old]": ("model.py", 3, "measured"),
        "tests/test_model.py::test_breaks": ("tests/test_model.py", 11, "measured"),
    }
    assert ids(answer, "existing") == {"test_always_red"}
    assert ids(answer, "unchecked") == {"test_dropped", "test_red_at_first", "numbers"}
    assert [each["line"] for each in answer.json["deprecations"]] == [8]
    assert answer.code == 1


def test_no_difference_is_green_only_when_everything_could_be_checked(user, check):
    user.write("model.py", "import torch\ntorch.version.cuda\n")
    answer = check("torch==1.9.0", "--to", "torch==1.9.1")
    assert answer.code == 0, answer
    assert ids(answer, "breaks") == set()

    user.write("test_it.py", "def test_it(): pass")
    user.write("setup.py", "from torch.utils.cpp_extension import CUDAExtension\n")
    answer = check(
        "torch==1.9.0 unheard-of==1",
        "--to=torch==1.9.1",
        "--command",
        "false | cat",
        "--tests=test_it.py::test_typo",
    )
    assert ids(answer, "unchecked") >= {"command", "test_typo", "extension", "left-out[unheard-of]"}
    assert answer.code == 3, answer
    assert ids(answer, "breaks") == set()


def test_the_candidate_is_examined_when_the_current_stack_is_gone(user, check):
    user.write("model.py", "import torch\ntorch.nope\n")
    answer = check("torch==1.8.7", "--to", "torch==2.5.1")
    assert "no longer installs" in answer.json["notes"][0]
    assert answer.code == 1, answer
    assert ids(answer, "breaks") == {"name-gone[torch.nope]"}
    assert ids(answer, "folded") == {"triggered"}


def test_an_interpreter_is_the_current_stack_and_a_conflict_is_a_break(user, check):
    python = user.virtual_environment(torch_wheel("1.9.0"))
    answer = check("torch", "--from", python, "--to", "torch==2.5.1", "torchvision==0.10.0")
    assert answer.json["current"]["torch"] == "1.9.0"
    assert answer.code == 1, answer
    assert ids(answer, "breaks") == {"uninstallable"}


def test_python_moves_to_the_nearest_that_has_wheels(user, index, monkeypatch):
    from torchmatrix.check.resolve_candidate import CandidateResolver
    from torchmatrix.install.cache.entries import Cache
    from torchmatrix.install.toolbox import Toolbox
    from torchmatrix.releases.index_settings import read_settings

    def built(name, version, *minors):
        return [wheel(name, version, tag=f"cp3{n}-cp3{n}-linux_x86_64") for n in minors]

    index.wheels += [*built("core", "2.0", 10, 11), *built("lib", "1.0", 8)]
    index.wheels += [*built("lib", "1.1", 9), *built("lib", "1.2", 10), *built("lib", "1.3", 10)]
    monkeypatch.setattr("os.environ", user.variables)
    planner = Planner(None, Toolbox(read_settings(False), Cache(user.cache), print))
    mover = CandidateResolver(planner, frozenset(["core"]), {"python": "3.8.1", "lib": "1.0"})
    wanted = read_pin_arguments(["core==2.0", "lib==1.0", "python==3.8"], "--to").stack
    lock = mover.settle(replace(wanted, as_of="today")).lock
    assert lock.python == "3.10"
    assert lock.versions["lib"] == "1.2"
    assert mover.forced.keys() == {"python", "lib"}
    ranged = read_pin_arguments(["core==2.0", "lib<1.2", "python==3.8"], "--to").stack
    assert mover.settle(replace(ranged, as_of="today")).lock.versions["lib"] == "1.2"
    assert mover.forced["lib"] == "lib <1.2 has no wheel for Python 3.10"


def cells(**verdicts):
    named = {name.replace("__", "::"): verdict for name, verdict in verdicts.items()}
    return {name: Cell(name, verdict, "a message") for name, verdict in named.items()}


@pytest.mark.parametrize(
    ("before", "after", "breaks", "unchecked"),
    [
        (cells(a__x="pass", a__y="pass"), cells(a="other failure"), ["a"], []),
        (cells(a="other failure"), cells(a__x="pass", a__y="crash"), [], ["a::y"]),
        (cells(a="crash", b="crash"), cells(a="pass", b="crash"), [], ["b", "tests"]),
        (cells(a__x="pass", a__y="pass"), cells(a__x="pass"), [], ["a::y"]),
        (cells(a__x="hang"), cells(a__x="hang"), [], ["tests"]),
        (cells(a__x="pass", b="not run"), cells(a__x="pass", b="not run"), [], ["b"]),
        (cells(a__x="pass"), cells(a__x="error"), [], ["a::x"]),
        (cells(a__x="pass", b="crash"), cells(a__x="pass", b="crash"), [], ["b"]),
        (cells(a__x="pass", b__y="blocked"), cells(a__x="pass", b__y="blocked"), [], ["b::y"]),
    ],
)
def test_a_test_that_tells_nothing_is_unchecked(before, after, breaks, unchecked):
    found = compare_tests(before, after, ())
    assert [each.id for each in found.breaks] == breaks
    assert [each.what for each in found.unchecked] == unchecked


@pytest.mark.parametrize("verdict", ["other failure", "not run"])
def test_a_test_that_lacks_a_package_on_both_sides_is_unchecked(verdict):
    both = cells(a__x="pass") | {"b::y": Cell("b::y", verdict, "No module named 'einops'")}
    assert [each.what for each in compare_tests(both, both, ()).unchecked] == ["b::y"]


def test_a_case_with_no_verdict_is_unchecked():
    [unknown, *_] = (each for each in bundled_knowledge().judge({}) if each.state == "unknown")
    name, found = unknown.case.id, Check({}, {}, True)
    seen = CaseResults({}, {"a::x[1]": Cell("a::x[1]", "flaky", "")})
    add_unrun(found, {name: (unknown, unknown)}, [name, "a::x"], seen)
    assert [each.what for each in found.unchecked] == [name, "a::x[1]"]


def test_another_detectron2_than_the_projects_is_unchecked():
    held = Plan(read_pin_arguments(["detectron2==0.6"], "--to").stack)
    found = Check({}, {}, True)
    add_installs(found, BuiltStack(held), BuiltStack(held, swapped=Unreachable("no route")))
    assert [each.what for each in found.unchecked] == ["replaced[detectron2]"]


def test_a_detectron2_that_cannot_be_had_here_is_not_the_moves_fault(user, check):
    user.offer_on_conda_forge(
        [
            ("pytorch", "2.5.1", "cpu_py39", []),
            ("detectron2", "0.6", "cpu_py39", ["pytorch >=2.5,<2.6", "python >=3.9,<3.10"]),
        ]
    )
    source = f"git+{(user.folder / 'nowhere').as_uri()}#egg=detectron2"
    # In a process of its own, which rattler's threads may outlive.
    answer = check(f"torch==2.5.1 {source}", "--to", "helper==1.0", how=User.type)
    assert "left-out[detectron2]" in ids(answer, "unchecked")
    assert answer.code == 3, answer
    assert ids(answer, "breaks") == set()
