"""Choose cases by id, with pytest's -k expressions."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torchmatrix.errors import InputError
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case

Test = Callable[[str], bool]
_MOST_TOKENS = 200


@dataclass(frozen=True)
class Selection:
    matches: Test
    ids: Sequence[str] = ()
    is_everything: bool = False

    def __contains__(self, case_id: str) -> bool:
        """`--case` takes a reader's id with its writer, or alone for every writer."""
        named = case_id in self.ids or CaseId.parse(case_id).case in self.ids
        return self.matches(case_id.lower()) and (named or not self.ids)

    def may_hold(self, case: Case) -> bool:
        """Whether the case may be selected once its parameters and writers are known."""
        return case.id in self or any(
            each != case.id and case.id in CaseId.parse(each).may_be_declared_as
            for each in self.ids
        )


def parse_selection(expression: str, ids: Sequence[str] = ()) -> Selection:
    """Turn -k and --case into a test of a case's id."""
    if not expression.strip():
        return Selection(lambda _: True, ids, is_everything=not ids)
    return Selection(_Parser(expression).parse(), ids)


class _Parser:
    def __init__(self, expression: str) -> None:
        self._expression = expression
        self._tokens = list(re.finditer(r"[()]|[^\s()]+", expression))
        if len(self._tokens) > _MOST_TOKENS:
            raise InputError(f"-k: past the limit of {_MOST_TOKENS} words")

    def parse(self) -> Test:
        test = self._any_of()
        if self._tokens:
            raise self._error("'and' or 'or'")
        return test

    def _any_of(self) -> Test:
        tests = [self._all_of()]
        while self._accept("or"):
            tests.append(self._all_of())
        return lambda text: any(test(text) for test in tests)

    def _all_of(self) -> Test:
        tests = [self._term()]
        while self._accept("and"):
            tests.append(self._term())
        return lambda text: all(test(text) for test in tests)

    def _term(self) -> Test:
        if self._accept("not"):
            negated = self._term()
            return lambda text: not negated(text)
        if self._accept("("):
            inner = self._any_of()
            if not self._accept(")"):
                raise self._error("')'")
            return inner
        if not self._tokens or self._tokens[0][0] in ("and", "or", ")"):
            raise self._error("part of a case's id")
        word = self._tokens.pop(0)[0].lower()
        return lambda text: word in text

    def _accept(self, word: str) -> bool:
        return bool(self._tokens and self._tokens[0][0] == word and self._tokens.pop(0))

    def _error(self, wanted: str) -> InputError:
        column = self._tokens[0].start() if self._tokens else len(self._expression)
        return InputError(f"-k: expected {wanted} here\n  {self._expression}\n  {' ' * column}^")
