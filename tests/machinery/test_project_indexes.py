"""A project's own indexes and hashes, with a stranger's namesakes on the user's index."""

import json

import pytest

from local_index import Fault, LocalIndex
from tiny_wheels import repacked, torch_wheel, wheel
from user import PYTHON, versions_in

OURS = wheel("ours", "1.0", requires=["inner"], code="from inner import origin")
INNER = wheel("inner", "1.0", code="origin = 'private'")
SHOW = ("--", "python", "-c", "import ours; print(ours.origin)")
IS_PRIVATE = "python -c \"import ours; assert ours.origin == 'private'\""


@pytest.fixture
def private(index):
    index.wheels += [
        wheel(name, version, code="origin = 'public'")
        for name in ("ours", "inner")
        for version in ("1.0", "9.0")
    ]
    served = LocalIndex([OURS, INNER])
    served.gives_dates = False
    yield served
    served.stop()


def require(user, text, more=""):
    user.write("requirements.txt", text)
    stacks = "stacks: [{name: one, python: $PYTHON, torch: 1.9.0}]"
    user.write("matrix.yaml", f"{stacks}\nproject: {{requirements: [requirements.txt]{more}}}")


def leaked(index):
    return [request for request in index.requests if "ours" in request or "inner" in request]


@pytest.mark.parametrize("options", ["-i URL", "--pre --extra-index-url=URL", "-f wheels"])
def test_a_private_package_and_its_dependency_are_asked_of_no_other_index(
    user, index, private, options
):
    for each in private.wheels:
        user.write(f"wheels/{each.filename}", "").write_bytes(each.content)
    require(user, options.replace("URL", f"{private.url}/simple") + "\nours\n")
    answer = user.type("exec", "one", *SHOW)
    assert answer.stdout.strip() == "private", answer
    assert leaked(index) == [], answer


@pytest.mark.parametrize("fault", ["down", "refuses", "lacks ours", "lacks inner"])
def test_a_private_index_that_fails_is_not_replaced(user, index, private, fault):
    require(user, f"--index-url {private.url}/simple\nours==1.0\n")
    private.status = {"down": 503, "refuses": 403}.get(fault)
    private.wheels = [each for each in private.wheels if each.name not in fault]
    answer = user.type("lock")
    said = str(private.status or f"no package is called '{fault.split()[1]}'")
    assert (answer.code != 0) is True, answer
    assert (said in answer.stdout + answer.stderr) is True, answer
    assert leaked(index) == []


def test_an_outage_that_only_a_dependency_meets_is_named(user, index, private):
    private.faults.append(Fault("/simple/inner", 503))
    require(user, f"--extra-index-url {private.url}/simple\nours==1.0\n")
    answer = user.type("lock")
    assert answer.code == 3, answer
    assert ("answered 503" in answer.stdout + answer.stderr) is True, answer
    assert leaked(index) == []


def test_a_cached_public_namesake_is_not_used_and_no_password_is_stored(user, private):
    require(user, "ours==1.0\n")
    assert user.type("exec", "one", *SHOW).stdout.strip() == "public"
    private.login = "deploy:hunter2secret"
    url = private.url.replace("://", "://deploy:${WORD}@")
    require(user, f"--extra-index-url {url}/simple\nours==1.0\n")
    user.variables["WORD"] = "hunter2secret"
    user.lock()
    answer = user.type("exec", "one", *SHOW)
    assert answer.stdout.strip() == "private", answer
    assert private.url not in (user.folder / "matrix.lock").read_text()
    files = [file for file in user.folder.parent.rglob("*") if file.is_file()]
    assert [file for file in files if b"hunter2secret" in file.read_bytes()] == []
    private.status = 503
    assert user.type("exec", "--offline", "one", *SHOW).stdout.strip() == "private"


def test_pip_in_a_stack_keeps_to_the_projects_indexes(user, index, private):
    index.wheels.append(repacked("pip"))
    require(user, f"--extra-index-url {private.url}/simple\n")
    answer = user.type("exec", "one", "--", "sh", "-c", f"pip install ours && {IS_PRIVATE}")
    assert answer.code == 0, answer
    assert leaked(index) == [], answer


