"""`knowledge`, with archives of a tiny, made-up knowledge."""

import io
import json
import zipfile
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import made_up
from tiny_wheels import Wheel
from torchmatrix.catalogue import bundled
from torchmatrix.cli import main
from torchmatrix.errors import InputError
from torchmatrix.nightly import knowledge_archive as archives
from torchmatrix.nightly.knowledge_fetching import published_beside
from torchmatrix.releases.builds import Release, store
from torchmatrix.releases.names.store import Writer
from torchmatrix.results.grid import Cell, save_cell
from torchmatrix.results.store import save_run

STAMP = bundled.STAMP_PATH


def stamp(hours=1, format=bundled.FORMAT):
    then = datetime.now(timezone.utc) + timedelta(hours=hours)
    return json.dumps({"format": format, "updated": f"{then:%Y-%m-%dT%H:%M:%SZ}"})


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Makes an archive that knows torch 9.0, with some files replaced or, with None, left out."""
    knowledge = bundled.Folder(tmp_path_factory.mktemp("knowledge"))
    writer = Writer(knowledge.index / "names/torch.zip")
    writer.add("9.0.0", {})
    writer.save()
    for name in ("torch", "transformers"):
        store.Store(knowledge.index / "builds").add_release(Release(name, "9.0.0"))
    pins = {"torch": "9.0.0", "transformers": "9.0.0"}
    save_cell(Cell("transformers", pins, "works", "2026-01-01", "3.12"), knowledge.grid)
    save_run(made_up.night(1, "2.0", "pass"), knowledge.map)
    (knowledge.map / "boundaries.json").write_text('{"format": 1, "boundaries": []}')
    files = {it: (knowledge.root / it).read_bytes() for it in archives.files_of(knowledge)}

    def archive(changes=None):
        whole = io.BytesIO()
        with zipfile.ZipFile(whole, "w", zipfile.ZIP_DEFLATED) as made:
            for path, content in {**files, STAMP: stamp(), **(changes or {})}.items():
                if content is not None:
                    made.writestr(path, content)
        return whole.getvalue()

    return archive


def test_every_reader_uses_what_was_fetched_until_a_reset(user, index, archive):
    asked = ("lookup", "torch==9.0.0", "transformers==9.0.0", "--offline")
    before = user.type(*asked)
    assert (before.code, "'torchmatrix knowledge fetch'" in before.stdout) == (3, True), before

    index.wheels.append(Wheel("knowledge", "knowledge.zip", archive(), ""))
    answer = user.type("knowledge", "fetch", f"{index.url}/files/knowledge.zip")
    assert answer.stdout.startswith("Fetched the knowledge of"), answer
    assert "works (measured)" in user.type(*asked).stdout
    assert "torch 9.0.0 and transformers 9.0.0" in user.type("knowledge").stdout

    # As after an upgrade of torchmatrix that brings later knowledge.
    (user.cache / "knowledge/current" / STAMP).write_text(stamp(hours=-100_000))
    assert "came with torchmatrix" in user.type("knowledge").stdout
    assert user.type("knowledge", "reset").stdout == "Deleted the fetched knowledge.\n"
    assert [it.name for it in (user.cache / "knowledge").iterdir()] == ["lock"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({STAMP: stamp(2, format=99), "new/part": ""}, "from a newer torchmatrix; upgrade"),
        ({STAMP: stamp(hours=-100_000)}, "and this copy has"),
        ({STAMP: stamp(hours=1000)}, "in the future"),
        ({STAMP: None}, f"it has no {STAMP}"),
        ({"reports/grid/../../../out.json": ""}, "is no file of the knowledge"),
        ({"/reports/grid/torch-1.json": ""}, "is no file of the knowledge"),
        ({"tests/cases/test_it.py": ""}, "is no file of the knowledge"),
        ({"reports/grid/torch-1.json": " " * 200_000}, "it holds over"),
        ({"reports/grid/torch-9.0.json": "{"}, "torch-9.0.json:1: not valid JSON"),
        ({"reports/grid/torch-9.0.json": None}, "it lacks the grid"),
        ({"reports/published/run.json": "[]"}, "run.json"),
        ({f"{bundled.INDEX_PATH}/names/torch.zip": "no"}, "not a readable index"),
        (None, "no zip"),
    ],
)
def test_a_bad_archive_replaces_nothing(archive, tmp_path, monkeypatch, capsys, changes, said):
    monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(archives, "LARGEST", 100_000)
    file = tmp_path / "knowledge.zip"
    file.write_bytes(archive())
    assert main(["knowledge", "fetch", str(file)]) == 0
    assert main(["knowledge", "fetch", str(file)]) == 0
    assert "already has" in capsys.readouterr().out
    held = sorted(tmp_path.rglob("*")), bundled.link_to_fetched().resolve()
    file.write_bytes(archive(changes) if changes else b"<html>")
    assert main(["knowledge", "fetch", str(file)]) == 2
    assert said in capsys.readouterr().err
    assert (sorted(tmp_path.rglob("*")), bundled.link_to_fetched().resolve()) == held


@settings(max_examples=40)
@given(st.data())
def test_a_damaged_archive_is_read_or_refused(archive, tmp_path_factory, data):
    content = bytearray(archive({STAMP: '{"format": 1, "updated": "2026-01-01T00:00:00Z"}'}))
    content[data.draw(st.integers(0, 10_000)) % len(content)] ^= data.draw(st.integers(1, 255))
    try:
        read = archives.unpack(bytes(content), tmp_path_factory.mktemp("damaged"), "it").updated
    except InputError as error:
        read = error.message
    assert read.startswith(("2026-01-01", "it was refused"))


def test_a_download_is_over_https_and_its_failure_is_named(index, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert main(["knowledge", "fetch", index.url.replace("http", "ftp")]) == 2
    assert "not an https URL" in capsys.readouterr().err
    assert main(["knowledge", "fetch", f"{index.url}/absent.zip"]) == 3
    assert "answered 404" in capsys.readouterr().err


def test_the_address_follows_from_the_repository_that_was_installed():
    for origin in ("git+https://github.com/Team/tm.git@abc", "https://github.com/team/tm/a.zip"):
        assert published_beside(origin) == "https://team.github.io/tm/knowledge.zip"
    with pytest.raises(InputError, match="give the URL"):
        published_beside("git+https://example.org/team/tm")


def test_the_checkouts_knowledge_is_within_the_limit_of_an_archive():
    files = archives.files_of(bundled.SHIPPED)
    assert 0 < sum((bundled.SHIPPED.root / it).stat().st_size for it in files) < archives.LARGEST
