"""The published run: small, and still the same run."""

import hashlib
import json

import jsonschema
import pytest
from msgspec.structs import replace

from made_up import merged, passing, run, stack
from torchmatrix.install.locks.model import Lock, Package
from torchmatrix.report.public import public
from torchmatrix.report.publish import publish, report
from torchmatrix.results.model import Cell
from torchmatrix.results.store import read_run, schema

DATE = "2025-06-07T08:09:10Z"
TRACEBACK = "a frame\n" * 500 + "OSError: gone\n\nOutput:\n" + "chatter\n" * 500


@pytest.fixture
def original():
    def cells():
        return [
            *(replace(cell, measured=DATE, forked=True) for cell in passing(5)),
            Cell("fresh['x']", "not run", "no GPU", expected="fail", lost=True),
            Cell("load@w", "pass", "", repeat="torchmatrix run -s a w --case load@w"),
            Cell("load@v", "pass", ""),
            Cell("cause", "known failure", "OSError: gone", TRACEBACK, repeat="something else"),
        ]

    lock = Lock("3.12", packages=(Package("torch", "2.1.0", ("a" * 64,), 5),))
    made = run(stack("a", *cells(), lock=lock), stack("b", *cells()), stack("empty"))
    made.stacks[1].cases[0].repeat = ""
    return made


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_only_tracebacks_are_abridged(original, tmp_path, encoding):
    publish(original, tmp_path)
    file = tmp_path / "run.json"
    file.write_text(file.read_text(), encoding)
    published = read_run(tmp_path)
    first, second = (each.cases[-1] for each in published.stacks[:2])
    assert "a frame\nOSError: gone\n" in first.detail
    assert len(first.detail) < len(TRACEBACK) / 3
    assert second.detail == ""
    first.detail = second.detail = TRACEBACK
    assert published == original


def test_it_is_a_valid_run_with_a_cell_to_a_line(original, tmp_path):
    publish(original, tmp_path)
    text = (tmp_path / "run.json").read_text()
    jsonschema.validate(json.loads(text), json.loads(schema()))
    assert '{"id":"case-1","verdict":"pass","message":""},' in text.splitlines()


def test_report_and_publish_make_the_same_files_from_it(original, tmp_path):
    page = publish(original, tmp_path).read_bytes()
    assert report([read_run(tmp_path)], tmp_path, tmp_path / "report").read_bytes() == page
    publish(read_run(tmp_path), tmp_path / "again")
    assert (tmp_path / "again/run.json").read_bytes() == (tmp_path / "run.json").read_bytes()


PRIVATE = {
    'File "/home/alice/x.py" -I/Users/alice/y file:///mnt/nfs/home/alice/z /root/.cache': "alice",
    "in /root/.cache": "root",
    "C:\\Users\\Alice Doe\\x.py": "Doe",
    "/scratch/me/model.bin": "scratch",
    "on trainer-7, trainer-7.lab.example.net and events.out.1.trainer-7.22": "trainer",
    "on trainer-7.lab.example.net.": "example",
    "node3:41:41 [0] NCCL INFO": "node3",
    "  host      : node4": "node4",
    "tcp://10.1.2.3:29500 or 192.168.0.9": ".9",
    "ip-10-0-0-1.ec2.internal": "ec2",
    "https://bob:hunter2@wheels.acme.io/simple": "hunter2",
    "https://bob:hun/ter2@wheels.acme.io/x https://bob:12/ter2@wheels.acme.io": "ter2",
    "redis://:a/b@c/d@cache7:6379 dbname=x password=cache7pw HF_TOKEN: cache7token": "cache7",
    "git@git.acme.io:team/x, HTTPSConnectionPool(host='pypi.acme.io') https://acme.io/x": "acme",
    "hf_" + "aB3" * 12 + " ghp_" + "aB3" * 12 + " glpat-" + "aB3" * 7: "aB3",
    "Authorization: Bearer abcdefghijklmnop": "abcdef",
    "WANDB_API_KEY=abcdefgh {'HF_TOKEN': 'abcdefgh'} token='abcdefgh' --token abcdefgh": "abcdef",
    "-----BEGIN RSA PRIVATE KEY-----\nabcdefgh\n-----END RSA PRIVATE KEY-----": "abcdef",
    "it printed s3cr3t-value": "s3cr3t",
}
HARMLESS = (
    "nvidia-curand-cu12==10.3.2.106 hf_hub_download(token=None) pad_token='<|endoftext|>' "
    "threading.local() https://github.com/users/x tcp://127.0.0.1:29500 <environment>/home/x.py "
    "git+https://github.com/a/b.git@main http://localhost:8080/a/b.git@v1.2"
)


@pytest.fixture
def private(monkeypatch):
    """Measured on another machine than the one that publishes."""
    monkeypatch.setenv("HOME", "/scratch/me")
    monkeypatch.setenv("DEPLOY_TOKEN", "s3cr3t-value")
    made = merged()
    made.parts[1].host.id = hashlib.sha256(b"trainer-7").hexdigest()[:12]
    return made


def test_home_directories_host_names_and_tokens_are_removed(private):
    private.stacks[1].notes = [HARMLESS, *PRIVATE]
    shown = public(private)
    harmless, *notes = shown.stacks[1].notes
    assert [
        note for note, secret in zip(notes, PRIVATE.values(), strict=True) if secret in note
    ] == []
    assert harmless == HARMLESS
    assert public(shown) == shown


def test_no_field_or_file_is_missed_and_cells_stay_apart(private, tmp_path):
    said = "/home/alice on trainer-7"
    cells = [
        Cell("t[/home/alice]", "crash", said, said, surprise=True, repeat=said),
        Cell("t[/home/bob]", "pass", "", accepted=said, others=(Cell("t", "pass", said, said),)),
    ]
    lock = Lock("3.12", packages=(Package("x", "1", url="file:///home/alice/x.whl"),))
    variables = {"DATA": said, "HF_TOKEN": "alice", "DB_PASS": "alice", "MASTER_ADDR": "alice"}
    private.stacks.append(stack(said, *cells, lock=lock, variables=variables, notes=[said]))
    publish(replace(private, id="earlier", stacks=[stack(said, *passing(1))]), tmp_path)
    publish(private, tmp_path)
    report([private], tmp_path, tmp_path / "report")
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    everything = "".join(file.name + file.read_text(encoding="utf-8") for file in files)
    assert "alice" not in everything
    assert "trainer-7" not in everything
    kept = {cell.id: cell.verdict for cell in read_run(tmp_path).stacks[-1].cases}
    assert kept == {"t[~]": "crash", "t[~] (2)": "pass"}
