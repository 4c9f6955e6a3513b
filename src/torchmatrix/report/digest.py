"""Runs with what is worked out from them, shared by the page and the exports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from functools import cached_property

from torchmatrix import errors
from torchmatrix.evidence.gpu_results import GpuResult
from torchmatrix.evidence.stack_health import Health, broken_for, health_of, newest_healthy
from torchmatrix.report.case_details import CaseDetails, details_of
from torchmatrix.report.project_answer import Answer, answer_of
from torchmatrix.report.table import Table, arrange
from torchmatrix.results.model import Run
from torchmatrix.results.outcome import Concern, concerns
from torchmatrix.results.timeline import Entry

_STATUSES = {
    errors.NOTHING_TO_ACT_ON: "nothing to act on",
    errors.FINDING: "findings",
    errors.COULD_NOT_TELL: "could not tell",
}
_SHORTEST_LIFE, _LONGEST_LIFE = timedelta(days=3), timedelta(days=30)


@dataclass(frozen=True)
class Digest:
    """Everything that the page and the exports show, each part computed once."""

    runs: Sequence[Run]
    # The newest first.
    history: Sequence[Entry] = ()
    # From beside the run. They have no part in any stack's health.
    on_gpus: Sequence[GpuResult] = ()

    @cached_property
    def table(self) -> Table:
        """The runs as stacks against cases."""
        return arrange(self.runs)

    @cached_property
    def case_details(self) -> CaseDetails:
        """What the bundled catalogue adds to the table's rows."""
        return details_of(self.table)

    @cached_property
    def health(self) -> list[Health]:
        """For each column of the table."""
        found = [each for run in map(health_of, self.runs, self.concerns) for each in run]
        return [
            replace(each, broken_for=broken_for(column.stack, each, self.case_details.cases))
            for column, each in zip(self.table.columns, found, strict=True)
        ]

    @cached_property
    def answer(self) -> Answer | None:
        """What the run shows of its project, if it has one with tests."""
        return answer_of(self.runs)

    @cached_property
    def to_pin(self) -> int | None:
        """The position of the newest healthy column."""
        return newest_healthy([column.stack for column in self.table.columns], self.health)

    @cached_property
    def concerns(self) -> list[list[Concern]]:
        """What there is to act on, for each run."""
        return list(map(concerns, self.runs))

    @property
    def all_concerns(self) -> list[Concern]:
        return [concern for each in self.concerns for concern in each]

    @property
    def exit_code(self) -> int:
        return max((concern.exit_code for concern in self.all_concerns), default=0)

    @property
    def status(self) -> str:
        """The exit code in words."""
        return _STATUSES[self.exit_code]

    @property
    def started(self) -> str:
        """When the earliest run started."""
        return min(run.started for run in self.runs)

    @property
    def stale_after(self) -> str:
        """When the results count as stale: after three usual gaps between publications."""
        gaps = [_time(e.after.started) - _time(e.before.started) for e in self.history[:10]]
        # The map is added to in bursts, and has no usual gap.
        is_regular = gaps[2:] and not self.case_details.is_the_map
        life = 3 * sorted(gaps)[len(gaps) // 2] if is_regular else _LONGEST_LIFE
        end = _time(self.started) + min(max(life, _SHORTEST_LIFE), _LONGEST_LIFE)
        return f"{end:%Y-%m-%dT%H:%M:%SZ}"


def _time(timestamp: str) -> datetime:
    try:
        return datetime.strptime(timestamp, "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=timezone.utc)
    except ValueError:
        return datetime.fromtimestamp(0, timezone.utc)
