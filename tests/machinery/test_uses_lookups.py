"""Uses looked up in real interpreters, which hold small made-up packages."""

import sys
from functools import partial
from pathlib import Path

import pytest

from test_uses_scanning import write
from torchmatrix.check.uses import comparison
from torchmatrix.errors import Unfinished
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.project.code.scanning import scan
from torchmatrix.uses.lookups import Python
from torchmatrix_probe.runner.variables import neutral

compare = partial(comparison.compare, knowledge=bundled_knowledge())

OLD = {
    "lib/__init__.py": """
        from lib import eager
        __version__ = "0.9.0"
        run = None
        def gone(): pass
        def moved(): pass
        def _hidden(): pass
        def stub(): pass
        def aging(): pass
        def renamed(size=1): pass
        def tolerant(size=1): pass
        def wrapped(size=1, color=1): pass
        def swallowing(size=1): pass
        def demanding(a): pass
        def dummy(): pass
        class Tokenizer:
            pad_token = ""
        class Base:
            def __init__(self, verbose=False): pass
            def helper(self): pass
            def stored(self): pass
        class Child(Base):
            def __init__(self, **options): super().__init__(**options)
    """,
    "lib/eager.py": "x = 1",
    "lib/old.py": "a = b = 1",
    "lib/lazy.py": "Model = Broken = int",
    "lib/needy.py": "",
    "lib/worse.py": "raise ValueError",
    "dropped.py": "",
    "numpy.py": "float = 1",
    "masks.py": "import numpy\nnumpy.float",
    "detectron2.py": "import numpy\nnumpy.float",
    "torch/__init__.py": "from torch import jit\ndef cholesky(x): pass",
    "torch/jit.py": "def script(f): return f",
    "torch/_six.py": "inf = 1",
    "helper/__init__.py": "from helper import loss",
    "helper/loss.py": "import torch\nloss = torch.jit.script(len)",
    "lib_of_things-0.9.0.dist-info/METADATA": "Name: lib-of-things\nVersion: 0.9.0",
    "lib_of_things-0.9.0.dist-info/RECORD": "lib/__init__.py,,",
    "torch-2.4.1.dist-info/METADATA": "Name: torch\nVersion: 2.4.1",
}
NEW = {
    "lib/__init__.py": """
        import functools, warnings
        from lib.dummy_objects import dummy
        print('{"state": "found"}')
        __version__ = "0.10.0"
        run = None
        def added(): pass
        def hidden(): pass
        def stub():
            raise RuntimeError("stub is now removed. Use added instead.")
        def aging():
            warnings.warn("aging is deprecated. Use added.", FutureWarning)
        def renamed(shape=1): pass
        def accept(old):
            return lambda f: functools.wraps(f)(lambda *a, **k: f(*a))
        @accept("size")
        def tolerant(shape=1): pass
        def rename(options):
            options["shape"] = options.pop("size", 1)
            return options
        @functools.wraps(renamed)
        def wrapped(**options): return renamed(**rename(options))
        def swallowing(**options): pass
        def demanding(a, b): pass
        class Tokenizer:
            def __getattr__(self, name): return ""
        class Base:
            def __init__(self): self.stored = print
        class Child(Base):
            def __init__(self, **options): super().__init__(**options)
    """,
    "lib/dummy_objects.py": "def dummy(): raise ImportError('dummy requires the PyTorch library')",
    "lib/eager.py": "x = 1",
    "lib/tools.py": "def moved(): pass",
    "lib/lazy.py": """
        def __getattr__(name):
            if name == "Broken":
                import lib.needy
            if name == "Model":
                return int
            raise AttributeError(name)
    """,
    "lib/needy.py": "import absent_package",
    "lib/worse.py": "raise KeyError",
    "torch/__init__.py": OLD["torch/__init__.py"],
    "torch/jit.py": "",
    "numpy.py": "",
    "masks.py": OLD["masks.py"],
    "detectron2.py": OLD["detectron2.py"],
    "helper/__init__.py": OLD["helper/__init__.py"],
    "helper/loss.py": OLD["helper/loss.py"],
    "torch-2.16.0.dist-info/METADATA": "Name: torch\nVersion: 2.16.0",
}
# A line's comment is what must be said of it, and a line without one must pass in silence.
PROJECT = """
import lib
import dropped  # breaks not-installed[dropped]
import nowhere  # unchecked nowhere is not installed
import helper  # breaks jit-script-removed
import torch
from lib import moved  # breaks name-gone[lib.moved]
from lib.lazy import Model
from lib.lazy import Broken  # breaks import-fails[lib.lazy.Broken]
from lib.old import a  # breaks name-gone[lib.old]
from torch._six import inf  # breaks torch-six-removed
from lib import *
print(a, moved(), inf, nowhere.x, Model(), unbound)
lib.gone()  # breaks name-gone[lib.gone]
gone()  # breaks name-gone[lib.gone]
lib.added()  # fixes name-gone[lib.added]
lib.never()  # existing name-gone[lib.never]
lib.stub()  # breaks name-gone[lib.stub]
torch.cholesky(1)  # breaks torch-cholesky-removed
lib.dummy()  # breaks name-gone[lib.dummy]
lib.aging()  # deprecations deprecated[lib.aging]
lib.renamed(size=2)  # breaks keyword-gone[lib.renamed:size]
lib.renamed(2)
lib.tolerant(size=2)  # deprecations deprecated[lib.tolerant]
lib.wrapped(size=2)  # deprecations deprecated[lib.wrapped]
lib.wrapped(color=2)  # breaks keyword-gone[lib.wrapped:color]
lib.swallowing(size=2)  # review keyword-gone[lib.swallowing:size]
lib.demanding(1)  # breaks arguments-changed[lib.demanding]
lib.demanding(*both)
lib.Child(verbose=True)  # breaks keyword-gone[lib.Child:verbose]
lib.eager.x  # breaks not-loaded[lib.eager]
class Mine(lib.Base):
    def __init__(self):
        super().__init__(verbose=True)  # breaks keyword-gone[lib.Base.__init__:verbose]
        self.helper()  # breaks name-gone[lib.Base.helper]
        self.stored()
        self.from_a_subclass()
lib.Tokenizer().pad_token  # unchecked makes some attributes on request
lib.Tokenizer().anything
lib.renamed(size=1, never=2)  # breaks keyword-gone[lib.renamed:size:never]
import lib.worse  # breaks import-fails[lib.worse]
if lib.__version__ and lib.run:
    lib.gone()  # breaks name-gone[lib.gone]
import os
if os.name == "nt":
    import msvcrt
lib._hidden()  # breaks name-gone[lib._hidden]
lib.patched = print
lib.patched()
if hasattr(lib, "gone"):
    lib.gone()
getattr(lib, "gone", None)
try:
    from lib.old import b  # caught name-gone[lib.old]
    HAS_B = True
except ImportError:
    from lib import added
    from lib import nor_this  # breaks name-gone[lib.nor_this]
    HAS_B = False
if HAS_B:
    lib.gone(b)
try:
    lib.gone()  # breaks name-gone[lib.gone]
except ImportError:
    pass
try:
    import lib.needy  # breaks import-fails[lib.needy]
except ImportError:
    raise SystemExit("install it")
try:
    lib.renamed(size=2)  # caught keyword-gone[lib.renamed:size]
except TypeError:
    lib.renamed(shape=2)
try:
    def later():
        lib.gone()  # breaks name-gone[lib.gone]
except AttributeError:
    pass
try:
    import lib as still_bound
    import nor_this_package
except ImportError:
    still_bound.renamed(size=1)  # breaks keyword-gone[lib.renamed:size]
try:
    chosen = lib.added
except AttributeError:
    chosen = lib.gone
chosen()
def guarded():
    if not hasattr(lib, "gone"):  # breaks demand-fails[lib.gone]
        raise RuntimeError("too new")
    lib.gone()
assert lib.__version__ == "0.9.0"  # breaks demand-fails[lib.__version__]
lib.gone()  # breaks name-gone[lib.gone]
if int(lib.__version__.split(".")[1]) < 10:
    lib.gone()
if float(lib.__version__[:3]) < 0.7:  # breaks version-test[lib.__version__]
    lib.ancient()  # breaks name-gone[lib.ancient]
if parse_my_way(lib.__version__) < 10:
    lib.gone()  # review name-gone[lib.gone]
import numpy as np
np.float  # breaks name-gone[numpy.float]
import masks  # breaks import-fails[masks]
import detectron2  # breaks detectron2-np-bool
try:
    lib.gone()  # breaks name-gone[lib.gone]
except AttributeError:
    raise
except Exception:
    pass
try:
    lib.gone()  # breaks name-gone[lib.gone]
except Exception:
    if verbose:
        raise
    else:
        parser.error("no")
try:
    lib._hidden()  # review name-gone[lib._hidden]
except AttributeError:
    if strict:
        raise
try:
    callback = lambda: lib.gone()  # breaks name-gone[lib.gone]
except AttributeError:
    pass
try:
    from lib import gone as unset  # caught name-gone[lib.gone]
    from lib import gone as none, gone as tested  # caught name-gone[lib.gone]
    from lib import _hidden as replaced  # caught name-gone[lib._hidden]
    IS_THERE = True
except ImportError:
    none = None
    replaced = print
    IS_THERE = False
unset()  # breaks name-gone[lib.gone]
none()  # breaks name-gone[lib.gone]
replaced()
if IS_THERE:
    tested()
try:
    from lib import moved as optional  # caught name-gone[lib.moved]
except ImportError:
    optional = None
if optional is not None:
    optional()
def needs_it():
    if not IS_THERE:  # breaks demand-fails[lib.gone]
        raise ImportError("too new")
from functools import partial
partial(lib.renamed, size=1)  # breaks keyword-gone[lib.renamed:size]
either = lib.renamed if fast else print
either(size=1)  # breaks keyword-gone[lib.renamed:size]
first, second = lib.renamed, 1
first(size=1)  # breaks keyword-gone[lib.renamed:size]
"""


