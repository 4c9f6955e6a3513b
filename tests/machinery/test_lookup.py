"""`lookup` and `update-index`, as a user types them."""

import json
import threading
import zipfile
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

import pytest

from tiny_wheels import wheel
from torchmatrix.errors import Unfinished
from torchmatrix.releases.index_settings import read_settings
from torchmatrix.releases.names import NameIndex
from torchmatrix.releases.names.packages import BUNDLED, PACKAGES
from torchmatrix.releases.package_index import Index
from torchmatrix.releases.wheels import open_wheel, wheel_of


def test_a_bundled_name_is_answered_without_the_network(user, index):
    answer = user.type("lookup", "torch.symeig", "--json")
    assert answer.code == 0, answer
    assert answer.json["package"] == "torch"
    assert answer.json["ranges"] == [{"first": "1.7.0", "last": "1.13.1"}]
    assert answer.json["moved_to"] == "torch.linalg.eigh"
    assert answer.json["changes"][-1]["version"] == "2.0.0"
    assert index.requests == []


def test_a_typo_is_not_called_a_removal(user):
    answer = user.type("lookup", "nn.Linaer")
    assert answer.code == 1, answer
    assert "is in no indexed release of torch" in answer.stdout
    assert "Did you mean torch.nn.Linear?" in answer.stdout


