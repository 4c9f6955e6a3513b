"""What the bundled catalogue adds to a run's rows: ranges, source and witnessed boundaries."""

from dataclasses import dataclass
from functools import cache

from torchmatrix.catalogue import bundled
from torchmatrix.report.table import Table
from torchmatrix.results.boundaries import Boundary, read_boundaries
from torchmatrix.results.model import Row
from torchmatrix_probe.records import reading
from torchmatrix_probe.records.cases import Case


@dataclass(frozen=True)
class CaseDetails:
    cases: dict[str, Case]
    boundaries: list[Boundary]


def case_id(row: Row) -> str:
    return row.id.removesuffix(f"@{row.writer}") if row.writer else row.id


def details_of(table: Table) -> CaseDetails:
    """Someone's own case may share an id with one of ours, so the titles must agree as well."""
    if not any(group.failure for group in table.groups):
        return CaseDetails({}, [])
    known = _catalogue()
    cases = {
        case.id: case
        for row in table.rows
        if (case := known.cases.get(case_id(row))) and case.title == row.title
    }
    return CaseDetails(cases, [each for each in known.boundaries if each.case in cases])


@cache
def _catalogue() -> CaseDetails:
    root = bundled.CASES
    cases = (case for file in reading.case_files(root) for case in reading.records_in(file, root))
    return CaseDetails({case.id: case for case in cases}, read_boundaries(bundled.BOUNDARIES))