def environment(folder, files, *more):
    path = ":".join(map(str, [*more, write(folder, files)]))
    return Python(Path(sys.executable), {**neutral(), "PYTHONPATH": path})


@pytest.fixture(scope="module")
def move(tmp_path_factory):
    folder = tmp_path_factory.mktemp("move")
    found = scan(write(folder / "project", {"main.py": PROJECT}))
    sides = environment(folder / "old", OLD), environment(folder / "new", NEW)
    return found, compare(found, *sides), sides


def test_each_line_gets_what_its_comment_says(move):
    _, compared, _ = move
    lines = enumerate(PROJECT.lstrip("\n").split("\n"), 1)
    expected = {(n, *line.split("# ")[1].split(" ", 1)) for n, line in lines if "# " in line}
    kinds = ("breaks", "fixes", "existing", "caught", "deprecations")
    found = [(kind, it) for kind in kinds for it in getattr(compared, kind)]
    said = {(it.line, kind if it.certain else "review", it.id) for kind, it in found}
    assert said == {it for it in expected if it[1] != "unchecked"}
    doubts = {line: text for line, kind, text in expected if kind == "unchecked"}
    assert {it.line for it in compared.unchecked} == set(doubts)
    assert all(doubts[it.line] in it.message for it in compared.unchecked)


