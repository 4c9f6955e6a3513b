"""What a release breaks, on tiny packages around a stand-in for peft."""

import io
import json
import os
import re
import tarfile
import zipfile
from xml.etree import ElementTree

import feedparser
import pytest
import zstandard
from markdown_it import MarkdownIt
from msgspec.structs import replace

from local_index import Fault, LocalIndex
from tiny_wheels import Wheel, wheel
from torchmatrix.catalogue import bundled
from torchmatrix.cli import main
from torchmatrix.errors import InputError, Unreachable
from torchmatrix.install.cache.entries import Cache
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.news.write_notes import with_new_cells, write_notes
from torchmatrix.releases.index_settings import read_settings
from torchmatrix.releases.names import NameIndex
from torchmatrix.report.exports.atom import atom
from torchmatrix.report.release_notes import as_markdown, as_text
from torchmatrix.results.grid import Cell, Grid
from torchmatrix.results.release_notes import (
    BrokenPackage,
    FailingUse,
    Measurement,
    Notes,
    Removal,
    read_notes,
    save_notes,
)
from user import User

OLD = """
from peft.tools import helper
def script(f): ...
def _inner(): ...
def load(path, safe=False, mode="r"): ...
class Gone:
    def method(self): ...
"""
NEW = "def load(path, safe=True): ...\n"
GUARDED = """
import peft
from packaging.version import Version
try:
    from peft import script
except ImportError:
    def script(f): ...
if hasattr(peft, "script"):
    peft.script(len)
if Version(peft.__version__) < Version("0.2"):
    peft.script(len)
try:
    import base.nn
    from . import tried
except Exception:
    pass
if Version(peft.__version__) < Version("0.2"):
    from . import old
"""
BASE = {
    "base/__init__.py": "def late():\n    import base.nn\n",
    "base/nn/__init__.py": "from .loss import compiled\n",
    "base/nn/loss.py": "import peft\n\ncompiled = peft.script(len)\n",
    "base/fine.py": "import os, typing\nif typing.TYPE_CHECKING or os.sep: import base.nn\n",
    "base/tests/test_it.py": "from peft import script\n",
    "base/../../outside.py": "from peft import script\n",
}
ABOVE = {
    "detectron2/__init__.py": "import base.fine\n",
    "detectron2/layers.py": "import os\nfrom base.nn import compiled\n",
}
SUBJECTS = ("base", "detectron2", "careful", "late", "capped", "mended", "top", "nameless")
MARKUP = "<img src=x> & ]]> [a](b) *c* `d` @e \x1b[31m\x00\uffff\n# f"


def tar_of(files, prefix, mode):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{prefix}/{path}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def offer_detectron2(user):
    user.offer_on_conda_forge([("detectron2", "0.6", "cpu_0", [])])
    tar = tar_of(ABOVE, "lib/python3.11/site-packages", "w")
    with zipfile.ZipFile(user.channel / "linux-64/detectron2-0.6-cpu_0.conda", "w") as archive:
        archive.writestr("pkg-detectron2-0.6-cpu_0.tar.zst", zstandard.compress(tar))


def published():
    helper, uses = "def helper(a): ...\n", "from peft import script\n"
    return [
        wheel("peft", "0.1.0", "2025-01-01", code=OLD, files={"peft/tools.py": helper}),
        wheel("peft", "0.2.0", "2025-06-01", code=NEW, files={"peft/other.py": helper}),
        wheel("peft", "0.3.0rc1", "2025-09-01", code="x = 1", files={"peft/other.py": helper}),
        Wheel("base", "base-1.0.tar.gz", tar_of(BASE, "base-1.0", "w:gz"), "2020-01-01"),
        wheel(
            "careful",
            "1.0",
            code=GUARDED,
            files={f"careful/{it}.py": uses for it in ("tried", "old")},
        ),
        wheel("late", "1.0", code="import peft\ndef f():\n    peft.load('a', mode='w')\n"),
        wheel("capped", "1.0", code=uses, requires=["peft<0.2"]),
        wheel("mended", "1.0", code=uses),
        wheel("mended", "2.0", "2025-07-01", code="pass"),
        wheel("top", "1.0", code="import detectron2.layers\n"),
        Wheel("nameless", "nameless-1.0.tar.gz", b"not an archive", "2020-01-01"),
    ]


