"""JUnit XML that is red exactly when the run is. Only a pass is a bare test case."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from html import escape

from torchmatrix import errors
from torchmatrix.report.digest import Digest
from torchmatrix.report.facts import labelled
from torchmatrix.report.table import Column
from torchmatrix.results.outcome import Concern
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.redaction import printable

_ELEMENTS = {errors.FINDING: "failure", errors.COULD_NOT_TELL: "error"}
_NOT_IN_XML = re.compile("[\ufffe\uffff]")

# A name, the element inside it if any, that element's message and text, and seconds.
_Test = tuple[str, str, str, str, float]


def pieces(digest: Digest) -> Iterator[str]:
    """The content of junit.xml, one suite at a time."""
    yield '<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="torchmatrix">\n'
    for run, concerns in zip(digest.runs, digest.concerns, strict=True):
        by_stack: dict[str, list[Concern]] = {}
        for concern in concerns:
            by_stack.setdefault(concern.stack, []).append(concern)
        for column in (column for column in digest.table.columns if column.run is run):
            tests = list(_tests(column, by_stack.pop(column.stack.name, [])))
            name = labelled(column.stack.name, column.stack)
            yield _suite(name, run.started, tests)
        if rest := [concern for each in by_stack.values() for concern in each]:
            yield _suite("torchmatrix", run.started, list(map(_without_a_cell, rest)))
    yield "</testsuites>\n"


def _tests(column: Column, concerns: Sequence[Concern]) -> Iterator[_Test]:
    by_case = {concern.case: concern for concern in concerns}
    yield from (_without_a_cell(each) for each in concerns if each.case not in column.cells)
    for cell in column.stack.cases:
        if concern := by_case.get(cell.id):
            yield cell.id, _ELEMENTS[concern.exit_code], concern.text, cell.detail, cell.seconds
        elif cell.verdict == verdicts.PASS:
            yield cell.id, "", "", "", cell.seconds
        else:
            yield cell.id, "skipped", f"{cell.verdict}: {cell.message}", "", cell.seconds


def _without_a_cell(concern: Concern) -> _Test:
    name = concern.case or concern.stack or "the run"
    return name, _ELEMENTS[concern.exit_code], concern.text, "", 0.0


def _suite(name: str, started: str, tests: Sequence[_Test]) -> str:
    counts = Counter(test[1] for test in tests)
    lines = [
        f'<testsuite name="{_text(name)}" timestamp="{_text(started.removesuffix("Z"))}" '
        f'tests="{len(tests)}" failures="{counts["failure"]}" errors="{counts["error"]}" '
        f'skipped="{counts["skipped"]}" time="{sum(test[4] for test in tests):.3f}">'
    ]
    for case, element, message, detail, seconds in tests:
        start = f'<testcase classname="{_text(name)}" name="{_text(case)}" time="{seconds:.3f}"'
        inside = element and f'<{element} message="{_text(message)}">{_text(detail)}</{element}>'
        lines.append(f"{start}>{inside}</testcase>" if inside else f"{start}/>")
    return "\n".join([*lines, "</testsuite>\n"])


@lru_cache(maxsize=4096)
def _text(text: str) -> str:
    return escape(for_xml(text))


def for_xml(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return _NOT_IN_XML.sub("\ufffd", printable(text))