def test_a_replacement_comes_from_the_record_the_message_or_the_package(move):
    replacements = {it.id: it.fix for it in move[1].breaks}
    assert "lib.tools.moved" in replacements["name-gone[lib.moved]"]
    assert "lib.hidden" in replacements["name-gone[lib._hidden]"]
    assert replacements["name-gone[lib.stub]"] == "Use added instead."
    assert "torch.linalg.cholesky" in replacements["torch-cholesky-removed"]
    assert replacements["name-gone[lib.gone]"] == ""


def test_a_patch_covers_only_the_files_that_run_with_it(move, tmp_path):
    files = {
        "compat.py": "import numpy\nnumpy.float = float",
        "main.py": "import compat, model",
        "model.py": "import numpy\nnumpy.float",
        "apart.py": "import numpy\nnumpy.float",
    }
    compared = compare(scan(write(tmp_path, files)), None, move[2][1])
    assert [(it.file, it.certain) for it in compared.breaks] == [("apart.py", False)]


def test_with_no_current_side_a_doubtful_call_is_unchecked(move, tmp_path):
    code = "import lib\nlib.Base().helper()\nlib.demanding(1)"
    compared = compare(scan(write(tmp_path, {"main.py": code})), None, move[2][1])
    assert [it.line for it in compared.unchecked] == [2, 3]


def test_modules_are_traced_to_their_distributions(move):
    assert move[1].distributions["lib"] == ["lib-of-things"]
    assert move[1].absent == ["nor_this_package", "nowhere"]


def test_an_import_that_crashes_or_hangs_costs_only_itself(tmp_path):
    packages = {
        "crashes.py": "import os\nos.abort()",
        "exits.py": "raise SystemExit(0)",
        "hangs.py": "import time\ntime.sleep(600)",
        "half/__init__.py": "import half.part\nraise ValueError('broken')",
        "half/part.py": "x = 1",
        "user.py": "from half.part import x",
        "threads.py": "import threading\nthreading.Thread(target=threading.Event().wait).start()",
    }
    code = "import crashes, exits, hangs, half, user, threads\nfrom crashes import x\nthreads.gone"
    found = scan(write(tmp_path / "project", {"main.py": code}))
    compared = compare(found, None, environment(tmp_path / "site", packages), limit=3)
    assert [(it.id, it.line) for it in compared.breaks] == [
        *[(f"import-fails[{name}]", 1) for name in ("crashes", "exits", "half", "user")],
        *[("import-fails[crashes]", 2), ("name-gone[threads.gone]", 3)],
    ]
    assert "SIGABRT" in compared.breaks[0].message
    assert [it.message for it in compared.unchecked] == [
        "hangs could not be looked up: it did not load within 3 s"
    ]


def test_the_projects_code_is_never_imported(tmp_path):
    mark = f"open({str(tmp_path / 'ran')!r}, 'w')"
    files = {
        "main.py": "import lib, uses_editable, shadowed",
        "shadowed.py": mark,
        "sitecustomize.py": mark,
        "packages/editable/__init__.py": mark,
    }
    project = write(tmp_path / "project", files)
    finder = f"""
        import sys
        from importlib.machinery import PathFinder
        class Editable:
            def find_spec(name, path=None, target=None):
                return PathFinder.find_spec(name, [{str(project / "packages")!r}])
        sys.meta_path.append(Editable)
        import editable
    """
    packages = {"lib.py": "import shadowed", "shadowed.py": "", "uses_editable.py": finder}
    compared = compare(scan(project), None, environment(tmp_path / "site", packages, project))
    assert not (tmp_path / "ran").exists()
    assert compared.breaks == []
    assert ["project's own code" in it.message for it in compared.unchecked] == [True]


def test_an_interpreter_that_does_not_answer_is_not_a_clean_result(tmp_path):
    with pytest.raises(Unfinished, match="not a working Python"):
        compare(scan(tmp_path), None, Python(tmp_path / "no-python"))