def cell(subject, peft, status, **failures):
    pins = {"torch": "2.0.0", subject: "1.0", "peft": peft}
    return Cell(subject, pins, status, "2025-06-02", failures=failures)


GRID = Grid(
    [
        cell("base", "0.1.0", "works"),
        cell("base", "0.2.0", "broken", check="AttributeError: no script"),
        cell("careful", "0.1.0", "broken", check="an old error"),
        cell("careful", "0.2.0", "broken", check="an old error"),
        cell("unseen", "0.1.0", "works"),
        cell("unseen", "0.2.1", "partly", check="the numbers differ"),
        cell("new", "0.2.0", "broken", check="it may never have worked"),
    ]
)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The index, a folder for notes, and a function that writes those of a release."""
    served = LocalIndex(published())
    user = User(tmp_path_factory.mktemp("notes"), served)
    offer_detectron2(user)
    (data := user.folder / "data/names").mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", user.variables)
        assert main(["update-index", "peft", "--index", str(data.parent)]) == 0
        settings = read_settings(False)

    def write(version, subjects=SUBJECTS, folder=user.folder / "notes"):
        tools = Toolbox(settings, Cache(user.cache), print)
        names = NameIndex(user.cache / "previews", lambda: tools.index, bundled=data)
        if "rc" in version:
            names.add("peft", version)
        known = {"names": names, "grid": GRID, "tools": tools}
        return write_notes("peft", version, folder=folder, subjects=subjects, **known)

    yield served, user.folder / "notes", write
    served.stop()


@pytest.fixture(scope="module")
def notes(world):
    return world[2]("0.2")


def test_who_breaks_is_found_with_file_and_line_and_through_whom(notes):
    found = {
        it.name: (it.modules, [(use.file, use.line, use.through) for use in it.uses])
        for it in notes.broken
    }
    assert found == {
        "base": (("base.nn",), [("base/nn/loss.py", 3, "")]),
        "detectron2": (("detectron2.layers",), [("detectron2/layers.py", 2, "base")]),
        "top": (("top",), [("top/__init__.py", 1, "detectron2")]),
        "mended": (("mended",), [("mended/__init__.py", 1, "")]),
        "late": ((), [("late/__init__.py", 3, "")]),
    }
    assert "careful" in notes.read
    assert {it.name: it.mended_in for it in notes.broken if it.mended_in} == {"mended": "2.0"}
    assert notes.held_back == {"capped 1.0": "peft<0.2"}
    assert list(notes.unread) == ["nameless 1.0"]


def test_names_and_defaults_are_listed_once_with_the_private_ones_apart(notes):
    assert {it.name: it.moved_to for it in notes.removed} == {
        "peft.Gone": "",
        "peft.helper": "peft.other.helper",
        "peft.load(mode=)": "",
        "peft.script": "",
        "peft.tools": "peft.other",
    }
    assert [it.name for it in notes.obscure] == ["peft._inner"]
    assert [(it.function, it.parameter, it.was, it.now) for it in notes.defaults] == [
        ("peft.load", "safe", "False", "True")
    ]


def test_only_a_cell_that_worked_before_is_blamed_on_the_release(notes):
    worse = [(it.subject, it.pins["peft"]) for it in notes.cells if it.is_worse]
    assert worse == [("base", "0.2.0"), ("unseen", "0.2.1")]
    assert (notes.compared, notes.failing_without_a_past) == (3, 1)


def test_the_text_leads_with_who_breaks_and_keeps_the_grades_apart(notes):
    text = " ".join(as_text(notes).split())
    assert text.startswith(
        "peft 0.2.0 breaks mended, top, base and detectron2; and parts of late and unseen."
    )
    assert "detectron2 0.6 cannot import detectron2.layers, through base. Inferred:" in text
    assert "Measured: it is broken on peft 0.2.0, and worked on 0.1.0" in text
    assert "Inferred: peft.script does not exist, at base/nn/loss.py:3." in text
    assert "_inner" not in text
    assert "_inner" in as_text(notes, verbose=True)


def test_a_passing_measurement_outweighs_the_source(notes, tmp_path):
    passing = with_new_cells(notes, Grid([cell("top", "0.2.0", "works")]), tmp_path)
    assert re.search(r"parts of top.*checks still pass for top", as_text(passing), re.S)


def test_notes_keep_their_date_until_they_change(notes, tmp_path):
    save_notes(old := replace(notes, updated="2025-06-02"), tmp_path)
    assert with_new_cells(old, GRID, tmp_path) == old
    assert read_notes(tmp_path) == [old]
    assert with_new_cells(old, Grid(), tmp_path).updated > old.updated
    assert old.date == "2025-06-01"


def test_a_pre_release_is_compared_with_the_last_final_release(world, tmp_path):
    coming = world[2]("0.3.0rc1", ["late"], tmp_path)
    assert (coming.previous, [it.name for it in coming.removed]) == ("0.2.0", ["peft.load"])
    assert "It is a pre-release" in as_text(coming)


def test_an_outage_or_an_unknown_release_writes_no_notes(world, tmp_path):
    served, _, write = world
    served.faults.append(Fault("/files/base", 403))
    with pytest.raises(Unreachable):
        write("0.2.0", ["base"], tmp_path)
    served.faults.clear()
    for version, said in (("0.1.0", "no release of peft before"), ("7", "lacks peft 7")):
        with pytest.raises(InputError, match=said):
            write(version, folder=tmp_path)
    assert not list(tmp_path.iterdir())


def test_lookup_prints_one_release(notes, world, monkeypatch, capsys):
    monkeypatch.setattr(bundled, "NOTES", world[1])
    for word in ("peft", "PEFT==0.2"):
        assert main(["lookup", "--breaks", word]) == 1
        assert capsys.readouterr().out == as_text(notes) + "\n"
    main(["lookup", "--breaks", "peft", "--json"])
    assert json.loads(capsys.readouterr().out)["previous"] == "0.1.0"
    assert main(["lookup", "--breaks", "peft==0.9"]) == 3
    assert "the newest notes are for peft 0.2.0" in capsys.readouterr().err
    assert main(["lookup", "--breaks", "peft>=0.1"]) == 2


def with_markup():
    broken = BrokenPackage("base", "1.0", (FailingUse(f"base/{MARKUP}.py", 1, MARKUP),))
    failed = Measurement("base", {"base": "1.0", "peft": "0.3.0"}, "broken", "works", MARKUP)
    more = {"broken": (broken,), "cells": (failed,), "removed": (Removal(f"peft.{MARKUP}"),)}
    return Notes(1, "peft", "0.3.0", "0.2.0", "2025-09-01", "2025-09-03", **more)


def tags_in(html):
    return {it.tag for it in ElementTree.fromstring(f"<div>{html}</div>").iter()}


def test_the_feed_is_valid_atom_with_stable_ids_and_its_text_stays_text(notes):
    def parsed(*every):
        where = {"content-location": "https://example.org/map/releases.atom"}
        headers = where | {"content-type": "application/atom+xml"}
        return feedparser.parse(atom(every), sanitize_html=False, response_headers=headers)

    feed = parsed(with_markup(), replace(notes, updated="2025-06-02"))
    assert (feed.bozo, feed.version) == (False, "atom10")
    assert feed.feed.author
    for each in (feed.feed, *feed.entries):
        assert each.title
        assert each.id.startswith("urn:uuid:")
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", each.updated)
    first, second = feed.entries
    assert (feed.feed.updated_parsed[:3], first.published_parsed[:3]) == (
        (2025, 9, 3),
        (2025, 9, 1),
    )
    assert second.link == "https://example.org/map/index.html#releases?release=peft+0.2.0"
    assert first.id != second.id == parsed(replace(notes, broken=())).entries[0].id
    assert second.id == "urn:uuid:2b624657-b1a2-5626-aa31-37ab97f58ad2"
    assert tags_in(first.content[0].value) == {"div", "p", "h2", "ul", "li", "code"}
    assert "&lt;img src=x&gt;" in first.content[0].value


def test_markdown_keeps_text_as_text_and_fits_a_pull_request():
    html = MarkdownIt().render(as_markdown(with_markup()).replace("\uffff", ""))
    assert tags_in(html) == {"div", "h2", "h3", "p", "ul", "li", "code", "details", "summary"}
    many = tuple(Removal(f"peft.module{it}.name") for it in range(5000))
    assert len(as_markdown(replace(with_markup(), removed=many, obscure=many))) < 10_000
