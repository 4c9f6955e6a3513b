"""What is found in a project's code with no environment."""

import json
import os
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from torchmatrix.check.uses.comparison import compare
from torchmatrix.errors import InputError
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.project.code.scanning import scan
from torchmatrix.uses.guard_evaluation import VersionFacts
from torchmatrix.uses.indexed import Releases


def findings_from_versions(found, current, candidate):
    sides = Releases(current), Releases(candidate)
    return compare(found, *sides, bundled_knowledge()).breaks


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
    return folder


def scanned(folder, code, **more):
    return scan(write(folder, {"main.py": code, **{f"{n}.py": t for n, t in more.items()}}))


def names(found):
    return {use.name for use in found.uses}


def notebook(*cells, indent=1):
    listed = [{"cell_type": "code", "source": it.splitlines(keepends=True)} for it in cells]
    text = {"cell_type": "markdown", "source": ["import nothing"]}
    return json.dumps({"cells": [text, *listed], "nbformat": 4}, indent=indent)


@pytest.mark.parametrize(
    "code",
    [
        "import torch\ntorch.nn.gone",
        "import torch.nn as n\nn.gone",
        "from torch import nn as n\nclass A(n.gone): pass",
        "from torch.nn import *\ngone()",
        "import torch\nt = torch\nn = t.nn\nn.gone",
        "def f():\n    torch.nn.gone()\nimport torch",
        "import torch\n@torch.nn.gone\ndef f(torch): pass",
        "import torch\ndef f(x: torch.nn.gone): pass",
        "import torch\nf = lambda x=torch.nn.gone: x",
        "import torch\nprint(f'{torch.nn.gone}')",
        "import torch\nprint([torch for torch in torch.nn.gone])",
        "import torch\ngetattr(torch.nn, 'gone')",
        "import importlib\nimportlib.import_module('torch.nn').gone",
        "def a():\n    global torch\n    import torch\ndef b():\n    torch.nn.gone",
        "import torch\nclass A:\n    torch = 1\n    def f(self): torch.nn.gone",
        "try:\n    from torch import nn\nexcept ImportError:\n    nn = None\nnn.gone",
        "import torch\nmatch x:\n    case [torch.nn.gone]: pass",
        "import torch\nasync def f():\n    async with torch.nn.gone() as x: pass",
        "import torch\ndel x[1 : torch.nn.gone]",
        "from compat import n\nn.gone",
        "import compat\ncompat.n.gone",
        "from compat import *\nn.gone",
    ],
)
def test_a_use_is_found_however_it_is_spelled(tmp_path, code):
    assert "torch.nn.gone" in names(scanned(tmp_path, code, compat="from torch import nn as n"))


@pytest.mark.parametrize(
    "code",
    [
        "from torch import nn\ndef f(nn): nn.gone",
        "from torch import nn\nnn = other()\nnn.gone",
        "from torch import nn\n[nn.gone for nn in x]",
        "from torch import nn\nfor nn in x: nn.gone",
        "from torch import nn\nwith x as nn: nn.gone",
        "from torch import nn\nf = lambda nn: nn.gone",
        "from torch.nn import *\ndef gone(): pass\ngone()",
        "from __future__ import annotations\nfrom torch import nn\ndef f(x: nn.gone): pass",
        "from torch import nn\ndef f():\n    x: nn.gone = 1",
        "from torch import nn\n'nn.gone'  # nn.gone",
    ],
)
def test_what_only_looks_like_a_use_is_not_one(tmp_path, code):
    found = scanned(tmp_path, code)
    assert found.files == ["main.py"]
    assert "torch.nn.gone" not in names(found)


def test_calls_keep_their_keywords_and_their_place(tmp_path):
    code = """
        from torch.optim import (
            SGD,
            Adam,
        )
        class Mine(Adam):
            def __init__(self):
                super().__init__(verbose=True)
        optimizer = SGD([], lr=1, **more)
        optimizer.zero_grad(set_to_none=True)
    """
    uses = {(it.name, it.keywords, it.line) for it in scanned(tmp_path, code).uses}
    assert uses >= {
        ("torch.optim.Adam", (), 3),
        ("torch.optim.Adam.__init__", ("verbose",), 7),
        ("torch.optim.SGD", ("lr",), 8),
        ("torch.optim.SGD.zero_grad", ("set_to_none",), 9),
    }


