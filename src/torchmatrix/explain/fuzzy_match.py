"""A message as a person gives it: in another case, with other quotes or none, or shortened."""

import re
from functools import cache

_GAP = re.compile(r"""[\s`'"«»„「」]+""")
_EMPHASIS = re.compile(r"\\(?=[_*\[\]])|\*\*")
_TOKEN = re.compile(r"\[\^\\n\][*+]|\.[*+]|\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|.", re.S)
# Where a quote stood, a name must still start or end: bool is not bool8, nor torch my.torch.
_QUOTE = r"(?:(?:(?<![\w.])|(?!\.?\w)) ?)"
_LOOSELY = {
    **dict.fromkeys((" ", "`", r"\s", r"\n"), "(?: ?)"),
    **dict.fromkeys(("'", '"'), _QUOTE),
    **dict.fromkeys((".*", ".+", r"[^\n]*", r"[^\n]+"), ".{0,400}"),
    "/": r"[/\\]",
}
# Python's stock phrases in a pattern, and what people leave of them.
_SHORTENINGS = {
    r"(?<=cannot import name )('[^']+') from ('[^'|]+'?)": r"\1(?: (?:from|in) \2|(?! from| in ))",
    r"cannot import name ": "(?:can ?not|can't|could not|unable to|failed to) import (?:name )?",
    r"No module named ": "(?:no module(?: named?| called)?|can ?not find module):? ",
    r"(?<!\w )module (?='[^']+' has no)": "",
    r" (?:object )?has no attribute ": " (?:object |module )?(?:has|have) no (?:attribute )?",
    r"(?<=\w)\\\(\\\)(?= got an)": r"(?:\\(\\))?",
    r"got an unexpected keyword argument ": "(?:got )?(?:an )?unexpected (?:keyword )?argument:? ",
    r"\b(?:Type|Name|Overflow)Error: (?=[^_)])": "",
}
_NOT_IMPORTED = re.compile(r"import (?:name )?(\w+)")


def loosened(text: str) -> str:
    """The text in lower case, without quotation marks or Markdown's emphasis."""
    return _GAP.sub(" ", _EMPHASIS.sub("", text)).strip().lower()


@cache
def for_loosened(pattern: str) -> re.Pattern[str]:
    """Compile a record's pattern to match loosened text, also with Python's phrases shortened."""
    for phrase, shortened in _SHORTENINGS.items():
        pattern = re.sub(phrase, shortened, pattern)
    pattern = pattern.replace("can't", "can t")
    return re.compile(_TOKEN.sub(lambda each: _loosely(each[0]), pattern))


def is_imported_from_elsewhere(message: str, text: str, signature: str) -> bool:
    """Whether the text's `from ... import` line names another package than the signature does."""
    name = _NOT_IMPORTED.search(message)
    packages = re.findall(rf"from (\w+)[\w.]* import [\w, (]*\b{name[1]}\b", text) if name else []
    return bool(packages) and not any(f"'{package}" in signature for package in packages)


def _loosely(token: str) -> str:
    return _LOOSELY.get(token, token if "\\" in token else token.lower())
