import html
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, seed, settings, strategies

from torchmatrix.catalogue import bundled
from torchmatrix.files import redacted
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.report.public import secret_free
from torchmatrix.results.store import read_run
from torchmatrix_probe.redaction import redact, shown_value, without_credentials, without_secrets
from torchmatrix_probe.runner.events import shorten


@pytest.mark.parametrize("login", ["token", "me:secret", "me:se/cr/et", "me:se@cret"])
def test_a_urls_login_is_hidden(login):
    shown = without_credentials(f"from https://{login}@example.org/simple", {})
    assert shown == "from https://****@example.org/simple"


@pytest.mark.parametrize(
    "url",
    ["git+https://example.org:8443/repo.git@main", "git+ssh://git@example.org/repo.git@v1"],
)
def test_a_revision_is_no_login(url):
    assert without_credentials(url, {}) == url


RANDOM = "zq8Xv3LmN0pR5tYw7Kd2Hs9B"
AWKWARD = 'it\'s a "p@ss\\word" & <more>/é'
KEY_LINES = ["b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQ", "QyNTUxOQAAACBk3Jx9Lq0Zt7Vn2Ww8Yy4Rr6"]
PRIVATE_KEY = "\n".join(
    ["-----BEGIN OPENSSH PRIVATE KEY-----", *KEY_LINES, "-----END OPENSSH PRIVATE KEY-----"]
)


@pytest.mark.parametrize("name", ["WANDB_KEY", "GH_PAT", "DB_PASS", "MYSQL_PWD", "PGPASSWORD"])
def test_a_variable_named_as_a_secret_is_hidden_whatever_it_holds(name):
    assert redact("login with swordfish.", {}, {name: "swordfish"}) == "login with ****."


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        (RANDOM, RANDOM),
        ("x9!Kq#2m$Lw7", "x9!Kq#2m$Lw7"),
        ("0123456789abcdef" * 2, "0123456789abcdef" * 2),
        (f'{{"user": "me", "id": "{RANDOM}"}}', RANDOM),
        ("postgres://me:hunter22@db/x", "hunter22"),
        (f"https://example.org/hook/{RANDOM}", RANDOM),
        (PRIVATE_KEY, KEY_LINES[1]),
    ],
)
def test_a_secret_needs_no_suspicious_name(value, printed):
    assert redact(f"got {printed}!", {}, {"THING": value}) == "got ****!"


def test_any_other_long_value_of_the_callers_is_named_by_its_variable(monkeypatch):
    monkeypatch.setenv("THING", "correct horse battery")
    assert redact("got 'correct horse battery'", {}) == "got '<$THING>'"


@pytest.mark.parametrize(
    "spell",
    [
        str,
        repr,
        ascii,
        json.dumps,
        quote,
        quote_plus,
        shlex.quote,
        html.escape,
        lambda text: repr(text.encode()),
        lambda text: repr(json.dumps(text)),
    ],
)
@pytest.mark.parametrize("value", [AWKWARD, "first more line\nsecond more line"])
def test_an_escaped_secret_is_hidden(spell, value):
    assert redact(spell(value), {}, {"DB_PASS": value}).strip("b'\"") == "****"


@seed(1)
@settings(max_examples=60, deadline=None, database=None)
@given(strategies.integers(8, len(RANDOM) - 1))
def test_what_a_cut_leaves_of_a_secret_is_hidden(length):
    start, end = RANDOM[:length], RANDOM[-length:]
    assert redact(f"'{start}...{end}' {start}", {}, {"THING": RANDOM}) == "'****...****' ****"


def test_a_long_text_is_not_cut_inside_a_token():
    for padding in range(70):
        text = f"{'x ' * padding}ghp_{RANDOM} {'y ' * 200}ghp_{RANDOM}{' z' * padding}"
        shown = without_secrets(shorten(text, 200))
        assert RANDOM[:4] not in shown
        assert RANDOM[-4:] not in shown


@pytest.mark.parametrize(
    "text",
    [
        f"Bearer hf_{RANDOM}",
        f"x\\nhf_{RANDOM}",
        f"{{'authorization': 'bearer {RANDOM}'}}",
        f'{{\\"Authorization\\": \\"Basic {RANDOM}==\\"}}',
        f"Authorization: {RANDOM}",
        f"X-Api-Key: {RANDOM}",
        f"Cookie: a=bcdefghij; session={RANDOM}",
        f"next=https%3A%2F%2Fme%3A{RANDOM}%40example.org",
        f"environ({{'WANDB_KEY': '{RANDOM}', 'DB_PASS': 'two {RANDOM}'}})",
        f"MYSQL_PWD={RANDOM} GH_PAT={RANDOM}",
        f"{RANDOM}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_that_no_variable_holds_is_known_by_its_shape(text):
    shown = without_secrets(text)
    assert RANDOM[:8] not in shown
    assert without_secrets(shown) == shown


USUAL = {
    "PWD": "/builds/team/project",
    "GITHUB_SHA": "5f2c9e1ab47d03c8e6f1a2b3c4d5e6f708192a3b",
    "WANTED": "torch==2.1.0a0+32f93b1",
    "BUILD": "2.1.0a0+git32f93b1",
    "PACKAGE": "transformers",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "PYTORCH_CUDA_ALLOC_CONF": "max_split_size_mb:128,expandable_segments:True",
    "TORCH_CUDA_ARCH_LIST": "7.0 7.5 8.0 8.6+PTX",
    "CUDA_VISIBLE_DEVICES": "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6",
    "LD_LIBRARY_PATH": "/nix/store/0c7c96gikmzv87i7lv3vq5s1cmfjd6zf-cuda/lib",
}


def test_versions_hashes_settings_and_source_lines_stay(monkeypatch):
    named = {"DB_PASS": "pickle", "USE_AUTH": "disabled", "CACHE_KEY": "1.13.1"}
    for name, value in {**USUAL, **named, "AUTH_URL": "https://example.org/simple"}.items():
        monkeypatch.setenv(name, value)
    text = " ".join(USUAL.values()) + (
        " _pickle.UnpicklingError in /lib/pickle.py: disabled. Bearer authentication failed."
        " 1.13.1 from https://example.org/simple"
        " connect(user=user, password=password, port=1)"
        " STATE_KEY = 'state_dict'; PAD_TOKEN = '<|pad|>'; TOKEN = os.environ['HF_TOKEN']"
    )
    assert redact(text, {}) == text
    assert {name: shown_value(name, value) for name, value in USUAL.items()} == USUAL


def test_nothing_is_taken_from_the_map_or_its_records():
    run = read_run(bundled.PUBLISHED_RUN)
    assert secret_free(run) is run
    assert redacted(run).failures == run.failures


def test_a_fingerprint_is_what_committed_locks_hold(monkeypatch):
    monkeypatch.setenv("THING_KEY", RANDOM)
    url = f"https://me:pw@example.org/hf_{RANDOM}/x.whl?password={RANDOM}&token=abc"
    assert Stack("one", pins=(Pin("x", url, Kind.URL),)).fingerprint == "7bfae203411942a1"
