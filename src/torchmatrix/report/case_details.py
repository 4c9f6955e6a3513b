"""What the bundled catalogue adds to a run's rows: version ranges, source and boundaries."""

from dataclasses import dataclass

from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.report.table import Table
from torchmatrix.results.boundaries import Boundary
from torchmatrix.results.model import Row
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case


@dataclass(frozen=True)
class CaseDetails:
    cases: dict[str, Case]
    boundaries: list[Boundary]


def case_id(row: Row) -> str:
    """The id of a row's case. A case that reads a file has one row for each writer."""
    return CaseId.parse(row.id).case if row.writer else row.id


def details_of(table: Table) -> CaseDetails:
    """The bundled cases among a table's rows. A user's case may share an id, so titles count."""
    if not any(group.failure for group in table.groups):
        return CaseDetails({}, [])
    knowledge = bundled_knowledge()
    shown = {(case_id(row), row.title) for row in table.rows}
    cases = {case.id: case for case in knowledge.cases if (case.id, case.title) in shown}
    return CaseDetails(cases, [each for each in knowledge.boundaries if each.case in cases])
