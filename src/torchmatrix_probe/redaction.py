"""Keep secrets and local paths out of what is written, printed or posted.

A secret is known by its shape, or because an environment variable holds it.
"""

from __future__ import annotations

import os
import re
import sys
from functools import lru_cache
from typing import Any, Iterable, Iterator, Mapping

HIDDEN = "****"

_SECRET_NAME = (
    r"(?i)(TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(API|ACCESS|PRIVATE)_?KEY)(_|\Z)"
    r"|(\A|_)(KEY|PASS|PW|PAT|AUTH|AUTHORIZATION|CREDS|COOKIE|DSN|WEBHOOK|JWT|SALT)(_|\Z)"
    r"|_PWD(_|\Z)|(?<!BY)(?<!COM)PASS\Z|(PW|AUTH|LOGIN)\Z"
)
# These look random and are public: commits, hashes, and the ids of hosts, jobs and GPUs.
_NAMES_AN_ID = (
    r"(HOSTNAME|HOST|USER|LOGNAME|LANG|TERM|LS_COLORS)\Z|(PYTEST|TORCHMATRIX|NVIDIA_REQUIRE)_"
    r"|(.*_)?(VERSION|SHA\d*|COMMIT|REV|REVISION|REF|BRANCH|TAG|HASH|DIGEST|CHECKSUM"
    r"|VISIBLE_DEVICES|NODELIST|REF_NAME|REPOSITORY)\Z"
)
# These describe the job or the software, so they are shown unless they look random.
_PUBLIC_NAME = (
    r"(GITHUB|RUNNER|CI|SLURM|CONDA|XDG|LC|NVIDIA|NV|CUDA|CUBLAS|CUDNN|NCCL|GLOO|TORCH|PYTORCH"
    rf"|TORCHINDUCTOR|TORCHDYNAMO|TRANSFORMERS|GLIBC|OMP|MKL)_|{_NAMES_AN_ID}"
)
_VERSION = r"([\w.\[\]-]*[<>=!~]=?)?v?\d+\.[\d*][a-z\d.*]{0,24}(\+[\w.]+)?"
_PATH_OR_URL = r"\w[\w+]*://\S*|[~.]?/\S*|[\w.-]+(/[\w.-]+)+/?"
_SWITCHES = ("true", "false", "none", "null", "enabled", "disabled", "default")
# The shortest piece of a secret that is looked for, where a text was cut in the middle of one.
_PIECE = 8

