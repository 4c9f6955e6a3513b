"""Where and when each verdict of a run was measured. A merged run has several hosts and dates."""

from datetime import datetime, timedelta
from typing import NamedTuple

from torchmatrix.results.model import Cell, Host, Run, StackResult

# Well under a day, or last night's run would count whenever tonight's starts a little earlier.
_NIGHT = timedelta(hours=12)


def is_same_night(earlier: str, later: str) -> bool:
    """Whether two times are at most 12 hours apart."""
    try:
        return datetime.fromisoformat(later[:19]) - datetime.fromisoformat(earlier[:19]) <= _NIGHT
    except (ValueError, TypeError):
        return False


class Origin(NamedTuple):
    host: Host
    date: str


class Origins:
    def __init__(self, run: Run) -> None:
        self._own = Origin(run.host, run.started)
        self._parts = {part.id: Origin(part.host, part.started) for part in run.parts}

    @property
    def hosts(self) -> list[Host]:
        """Each different host that measured some of the run."""
        origins = self._parts.values() or [self._own]
        return list({origin.host.identity: origin.host for origin in origins}.values())

    def of(self, stack: StackResult, cell: Cell) -> Origin:
        """The host and date of one of the stack's cells, or of one of a cell's `others`."""
        origin = self._parts.get(cell.part or stack.part, self._own)
        return Origin(origin.host, cell.measured) if cell.measured else origin


def latest_start(run: Run) -> str:
    """When the run's latest part started, which is what orders publications."""
    return max((part.started for part in run.parts), default=run.started)
