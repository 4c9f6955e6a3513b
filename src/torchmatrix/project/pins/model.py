"""What pin files say. Every `file` is relative to the project's folder, and safe to print."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wanted:
    name: str
    specifier: str = ""
    # When exact, and without a suffix such as +cu118, which `specifier` keeps.
    version: str | None = None
    # Without its credentials.
    url: str = ""
    extras: tuple[str, ...] = ()
    marker: str = ""
    file: str = ""
    line: int = 0

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def text(self) -> str:
        """The version, else the range, else where it comes from."""
        return self.version or self.specifier or self.url or "any"

    def requirement(self) -> str:
        return self.name + (self.specifier or (f" @ {self.url}" if self.url else ""))


@dataclass(frozen=True)
class Unread:
    file: str
    line: int
    text: str
    reason: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.reason}" + (f": {self.text}" if self.text else "")


@dataclass(frozen=True)
class PinFile:
    path: str
    format: str


@dataclass(frozen=True)
class Edit:
    """One whole line. With `line` 0 and no `old`, `new` is added to the end of the file."""

    file: str
    line: int
    old: str
    new: str
    # What else it takes, such as the command that makes the lock again.
    note: str = ""
