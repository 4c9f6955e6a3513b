"""The index of releases answers as an environment does, and knows what no one environment can."""

import io
import textwrap
import zipfile

import pytest

from test_uses_lookups import environment
from test_uses_scanning import write
from torchmatrix.check.model import Check
from torchmatrix.check.uses.comparison import compare
from torchmatrix.check.uses.dependencies import broken_dependencies
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.project.code.scanning import scan
from torchmatrix.releases.names import NameIndex
from torchmatrix.releases.names.store import Writer
from torchmatrix.releases.names.wheel_names import WheelReader
from torchmatrix.uses.indexed import Releases

# Made-up packages that borrow the names of indexed ones.
OLD = {
    "transformers/__init__.py": """
        from transformers.tools import moved
        def gone(): pass
        def stub(): pass
        def renamed(size=1): pass
        def swallowing(size=1): pass
        def scale(x, factor=1, mode=None, kind="a", verbose=True): pass
        class PreTrainedModel:
            def get_head_mask(self): pass
            def kept(self, old=1): pass
            @classmethod
            def from_pretrained(cls, name): pass
        class BertModel(PreTrainedModel): pass
        class AutoModel:
            @classmethod
            def from_pretrained(cls, name): pass
        class Mixin: pass
        class Tokenizer:
            pad_token = ""
            def encode_plus(self): pass
        def load() -> BertModel: pass
        def unannotated(): pass
    """,
    "transformers/tools.py": "def moved(a, b): pass",
    "transformers/generation.py": "class GenerationMixin: pass",
    "peft/__init__.py": "from transformers import gone",
}
NEW = {
    "transformers/__init__.py": """
        def stub(): raise RuntimeError("stub is now removed")
        def renamed(sizes=1): pass
        def swallowing(**options): pass
        def scale(x, factor=2, mode="nearest", kind=Ellipsis, verbose=False): pass
        class PreTrainedModel:
            def kept(self): pass
            @classmethod
            def from_pretrained(cls, name): pass
        class BertModel(PreTrainedModel): pass
        class AutoModel:
            @classmethod
            def from_pretrained(cls, name): pass
        class Mixin:
            def get_head_mask(self): pass
        class Tokenizer:
            def __getattr__(self, name): pass
        def load() -> BertModel: pass
        def unannotated() -> BertModel: pass
    """,
    "transformers/helpers.py": "def moved(a, b): pass",
    "transformers/generation.py": OLD["transformers/generation.py"],
    "peft/__init__.py": OLD["peft/__init__.py"],
}
BEFORE, AFTER = ({"transformers": it, "peft": "0.1"} for it in ("1.0", "2.0"))
# A line's comment is what must be said of it, and a line without one must pass in silence.
PROJECT = """\
import transformers as t
from transformers import moved  # break name-gone[transformers.moved]
import peft  # break import-fails[peft]
t.gone()  # break name-gone[transformers.gone]
t.stub()  # break name-gone[transformers.stub]
t.renamed(size=1)  # break keyword-gone[transformers.renamed:size]
t.swallowing(size=1)  # review keyword-gone[transformers.swallowing:size]
t.scale(x)  # review default-changed[transformers.scale:factor]
t.scale(x, 3), t.scale(x, factor=3), t.scale(x, **options)
if hasattr(t, "gone"):
    t.gone()
model = t.BertModel.from_pretrained("x")
model.get_head_mask  # break name-gone[transformers.BertModel.get_head_mask]
model.kept(old=2)  # break keyword-gone[transformers.BertModel.kept:old]
model.set_by_the_project()
t.AutoModel.from_pretrained("x").get_head_mask()  # break name-gone[transformers.PreTrainedModel.get_head_mask]
t.load().get_head_mask()  # break name-gone[transformers.load.get_head_mask]
t.unannotated().of_a_subclass()
t.Tokenizer().pad_token
t.Tokenizer().encode_plus()  # break name-gone[transformers.Tokenizer.encode_plus]
class Mixed(t.BertModel, t.Mixin):
    def f(self): self.get_head_mask()
"""  # noqa: E501


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    for package, releases in (("transformers", {"1.0": OLD, "2.0": NEW}), ("peft", {"0.1": OLD})):
        writer = Writer(folder / f"{package}.zip")
        for version, files in releases.items():
            with zipfile.ZipFile(io.BytesIO(), "w") as wheel:
                for name in (it for it in files if it.startswith(package)):
                    wheel.writestr(name, textwrap.dedent(files[name]))
                writer.add(version, WheelReader().read(wheel).modules)
        writer.save(level=1)
    return NameIndex(bundled=folder)


