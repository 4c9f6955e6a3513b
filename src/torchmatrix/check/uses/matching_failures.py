"""Which known failure a finding is, and what its record says to do."""

import re
from collections.abc import Mapping, Sequence

from torchmatrix.check.uses.removals import REMOVALS
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix_probe.records.cases import KnownFailure


def behind_gate(version: str, names: Sequence[str], knowledge: Knowledge) -> KnownFailure | None:
    """The known failure of a faulty test that reads `version` and guards the uses of `names`."""
    about = [it for it in knowledge.failures.values() if version in it.triggers]
    for name in names:
        for failure in about:
            if name != version and name in failure.triggers:
                return failure
    return next((it for it in about if list(it.triggers) == [version]), None)


def with_error(
    name: str, errors: Sequence[str], through: Sequence[str], knowledge: Knowledge
) -> KnownFailure | None:
    """One that has this error and names this use. The error of an import may come from afar.

    `through`: for an import that raises, the top-level modules whose code the error passed.
    """
    matching = [
        failure
        for failure in knowledge.failures.values()
        if any(map(failure.matches, errors))
        if not (about := _packages_at_fault(failure)) or about.intersection(through)
    ]
    named = [it for it in matching if any(is_spelling_of(name, each) for each in it.triggers)]
    # Any package may lack any other, so that error alone identifies nothing.
    is_telling = not re.search(r"No module named '\w+'", errors[0])
    afar = [it for it in matching if is_telling or name.partition(".")[0] in it.blocks]
    return next(iter(named + afar if through else named), None)


def _packages_at_fault(failure: KnownFailure) -> set[str]:
    """Of a record about one package's use of another. Other code can meet the same error."""
    theirs = [it for it in failure.triggers if it not in REMOVALS]
    if failure.kind != "install" and len(theirs) == len(failure.triggers):
        return set()
    return {it.partition(".")[0] for it in (*theirs, *failure.blocks)}


def is_spelling_of(used: str, name: str) -> bool:
    """Also by a longer or shorter path: torch.nn.parallel.distributed.DistributedDataParallel."""
    if f"{used}.".startswith(f"{name}."):
        return True
    steps, wanted = used.split("."), name.split(".")
    classes = [index for index, step in enumerate(wanted) if step[0].isupper() and index]
    if steps[0] != wanted[0]:
        return False
    if len(wanted) == 2 and steps[1:] in (["serialization", wanted[1]], ["functional", wanted[1]]):
        return True
    if classes:
        tail = ".".join(wanted[classes[0] :])
        return f".{tail}." in f"{used}."
    return len(wanted) > 2 and steps[:2] == wanted[:2] and steps[-1] == wanted[-1]


def stubs_on(
    versions: Mapping[str, str], knowledge: Knowledge
) -> dict[str, tuple[KnownFailure, str]]:
    """Names that only raise on these versions, each with its record and the evidence.

    A compiled function has no source to show it.
    """
    return {
        name: (failure, judgement.evidence)
        for failure in knowledge.failures.values()
        if re.search("is now removed", failure.signature)
        for case in knowledge.cases_of(failure.id)
        if case.fails_on and (judgement := knowledge.judge_case(case, versions)).state == "fails"
        for name in failure.triggers
    }


def remedy(failure: KnownFailure, knowledge: Knowledge) -> str:
    """The record's first workaround, or else its first advice."""
    workarounds = [it.text for it in knowledge.workarounds(failure.id)]
    return next(iter([*workarounds, *failure.advice]), "")
