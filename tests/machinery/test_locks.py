"""matrix.lock, working offline, and the user's index settings."""

import pytest

from local_index import LocalIndex
from tiny_wheels import wheel
from user import PASSING


def test_a_run_uses_the_lock_until_it_is_upgraded(user, index):
    user.stack("torch: latest")
    user.lock()
    index.wheels.append(wheel("helper", "3.0", "2025-01-01"))
    assert "one: unchanged" in user.type("lock").stdout
    assert user.run().stack["packages"]["helper"] == "2.0"
    assert "helper 2.0 -> 3.0" in user.type("lock", "--upgrade").stdout
    assert user.run().stack["packages"]["helper"] == "3.0"


def test_a_lock_is_not_used_for_other_pins(user):
    user.stack("torch: 1.9.0")
    user.lock()
    user.stack("torch: 1.10.2")
    answer = user.run()
    assert answer.stack["packages"]["torch"] == "1.10.2"
    assert "matrix.lock lacks it" in answer.stderr


def test_a_failed_upgrade_loses_no_lock(user, index):
    user.stack()
    user.lock()
    before = (user.folder / "matrix.lock").read_text()
    index.status = 403
    assert user.type("lock", "--upgrade").code == 3
    assert (user.folder / "matrix.lock").read_text() == before


@pytest.mark.parametrize("name", ["torch", "helper"])
def test_a_file_that_is_not_the_locked_one_is_refused(user, index, name):
    user.stack(f"packages: [{name}=={'1.9.0' if name == 'torch' else '1.0'}]")
    [lock] = user.lock()
    file = user.folder / "matrix.lock"
    locked = next(package for package in lock["packages"] if package["name"] == name)
    file.write_text(file.read_text().replace(locked["sha256"][0], "0" * 64))
    assert user.run().verdicts == {"test_fine": "error"}


@pytest.mark.parametrize(
    ("content", "said"),
    [("<<<<<<< HEAD", "matrix.lock:1: not valid JSON"), ('{"format": 2}', "newer torchmatrix")],
)
def test_a_damaged_lock_is_bad_input(user, content, said):
    user.stack()
    user.write("matrix.lock", content)
    answer = user.run()
    assert answer.code == 2
    assert said in answer.stderr


def test_offline_runs_from_the_cache(user, index):
    user.write("cases/test_it.py", PASSING)
    user.write("matrix.yaml", "axes: {python: $PYTHON, torch: each minor since 1.10}")
    online = user.run()
    assert "To download: about" in online.stderr
    index.requests.clear()
    offline = user.run("--offline")
    assert offline.code == 0
    assert [stack["packages"]["torch"] for stack in offline.json["stacks"]] == ["1.10.2", "2.5.1"]
    assert user.type("exec", "--offline", offline.json["stacks"][0]["name"], "true").code == 0
    assert index.requests == []


@pytest.mark.parametrize("place", ["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "pip.conf", "uv.toml"])
def test_credentials_are_used_and_never_written(user, index, place):
    index.login = "deploy:hunter2secret"
    url = index.url.replace("://", f"://{index.login}@") + "/simple"
    del user.variables["PIP_INDEX_URL"]
    settings = user.folder.parent / place
    if place == "pip.conf":
        settings.write_text(f"[global]\nindex-url = {url}\n")
        user.variables["PIP_CONFIG_FILE"] = str(settings)
    elif place == "uv.toml":
        settings.write_text(f'[[index]]\nname = "corp"\nurl = "{index.url}/simple"\ndefault = true')
        login = {"UV_INDEX_CORP_USERNAME": "deploy", "UV_INDEX_CORP_PASSWORD": "hunter2secret"}
        user.variables.update(login, UV_CONFIG_FILE=str(settings))
    else:
        user.variables[place] = url
    user.stack(cases=PASSING + "def test_leak():\n import os\n print(os.environ)\n assert False")
    user.lock()
    answers = [user.run()]
    assert answers[0].verdicts["test_fine"] == "pass"
    index.status = 500
    answers.append(user.type("lock", "--upgrade"))
    written = [
        file.read_text()
        for file in user.folder.rglob("*")
        if file.suffix in (".json", ".html", ".lock")
    ]
    assert "hunter2secret" not in "".join([*written, *(a.stdout + a.stderr for a in answers)])


def test_a_proxy_from_pips_settings_is_used(user, index):
    user.stack()
    closed = LocalIndex([])
    closed.stop()
    user.variables.update(PIP_INDEX_URL=f"{closed.url}/simple", PIP_PROXY=index.url)
    user.variables.update(NO_PROXY="", no_proxy="")
    assert user.run().verdicts == {"test_fine": "pass"}


def test_a_private_package_with_no_dates_joins_an_old_stack(user, index):
    private = LocalIndex([wheel("ours", "1.0", requires=["inner"]), wheel("inner", "1.0")])
    private.gives_dates = False
    user.stack("torch: 1.9.0, packages: [ours==1.0]")
    packages = user.run(PIP_EXTRA_INDEX_URL=f"{private.url}/simple").stack["packages"]
    private.stop()
    assert packages["inner"] == "1.0"
    assert packages["helper"] == "1.0"


def test_a_folder_of_wheels_serves_a_host_with_no_index(user, index, tmp_path):
    for each in index.wheels:
        (tmp_path / each.filename).write_bytes(each.content)
    user.stack()
    assert user.run(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path)).code == 0
    assert index.requests == []


def test_a_lock_holds_in_another_checkout(user):
    built = wheel("ours", "1.0")
    (user.folder / built.filename).write_bytes(built.content)
    user.stack(f"torch: 1.9.0, packages: [./{built.filename}]")
    user.lock()
    user.folder = user.folder.rename(user.folder.with_name("elsewhere"))
    answer = user.run()
    assert answer.code == 0
    assert "resolving" not in answer.stderr


def test_upgrading_one_stack_leaves_the_others(user, index):
    before = user.lock("stacks: [{name: a, torch: 1.9}]\naxes: {helper: each minor}")
    index.wheels.append(wheel("helper", "2.0.1", "2023-02-01"))
    assert user.lock(None, "--upgrade", "-s", "a") == before


def test_a_refusing_index_is_named_when_installing_a_lock(user, index):
    user.stack()
    user.lock()
    index.status = 401
    assert "401" in user.run().stack["problem"]["message"]
