"""What a traced run adds to the static check, and what it clears. `lib` is a made-up package."""

import json
import os
import subprocess
import sys
import textwrap
import time

import pytest

from in_process import typed
from test_python_3_7 import python37  # noqa: F401
from tiny_wheels import wheel
from torchmatrix.check.model import Check
from torchmatrix.check.observers import observer_variables
from torchmatrix.check.traced_uses import (
    NEVER_CLEARED,
    Trace,
    add_traced_uses,
    clear_what_ran,
    tracer,
)
from torchmatrix.check.uses.comparison import compare
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.findings import Finding, Location
from torchmatrix.project.code.scanning import scan
from torchmatrix.uses.lookups import Python
from torchmatrix_probe.runner.variables import STARTUP
from user import PYTHON

OLD = """
class Model:
    reads = 0
    def __init__(self): self.size, self.part = 1, Part()
    def mask(self, device=None): pass
    def heads(self): pass
    def spare(self): pass
    def stays(self): pass
    @property
    def counted(self):
        Model.reads += 1
        return self
class Part:
    def __init__(self): pass
    def __call__(self, x, past=None): pass
class Adam: pass
def make(name): return {"model": Model()}[name]
def scale(x): pass
def load(path): pass
def forward(then=int): then()
def zero_grad(): pass
"""
NEW = """
class Model:
    def __init__(self): self.part = Part()
    def mask(self, dtype=None): pass
    def stays(self): pass
class Part:
    def __call__(self, x, cache=None): pass
def make(name): return {"model": Model()}[name]
"""
HIDDEN = """import lib
held, name, options = [lib.make("model")], "Adam", json.loads('{"device": 0}')
held[0].heads()
held[0].size
bound = held[0].mask
bound(**options)
held[0].part(1, past=2)
getattr(lib, name)()
lib.Adam
held[0].stays() if held else held[0].spare()
try:
    held[0].spare()
except AttributeError:
    pass
""".replace("import lib", "import json, lib")


class Project:
    def __init__(self, folder, code, python=sys.executable):
        self.folder, self.root, self.python = folder, folder / "project", python
        self.root.mkdir()
        (self.root / "main.py").write_text(textwrap.dedent(code))
        for side, text in (("old", OLD), ("new", NEW)):
            (folder / side / "site-packages").mkdir(parents=True)
            (folder / side / "site-packages/lib.py").write_text(text)
        self.scan = scan(self.root)

    def run(self, side, to_review=()):
        notes = self.folder / f"notes{len(os.listdir(self.folder))}"
        notes.mkdir()
        given = observer_variables([tracer(notes, to_review)], self.root)
        given["PYTHONPATH"] = f"{STARTUP}:{self.folder / side / 'site-packages'}"
        command = [self.python, "-B", "main.py"]
        self.done = subprocess.run(
            command, cwd=self.root, env=given, capture_output=True, text=True
        )
        return Trace.read(notes, ["main.py"])

    def compare(self, code):
        paths = (str(self.folder / side / "site-packages") for side in ("old", "new"))
        sides = [Python(sys.executable, {"PYTHONPATH": path}) for path in paths]
        return compare(code, *sides, bundled_knowledge())

    def breaks(self, *failures):
        static = self.compare(self.scan)
        check = Check({}, {}, True, breaks=[*static.breaks, *failures])
        add_traced_uses(check, self.scan, self.run("old"), self.run("new"), static, self.compare)
        return [(each.line, each.id) for each in check.breaks if each.kind == "use"]


def test_one_run_shows_every_break_once(tmp_path):
    crash = Finding("command", "", kind="command", location=Location("main.py", 3))
    assert Project(tmp_path, HIDDEN).breaks(crash) == [
        (3, "name-gone[lib.Model.heads]"),
        (4, "name-gone[lib.Model.size]"),
        (6, "keyword-gone[lib.Model.mask:device]"),
        (7, "keyword-gone[lib.Part.__call__:past]"),
        (8, "name-gone[lib.Adam]"),
        (9, "name-gone[lib.Adam]"),
    ]


def test_a_run_that_passes_on_the_candidate_outweighs_the_lookup(tmp_path):
    code = "import lib\nit = lib.make('model')\nif 'heads' in dir(it):\n    it.heads()\n"
    assert Project(tmp_path, code).breaks() == []


UNDISTURBED = """
import json, lib, threading, weakref

def settings(a=1):
    given = locals()
    b = lib.scale(a)
    return sorted(given)

def work():
    model = lib.make("model")
    gone = weakref.ref(model)
    model.counted.stays()
    del model
    print(json.dumps([settings(), lib.Model.reads, gone() is None]))

thread = threading.Thread(target=work)
thread.start()
"""