def test_the_projects_own_modules_are_told_from_packages(tmp_path):
    files = {
        "main.py": "import datasets, wandb, os, distutils, vendored, mine\nfrom util import misc",
        "datasets/__init__.py": "from . import coco\nimport yaml",
        "datasets/yaml.py": "",
        "util/misc.py": "import torch, sibling",
        "util/torch.py": "import torch",
        "util/sibling.py": "import numpy",
        "util/numpy/__init__.py": "",
        "wandb/run-1/files/code.py": "",
        "train.py": "import deepspeed, vendored\ndeepspeed.initialize(vendored.x)",
        "configs/deepspeed.py": "stage = 3",
        "src/mine/__init__.py": "",
        "third_party/vendored/__init__.py": "x = 1",
        "env/pyvenv.cfg": "",
        "env/lib/x.py": "import elsewhere",
        ".hidden/x.py": "import elsewhere",
    }
    (write(tmp_path, files) / "loop").symlink_to(tmp_path)
    found = scan(tmp_path)
    assert list(found.modules) == ["deepspeed", "numpy", "torch", "vendored", "wandb", "yaml"]
    assert found.own == {"datasets", "mine", "sibling", "util"}
    assert found.maybe_own == {"vendored"}
    assert "datasets" not in scan(tmp_path / "main.py").modules


def test_a_notebook_is_read_past_its_magics_and_its_broken_cells(tmp_path):
    text = notebook(
        "!pip install torch \\\n  timm\n%matplotlib inline\nimport torch\ntorch.one?",
        "%%bash\nimport nothing\npython -m torch.distributed.launch x.py",
        "%%time\nfor i in x:\n    !echo $i\n    y = (1\n      % torch.two)\nfiles = !ls",
        "def broken(:",
        "pip install x\n%time z = torch.three()\nawait torch.four()",
    )
    found = scan(write(tmp_path, {"a.ipynb": text}))
    assert names(found) == {"torch", "torch.two", "torch.three", "torch.four"}
    three = next(it for it in found.uses if it.name == "torch.three")
    assert three.location.cell == "cell 6, line 2"
    assert "torch.three" in text.split("\n")[three.line - 1]
    assert [it.message[:23] for it in found.unread] == ["cell 5, line 1 not read"]
    assert list(found.commands) == ["torch.distributed.launch"]


def test_what_cannot_be_read_is_named(tmp_path):
    files = {
        "old.py": "import torch\nprint 'x'",
        "deep.py": "x = " + "1 + " * 20_000 + "1",
        "list.ipynb": "[]",
        "null.py": "x = 1\0",
    }
    write(tmp_path, files)
    (tmp_path / "binary.py").write_bytes(b"x = '\xff\xfe\x80'")
    (tmp_path / "dangling.py").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe.py")
    unread = {it.file: it for it in scan(tmp_path).unread}
    assert set(unread) == {*files, "binary.py", "dangling.py", "pipe.py"}
    assert "Python 2" in unread["old.py"].message
    assert unread["old.py"].line == 2
    with pytest.raises(InputError, match="no such file"):
        scan(tmp_path / "missing")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = "# coding: latin-1\r\nimport torch  # é\r\ntorch.gone\r\n"
    (tmp_path / "a.py").write_bytes(text.encode(encoding))
    assert [(it.name, it.line) for it in scan(tmp_path).uses] == [("torch", 2), ("torch.gone", 3)]


def test_a_script_is_read_whatever_it_is_called(tmp_path):
    files = {
        "bin/train": "#!/usr/bin/env python3\nimport a",
        "B.PY": "import b",
        "TODO": "import c",
        "{{name}}/d.py": "import d",
    }
    assert list(scan(write(tmp_path, files)).modules) == ["a", "b"]


