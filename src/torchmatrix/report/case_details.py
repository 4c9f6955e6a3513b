"""What the bundled catalogue adds to a run's rows: version ranges, source and boundaries."""

from dataclasses import dataclass

from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.report.table import Table
from torchmatrix.results.boundaries import Boundary
from torchmatrix.results.model import Row
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case

# A run with no more stacks than this is not the map, which then need not be read.
_FEW = 20


@dataclass(frozen=True)
class CaseDetails:
    cases: dict[str, Case]
    boundaries: list[Boundary]
    # Whether the run is the map or a new measurement of it, going by the names of its stacks.
    is_the_map: bool = False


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
    boundaries = [each for each in knowledge.boundaries if each.case in cases]
    names = {column.stack.name for column in table.columns}
    mapped = {each.stack for each in knowledge.stacks} if cases and len(names) > _FEW else set()
    return CaseDetails(cases, boundaries, is_the_map=2 * len(names & mapped) > len(mapped) > 0)
