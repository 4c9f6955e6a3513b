"""A `pip install` line that is safe to paste into a shell."""

import re

_BARE = re.compile(r"[\w.=+:/-]+")
# Double quotes hold these in sh, cmd and PowerShell alike.
QUOTABLE = re.compile(r"(?:[\w.=+<>~,*\[\]-]|!=)+")


def pip_install(*words: str, uses_uv: bool = False) -> str:
    """A `pip install` of these options and requirements, or uv's."""
    for word in words:
        if not (_BARE.fullmatch(word) or QUOTABLE.fullmatch(word)):
            raise ValueError(f"{word!r} is neither an option nor a requirement")
    quoted = (word if _BARE.fullmatch(word) else f'"{word}"' for word in words)
    return " ".join(["uv pip install" if uses_uv else "pip install", *quoted])