_STATEMENTS = """import torch;from . import a;from a import *;from ... import b;x = x;x = torch
if torch.__version__ < x:;try:;except:;else:;def x():;class x(x):;return x()
x = torch.__version__[x];assert x;x, y = x;x.y = x();!ls;%%time;(;\\"""
_PIECES = _STATEMENTS.replace("\n", ";").split(";")


@settings(max_examples=80)
@given(st.lists(st.tuples(st.sampled_from(["", "", " "]), st.sampled_from(_PIECES)), max_size=8))
def test_any_file_is_either_read_or_named(tmp_path, lines):
    code = "\n".join(map("".join, lines))
    (tmp_path / "a.py").write_text(code)
    (tmp_path / "b.ipynb").write_text(notebook(code, indent=None))
    found = scan(tmp_path)
    assert {*found.files, *(it.file for it in found.unread)} == {"a.py", "b.ipynb"}
    assert all(it.line >= 1 for it in findings_from_versions(found, {}, {"torch": "2.10.0"}))


PRELUDE = """
import sys, torch, importlib.metadata
from typing import TYPE_CHECKING
from packaging import version
from distutils.version import LooseVersion
from compat import IS_OLD, is_old
"""
COMPAT = """
import torch
IS_OLD = int(torch.__version__.split(".")[0]) < 2
def is_old():
    return IS_OLD
"""


@pytest.mark.parametrize(
    ("code", "on_old", "on_new"),
    [
        ("if version.parse(torch.__version__) < version.parse('1.10'): USE", True, False),
        ("if LooseVersion(torch.__version__) >= '1.10': USE", False, True),
        ("if torch.__version__ >= '1.10': USE", True, True),
        ("if torch.__version__.startswith('1.'): pass\nelse: USE", False, True),
        ("a, b = map(int, torch.__version__.split('.')[:2])\nif (a, b) < (2, 0): USE", True, False),
        ("if [int(x) for x in torch.__version__.split('.')] > [2]: USE", False, True),
        ("if importlib.metadata.version('torch')[0] == '1': USE", True, False),
        ("v = version.Version(torch.__version__)\nif v.major == 1: USE", True, False),
        ("if sys.version_info < (3, 9): USE", True, False),
        ("if IS_OLD: USE", True, False),
        ("if is_old() and args.fast: USE", True, False),
        ("if IS_OLD or args.fast: USE", True, True),
        ("x = USE if IS_OLD else 0", True, False),
        ("IS_OLD and USE", True, False),
        ("def f():\n    if not IS_OLD: return\n    USE", True, False),
        ("new = False\nif not IS_OLD:\n    new = True\nif new: USE", False, True),
        ("if TYPE_CHECKING: USE", False, False),
        ("assert IS_OLD is not None\ndone = False\nwhile 1:\n    if done: USE", True, True),
        ("a = False\nif IS_OLD:\n    if args.x: a = True\nif not a: USE", True, True),
        ("if torch.cuda.is_available() and args.version: USE", True, True),
        ("if digits(torch.__version__) < digits('2'): USE", None, None),
        ("if __import__('os').system('exit') or 9**9**9 < torch.__version__: USE", True, True),
    ],
)
def test_each_side_takes_its_own_branch(tmp_path, code, on_old, on_new):
    found = scanned(tmp_path, PRELUDE + code.replace("USE", "torch.gone"), compat=COMPAT)
    (use,) = [it for it in found.uses if it.name == "torch.gone"]
    assert VersionFacts({"torch": "1.9.0", "python": "3.8"}).runs(use.guard) is on_old
    assert VersionFacts({"torch": "2.10.0", "python": "3.12"}).runs(use.guard) is on_new