def test_check_follows_a_source_of_uv_on_both_stacks(user, index, private):
    private.wheels = [wheel("ours", "1.0", requires=["helper"], code="origin = 'private'")]
    user.write(
        "pyproject.toml",
        f"""
        [project]
        name = "app"
        dependencies = ["torch==1.9.0", "ours"]
        [tool.uv.sources]
        ours = {{ index = "corp" }}
        [[tool.uv.index]]
        name = "corp"
        url = "{private.url}/simple"
        explicit = true
        """,
    )
    user.write(".python-version", PYTHON)
    answer = user.type("check", ".", "--to", "torch==1.9.1", "--command", IS_PRIVATE, "--json")
    assert answer.json["candidate"]["ours"] == "1.0", answer
    assert leaked(index) == [], answer
    assert all("ours" in request for request in private.requests)


@pytest.mark.parametrize("is_right", [True, False])
def test_a_hash_is_checked_unless_its_pin_has_moved(user, index, is_right):
    right = next(each.sha256 for each in index.wheels if each.filename.startswith("helper-1.0"))
    sha256 = right if is_right else "0" * 64
    require(user, f"torch==2.5.1 --hash=sha256:{'1' * 64}\nhelper==1.0 \\\n --hash sha256:{sha256}")
    answer = user.type("exec", "one", "true")
    refused = "helper 1.0" in answer.stderr and "none of the hashes" in answer.stderr
    assert answer.code == (0 if is_right else 3), answer
    assert refused is not is_right, answer


def test_a_url_of_pytorchs_index_chooses_the_build_and_old_torchaudio_has_no_suffix(user, index):
    index.wheels.append(wheel("torchaudio", "0.9.0", "2021-06-15", ["torch==1.9.0"]))
    index.pytorch["cu111"] = [
        torch_wheel("1.9.0+cu111", cuda="11.1"),
        wheel("torchvision", "0.10.0+cu111", requires=["torch==1.9.0"]),
    ]
    require(user, f"-i {index.url}/whl/cu111\ntorch==1.9.0\ntorchaudio==0.9.0\n")
    stacks = "stacks: [{name: one, python: $PYTHON, packages: [helper]}]"
    [lock] = user.lock(f"{stacks}\nproject: {{requirements: [requirements.txt]}}")
    versions = versions_in(lock)
    assert versions["torch"] == "1.9.0+cu111"
    assert versions["torchaudio"] == "0.9.0"


def test_uvs_ignored_codes_and_flat_indexes_in_the_users_settings(user, index, private, tmp_path):
    private.status = 403
    index.login = "me:hunter2secret"
    (tmp_path / "flat").mkdir()
    for each in private.wheels:
        (tmp_path / "flat" / each.filename).write_bytes(each.content)
    tables = [
        f'url = "{private.url}/simple"\nignore-error-codes = [403]',
        f'url = "{index.url}/whl/cpu"',
        f'url = "{tmp_path}/flat"\nformat = "flat"',
        f'url = "{index.url}/simple"\ndefault = true',
    ]
    text = "".join(f"[[index]]\n{table}\n" for table in tables)
    logged_in = index.url.replace("://", f"://{index.login}@")
    (tmp_path / "uv.toml").write_text(text.replace(index.url, logged_in))
    user.variables.update(UV_CONFIG_FILE=str(tmp_path / "uv.toml"))
    user.variables.update(TORCHMATRIX_PYTORCH_INDEX=f"{logged_in}/whl")
    user.stack("torch: 1.9.0, packages: [ours]")
    answer = user.type("exec", "one", *SHOW)
    assert answer.stdout.strip() == "private", answer


def test_check_passes_over_our_own_lock(user):
    user.write("requirements.txt", "torch==1.9.0\n")
    user.stack()
    user.lock()
    answer = user.type("check", ".", "--to", "torch==1.9.1", "--no-run", "--json")
    assert "matrix.lock" not in json.dumps(answer.json)