def compared(folder, code, current, candidate, names):
    found = scan(write(folder / "project", {"main.py": code}))
    return compare(found, current, candidate, bundled_knowledge(), names=names)


def installed(folder, files, versions):
    records = {
        f"{n}-{v}.dist-info/METADATA": f"Name: {n}\nVersion: {v}" for n, v in versions.items()
    }
    return environment(folder, files | records)


@pytest.mark.parametrize("evidence", ["inferred", "measured"])
def test_each_line_gets_what_its_comment_says(tmp_path, names, evidence):
    sides = [Releases(it, names=names) for it in (BEFORE, AFTER)]
    if evidence == "measured":
        sides = [installed(tmp_path / "old", OLD, BEFORE), installed(tmp_path / "new", NEW, AFTER)]
    answer = compared(tmp_path, PROJECT, *sides, names)
    lines = enumerate(PROJECT.split("\n"), 1)
    expected = {(n, *line.split("# ")[1].split()) for n, line in lines if "# " in line}
    assert {
        (it.line, "break" if it.certain else "review", it.id) for it in answer.breaks
    } == expected
    assert answer.unchecked == answer.existing == []
    by_id = {it.id: it for it in answer.breaks}
    assert by_id["name-gone[transformers.gone]"].evidence == evidence
    assert "transformers.helpers.moved" in by_id["name-gone[transformers.moved]"].fix
    assert "sizes=" in by_id["keyword-gone[transformers.renamed:size]"].fix


@pytest.mark.parametrize("has_moved_already", [False, True])
def test_a_lost_method_is_known_with_no_older_side(tmp_path, names, has_moved_already):
    code = "import transformers as t\nt.BertModel().get_head_mask()\nt.BertModel().never_there()"
    side = Releases(AFTER, names=names)
    answer = compared(tmp_path, code, side if has_moved_already else None, side, names)
    assert [it.line for it in (*answer.breaks, *answer.existing, *answer.unchecked)] == [2]


def test_a_pinned_package_is_blamed_with_the_name_that_it_needs(tmp_path, names):
    current, candidate = (Releases(it, names=names) for it in (BEFORE, AFTER))
    [found] = broken_dependencies(scan(tmp_path), current, candidate)
    assert found.certain
    assert "peft needs transformers.gone, which transformers 2.0 lacks" in found.message
    assert found.fix == "Upgrade peft, or stay on transformers<=1.0."
    [unused] = broken_dependencies(scan(write(tmp_path, {"a.py": "import os"})), None, candidate)
    assert not unused.certain
    guess = Releases(AFTER, guessed={"transformers"}, names=names)
    assert list(broken_dependencies(scan(tmp_path), current, guess)) == []


def test_packages_outside_the_index_are_named_once_and_never_called_checked(tmp_path, names):
    code = "import a, b, c, d, e, os, transformers\na.x, b.y"
    check = Check({}, {}, ran=False)
    compared(tmp_path, code, None, Releases(AFTER, names=names), names).add_to(check)
    assert check.not_checked == ["a, b, c and 2 more (not in the index)"]
    assert check.checked == ["1 use in 1 file"]
    assert check.unchecked == []


def test_a_move_to_a_release_that_the_index_lacks_is_not_called_safe(tmp_path, names):
    sides = Releases(BEFORE, names=names), Releases({"transformers": "3.0"}, names=names)
    answer = compared(tmp_path, "import transformers\ntransformers.gone", *sides, names)
    assert [it.what for it in answer.unchecked] == ["beyond-the-map[transformers]"]


def test_the_standard_library_is_judged_only_on_a_python_that_is_stated(tmp_path, names):
    code = "import imp, collections\ncollections.Mapping, collections.OrderedDict"
    old, new = (Releases({"python": it}, names=names) for it in ("3.8", "3.12"))
    found = compared(tmp_path, code, old, new, names).breaks
    assert [it.id for it in found] == ["name-gone[imp]", "name-gone[collections.Mapping]"]
    guess = Releases({"python": "3.12"}, guessed={"python"}, names=names)
    assert compared(tmp_path, code, old, guess, names).breaks == []
