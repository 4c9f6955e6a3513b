"""Take home directories and host names out of text that will be published."""

import hashlib
import os
import platform
import re
from collections.abc import Iterable, Set

HOST = "<host>"

# Error messages link to these, and they say nothing of whoever publishes.
_PUBLIC = re.compile(
    r"(?:[\w-]+\.)*(?:github\.com|githubusercontent\.com|pytorch\.org|huggingface\.co|hf\.co"
    r"|pypi\.org|pythonhosted\.org|python\.org|pypa\.io|anaconda\.org|conda-forge\.org|numpy\.org"
    r"|nvidia\.com|google\.com|nist\.gov|readthedocs\.io|arxiv\.org|pytest\.org|example\.(?:org|com))"
    r"|localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]|<host>",
    re.I,
)
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
# A rule is tried only where one of its clues is found, which is far quicker.
_RULES = [
    (clues, re.compile(pattern), replacement)
    for clues, pattern, replacement in (
        (
            ("/home", "/Users/", "/users/", "/root"),
            r"(?:(?<=-[IL])|(?<![\w.~>-])(?<!:/))(?:(?:/[\w.-]+){0,3}?/(?:home\d*|[Uu]sers)/[\w.@+-]+"
            r"|/root(?![\w.-]))",
            "~",
        ),
        (("Users\\",), r"[A-Za-z]:\\+Users\\+(?:[\w .@+-]+(?=\\)|[\w.@+-]+)", "~"),
        # How NCCL, torchrun and urllib3 name a machine.
        (("NCCL",), r"(?m)(?<!\S)[\w.-]+(?=:\d+:\d+ \[\d+\] )", HOST),
        (("host  ",), r"(?m)^( *host +: )(?!localhost$)[\w.-]+$", rf"\1{HOST}"),
        (
            ("host='",),
            r"(host=')(?!localhost'|127\.|huggingface\.co'|pypi\.org')[\w.-]+",
            rf"\1{HOST}",
        ),
        (("git@",), r"(git@)(?!github\.com)[\w.-]+(?=:)", rf"\1{HOST}"),
        (
            (".internal", ".local", ".corp", ".lan"),
            r"(?<![\w./-])(?=[\w.-]*[\d-])(?:[\w-]+\.)+(?:internal|local|localdomain|corp|lan)"
            r"(?![\w(-]|\.\w)",
            HOST,
        ),
        # Private addresses only, and not after a package's name: 10.3.2.106 is a cuRAND too.
        (
            ("10.", "172.", "192.168."),
            rf"(?<![\w.=-])(?<!cu\d\d )(?:10\.{_OCTET}|172\.(?:1[6-9]|2\d|3[01])|192\.168)"
            rf"\.{_OCTET}\.{_OCTET}(?![\w-]|\.\w)",
            HOST,
        ),
        (("ADDR=", "addr="), r"((?:ADDR|addr)=)(?!localhost|127\.)[\w.-]+", rf"\1{HOST}"),
    )
]
_HOST_VARIABLE = re.compile(r"(?:ADDR|ADDRESS|HOST|HOSTNAME|PROXY|ENDPOINT|SERVER)S?\Z", re.I)
# A machine may be called by a word that results depend on.
_NOT_HOSTS = {"localhost", "host", "cpu", "gpu", "cuda", "python"}
_URL_HOST = re.compile(r"(://(?:[^/\s@]+@)?)([\w.-]*\w|\[[\da-f:]+\])")


class Scrubber:
    """Cleans a given set of texts. Cleaning a text twice changes nothing more."""

    def __init__(self, texts: Iterable[str], host_ids: Set[str], not_hosts: Set[str]) -> None:
        words: set[str] = set()
        for text in texts:
            words.update(text.split())
        vocabulary = "\n".join(words)
        rules = list(_RULES)
        if len(home := os.path.expanduser("~")) > 1:
            pattern = re.compile(rf"(?<![\w.~>-]){re.escape(home)}(?![\w.-])")
            rules.insert(0, ((home,), pattern, "~"))
        names = _hosts_named_in(vocabulary, host_ids) - not_hosts - _NOT_HOSTS
        rules += [((name,), _as_a_host(name), HOST) for name in sorted(names, key=len)[::-1]]
        self._rules = [
            (clues, pattern, replacement)
            for every_clue, pattern, replacement in rules
            if (clues := [clue for clue in every_clue if clue.split()[0] in vocabulary])
        ]

    def scrub(self, text: str) -> str:
        """The text with home directories as `~` and host names as `<host>`."""
        if "://" in text:
            text = _URL_HOST.sub(_unless_public, text)
        for clues, pattern, replacement in self._rules:
            for clue in clues:
                if clue in text:
                    text = pattern.sub(replacement, text)
                    break
        return text


def without_a_host(variable: str, value: str) -> str:
    """A variable's value, or `<host>` if its name says that it holds a private host."""
    return HOST if _HOST_VARIABLE.search(variable) and not _PUBLIC.fullmatch(value) else value


def _hosts_named_in(vocabulary: str, host_ids: Set[str]) -> set[str]:
    """A run holds only a hash of each host's name, so a word that has that hash is the name."""
    words = {word.strip(".") for word in re.findall(r"[\w.-]+", vocabulary, re.ASCII)}
    words.update(re.findall(r"[A-Za-z0-9-]+", vocabulary))
    found = {word for word in words if hashlib.sha256(word.encode()).hexdigest()[:12] in host_ids}
    found.add(platform.node())
    return {name for full in found for name in (full, full.partition(".")[0]) if name}


def _as_a_host(name: str) -> re.Pattern[str]:
    """A name such as `gpu` is a word too, and so must stand alone. Its domain goes with it."""
    edge = r"[\w./-]" if name.isalpha() else "[A-Za-z0-9]"
    return re.compile(rf"(?<!{edge}){re.escape(name)}(?:\.[A-Za-z][\w-]*)*(?:(?!{edge})|(?=\.\B))")


def _unless_public(found: re.Match[str]) -> str:
    return found[0] if _PUBLIC.fullmatch(found[2]) else found[1] + HOST
