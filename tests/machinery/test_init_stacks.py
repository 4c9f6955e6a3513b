"""The stacks that `init` chooses for a library and for an application."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from torchmatrix.cli import main
from torchmatrix.errors import InputError
from torchmatrix.evidence.compatibility import compatibility
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.project.pins.library import read_library
from torchmatrix.releases import builds
from torchmatrix.versions import release


def pyproject(*needs, python=">=3.8", more=""):
    text = f'[build-system]\n[project]\nname = "mine"\nrequires-python = "{python}"\n'
    return {"pyproject.toml": f"{text}dependencies = {list(needs)}\n{more}"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def init(tmp_path):
    def stacks(files, *flags):
        write(tmp_path, files)
        assert main(["init", str(tmp_path), *flags]) == 0
        every = read_matrix(tmp_path / "matrix.yaml").stacks(lambda name: [])
        return {stack.name: stack for stack in every}

    return stacks


def asked(stack):
    return {pin.requirement() for pin in stack.pins}


SETUP = "from setuptools import setup\nsetup(name='mine', install_requires={})"
UV_LOCK = """version = 1
requires-python = ">=3.10"
[[package]]
name = "torch"
version = "2.5.1"
source = { registry = "https://pypi.org/simple" }
"""
NO_BUILD = {"pyproject.toml": '[project]\nname = "mine"\ndependencies = ["torch>=2.1"]'}
PINNED = {"requirements.txt": "torch==2.1.2"}


@pytest.mark.parametrize(
    ("files", "flags", "first"),
    [
        (pyproject("torch>=2.1") | PINNED | {".python-version": "3.13"}, [], "oldest"),
        (pyproject("torch") | {"uv.lock": UV_LOCK}, [], "oldest"),
        (pyproject("numpy", more="[dependency-groups]\ntest = ['torch==2.5.1']"), [], "oldest"),
        ({"setup.cfg": "[options]\ninstall_requires = torch~=2.1", "setup.py": ""}, [], "oldest"),
        ({"requirements.txt": "torch>=2.1"}, ["--library"], "oldest"),
        ({"requirements.txt": "torch>=2.1"}, [], "current"),
        (pyproject("torch>=2.1"), ["--application"], "current"),
        (pyproject("torch~=2.1.0"), [], "current"),
        (pyproject("torch", "transformers==4.30.2"), [], "current"),
        (pyproject("torch>=2.1", more="[tool.uv]\npackage = false"), [], "current"),
        (NO_BUILD | {"uv.lock": UV_LOCK}, [], "current"),
        ({"setup.py": SETUP.format(["torch"])} | PINNED, [], "current"),
    ],
)
def test_a_library_is_told_from_an_application(files, flags, first, init, capsys):
    assert next(iter(init(files, *flags))) == first
    kind = "a library" if first == "oldest" else "an application"
    assert capsys.readouterr().out.startswith(f"Taken for {kind}, as ")


BY_PYTHON = ["torch>=1.12.1 ; python_version < '3.9'", "torch>=2.1 ; python_version >= '3.9'"]


@pytest.mark.parametrize(
    ("needs", "python", "oldest", "newest", "said"),
    [
        (["torch>=1.13"], ">=3.8", ("1.13.0", "3.10"), "latest", ""),
        (["torch>1.9,!=1.9.1"], ">=3.9", ("1.10.0", "3.9"), "latest", ""),
        (["torch>=1.4"], ">=3.6", ("1.7.0", "3.8"), "latest", "before torch 1.7.0"),
        (["torch>=1.8"], ">=3.11", ("2.0.0", "3.11"), "latest", "no wheels for a Python"),
        (["torch>=2,<2.4"], ">=3.8", ("2.0.0", "3.10"), "2.3.1", ""),
        (["torch>=2,<99"], ">=3.8", ("2.0.0", "3.10"), "<99,>=2", ""),
        (["torch>=2"], ">=3.8,<3.10", ("2.0.0", "3.9"), "2.8.0", "newest stack has torch 2.8.0"),
        (["torch>=1.8", "torchvision>=0.16"], "", ("2.1.0", "3.10"), "latest", "torchvision>=0.16"),
        (["torch>=1.13", "numpy>=2"], ">=3.9", ("2.3.0", "3.11"), "latest", "needs numpy<2"),
        (["torch>=2", "fvcore"], ">=3.8", ("2.0.0", "3.10"), "latest", ""),
        (BY_PYTHON, ">=3.8", ("1.12.1", "3.8"), "latest", ""),
        (["torch>=2.2 ; os_name == 'posix'", "torch>=1.9 ; os_name == 'nt'"], "",
         ("2.2.0", "3.11"), "latest", ""),
        (["torch>=98.1"], "", ("==98.1", None), "latest", "newer than this torchmatrix"),
    ],
)  # fmt: skip
def test_the_ends_are_those_of_the_declared_range(
    needs, python, oldest, newest, said, init, capsys
):
    stacks = init(pyproject(*needs, python=python))
    first, last = (stacks[name].pin("torch") for name in ("oldest", "newest"))
    assert (first.text.lstrip("="), stacks["oldest"].python) == (oldest[0].lstrip("="), oldest[1])
    assert last.text == newest
    assert said in capsys.readouterr().out


def test_with_no_lower_bound_the_stacks_go_back_two_years(init, capsys):
    oldest = init(pyproject("torch"))["oldest"].pin("torch").text
    years = [
        int(it.date[:4])
        for it in (builds.release("torch", oldest), builds.releases_of("torch")[-1])
    ]
    assert years[1] - years[0] in (1, 2)
    assert "No lower bound of torch is declared" in capsys.readouterr().out


@pytest.mark.parametrize("needs", [["torch>=1,<1.5"], ["torch>=1.8,<2", "torchvision>=0.20"]])
def test_a_range_that_cannot_be_tested_is_an_error(needs, tmp_path, capsys):
    write(tmp_path, pyproject(*needs))
    assert main(["init", str(tmp_path)]) == 2
    assert "torch" in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["pyproject.toml"]


def test_neighbours_move_with_torch_and_none_is_known_to_fail(init):
    needs = ["torch>=2.0,!=2.4.*", "torchvision", "transformers>=4.30", "numpy>=1.21"]
    *pinned, newest = init(pyproject(*needs)).values()
    assert asked(pinned[0]) == {
        *("torch==2.0.0", "torchvision==0.15.1", "transformers==4.30.0", "numpy<2,>=1.21")
    }
    assert len(pinned) == 4
    for name in ("torch", "torchvision", "transformers"):
        order = [release(name, stack.pin(name).text) for stack in pinned]
        assert order == sorted(set(order))
    for stack in pinned:
        versions = {k: text for k, text in stack.pins_as_text.items() if k != "numpy"}
        assert not versions["torch"].startswith("2.4.")
        assert compatibility(versions).status not in ("broken", "uninstallable")
    assert newest.pin("transformers").specifier == ">=4.30"


EXTRAS = """[project.optional-dependencies]
test = ["a>=9", "mine[vision]", "torch==2.5.1"]
vision = ["b~=1.2"]
dev = ["linter"]
docs = ["sphinx"]
"""
GROUPS = "[dependency-groups]\ntests = [{include-group = 'base'}]\nbase = ['a', 'b<2']"
DYNAMIC = """[build-system]
[project]
name = "mine"
dynamic = ["dependencies", "optional-dependencies"]
[tool.setuptools.dynamic]
dependencies = {file = "needs.txt"}
optional-dependencies.testing = {file = ["more.txt"]}
"""
LISTED = "a==9.1\nb>=1.2,<2\n"


@pytest.mark.parametrize(
    "files",
    [
        pyproject("torch>=2.3", more=EXTRAS),
        pyproject("torch>=2.3", more=GROUPS),
        pyproject("torch>=2.3", more="[dependency-groups]\ndev = ['a', 'b==1.*', 'ruff']"),
        pyproject("torch>=2.3") | {"requirements-test.txt": LISTED, "requirements-dev.txt": "c"},
        pyproject("torch>=2.3") | {"tests/requirements.txt": LISTED},
        {"pyproject.toml": DYNAMIC, "needs.txt": "torch>=2.3", "more.txt": LISTED},
        {
            "setup.py": SETUP.format("helpers.load()"),
            "requirements/base.txt": "torch>=2.3",
            "requirements/_tests.txt": LISTED,
        },
    ],
)
def test_the_tests_dependencies_are_found_and_keep_only_their_upper_bounds(files, init):
    assert asked(init(files)["oldest"]) == {"torch==2.3.0", "torchvision", "a", "b<2"}


def test_a_developers_frozen_tools_hold_no_stack_back(init, capsys):
    frozen = "-e .\nflake8-bugbear==21.9.2\nnumpy==1.23.2\npytest==6.2.5\nsphinx==4.2.0\n"
    stacks = init({"setup.py": SETUP.format(["torch>=2.3"]), "requirements-dev.txt": frozen})
    assert asked(stacks["newest"]) == {"torch", "torchvision", "numpy", "pytest"}
    assert "none of these tools: flake8-bugbear, sphinx" in capsys.readouterr().out


def test_a_tool_that_the_tests_ask_for_stays(init):
    files = pyproject("torch>=2.3", more="[dependency-groups]\ntest = ['mypy']")
    assert "mypy" in asked(init(files)["oldest"])


def test_no_stack_has_a_python_on_which_a_test_dependency_must_be_compiled(init):
    files = pyproject("torch>=2.9", more="[dependency-groups]\ntest = ['numpy<2']")
    *pinned, _ = init(files).values()
    assert {stack.python for stack in pinned} == {"3.12"}


@pytest.mark.parametrize(
    ("paths", "tests"),
    [
        (["mine/test_a.py"], ("mine",)),
        (["src/mine/ops/tests/a_test.py", "tests/test_b.py"], ("src/mine", "tests")),
        (["mine/tests/test_a.py", "mine/test_b.py"], ("mine",)),
        (["mine/tests/test_a.py", "examples/test_b.py"], ("mine/tests",)),
    ],
)
def test_tests_inside_the_package_are_found(paths, tests, init, tmp_path):
    packages = {"mine/__init__.py": "", "src/mine/__init__.py": "", "mine/test_data.py": "X = 1"}
    init(pyproject("torch>=2.15") | packages | dict.fromkeys(paths, "def test_it(): pass"))
    assert read_matrix(tmp_path / "matrix.yaml").project.tests == tests


VERSIONS = st.lists(st.integers(0, 3), min_size=2, max_size=3).map(lambda n: ".".join(map(str, n)))


@seed(1)
@settings(max_examples=20, deadline=None, database=None)
@given(st.sampled_from(["==", "~=", ">=", "<", "!=", "<=", ">"]), VERSIONS, VERSIONS)
def test_a_test_dependency_still_admits_all_that_it_did(tmp_path_factory, sign, bound, version):
    folder = tmp_path_factory.mktemp("library")
    write(folder, pyproject("torch", more=f"[dependency-groups]\ntest = ['a{sign}{bound}']"))
    kept, own = read_library(folder).range_of("a", "3.11"), SpecifierSet(sign + bound)
    if version in own:
        assert version in SpecifierSet(kept)
    assert ("99" in SpecifierSet(kept)) == ("99" in own or sign == "==")


def test_the_builds_follow_what_the_user_asked_for(init, tmp_path):
    *older, newest = init(pyproject("torch>=2"), "--gpu").values()
    assert ({stack.tags for stack in older}, newest.tags) == ({("gpu-optional",)}, ("gpu",))
    (tmp_path / "matrix.yaml").unlink()
    assert {stack.cuda for stack in init({}, "--no-gpu", "--cpu-builds").values()} == {"cpu"}
    assert main(["init", str(tmp_path), "--gpu", "--cpu-builds"]) == 2


def test_the_next_step_keeps_every_pin_that_can_stay(init):
    frozen = "torch==2.4.1\ntorchvision==0.19.1\nsympy==1.12\ntqdm==4.66.1\nxformers==0.0.28.post1"
    step_up = init({"requirements.txt": frozen, ".python-version": "3.8"})["next"]
    assert asked(step_up) == {"torch==2.5.1", "torchvision", "sympy", "tqdm==4.66.1", "xformers"}
    assert step_up.python == "3.9"


def test_a_mistake_in_the_projects_packages_gets_its_line(tmp_path):
    write(tmp_path, {"matrix.yaml": "project:\n  packages: [timm=0.9]"})
    with pytest.raises(InputError, match=r"matrix.yaml:2.*timm==0.9"):
        read_matrix(tmp_path / "matrix.yaml")


def test_an_application_on_the_newest_torch_follows_new_releases(init):
    pinned = {"requirements.txt": f"torch=={builds.releases_of('torch')[-1].version}"}
    assert init(pinned)["next"].pin("torch").text == "latest"
