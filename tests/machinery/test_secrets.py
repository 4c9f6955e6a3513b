"""No secret is in anything that a command writes or prints."""

import json

from in_process import typed
from made_up import night
from torchmatrix.results.store import save_run

OF_THE_CALLER = {
    "WANDB_KEY": "0a1b2c3d4e5f60718293a4b5c6d7e8f901234567",
    "GH_PAT": "plainly-worded-pat",
    "DB_PASS": "swordfish",
    "MYSQL_PWD": "tr0ub4dor&3",
    "SSH_PRIVATE_KEY": "first-line-of-it\nsecond-line-of-it",
    "GITHUB_DEPLOY": "9f8e7d6c5b4a39281706f5e4d3c2b1a098765432",
    "DBPASS": "correcthorsebattery",
    "SMTPPW": "Summer2024!",
    "INNOCENT": "zq8Xv3LmN0pR5tYw7Kd2",
}
OF_THE_STACK = {
    "DB": "admin:plum-otter-river",
    "STACK_KEY": "open-sesame-42",
    "EXTRA": "Wm4Tq9Zr2Bx7Lk5Pn8",
}
TOKEN = "hf_" + "aB3" * 12
SECRETS = [*" ".join([*OF_THE_CALLER.values(), *OF_THE_STACK.values()]).split(), TOKEN]
LEAKING = f"""
import os, pytest
VALUES = [os.environ.get(name, "") for name in {[*OF_THE_CALLER, *OF_THE_STACK]}]

def test_tells():
    print(*VALUES, dict(os.environ))
    raise OSError(f"401 for Bearer {{'hf_' + 'aB3' * 12}} with {{VALUES}}")

@pytest.mark.parametrize("key", [VALUES[0], VALUES[-1] or VALUES[-4]])
def test_named(key):
    if key != VALUES[0]:
        pytest.skip(f"refused {{key}}")
"""


def leaks(folder, *answers):
    texts = {str(file): file.read_text() for file in folder.rglob("*") if file.is_file()}
    texts["printed"] = "".join(answer.stdout + answer.stderr for answer in answers)
    return [(place, each) for place, text in texts.items() for each in SECRETS if each in text]


def test_a_run_and_all_that_is_made_of_it(user):
    variables = {**OF_THE_STACK, "CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    user.stack(f"torch: 1.9.0, env: {json.dumps(variables)}", LEAKING)
    ran = user.run(**OF_THE_CALLER)
    assert ran.verdicts == {
        "test_tells": "other failure",
        "test_named[****]": "pass",
        "test_named[****] (2)": "not run",
    }
    assert ran.stack["variables"] == variables | dict.fromkeys(OF_THE_STACK, "****")
    assert "OSError: 401 for Bearer ****" in ran.cells["test_tells"]["detail"]
    later = [typed(user, "report"), typed(user, "publish")]
    assert leaks(user.folder / "reports", ran, *later) == []


def test_plain_pytests_run(user):
    user.write("cases/test_it.py", LEAKING)
    user.type("-p", "torchmatrix_probe.plugin", "cases", module="pytest", **OF_THE_CALLER)
    assert len({cell["id"] for cell in user.latest_run()["stacks"][0]["cases"]}) == 3
    assert leaks(user.folder / "reports") == []


def test_a_run_and_a_history_that_were_stored_with_their_secrets(user):
    said = f"Bearer {TOKEN}, {OF_THE_STACK}, {OF_THE_STACK['EXTRA']}, DB_PASS=swordfish"
    for day, verdict in enumerate(["pass", "crash"], 1):
        save_run(night(day, "2.0", verdict), user.folder / "old")
        typed(user, "publish", "old", "--out", "new/site")
    history = user.folder / "new/site/history.json"
    history.write_text(history.read_text().replace('"message":""', f'"message":"{TOKEN}"'))
    assert leaks(user.folder / "new")
    stored = night(3, "2.0", "hang")
    stored.stacks[0].variables = OF_THE_STACK
    stored.stacks[0].cases[1].message = stored.stacks[0].cases[1].detail = said
    save_run(stored, user.folder / "old")
    answers = [
        typed(user, command, "old", "--out", f"new/{out}")
        for command, out in (("publish", "site"), ("report", "page"), ("merge", "merged"))
    ]
    answers.append(typed(user, "diff", "old/runs/night-001.json", "old", "--json"))
    assert [answer.code for answer in answers] == [0, 0, 1, 1]
    assert leaks(user.folder / "new", *answers) == []


def test_explain(user):
    user.write("log", f"Traceback (most recent call last):\nOSError: 401 for Bearer {TOKEN}\n")
    answers = [typed(user, "explain", "log", *form) for form in ([], ["--json"])]
    assert all("401 for Bearer ****" in answer.stdout for answer in answers)


def test_check(user):
    user.write(".python-version", "$PYTHON\n")
    user.write("requirements.txt", "torch==1.9.0\n")
    user.write(
        "train.py",
        """
        import importlib.metadata, os
        if importlib.metadata.version("torch") != "1.9.0":
            raise OSError(f"401 for Bearer {'hf_' + 'aB3' * 12} and {os.environ['INNOCENT']}")
        """,
    )
    (user.folder / "out").mkdir()
    files = ["--markdown-file", "out/check.md", "--json-file", "out/check.json"]
    asked = ["--to", "torch==1.10.2", "--command", "python train.py", "--format", "github"]
    answer = user.type("check", ".", *asked, *files, **OF_THE_CALLER)
    assert "401 for Bearer **** and ****" in answer.stdout, answer
    assert leaks(user.folder / "out", answer) == []