def assert_undisturbed(project):
    trace = project.run("old")
    assert json.loads(project.done.stdout) == [["a"], 1, True], project.done.stderr
    assert ("lib", "Model", "()", "counted") in {each.route for each in trace.used}


def test_tracing_changes_no_result(tmp_path):
    assert_undisturbed(Project(tmp_path, UNDISTURBED))


# The tracer opens its file in the middle of a reading, which is when another thread would run.
SHARED = """
import builtins, lib

def work(real=open):
    count, opened = 0, []
    def counting(*arguments):
        nonlocal count
        count += 1
        opened.append(1)
        return real(*arguments)
    builtins.open = counting
    lib.scale(1)
    builtins.open = real
    assert count == len(opened) > 0, (count, opened)

work()
"""


def test_tracing_undoes_no_assignment_to_a_closures_variable(tmp_path, python37):  # noqa: F811
    project = Project(tmp_path, SHARED, python37)
    project.run("old")
    assert project.done.returncode == 0, project.done.stderr


def test_tracing_changes_no_result_on_python_3_7(tmp_path, python37):  # noqa: F811
    assert_undisturbed(Project(tmp_path, UNDISTURBED, python37))


@pytest.mark.parametrize(
    ("code", "name", "is_cleared"),
    [
        ("lib.scale(1)", "default-changed[x]", True),
        ("lib.scale(1)", "zero-grad-set-to-none", True),
        ("lib.scale(1)", "deterministic-index-put", False),
        ("lib.scale(1)", "sdpa-masked-row-nan", False),
        ("lib.scale(1)", "cyclic-lr-state-dict", False),
        ("lib or lib.scale(1)", "default-changed[x]", False),
        ("def never(): lib.scale(1)", "default-changed[x]", False),
        ("lib.load('a.pt')", "torch-load-weights-only", True),
        ("lib.load(__file__)", "torch-load-weights-only", False),
        ("part = lib.Part(); part(1)", "resize-antialias-default", True),
        ("part = lib.Part()", "resize-antialias-default", False),
    ],
)
def test_only_what_equal_numbers_speak_for_is_cleared(tmp_path, code, name, is_cleared):
    project = Project(tmp_path, f"import lib\n{code}\n")
    place = next(use.location for use in project.scan.uses if use.kind == "call")
    doubt = Finding(name, "", location=place, certain=False)
    started = time.time()
    before, after = project.run("old"), project.run("old", [doubt])

    def cleared(after, equal_until):
        check = Check({}, {}, True, breaks=[doubt])
        clear_what_ran(check, project.scan.uses, before, after, equal_until, bundled_knowledge())
        assert [*check.cleared, *check.breaks] == [doubt]
        return bool(check.cleared)

    assert cleared(after, {"": time.time()}) == is_cleared
    assert not cleared(Trace(), {"": time.time()})
    assert not any(cleared(after, it) for it in ({}, {"": started}, {"other": time.time()}))


@pytest.mark.parametrize(
    ("code", "is_cleared"),
    [
        ("lib.forward()\nlib.scale(1)\nlib.forward()", False),
        ("lib.forward()\nlib.zero_grad()\nlib.forward()", True),
        ("def layer():\n    lib.scale(1)\nlib.forward(layer)", True),
        ("pass\nlib.scale(1)\nlib.forward()", True),
    ],
)
def test_what_is_made_of_a_models_output_is_not_cleared(tmp_path, code, is_cleared):
    project = Project(tmp_path, f"import lib\n{code}\n")
    place = next(use.location for use in project.scan.uses if use.kind == "call" and use.line == 3)
    check = Check(
        {}, {}, True, breaks=[Finding("default-changed[x]", "", location=place, certain=False)]
    )
    trace = project.run("old")
    clear_what_ran(check, project.scan.uses, trace, trace, {"": time.time()}, bundled_knowledge())
    assert bool(check.cleared) == is_cleared


def test_the_failures_that_are_never_cleared_exist():
    assert set(NEVER_CLEARED) <= bundled_knowledge().failures.keys()


def test_check_reports_what_lies_behind_the_commands_first_error(user, index):
    index.wheels += [wheel("lib", "1.0", code=OLD), wheel("lib", "2.0", code=NEW)]
    user.write("cases/test_it.py", "def test_fine(): pass")
    user.write("project/requirements.txt", "lib==1.0\n")
    user.write("project/.python-version", PYTHON)
    user.write("project/main.py", HIDDEN)
    options = ["--to", "lib==2.0", "--command", "python main.py", "--cases", "cases", "--json"]
    answer = typed(user, "check", "project", *options)
    lines = [each["line"] for each in answer.json["breaks"] if each["kind"] == "use"]
    assert lines == [3, 4, 6, 7, 8, 9], answer
