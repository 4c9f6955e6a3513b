"""A source archive runs only once its hash is known to be the project's."""

import pytest

from test_faults import source_archive
from tiny_wheels import Wheel, wheel

ARCHIVE = source_archive("built")
WRONG = "0" * 64


class Unhashed(Wheel):
    sha256 = ""


def lock(user, requirements, constraints=""):
    """Lock a stack, and say whether the archive's code ran."""
    sign = user.folder / "ran"
    user.variables["BUILDING_built"] = f"open({str(sign)!r}, 'w').close()"
    user.write("requirements.txt", f"-c constraints.txt\n{requirements}")
    user.write("constraints.txt", constraints)
    stacks = "stacks: [{name: one, python: $PYTHON, torch: 1.9.0}]"
    user.write("matrix.yaml", f"{stacks}\nproject: {{requirements: [requirements.txt]}}")
    return user.type("lock"), sign.exists()


@pytest.mark.parametrize("way", ["dependency", "no hash listed", "other bytes", "url"])
def test_an_archive_with_the_wrong_hash_never_runs(user, index, way):
    listed = Unhashed(**vars(ARCHIVE)) if way == "no hash listed" else ARCHIVE
    index.wheels += [listed, wheel("outer", "1.0", requires=["built"])]
    pin = f"built==1.0 --hash=sha256:{WRONG}"
    if way == "other bytes":
        index.replaced[ARCHIVE.filename] = ARCHIVE.content + bytes(512)
        pin = pin.replace(WRONG, ARCHIVE.sha256)
    if way == "url":
        pin = pin.replace("==1.0", f" @ {index.url}/files/{ARCHIVE.filename}")
    answer, ran = lock(user, "outer", pin) if way == "dependency" else lock(user, pin)
    assert "none of the hashes" in answer.stdout + answer.stderr, answer
    assert answer.code == 3
    assert not ran


def test_an_archive_with_the_right_hash_is_installed(user, index):
    index.wheels.append(ARCHIVE)
    answer, ran = lock(user, f"built==1.0 --hash=sha256:{ARCHIVE.sha256}")
    assert answer.code == 0, answer
    assert ran
    answer = user.type("exec", "one", "--", "python", "-c", "import built")
    assert answer.code == 0, answer


def test_the_matrix_that_init_writes_keeps_the_projects_hashes(user):
    user.write(".python-version", "$PYTHON")
    user.write("requirements.txt", f"torch==1.9.0\nhelper==1.0 --hash=sha256:{WRONG}\n")
    written = user.type("init")
    assert written.code == 0, written
    answer = user.type("lock", "-s", "current")
    assert "none of the hashes" in answer.stdout + answer.stderr, answer