# A password may hold a slash. Digits before one are a port.
_URL_CREDENTIALS = re.compile(r"(?<=://)(?!git@)([^/\s]+|[^/\s:@\[]+:(?![0-9]+/)[^\s@]{0,200})@")
# In a query, or where a conda channel has it.
_URL_SIGNATURE = re.compile(
    r"([?&][\w-]*(?:token|signature|sig|key|credential)=)[^&\s#)`]+|(://[^/\s]+/t/)[\w-]{16,}", re.I
)
_PREFIXES = ("hf_", "api_org_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "npm_")
_DASHED = ("glpat-", "xoxb-", "xoxp-", "pypi-AgE", "sk-proj-", "sk-ant-", "wandb_v1_", "AIza")
# After an escaped newline or space, a token does not start a word.
_START = r"(?:\b|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_QUOTE = r"\\*['\"]"
_IS = rf"(?:=|{_QUOTE}: ?| = (?=['\"]))(?:b?{_QUOTE})?"
# In quotes, it may hold spaces. A `<label>` or a `$VARIABLE` only stands for a value.
_VALUE = r"(?![<{$*])(?:(?<=['\"])(?![\s,)])[^'\"\n]{5,}[^'\"\n\\]|[^\s'\",]{5,}[^\s'\",\\])"
# Each pattern's first group stays. It is tried only where a clue is found, which is far quicker.
_SHAPES = (
    (
        ("://",),  # What could be a port is one, unless a host's name follows the `@`.
        r"(://)[^\s/:@\[]*:(?:(?!\d+/)[^\s'\"]{0,200}(?=@)"
        r"|[^\s'\"]{0,200}(?=@[\w.-]+\.[a-z]{2,}\b))",
    ),
    (("%3A%2F%2F",), r"(%3A%2F%2F)[\w.~-]*%3A[\w.~%-]{1,200}?(?=%40)"),
    (("hooks.slack", "/webhooks/"), r"(hooks\.slack\.com/\w+/|/api/webhooks/)[\w/-]{16,}"),
    (
        _PREFIXES,
        rf"(){_START}(?:{'|'.join(_PREFIXES)})(?=[a-z]*[A-Z0-9])(?:\w\w_)?"
        r"(?:[A-Za-z0-9]{20}\w*|[A-Za-z0-9]{8,}(?:\.\.\.\w*|\Z))",
    ),
    (_DASHED, rf"(){_START}(?:{'|'.join(_DASHED)})[\w-]{{16,}}"),
    (("sk-", "AKIA", "ASIA"), rf"(){_START}(?:sk-[A-Za-z0-9]{{32,}}|A[KS]IA[A-Z0-9]{{16}}\b)"),
    (("eyJ",), rf"(){_START}(?<!-)eyJ[\w-]{{8,}}\.[\w-]{{8,}}(?:\.[\w-]*)?"),
    (("earer",), r"([Bb]earer(?: |%20|\+))(?![a-z]{1,15}\b(?![.-]\w))[\w.~+/=%-]{8,}"),
    (
        ("uthorization", "AUTHORIZATION"),
        r"(?i)(authorization(?:\\*['\"])?[:=,] ?(?:b?\\*['\"])?(?:(?:basic|bearer|token|apikey) "
        r"|(?=[\w.+/=-]{16})(?=[a-z_-]*\d)))[\w.+/=-]+",
    ),
    (
        ("-Key", "-key", "-KEY", "-Token", "-token", "ookie"),
        rf"(?i)((?:api-key|(?:auth|private|security)-token)(?:{_QUOTE})?: ?(?:{_QUOTE})?"
        rf"|\bcookie(?:{_QUOTE})?: ?(?:{_QUOTE})?(?=[\w.-]+=))[\w.+/=%-]{{8,}}(?:; [\w.+/=%-]+)*",
    ),
    (("PRIVATE KEY",), r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:END [A-Z ]*-----|\Z)"),
    (
        ("PRIVATE KEY",),  # Its start was cut off.
        r"()(?<![\w+/=])(?:[\w+/=]+(?:\n|\\n)){1,200}-----END [A-Z ]*PRIVATE KEY-----",
    ),
    (
        ("TOKEN", "SECRET", "PASS", "KEY"),
        r"((?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|(?:API|ACCESS|SECRET|PRIVATE)_?KEY)"
        rf"(?:{_IS}|: (?:{_QUOTE})?)|[A-Z]_PASS{_IS}){_VALUE}",
    ),
    (
        ("_KEY", "_PWD", "_PAT", "_AUTH"),  # A program's own constants have such names too.
        rf"([A-Z]_(?:KEY|PWD|PAT|AUTH){_IS})(?![A-Za-z_.]+(?![\w+/=@!#-])){_VALUE}",
    ),
    (
        ("token", "secret", "password", "api_key", "api-key"),
        r"((?:\b|auth_|access_|api_|hub_|hf_|client_)(?:token|secret|password|api_key)"
        rf"(?:{_QUOTE}: ?| ?= ?){_QUOTE}|--(?:[\w-]*-)?(?:token|password|api-key)[= ]"
        r"|(?<![^\s;?&])password=(?![A-Za-z_.]+[,)(\[]))(?![<{$*])[^\s'\"]{7,}[^\s'\"\\]",
    ),
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

_of_the_stacks: set[tuple[str, str]] = set()


class Redactor:
    """Hides token shapes, and the secrets among the caller's, the stacks' and these variables."""

    def __init__(self, variables: Iterable[tuple[str, str]] = (), within: str = "") -> None:
        """`within` is all the text that it will be given, if that is known. It saves time."""
        pairs = {*os.environ.items(), *_of_the_stacks.copy(), *variables}
        self._pieces = [each for each in _pieces_of(pairs) if not within or each[0] in within]
        shapes = ((clue, shape) for clues, shape in _SHAPES for clue in clues)
        self._shapes = [each for each in shapes if not within or each[0] in within]

    def text(self, text: str) -> str:
        """The text, with `****` for each secret."""
        if self._pieces:
            text = _without_pieces(text, self._pieces)
        for clue, shape in self._shapes:
            if clue in text:
                text = re.sub(shape, rf"\1{HIDDEN}", text)
        return _without_logins(text)

    def document(self, value: Any) -> Any:
        """JSON's data, text by text: in the encoded form, a secret could take a quote along."""
        if isinstance(value, dict):
            return {printable(key): self.document(each) for key, each in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.document(each) for each in value]
        return printable(self.text(value)) if isinstance(value, str) else value


def also_hide(variables: Mapping[str, str]) -> None:
    """From now on, hide the secrets among a stack's variables as the caller's are hidden."""
    _of_the_stacks.update(as_of_a_stack(variables.items()))


def as_of_a_stack(variables: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """A stack's variables are published, so any long value that is no setting counts as secret."""
    return [("SECRET" if _private_forms(*pair) else pair[0], pair[1]) for pair in variables]


def without_secrets(text: str) -> str:
    """The text as it may be written, printed or posted."""
    return printable(Redactor(within=text).text(text))


def redact(text: str, places: Mapping[str, str], variables: Mapping[str, str] = os.environ) -> str:
    """For a program's output: hide secrets, and name each path in `places` by its label.

    Any other long value from the caller's environment is named by its variable, as `<$NAME>`.
    """
    import tempfile  # Every command loads this module, and few come here.

    text = _COLOUR.sub("", text)
    scratch = re.escape(tempfile.gettempdir()) + r"/torchmatrix-\w+"
    probe = os.path.dirname(os.path.abspath(__file__))
    labels = {os.path.expanduser("~"): "~", probe: "<probe>", **places}
    for path in sorted(labels, key=len, reverse=True):
        if len(path) > 1:
            pattern = rf"(?<![\w.~-]){re.escape(path)}(?![\w.-])"
            text = re.sub(pattern, labels[path], text)
    text = Redactor(variables.items(), text).text(re.sub(scratch, "<temporary>", text))
    for name, value in sorted(os.environ.items(), key=lambda pair: -len(pair[1])):
        for form in _private_forms(name, value):
            if form in text:
                text = re.sub(_standing_alone(form), f"<${name}>".replace("\\", ""), text)
    return printable(text)


def without_credentials(text: str, variables: Mapping[str, str] = os.environ) -> str:
    """For a URL or a pin that is used again: only its login, and variables named as secrets.

    With no variables this is part of `Stack.fingerprint`, so that result must never change.
    """
    named = [pair for pair in variables.items() if is_secret(pair[0])]
    return _without_pieces(_without_logins(text), _pieces_of(named))


@lru_cache(maxsize=None)
def is_secret(name: str) -> bool:
    """Whether a variable's name alone says that it holds a secret."""
    return re.search(_SECRET_NAME, name) is not None


def shown_value(name: str, value: str) -> str:
    """A variable's value as a run may record it."""
    is_hidden = is_secret(name) or _private_forms(name, value)
    return HIDDEN if is_hidden else Redactor([(name, value)], value).text(value)


def printable(text: str) -> str:
    """Without colours, or other characters that a terminal would act on."""
    return _UNPRINTABLE.sub("\ufffd", _COLOUR.sub("", text).replace("\r", ""))


def _without_logins(text: str) -> str:
    if "://" in text:
        text = _URL_CREDENTIALS.sub(f"{HIDDEN}@", text)
    return _URL_SIGNATURE.sub(rf"\1\2{HIDDEN}", text) if "=" in text or "/t/" in text else text


def _looks_random(text: str) -> bool:
    """Whether it holds something that nobody would have typed as a word or a number."""
    if re.search(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}|[0-9a-f]{16}", text):
        return True
    for run in re.findall(r"[A-Za-z0-9!@#$%^&*]{8,}", text):
        parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|\W", run)
        is_mixed = len(parts) >= 4 and len(run) < 3.5 * len(parts)
        is_unspeakable = len(run) >= 16 and re.search(r"(?i)\d\D+\d|[b-df-hj-np-tv-xz]{6}", run)
        if is_mixed or is_unspeakable or max(map(len, parts)) >= 20:
            return True
    return False


def _is_versions(text: str) -> bool:
    return all(re.fullmatch(_VERSION, word) for word in re.split(r"[,;\s]+", text))


def _secrets_in(name: str, value: str) -> Iterator[str]:
    """The whole value, and the parts of it that a program might print alone."""
    is_a_path = value.startswith(("/", "~/")) and (
        os.path.exists(os.path.expanduser(value.partition(":")[0]))
        or re.search(r"(PATH|DIRS?|HOME|ROOT|FILE|SOCK|CACHE|PREFIX)\Z", name)
    )
    is_a_release = value.count(".") > 1 and _is_versions(value)
    if is_a_path or is_a_release or value.lower() in _SWITCHES:
        return
    yield from re.findall(r"://[^/\s:@]*:([^\s@]+)@", value)
    # AUTH_URL may be the index itself.
    is_an_address = re.fullmatch(r"\w+://[^\s?@]+", value) and not _looks_random(value)
    if is_secret(name) and not is_an_address:
        yield value
        yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= _PIECE)
    elif re.match(_NAMES_AN_ID, name) or _is_versions(value):
        return
    elif re.fullmatch(_PATH_OR_URL, value) and not re.fullmatch(r"[A-Za-z0-9+/=]+", value):
        # Neither a host's name nor a commit is a secret.
        rest = re.sub(r"://[^/]*|@[0-9a-f]{7,40}\b|#.*", "", value) if "://" in value else ""
        yield from filter(_looks_random, re.findall(r"[\w-]{20,}", rest))
        return
    elif len(value) >= 10 and len(value.split()) == 1 and _looks_random(value):
        yield value
    yield from filter(_looks_random, re.findall(r"[\w+/-]{16,}", value))


def _forms(value: str) -> set[str]:
    """As repr, JSON, a URL, a shell, HTML and base64 spell it."""
    import base64
    import html
    import json
    from urllib.parse import quote, quote_plus, unquote

    raw = value.encode("utf-8", "replace")
    escaped = {repr(raw)[2:-1], *(spell(value)[1:-1] for spell in (repr, ascii, json.dumps))}
    return {
        *(value, " ".join(value.split()), value.replace("'", "'\"'\"'"), html.escape(value)),
        *escaped,
        *(spell(form)[1:-1] for form in escaped for spell in (repr, json.dumps)),
        *(quote(raw), quote(raw, safe=""), quote_plus(raw), unquote(value)),
        base64.b64encode(raw).decode().rstrip("="),
    }


@lru_cache(maxsize=4096)
def _private_forms(name: str, value: str) -> list[str]:
    """Of a value that looks like no secret, but is no path, version or Python name either."""
    value = value.strip()
    if (
        len(value) < 12
        or re.match(_PUBLIC_NAME, name)
        or _is_versions(value)
        or re.fullmatch(rf"{_PATH_OR_URL}|[A-Za-z_.]+\d?|[\d.:]+", value)
        or any(value in argument for argument in sys.argv)
    ):
        return []
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= 12]
    return sorted({*_forms(value), *lines}, key=len, reverse=True)


def _pieces_of(variables: Iterable[tuple[str, str]]) -> list[tuple[str, int, str]]:
    return [piece for name, value in variables for piece in _pieces(name, value)]


@lru_cache(maxsize=4096)
def _pieces(name: str, value: str) -> list[tuple[str, int, str]]:
    """What to search for, its offset in a secret, and that secret."""
    secrets = {each for each in _secrets_in(name, value.strip()) if len(each) >= 6}
    return [
        (form[offset : offset + _PIECE], offset, form)
        for form in {form for secret in secrets for form in _forms(secret)}
        for offset in {*range(0, len(form) - _PIECE, _PIECE), max(0, len(form) - _PIECE)}
    ]


def _without_pieces(text: str, pieces: Iterable[tuple[str, int, str]]) -> str:
    spans = [span for piece in pieces if piece[0] in text for span in _spans(text, *piece)]
    kept: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not kept:
            kept += [text[position:start], HIDDEN]
        position = max(position, end)
    return "".join(kept) + text[position:]


def _spans(text: str, piece: str, offset: int, secret: str) -> Iterator[tuple[int, int]]:
    """Where the text holds the secret, or what a cut has left of it."""
    at = text.find(piece)
    while at >= 0:
        start = at - _shared_length(text[max(0, at - offset) : at][::-1], secret[:offset][::-1])
        end = at + _shared_length(text[at : at + len(secret) - offset], secret[offset:])
        found = text[start:end]
        if found == secret:
            # A password such as `postgres` is also part of names and paths, which stay.
            is_a_word = re.fullmatch(r"[A-Za-z][a-z]{0,14}|[\d.]+", secret)
            is_hidden = not is_a_word or bool(
                re.compile(_standing_alone(secret)).match(text, start)
            )
        else:
            is_cut_after = text.startswith(("...", "\n["), end) or (
                end == len(text) and not re.fullmatch(r"[A-Za-z_. ]+|\w+://.*", found)
            )
            is_cut_before = text.endswith(("...", "]\n"), 0, start)
            is_hidden = (
                (len(found) >= 12 and _looks_random(found))
                or (is_cut_after and secret.startswith(found))
                or (is_cut_before and secret.endswith(found))
            )
        if is_hidden:
            yield start, end
        at = text.find(piece, end if is_hidden else at + 1)


def _shared_length(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 (these are not paths)


def _standing_alone(text: str) -> str:
    return rf"(?:(?<![\w/.-])|(?<=\\[nrt])){re.escape(text)}(?![\w/-]|\.\w)"
