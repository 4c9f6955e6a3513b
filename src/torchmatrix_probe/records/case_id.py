"""The one reader of ids such as `torch-load[zip]@old` and `tests/test_a.py::test_b[1]`."""

from __future__ import annotations

import re
from typing import NamedTuple

# pytest's parameters may hold any text, and a path may hold brackets or an at sign.
_PARTS = re.compile(
    r"(?P<failure>(?:.*?\.py::)?.*?)"
    r"(?P<brackets>\[.*\])?"
    r"(?:@(?P<writer>[^@\[\]/:]+)(?<!\.py))?",
    re.DOTALL,
)


class CaseId(NamedTuple):
    """An id in its three parts. `str()` joins them again."""

    # A known failure's id, a case's own `id=`, or the node id of a plain pytest test.
    failure: str
    # The variant, pytest's parameters or both, as written: `[zip]`, `[1-2]`, `[zip][1-2]`.
    brackets: str = ""
    # The stack that wrote the file which the case reads.
    writer: str = ""

    @classmethod
    def parse(cls, text: str) -> CaseId:
        """Split any text into the parts of an id; those that it lacks are empty."""
        parts = _PARTS.fullmatch(text)
        assert parts, "the pattern matches every text"
        return cls(**parts.groupdict(""))

    def __str__(self) -> str:
        return f"{self.case}@{self.writer}" if self.writer else self.case

    @property
    def case(self) -> str:
        """The id without its writer."""
        return self.failure + self.brackets

    @property
    def is_pytest_node(self) -> bool:
        """Whether it names a test that has no record, as `FILE::TEST`."""
        return "::" in self.failure

    @property
    def may_be_declared_as(self) -> list[str]:
        """The ids that its function may have in the source, before pytest adds parameters."""
        variant = self.brackets[: self.brackets.find("]") + 1]
        return list(dict.fromkeys([self.case, self.failure + variant, self.failure]))
