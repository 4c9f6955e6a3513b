import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from torchmatrix.errors import InputError
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.matrix.model import Kind
from torchmatrix.matrix.names import VALID

RELEASES = [Version(text) for text in ["1.13.1", "2.0.0", "2.0.1", "2.1.0", "2.1.2", "2.2.0rc1"]]
EVERYTHING = """\
stacks:
  - name: mdetr
    python: 3.10
    torch: 1.10
    transformers: 4.8.2
    cuda: cu102
    packages: [timm==0.4.12]
    as-of: 2021-07-15
    env: {CUBLAS_WORKSPACE_CONFIG: ":4096:8", OMP_NUM_THREADS: 010}
    required: true
  - interpreter: /opt/conda/bin/python
axes:
  torch: [2.1, 2.10, latest]
  transformers: [4.46, latest]
exclude:
  - {torch: 2.1, transformers: latest}
"""


@pytest.fixture
def read(tmp_path):
    def stacks_of(content):
        file = tmp_path / "matrix.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_matrix(file).stacks(lambda name: RELEASES)

    return stacks_of


def test_values_mean_what_was_typed(read):
    mdetr, container, *axes = read(EVERYTHING)
    assert mdetr.pins_as_text == {
        **{"python": "3.10", "cuda": "10.2"},
        **{"torch": "1.10", "transformers": "4.8.2", "timm": "0.4.12"},
    }
    assert mdetr.pin("torch").specifier == "==1.10.*"
    assert mdetr.variables == {"CUBLAS_WORKSPACE_CONFIG": ":4096:8", "OMP_NUM_THREADS": "010"}
    assert container.name == "conda"
    assert [stack.name for stack in axes] == [
        "torch2.1-transformers4.46",
        "torch2.10-transformers4.46",
        "torch2.10-transformers-latest",
        "torch-latest-transformers4.46",
        "torch-latest-transformers-latest",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(read, encoding):
    assert read(EVERYTHING.replace("\n", "\r\n").encode(encoding)) == read(EVERYTHING)


def test_a_fingerprint_is_the_same_in_every_release(read):
    """Committed locks hold it, so a change here would make them all stale."""
    assert read(EVERYTHING)[0].fingerprint == "6299737c6a33cb97"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("trch: 2.5", "did you mean 'torch'"),
        ("Torchvision: 0.20", "did you mean 'torchvision'"),
        ("as_of: today", "did you mean 'as-of'"),
        ("timm: 0.4.12", "packages: [timm==0.4.12]"),
        ("torchaudio: 2.5.1", "packages: [torchaudio==2.5.1]"),
        ("python: 3.1", "did you mean 3.10"),
        ("python: py311", "did you mean 3.11"),
        ("python: 3.6", "too old"),
        ("cuda: 118", "did you mean 11.8"),
        ("torchvision: 0,20", "did you mean 0.20"),
        ("torchvision: lastest", "did you mean 'latest'"),
        ("torchvision: >=0.20", "quotes"),
        ("torchvision:", "has no value"),
        ("torchvision: [0.19, 0.20]", "one value"),
        ("torchvision: 0.20.1+cu118\n    cuda: 12.1", "not a cuda 12.1 build"),
        ("transformers: nightly", "git URL"),
        ("torch: 2.4", "already on line 2"),
        ("packages: [timm=0.4]", "did you mean timm==0.4"),
        ("packages: [timm: 0.4]", "timm==0.4.12, not"),
        ("packages: [torch==2.4]", "pinned twice"),
        ("packages: [./nowhere]", "does not exist"),
        ("packages: ['--index-url=x']", "pip would not take"),
        ("as-of: 15/07/2021", "2021-07-15"),
        ("as-of: 2021-02-30", "not a date"),
        ("stand-in: sagemaker", "did you mean 'sagemaker-debugger'"),
        ("required: maybe", "true or false"),
        ("name: my stack", "try 'my-stack'"),
        ("interpreter: /usr/bin/python3", "remove the stack's pins"),
        ("env: {PYTHONOPTIMIZE: 1}", "could make a failing case pass"),
        ("accept: {some-case: }", "say why"),
        ("\tcuda: cpu", "tabs"),
    ],
)
def test_a_mistake_gets_its_line_and_a_suggestion(read, line, advice):
    with pytest.raises(InputError, match=re.escape(advice)) as caught:
        read(f"stacks:\n  - torch: 2.5\n    {line}\n")
    assert f"matrix.yaml:{2 if '+cu' in line else 3}: " in str(caught.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "empty"),
        ("stack: []", "did you mean 'stacks'"),
        ("torch: 2.5", "belongs to a stack"),
        ("stacks: []", "there is no stack"),
        ("format: 2", "upgrade"),
        ("stacks: [{torch: 2.5}, {torch: 2.5}]", "is taken by"),
        ("stacks: [{name: t-2.1, torch: 2.1}, {name: t-2.10, torch: 2.10}]", "to nox"),
        ("axes: {torch: [2.4]}\nexclude: [{torch: 2.5}]", "not on the torch axis"),
        ("axes: {transformer: [4.4]}", "did you mean 'transformers'"),
        ("axes: {torch: [each minor since 9]}", "no release of torch fits"),
        ("stacks: " + "[" * 5000, "limit of 20 levels"),
        ("stacks: &a [*a]", "its own anchor"),
        (
            "x-0: &0 [a]\n" + "".join(f"x-{n + 1}: &{n + 1} [{f'*{n},' * 9}]\n" for n in range(9)),
            "limit",
        ),
        ("axes:\n" + "".join(f"  p{n}: [1, 2, 3, 4]\n" for n in range(30)), "the limit is 2,000"),
        ("stacks: [" + "1," * 200_000 + "]", "limit of 200,000 values"),
        ("#" * 1_000_001, "limit of 1 MB"),
    ],
    ids=lambda value: value[:25],
)
def test_a_wrong_or_oversized_file_is_refused(read, text, said):
    with pytest.raises(InputError, match=re.escape(said)):
        read(text)


