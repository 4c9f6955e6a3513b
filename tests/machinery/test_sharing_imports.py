"""Tests that are written in the usual ways share their imports, and no verdict changes for it."""

import pytest

from tiny_wheels import wheel
from torchmatrix_probe.records.reading import read_directory, read_file
from torchmatrix_probe.runner.discovery import evident_collection

HEAD = """\
import itertools, os, sys, unittest, pytest
from pytest import fixture, mark
from torchmatrix_probe import case
"""
TEST = "\ndef test():\n import a"
TEST_OF_X = "\ndef test(x):\n import a"
METHOD = "\n def test(self):\n  import a"


def preloaded(folder, source):
    """The last word of each statement that the file's last test may have run for it."""
    (folder / "test_it.py").write_text(HEAD + source)
    statements = read_file(folder / "test_it.py", folder)[-1].imports
    return " ".join(statement.split()[-1] for statement in statements)


@pytest.mark.parametrize(
    "source",
    [
        "@mark.parametrize('x, y', [(1, 2)], ids=['one'])\ndef test(x, y):\n import a",
        "@pytest.mark.parametrize('x', range(20))" + TEST_OF_X,
        "N = [2**n for n in range(3)]\n@mark.parametrize('x', itertools.product(N, N))" + TEST_OF_X,
        "@mark.parametrize(argnames='x', argvalues=[1], ids=lambda n: f'n{n}')" + TEST_OF_X,
        "@mark.parametrize('x', [pytest.param(1, marks=mark.xfail(strict=True))])" + TEST_OF_X,
        "def sizes():\n all_ = []\n for n in (1, 2): all_.append(n)\n return all_\n"
        "@mark.parametrize('x', sizes())" + TEST_OF_X,
        "@mark.slow\n@mark.timeout(5)\n@mark.filterwarnings('ignore::UserWarning')" + TEST,
        "OLD = sys.version_info < (3, 8)\nnew = mark.skipif(OLD, reason='old')\n@new" + TEST,
        "pytestmark = [mark.slow]" + TEST,
        "from pathlib import Path\nDATA = Path(__file__).parent / 'data'" + TEST,
        "if __name__ == '__main__': pytest.main()" + TEST,
        "class Helper:\n def __init__(self): os.chdir('/')" + TEST,
        "@mark.parametrize('x', range(2))\nclass TestIt:\n N = 3\n def test(self, x):\n  import a",
        "class TestIt:\n def setup_method(self): self.size = 3" + METHOD,
        "class TestIt(unittest.TestCase):\n def tearDown(self): os.chdir('/')" + METHOD,
        "class TestOther:\n def setup_method(self): os.chdir('/')" + TEST,
        "@fixture(params=range(3), ids=str)\ndef x(request): return request.param" + TEST_OF_X,
        "@fixture\ndef x(tmp_path):\n (tmp_path / 'f').touch()\n yield\n os.chdir('/')" + TEST_OF_X,
        "@fixture(name='x')\ndef f(y): return 2 * y\n@fixture\ndef y(): return 1" + TEST_OF_X,
        "@fixture\ndef x():\n import a\n return a.f()\ndef test(x):\n import b",
        "@fixture(autouse=True)\ndef f():\n import a\n a.seed()\ndef test():\n import b",
        "@fixture\ndef unused(): os.chdir('/')" + TEST,
        "@fixture\ndef x():\n import b\ndef test(x=1):\n import a",
        "a = pytest.importorskip('a')\ndef test(): pass",
        "def test():\n a = pytest.importorskip('a')",
    ],
)
def test_a_usual_test_has_its_import_preloaded(tmp_path, source):
    assert preloaded(tmp_path, source) == "a"


