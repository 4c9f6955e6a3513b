"""Which of the catalogue's cases are about the packages that a project has."""

from collections.abc import Collection, Iterable, Set
from dataclasses import replace

from torchmatrix.evidence.judging import pins_that_matter
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.families import BRINGS
from torchmatrix_probe.records.cases import Case

JUDGE_THE_PAIR = (
    "health-import-torch",
    *("health-import-torchvision", "health-torchvision-ops"),
    *("health-import-transformers", "health-bert-training-step"),
    *("health-bert-save-load", "health-gpt2-generate"),
    *("detectron2-compiled-ops", "detectron2-training-step"),
)


def packages_had(named: Set[str], knowledge: Knowledge) -> set[str]:
    """The packages that a project is taken to have, including those that the named ones bring."""
    had = {*named, *(each for name in named for each in BRINGS.get(name, ()))}
    chosen = {*BRINGS, *(each for brought in BRINGS.values() for each in brought)}
    return had | (knowledge.packages - chosen)


def cases_for(present: Collection[str], knowledge: Knowledge) -> list[Case]:
    """The cases whose failure lies in packages that the project has."""
    had = {*present, "python", "cuda"}
    return [
        case
        for case in knowledge.cases
        if case.fails_on
        and any(pins_that_matter(replace(case, fails_on=[each])) for each in case.fails_on)
        and all(name.rpartition(":")[2] in had for name in pins_that_matter(case))
        # A variant is often the way in which one more package meets the failure.
        and (case.id == getattr(case.failure, "id", "") or BRINGS.keys() & case.needs <= had)
    ]


def health_checks_for(needed: Set[str], cases: Iterable[Case]) -> list[Case]:
    """The few cases that say whether torch and these packages work together."""
    return [c for c in cases if c.id in JUDGE_THE_PAIR and set(c.needs) <= {"torch", *needed}]