def test_anchors_share_settings(read):
    [stack] = read("x-base: &base {torch: 2.4, cuda: cpu}\nstacks:\n- {<<: *base, torch: 2.5}")
    assert stack.pins_as_text == {"torch": "2.5", "cuda": "cpu"}


@pytest.mark.parametrize(
    ("axis", "versions"),
    [
        ("each minor since 2.0", ["2.0.1", "2.1.2"]),
        ("the newest patch of every minor since 2.0", ["2.0.1", "2.1.2"]),
        ("'each release >=2.0,<2.1.2'", ["2.0.0", "2.0.1", "2.1.0"]),
        ("each minor\nexclude: [{torch: 2.0}]", ["1.13.1", "2.1.2"]),
    ],
)
def test_an_axis_can_follow_the_releases(read, axis, versions):
    assert [stack.pin("torch").text for stack in read(f"axes:\n  torch: {axis}")] == versions


@pytest.mark.parametrize(
    ("text", "url", "ref"),
    [
        (
            "git+https://example.org/a/detectron2.git@v0.6",
            "https://example.org/a/detectron2.git",
            "v0.6",
        ),
        ("git+ssh://git@example.org/a/d.git@fix/x", "ssh://git@example.org/a/d.git", "fix/x"),
        ("git@example.org:a/d.git", "git@example.org:a/d.git", ""),
    ],
)
def test_a_git_source_has_its_ref_told_from_its_user(read, text, url, ref):
    [source] = read(f"stacks:\n- torch: 2.5\n  detectron2: {text}")[0].sources
    assert source.name == "detectron2"
    assert source.url == url
    assert source.ref == ref


def test_a_projects_requirements_give_way_to_the_stack(read, tmp_path):
    (tmp_path / "base.txt").write_text("timm==0.9.2 \\\n  --hash=sha256:00\n-r r.txt\n")
    lines = (
        "-r base.txt\r\nTorch==2.1.0  # ours\r\ntorchvision==0.16.0\r\n-i https://example.org\r\n"
    )
    (tmp_path / "r.txt").write_bytes(lines.encode("utf-16"))
    [stack] = read("stacks: [{torch: 2.5}]\nproject: {requirements: [r.txt]}")
    assert stack.pins_as_text == {"torch": "2.5", "timm": "0.9.2", "torchvision": "any"}
    assert [index.text for index in stack.indexes] == ["https://example.org"]
    assert "torch==2.1.0, torchvision==0.16.0" in stack.notes[0]


