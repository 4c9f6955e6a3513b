"""Take white space out of a log and of the records' patterns, so that wrapped lines still match."""

import re
from functools import cache

# Markdown eats backticks and adds backslashes, which Windows also has in place of slashes.
_LEFT_OUT = re.compile(r"[\s`│/\\]+")
_TOKEN = re.compile(r"\[\^\\n\][*+]|\.[*+]|\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|.", re.S)
_BOLD_DUNDER = re.compile(r"(?<!\w)(?:\*\*)?init(?:\*\*)?(?=\(\))")
_IN_SQUEEZED = {
    **dict.fromkeys((" ", "`", r"\s", r"\n"), "(?:)"),
    **dict.fromkeys((".*", ".+", r"[^\n]*", r"[^\n]+"), ".{0,4000}"),
    # The results page tries these patterns too, on text that keeps its slashes.
    "/": r"(?:[/\\]?)",
}


def squeezed(text: str) -> str:
    """Remove white space, backticks and slashes from a log's text."""
    return _LEFT_OUT.sub("", _BOLD_DUNDER.sub("__init__", text) if "init" in text else text)


@cache
def for_squeezed(pattern: str) -> re.Pattern[str]:
    """Compile a record's pattern so that it matches squeezed text."""
    return re.compile(_TOKEN.sub(lambda each: _IN_SQUEEZED.get(each[0], each[0]), pattern))