def test_the_three_character_test_is_the_known_failure(tmp_path):
    code = """
        import torchvision
        if float(torchvision.__version__[:3]) < 0.7:
            from torchvision.ops import _new_empty_tensor
    """
    found = scanned(tmp_path, code)

    def moving(current, candidate):
        findings = findings_from_versions(
            found, {"torchvision": current}, {"torchvision": candidate}
        )
        return [(it.id, it.file, it.line) for it in findings]

    expected = [("torchvision-new-empty-tensor", "main.py", line) for line in (2, 3)]
    assert moving("0.8.2", "0.10.0") == moving(">=0.6", "0.29.2") == expected
    assert moving("0.6.0", "0.9.1") == moving("0.10.0", "0.11.1") == []


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("old = torch.__version__.split('+')[0] < '2.7'\nif old: pass", "wrong branch"),
        ("if torch.__version__[:3] == '2.1': pass", "wrong branch"),
        ("if float(torch.__version__.split('.', 3)[2]) > 9: pass", None),
        ("if torch.__version__ < '2.7': pass", None),
        ("patch = int(torch.__version__[4])", "raises"),
        ("assert torch.__version__ == '2.4.1'", "demands"),
        ("if int(torch.__version__.split('.')[1]) > 8:\n    raise SystemExit", "demands"),
        ("if torch.__version__ > '2.5':\n    print('too new')\n    exit(1)", "demands"),
        ("if torch.__version__ > '2.5':\n    run_the_new_way()\n    exit(0)", None),
        ("if torch.__version__ < '2.5': pass\nelse: raise RuntimeError", "demands"),
        ("try: assert torch.__version__ < '2.5'\nexcept ImportError: pass", "demands"),
        ("try: assert torch.__version__ < '2.5'\nexcept AssertionError: pass", None),
        ("try: x = int(torch.__version__[4])\nexcept TypeError: pass", "raises"),
        ("try: x = int(torch.__version__[4])\nexcept ValueError: pass", None),
        ("def f(): return torch.__version__[:3] == '2.1'", "wrong branch"),
        ("def f(x): return torch.__version__[:3] == '2.1'", "wrong branch"),
        ("def f(x):\n    if x:\n        assert torch.__version__ >= '1.8'", None),
    ],
)
def test_a_test_that_goes_wrong_is_reported_once(tmp_path, code, expected):
    found = scanned(tmp_path, "import torch\n" + code)
    findings = findings_from_versions(found, {"torch": "2.4.1"}, {"torch": "2.10.0"})
    assert [it.line for it in findings] == ([2] if expected else [])
    for each in findings:
        assert expected in each.message


@settings(max_examples=60)
@given(st.integers(0, 2), st.integers(0, 30), st.integers(0, 2), st.integers(0, 30))
def test_wrong_branch_means_that_text_and_numbers_disagree(tmp_path, a, b, c, d):
    version, bound = f"{a}.{b}.0", f"{c}.{d}"
    found = scanned(tmp_path, f"import timm\nif timm.__version__ < '{bound}': pass")
    disagree = (version < bound) != (Version(version) < Version(bound))
    assert len(findings_from_versions(found, {}, {"timm": version})) == disagree


def test_the_projects_own_use_of_a_removed_name_is_a_plain_finding(tmp_path):
    code = "import numpy as np\nnp.float\nnp.bool\ntry: np.int\nexcept AttributeError: pass"
    found = scanned(tmp_path, code)
    findings = findings_from_versions(found, {"numpy": "1.19.5"}, {"numpy": "2.1.0"})
    assert [(it.id, it.line) for it in findings] == [("name-gone[numpy.float]", 2)]
    assert findings_from_versions(found, {"numpy": "2.0.0"}, {"numpy": "2.1.0"}) == []


def test_linked_code_and_a_launcher_behind_a_variable_are_seen(tmp_path):
    write(tmp_path, {"shared/a.py": "import timm", "p/job.yaml": "run: $PY -m torch.launch x"})
    (tmp_path / "p/shared").symlink_to(tmp_path / "shared")
    found = scan(tmp_path / "p")
    assert list(found.modules) == ["timm"]
    assert list(found.commands) == ["torch.launch"]