def test_a_mistake_in_a_requirements_file_gets_its_own_line(read, tmp_path):
    (tmp_path / "r.txt").write_text("# pins\ntimm 0.9\n")
    with pytest.raises(InputError, match=r"r\.txt:2: .*timm==0\.9"):
        read("stacks: [{torch: 2.5}]\nproject: {requirements: r.txt}")


@given(st.lists(st.integers(0, 120), min_size=1, max_size=4))
def test_any_version_stays_as_typed(read, numbers):
    text = ".".join(map(str, numbers))
    [stack] = read(f"stacks:\n- torch: {text}")
    assert stack.pins_as_text == {"torch": text}
    assert stack.pin("torch").kind is (Kind.SERIES if len(numbers) < 3 else Kind.EXACT)
    assert VALID.fullmatch(stack.name)


@given(
    st.integers(0, len(EVERYTHING)),
    st.integers(0, 12),
    st.text(":-[]{}&*!|>'\"#@/=,\\U\n\t 1é", max_size=6),
)
def test_any_damage_is_read_or_explained(read, start, length, inserted):
    try:
        stacks = read(EVERYTHING[:start] + inserted + EVERYTHING[start + length :])
    except InputError as error:
        said = str(error)
    else:
        said = None
        assert all(VALID.fullmatch(stack.name) for stack in stacks)
    assert said is None or re.search(r"matrix\.yaml:\d+: ", said)


@given(st.text("ab1.=<>!~@:/;[]#\\-rec *+'\n", max_size=25))
def test_any_requirements_file_is_read_or_explained(read, tmp_path, text):
    (tmp_path / "r.txt").write_text(text)
    with contextlib.suppress(InputError):
        assert read("stacks: [{torch: 2.5}]\nproject: {requirements: r.txt}")[0].pin("torch")


@pytest.mark.parametrize(
    ("line", "requirement"),
    [
        ("foo[a] @ https://h/foo-1-py3-none-any.whl", "foo[a] @ https://h/foo-1-py3-none-any.whl"),
        (
            "https://h/foo_x-1-py3-none-any.whl?token=t",
            "foo-x @ https://h/foo_x-1-py3-none-any.whl?token=t",
        ),
        ("foo @ https://h/x.tgz ; os_name == 'nt'", 'foo @ https://h/x.tgz ; os_name == "nt"'),
        ("foo @ https://h/tarball/main", "foo @ https://h/tarball/main"),
    ],
)
def test_an_archive_keeps_its_extras_and_marker(read, tmp_path, line, requirement):
    (tmp_path / "r.txt").write_text(line)
    [stack] = read("stacks: [{torch: 2.5}]\nproject: {requirements: r.txt}")
    assert stack.pins[1].requirement() == requirement


@pytest.mark.parametrize(
    ("line", "source"),
    [
        ("-e utils", ("utils", "", ())),
        ("-e file:utils", ("utils", "", ())),
        ("./utils[dev,test]", ("utils", "", ("dev", "test"))),
        ("foo[a] @ git+https://h/r.git@v1 ; os_name == 'posix'", ("foo", "v1", ("a",))),
        ("-e git+git@h:a/b.git@abc#egg=foo[a]", ("foo", "abc", ("a",))),
    ],
)
def test_a_folder_or_repository_is_a_source(read, tmp_path, line, source):
    (tmp_path / "utils").mkdir()
    (tmp_path / "utils" / "setup.py").touch()
    (tmp_path / "r.txt").write_text(line)
    [stack] = read("stacks: [{torch: 2.5}]\nproject: {requirements: r.txt}")
    assert [(each.name, each.ref, each.extras) for each in stack.sources] == [source]


def test_a_projects_cuda_gives_way_only_to_a_stack_with_its_own_torch(read, tmp_path):
    (tmp_path / "r.txt").write_text("torch==1.9.0+cu111\nnvidia-cuda-runtime==13.0.96")
    own, theirs = read(
        "stacks: [{torch: 2.5}, {transformers: 4.8}]\nproject: {requirements: r.txt}"
    )
    assert own.pins_as_text == {"torch": "2.5"}
    assert theirs.cuda == "11.1"
    assert theirs.pin("torch").text == "1.9.0"
