"""The versions that a person says they have."""

import re
from collections.abc import Iterator

_SENTENCE_END = re.compile(r"[.;!?](?:\s|$)|\bbut\b|\bwhile\b", re.I)
_HAS = re.compile(
    r"\b(?:(?:i|we)(?:'m|'re| am| are)? (?:currently )?(?:use|using|run|running|have|on)"
    r"|my|our|(?:fails?|failing|crash(?:es)?|happens|occurs) (?:with|on|in|under))\b",
    re.I,
)
# Such a sentence is about a version that they want, had, or were told of.
_HEARSAY = re.compile(
    r"\b(?:work|fine|fix|solv|resolv|tr[yi]|should|could|would|if\b|not\b|install|upgrad|downgrad"
    r"|updat|requir|need|before|after|instead|to use|or (?:later|newer|older|above|below))|n't",
    re.I,
)
_VERSION = re.compile(
    r"(?<![\w./-])(?P<name>[A-Za-z][\w-]{1,40}?)(?: version)?(?: is |\s?(?:==?|:)\s?|[ -])v?"
    r"(?P<version>\d{1,4}(?:\.\d{1,4}){1,3})(?![\d*]|\.[\dx*]|\+(?!\w))"
)


def versions_in(text: str) -> Iterator[tuple[str, str]]:
    """Each name and version in a sentence such as "I use torch 1.9"."""
    for sentence in _SENTENCE_END.split(text.replace("`", "")) if _HAS.search(text) else ():
        if (has := _HAS.search(sentence)) and not _HEARSAY.search(sentence):
            for found in _VERSION.finditer(sentence, has.end()):
                yield found["name"], found["version"]