def test_another_package_is_read_from_its_wheels_once_and_never_run(user, index, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    index.wheels += [
        wheel("kiln", "1.0.0", code=f"{trap}def fire(heat=1): ..."),
        wheel("kiln", "1.1.0", code=f"{trap}def fire(heat=2): ..."),
        wheel("kiln", "2.0.0", code=trap, files={"kiln/oven.py": "def fire(heat=2): ..."}),
    ]
    first = user.type("lookup", "kiln.fire")
    assert "kiln.fire is in kiln 1.0.0 to 1.1.0. It was removed in 2.0.0." in first.stdout, first
    assert "It is now kiln.oven.fire." in first.stdout
    assert "1.1.0  The default of heat changed from 1 to 2." in first.stdout
    assert not (tmp_path / "ran").exists()
    index.requests.clear()
    assert user.type("lookup", "kiln.fire", "--offline").stdout == first.stdout
    assert index.requests == []


def test_check_goes_by_the_releases_that_were_read(user, index):
    index.wheels += [wheel("kiln", "1.0.0", code="def fire(): ..."), wheel("kiln", "2.0.0")]
    user.write("requirements.txt", "torch==2.4.1\nkiln==1.0.0")
    user.write("train.py", "from kiln import fire")
    user.type("lookup", "kiln.fire")
    answer = user.type("check", ".", "--no-run", "--to", "kiln==2.0.0", "--json")
    assert [it["id"] for it in answer.json["breaks"]] == ["name-gone[kiln.fire]"], answer


@pytest.mark.parametrize("name", ["absent.thing", "os.path", "torch.ops.aten.anything"])
def test_what_is_not_indexed_is_not_known(user, name):
    answer = user.type("lookup", name, "--json")
    assert answer.code == 3, answer
    assert answer.json["status"] == "not known"


def test_what_is_no_name_is_refused(user):
    answer = user.type("lookup", "torch.nn Linear")
    assert answer.code == 2
    assert "is not a dotted name" in answer.stderr
    assert "is not the name of a package" in user.type("lookup", "a.b", "--package=../a").stderr


def test_update_index_adds_only_what_is_missing(user, index):
    names = user.folder / "data/names"
    names.mkdir(parents=True)
    files = {"peft/same.py": "def kept(): ..."}
    index.wheels += [wheel("peft", "0.1.0", code="old = 1", files=files)]
    command = ("update-index", "peft", "--index", "data")
    assert "1 release" in user.type(*command).stdout
    before = (names / "peft.zip").read_bytes()
    assert "0 releases" in user.type(*command).stdout
    assert (names / "peft.zip").read_bytes() == before
    with zipfile.ZipFile(names / "peft.zip") as archive:
        same = archive.read("peft.same")

    index.wheels += [wheel("peft", "0.2.0", code="new = 1", files=files)]
    index.requests.clear()
    assert user.type(*command).code == 0
    assert not [it for it in index.requests if "0.1.0" in it]
    assert NameIndex(bundled=names).history("peft.new").ranges == [("0.2.0", None)]
    with zipfile.ZipFile(names / "peft.zip") as archive:
        assert archive.read("peft.same") == same
    strips = json.loads(zlib.decompress((names.parent / "strips/peft.json.z").read_bytes()))
    assert strips["names"]["peft"] == {"new": "1+", "old": "0+ 1-", "same": "0+"}


@pytest.mark.parametrize(
    ("name", "last", "moved_to"),
    [
        ("torch._six.inf", "1.13.1", "math.inf"),
        ("torch.cholesky_solve", None, None),
        ("torch.Tensor.view", None, None),
        (
            "torchvision.models.utils.load_state_dict_from_url",
            "0.10.1",
            "torch.hub.load_state_dict_from_url",
        ),
        ("torch.qr", "2.13.0", "torch.linalg.qr"),
        ("numpy.in1d", "2.3.5", "numpy.isin"),
        ("triton.ops", "3.1.0", None),
        ("numpy.float", "1.23.5", "float"),
        ("numpy.float_", "1.26.4", "numpy.float64"),
        ("PIL.Image.ANTIALIAS", "9.5.0", "PIL.Image.LANCZOS"),
        ("transformers.AdamW", "4.49.0", "torch.optim.AdamW"),
        ("transformers.BertTokenizerFast", None, None),
        ("transformers.BertModel.get_head_mask", "4.57.6", None),
        ("transformers.modeling_bert", "3.5.1", "transformers.models.bert.modeling_bert"),
    ],
)
def test_the_bundled_index_knows_these(name, last, moved_to):
    history = NameIndex().history(name)
    assert history.ranges[-1][1] == last
    assert history.moved_to == moved_to


def test_the_bundled_index_has_every_package_and_stays_within_its_size():
    assert sorted(it.stem for it in BUNDLED.glob("*.zip")) == sorted(PACKAGES)
    assert sum(it.stat().st_size for it in BUNDLED.parent.rglob("*")) < 20_000_000


@pytest.fixture
def ranged(index):
    """Serves the index's files as a server that takes ranges does, and counts the bytes."""
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, kind, body = index._answer(self.path, None)
            first, _, last = self.headers.get("Range", "=0-").partition("=")[2].partition("-")
            start = int(first) if first else max(len(body) - int(last), 0)
            part = body[start : int(last) + 1 if first and last else None]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(body)}")
            self.end_headers()
            sent.append(len(part))
            self.wfile.write(part.replace(index.url.encode(), b""))

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}/simple")
        patch.setenv("PIP_CONFIG_FILE", "/dev/null")
        patch.delenv("PIP_FIND_LINKS", raising=False)
        yield Index(read_settings(False)), sent
    server.shutdown()
    server.server_close()


def test_a_wheels_large_files_are_not_downloaded_unless_they_are_read(index, ranged):
    client, sent = ranged
    library = Random(0).randbytes(5_000_000)
    index.wheels += [wheel("kiln", "1.0", code="a = 1", files={"kiln/big.so": library})]
    with open_wheel(client, wheel_of(client, "kiln", "1.0")) as opened:
        assert opened.read("kiln/__init__.py") == b"a = 1"
        assert sum(sent) < 1_000_000
        assert opened.read("kiln/big.so") == library


def test_a_file_that_is_no_wheel_is_named(index, ranged):
    client, _ = ranged
    index.replaced["helper-1.0-py3-none-any.whl"] = b"<html>"
    file = wheel_of(client, "helper", "1.0")
    with pytest.raises(Unfinished, match="is not a readable wheel"), open_wheel(client, file):
        pass