@pytest.mark.parametrize(
    "source",
    [
        "def test(unknown_fixture):\n import a",
        "def test(recwarn):\n import a",
        "def test():\n try: import a\n except ImportError: pass",
        "def test(start_ranks):\n start_ranks(f, g()).join()",
        "@case(id='x', bare=True)\ndef test():\n pytest.importorskip('a')",
        "from . import x" + TEST,
        "from os import *" + TEST,
        "from unittest.mock import patch\n@patch('x')" + TEST,
        "def parametrize(f): return f()\n@parametrize" + TEST,
        "def pytest_runtest_setup(): pass" + TEST,
        "pytest_plugins = ['x']" + TEST,
        "def setup_function(): os.chdir('/')" + TEST,
        "setup_function = lambda: 1" + TEST,
        "BEFORE = os.environ.get('MODE')" + TEST,
        "sys.path.append('x')" + TEST,
        "exec = exec('1')" + TEST,
        "def f(x=os.chdir('/')): pass" + TEST,
        "def f(x: os.chdir('/')): pass" + TEST,
        "@mark.parametrize('x', [os.environ.setdefault('MODE', '1')])" + TEST_OF_X,
        "@mark.parametrize('x', map(os.chdir, ['/']))" + TEST_OF_X,
        "@mark.parametrize('x', [1], ids=lambda n: os.chdir('/'))" + TEST_OF_X,
        "@mark.parametrize('x', [os for os in os.environ.get('A')])" + TEST_OF_X,
        "@mark.parametrize('x', [().__class__])" + TEST_OF_X,
        "def range(n): os.chdir('/')\n@mark.parametrize('x', range(1))" + TEST_OF_X,
        "def f():\n import b\n@mark.parametrize('x', [(lambda f=f: f())()])" + TEST_OF_X,
        "f = str\n@fixture\ndef x(): f('/')\nfrom os import chdir as f" + TEST_OF_X,
        "@mark.filterwarnings('error')" + TEST,
        "@mark.filterwarnings('ignore::b.Warning')" + TEST,
        "pytestmark = mark.filterwarnings('error')" + TEST,
        "m = mark.filterwarnings\npytestmark = m('error')" + TEST,
        "@mark.parametrize('x', [pytest.param(1, marks=mark.filterwarnings('error'))])" + TEST_OF_X,
        "@mark.xfail('os.chdir(\"/\")')" + TEST,
        "CODE = 'os.chdir(\"/\")'\n@mark.skipif(condition=CODE)" + TEST,
        "@fixture\ndef x(monkeypatch): monkeypatch.setenv('MODE', '1')" + TEST_OF_X,
        "@fixture\ndef x(request): request.getfixturevalue('y')" + TEST_OF_X,
        "@fixture\ndef x(start_ranks): start_ranks(str, 1)" + TEST_OF_X,
        "@fixture\ndef x(y):\n import a\n@fixture\ndef y(): os.chdir('/')" + TEST_OF_X,
        "@fixture\ndef tmp_path(): os.chdir('/')\ndef test(tmp_path):\n import a",
        "@fixture(autouse=True)\ndef f(): os.chdir('/')" + TEST,
        "@fixture\ndef f(): os.chdir('/')\n@mark.usefixtures('f')" + TEST,
        "@fixture\ndef x(): os.chdir('/')\n@mark.parametrize('x', [1], indirect=True)" + TEST_OF_X,
        "@fixture\ndef x():\n import b\n@mark.parametrize('x', [1])" + TEST_OF_X,
        "import pathlib\n@fixture\ndef x(): pathlib.Path('a.cfg').touch()" + TEST_OF_X,
        "class TestIt(Base):" + METHOD,
        "class TestIt:\n os.chdir('/')" + METHOD,
        "class TestIt:\n def __getattr__(self, name): os.chdir('/')" + METHOD,
        "class TestIt:\n def add(self): os.chdir('/')\n def setup(self): self.add()" + METHOD,
        "class TestIt(unittest.TestCase):\n def run(self, result): os.chdir('/')" + METHOD,
    ],
)
def test_nothing_is_preloaded_past_code_that_could_affect_an_import(tmp_path, source):
    assert preloaded(tmp_path, source) == ""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def test():\n import os, a.b\n from c import d\n f()\n import e", "a a.b c d"),
        ("import a\nf()\nimport b\ndef test():\n import c", "a"),
        ("def test(start_ranks):\n start_ranks(f, 2).join()", "torch"),
        ("import torch\n@mark.parametrize('x', [torch.float16])" + TEST_OF_X, "torch a"),
        ("import torch\n@mark.parametrize('x', [torch.load])" + TEST_OF_X, "torch"),
        ("import torch\n@mark.skipif(not torch.cuda.is_available())" + TEST, "torch"),
        ("@fixture\ndef x():\n import a, b\n@fixture\ndef y():\n import a\ndef test(x, y): 1", "a"),
        ("@fixture\ndef x(y):\n import a\n@fixture\ndef y():\n import b" + TEST_OF_X, "b"),
    ],
)
def test_what_is_preloaded_is_the_start_of_what_the_case_imports(tmp_path, source, expected):
    assert preloaded(tmp_path, source) == expected


