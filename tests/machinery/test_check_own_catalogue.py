"""check --cases: every finding is matched against that folder, and not the bundled one."""

import pytest

from in_process import typed
from tiny_wheels import wheel
from user import PYTHON

CASE = """
from torchmatrix_probe import case, known_failure
known_failure(
    id="our-own", title="It is gone", kind="name-gone", signature="has no attribute 'old'",
    cause="", sources=[], triggers=["lib.old", "torchvision.__version__"], advice=["Use lib.new."],
)

@case(needs=["lib"], fails_on=[{"lib": ">=2"}], bare=True)
def test_it():
    import lib
    lib.old
"""


@pytest.fixture
def check(user):
    user.write("../cases/test_own.py", CASE)
    user.write(".python-version", PYTHON)
    return lambda *options: typed(user, "check", ".", "--cases=../cases", "--json", *options)


def test_a_name_that_is_gone_takes_the_id_and_the_advice_of_your_record(user, index, check):
    index.wheels += [wheel("lib", "1.0", code="def old(): pass"), wheel("lib", "2.0")]
    user.write("requirements.txt", "lib==1.0")
    user.write("model.py", "import lib\nlib.old()\n")
    [found] = check("--to", "lib==2.0").json["breaks"]
    assert found["id"] == "our-own"
    assert found["kind"] == "use"
    assert found["advice"] == ["Use lib.new."]


def test_a_faulty_version_test_takes_the_id_of_your_record(user, check):
    user.write("requirements.txt", "torch==1.8.1\ntorchvision==0.9.1")
    code = "import lib, torchvision\nif float(torchvision.__version__[:3]) < 0.7:\n    lib.old\n"
    user.write("model.py", code)
    answer = check("--no-run", "--to", "torch==1.9.0", "torchvision==0.10.0")
    assert [each["id"] for each in answer.json["breaks"]] == ["our-own"]
