"""The catalogue's cases that a project's code can meet, for a run of its matrix."""

import threading
from collections.abc import Mapping
from dataclasses import replace

from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.project.code.distributions import likely_distributions
from torchmatrix.project.code.model import Scan
from torchmatrix.results.model import Met
from torchmatrix.uses.fitting import CodeSearch
from torchmatrix.uses.indexed import Releases
from torchmatrix.uses.lookups import lookups_in
from torchmatrix.uses.outcomes import outcomes_on
from torchmatrix.uses.relevance import cases_for, health_checks_for, packages_had
from torchmatrix.uses.triggers import is_triggered
from torchmatrix_probe.records import when
from torchmatrix_probe.records.cases import KnownFailure

# By the id of a case.
CasesMet = dict[str, Met]

_MOST_PLACES = 5


class ProjectCode:
    """A project's code, to be matched with the catalogue. Any thread may ask."""

    def __init__(self, scan: Scan, knowledge: Knowledge) -> None:
        self._scan, self._knowledge, self._search = scan, knowledge, CodeSearch(scan)
        imported = scan.modules.keys() - scan.maybe_own
        self._used = {"torch", *(likely_distributions(module)[0] for module in imported)}
        self._lock = threading.Lock()

    def cases_met(self, versions: Mapping[str, str], *, has_gpu: bool) -> CasesMet:
        """What the code can meet on these versions, or with none, on any.

        That is the cases of its known failures with their workarounds, and the health checks of
        the packages that it imports.
        """
        knowledge = self._knowledge
        present = packages_had(self._used, knowledge) | self._used
        held = {*versions, *self._used} if versions else present
        cases = cases_for(present & held, knowledge)
        with self._lock:
            places = self._places({c.failure.id: c.failure for c in cases if c.failure}, versions)
        cases += [c for c in knowledge.cases if c.workaround and set(c.needs) <= present & held]
        met = {c.id: places[c.failure.id] for c in cases if c.failure and c.failure.id in places}
        health = health_checks_for(self._used, knowledge.cases)
        if has_gpu:  # The project's tests do not say whether they used one.
            plain = [case for case in knowledge.cases if case.gpus and not case.failure]
            health += [case for case in plain if set(case.needs) <= self._used]
        return met | {case.id: Met() for case in health}

    def _places(
        self, failures: Mapping[str, KnownFailure], versions: Mapping[str, str]
    ) -> dict[str, Met]:
        scan, releases = self._scan, Releases(versions)
        facts = releases.look_up(lookups_in(scan), scan.root, 0)
        side = outcomes_on(facts, None, scan, self._knowledge, releases.names)
        found = {}
        for name, failure in failures.items():
            if not versions:  # A test that holds for only some versions rules nothing out.
                failure = replace(failure, when=[t for t in failure.when if not when.parse(t).pin])
            if trigger := is_triggered(failure, scan, side, self._search, side.reached):
                sites = sorted(trigger.sites, key=lambda site: not site.certain)
                places = dict.fromkeys(str(site.location) for site in sites if site.location)
                found[name] = Met(list(places)[:_MOST_PLACES], sites[0].certain)
        return found
