"""Which indexes and hashes each format names, and pip's own rules for its options."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.errors import InputError
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.matrix.model import Hashes
from torchmatrix.matrix.requirements import parse_line
from torchmatrix.nightly.first_matrix import application_matrix
from torchmatrix.project.pins import read_project
from torchmatrix.releases.index_settings import read_settings

URL, SHA = "https://corp.invalid/simple", "ab" * 32
SOURCE = f'name = "corp"\nurl = "{URL}"\n'
PIPENV_LOCK = {
    "_meta": {"sources": [{"name": "corp", "url": URL}]},
    "default": {"ours": {"version": "==1.0", "index": "corp", "hashes": [f"sha256:{SHA}"]}},
}
PYLOCK = 'lock-version = "1.0"\ndefault-groups = ["main"]\n'
FILES = {
    "requirements.txt": f"--pre -i{URL} --prefer-binary\nours==1.0 --hash sha256:{SHA}\n",
    "Dockerfile": f"FROM python:3.9\nRUN pip install -i {URL} ours==1.0 && pip install timm\n",
    "env.Dockerfile": f"FROM python:3.9\nENV PIP_INDEX_URL={URL}\nRUN pip install ours==1.0\n",
    "set.Dockerfile": f"FROM uv\nRUN pip config set global.index-url {URL}\nRUN pip install ours\n",
    "environment.yml": f"dependencies:\n- python=3.9\n- pip:\n  - --index-url {URL}\n  - ours\n",
    "pyproject.toml": '[tool.poetry.dependencies]\nours = {version = "1.0", source = "corp"}\n'
    f'timm = "*"\n[[tool.poetry.source]]\n{SOURCE}priority = "explicit"\n',
    "Pipfile": f'[[source]]\n{SOURCE}[packages]\nours = "*"\n',
    "Pipfile.lock": json.dumps(PIPENV_LOCK),
    "uv.lock": 'requires-python = ">=3.9"\n[[package]]\nname = "ours"\nversion = "1.0"\n'
    f'source = {{ registry = "{URL}" }}\nwheels = [\n'
    f'    {{ url = "{URL}/ours-1.0-py3-none-any.whl", hash = "sha256:{SHA}" }},\n]\n',
    "poetry.lock": '[[package]]\nname = "ours"\nversion = "1.0"\npython-versions = "*"\n'
    f'[package.source]\ntype = "legacy"\nurl = "{URL}"\n[metadata]\n[metadata.files]\n'
    f'ours = [\n    {{file = "ours-1.0.tar.gz", hash = "sha256:{SHA}"}},\n]\n',
    "pylock.toml": f'{PYLOCK}[[packages]]\nname = "ours"\nversion = "1.0"\nindex = "{URL}"\n'
    f'wheels = [{{url = "{URL}/ours-1.0-py3-none-any.whl", hashes = {{sha256 = "{SHA}"}}}}]\n',
}


def stack_of(folder, name, text):
    (folder / name).write_text(text)
    pins = read_project(folder)
    assert pins.unread == []
    return pins.stack("one")


@pytest.mark.parametrize("name", FILES)
def test_each_format_ties_a_package_to_its_index_and_hashes(tmp_path, name):
    stack = stack_of(tmp_path, name, FILES[name])
    assert [(index.text, index.packages) for index in stack.indexes] == [(URL, ("ours",))]
    assert stack.hashes == ((Hashes("ours", "1.0", (SHA,)),) if SHA in FILES[name] else ())


def test_a_pylock_that_names_no_index_gives_its_private_files(tmp_path):
    text = FILES["pylock.toml"].replace(f'index = "{URL}"\n', "")
    pin = stack_of(tmp_path, "pylock.toml", text).pin("ours")
    assert pin.text == f"{URL}/ours-1.0-py3-none-any.whl"


def test_a_pylock_installs_its_default_groups(tmp_path):
    markers = {"a": "'dev' not in", "b": "'main' not in", "c": "'main' in", "d": "'dev' in"}
    text = PYLOCK + "".join(
        f'[[packages]]\nname = "{name}"\nversion = "1"\nmarker = "{test} dependency_groups"\n'
        for name, test in markers.items()
    )
    assert [pin.name for pin in stack_of(tmp_path, "pylock.toml", text).pins] == ["a", "c"]


def test_a_private_build_keeps_its_suffix(tmp_path):
    stack = stack_of(tmp_path, "requirements.txt", f"--extra-index-url {URL}\nours==1.0+corp\n")
    assert stack.pin("ours").specifier == "==1.0+corp"


def test_a_matrix_reads_requirements_as_check_does(tmp_path, monkeypatch):
    monkeypatch.setenv("NP", "1.21.0")
    text = f"numpy==${{NP}}\ntimm=0.9.2\n{FILES['requirements.txt']}"
    checked = stack_of(tmp_path, "requirements.txt", text)
    (tmp_path / "matrix.yaml").write_text("project: {requirements: [requirements.txt]}")
    project = read_matrix(tmp_path / "matrix.yaml").project
    assert checked.pins_as_text == {"numpy": "1.21.0", "timm": "0.9.2", "ours": "1.0"}
    for field in ("pins", "indexes", "hashes"):
        assert getattr(project, field) == getattr(checked, field)


def test_pips_chosen_file_replaces_the_users(tmp_path, monkeypatch):
    (tmp_path / "pip").mkdir()
    (tmp_path / "pip/pip.conf").write_text("[global]\nclient-cert = mine.pem\n")
    monkeypatch.delenv("SSL_CLIENT_CERT", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "chosen.conf"))
    assert read_settings().client_certificate == "mine.pem"
    (tmp_path / "chosen.conf").write_text("[global]\n")
    assert read_settings().client_certificate is None


@given(st.permutations(["--pre", "-i a", "--extra-index-url=b", "-f 'c d'", "--no-binary :all:"]))
def test_options_may_share_a_line_in_any_order(options):
    line = parse_line(" ".join(options))
    assert line.requirement == ""
    assert sorted(value for _, value in line.index_options) == ["a", "b", "c d"]


@given(st.text("-=ie rhash:'\"; x", max_size=30))
def test_any_line_is_read_or_refused(text):
    with suppress(ValueError):
        assert all(value for _, value in parse_line(text).index_options)


def test_a_first_matrix_keeps_the_projects_indexes(tmp_path):
    text = FILES["uv.lock"].replace("://", "://me:hunter22@")
    stack = stack_of(tmp_path, "uv.lock", text)
    written = application_matrix(tmp_path, read_project(tmp_path), follows_files=True)
    (tmp_path / "matrix.yaml").write_text(written)
    [index] = read_matrix(tmp_path / "matrix.yaml").project.indexes
    assert index == replace(stack.indexes[0], location=URL)


@pytest.mark.parametrize(
    ("entry", "said"),
    [("{name: corp}", "needs a 'url'"), ("{url: 'https://pypi.org/simple'}", "not needed here")],
)
def test_a_mistake_in_a_matrixs_index_gets_its_line(tmp_path, entry, said):
    (tmp_path / "matrix.yaml").write_text(f"project:\n  indexes: [{entry}]")
    with pytest.raises(InputError, match=f"matrix.yaml:2.*{said}"):
        read_matrix(tmp_path / "matrix.yaml")


def test_the_hashes_of_pytorchs_own_triton_do_not_refuse_pypis(tmp_path):
    pin = f"triton==2.1.0 --hash=sha256:{SHA}\n"
    assert stack_of(tmp_path, "requirements.txt", pin).hashes
    text = f"--extra-index-url https://download.pytorch.org/whl/cu118\n{pin}"
    assert stack_of(tmp_path, "requirements.txt", text).hashes == ()