def test_a_conftests_fixture_counts_unless_it_is_overridden(tmp_path):
    (tmp_path / "conftest.py").write_text(HEAD + "@fixture\ndef x():\n import b")
    assert preloaded(tmp_path, TEST_OF_X) == "b"
    assert preloaded(tmp_path, "@fixture\ndef x(): pass" + TEST_OF_X) == ""


@pytest.mark.parametrize(
    ("source", "is_evident"),
    [
        ("N = 3", True),
        ("pytestmark = mark.parametrize('x', range(2))", False),
        ("@fixture(autouse=True, params=[1, 2])\ndef f(): pass", False),
        ("class TestIt: pass", False),
    ],
)
def test_pytest_is_asked_for_the_tests_where_plain_code_may_add_some(tmp_path, source, is_evident):
    (tmp_path / "test_it.py").write_text(f"{HEAD}{source}\n@case(id='one'){TEST}")
    assert bool(evident_collection(tmp_path, read_directory(tmp_path))) == is_evident


LIBRARY = """
import os, warnings
open(os.environ["NOTES"], "a").write("imported ")
warnings.warn("old", FutureWarning)
MODE, state = os.environ.get("MODE"), []
"""
USUAL = """
import pytest

@pytest.fixture(params=["a", "b"])
def letter(request):
    return request.param

@pytest.fixture
def state():
    import noted
    return noted.state

@pytest.mark.slow
@pytest.mark.parametrize("n", range(2), ids=lambda n: f"n{n}")
def test_computed(n, state):
    assert not state
    state.append(n)

class TestGroup:
    def test_method(self, letter):
        import noted
        assert not noted.state
        noted.state.append(letter)
"""
# Each of these makes the test fail, but only if the import comes after it.
BEFORE_THE_IMPORT = {
    "values": "@mark.parametrize('n', [os.environ.setdefault('MODE', 'strict')])",
    "ids": "@mark.parametrize('n', [1], ids=lambda n: os.environ.setdefault('MODE', 'strict'))",
    "condition": "@mark.xfail('os.environ.update(MODE=\"strict\")')",
    "warnings": "@mark.filterwarnings('error')",
    "fixture": "@fixture\ndef n(monkeypatch): monkeypatch.setenv('MODE', 'strict')",
}


@pytest.fixture
def notes(user, index, tmp_path):
    index.wheels.append(wheel("noted", "1", code=LIBRARY))
    user.variables["NOTES"] = str(tmp_path / "notes")
    return tmp_path / "notes"


def test_parameters_marks_classes_and_fixtures_share_one_import(user, notes):
    user.stack("packages: [noted==1]", USUAL)
    assert list(user.run().verdicts.values()) == 4 * ["pass"]
    assert notes.read_text() == "imported "


def test_what_acts_before_an_import_still_does(user, notes):
    user.stack("packages: [noted==1]", "")
    for name, before in BEFORE_THE_IMPORT.items():
        argument = "" if name in ("condition", "warnings") else "n"
        test = f"def test_{name}({argument}):\n import noted\n assert not noted.MODE"
        user.write(f"cases/test_{name}.py", f"{HEAD}{before}\n{test}")
    assert list(user.run().verdicts.values()) == len(BEFORE_THE_IMPORT) * ["other failure"]


def test_a_stacks_pytest_plugin_acts_before_the_imports_of_its_cases(user, index, notes):
    code = "import os\ndef pytest_runtest_setup(): os.environ['MODE'] = 'strict'"
    index.wheels.append(wheel("strict", "1", code=code))
    pins = "packages: [noted==1, strict==1], env: {PYTEST_PLUGINS: strict}"
    user.stack(pins, "def test_it():\n import noted\n assert not noted.MODE")
    assert user.run().verdicts == {"test_it": "other failure"}
