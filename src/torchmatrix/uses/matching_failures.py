"""Which known failure a finding is, and what its record says to do."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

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
    spellings: Sequence[str], errors: Sequence[str], through: Sequence[str], knowledge: Knowledge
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
    named = [it for it in matching if names(it, spellings)]
    # Any package may lack any other, so that error alone identifies nothing.
    is_telling = not re.search(r"No module named '\w+'", errors[0])
    afar = [it for it in matching if is_telling or spellings[0].partition(".")[0] in it.blocks]
    return next(iter(named + afar if through else named), None)


def names(failure: KnownFailure, spellings: Sequence[str]) -> bool:
    """Whether one of the record's triggers is a use that is spelled in these ways."""
    return any(steps_beyond(it, name) is not None for name in failure.triggers for it in spellings)


def _packages_at_fault(failure: KnownFailure) -> set[str]:
    """Of a record about one package's use of another. Other code can meet the same error."""
    is_about_a_trigger = any(
        failure.matches(error) for name in failure.triggers for error in errors_of_missing(name)
    )
    is_about_packages = failure.kind == "install" or not is_about_a_trigger
    if not is_about_packages or failure.kind not in ("install", "name-gone"):
        return set()
    return {it.partition(".")[0] for it in (*failure.triggers, *failure.blocks)}


def errors_of_missing(name: str) -> list[str]:
    """The ways in which Python says that a name is missing."""
    parent, _, last = name.rpartition(".")
    return [
        f"cannot import name '{last}' from '{parent}'",
        f"module '{parent}' has no attribute '{last}'",
        f"'{parent.rpartition('.')[2]}' object has no attribute '{last}'",
        f"No module named '{name}'",
    ]


def steps_beyond(used: str, name: str) -> int | None:
    """How many steps a used name goes on after a trigger, or None if it is not within it.

    The path may be longer or shorter, as in torch.nn.parallel.distributed.DistributedDataParallel.
    """
    if name.rpartition(".")[2].strip("*") not in used:
        return None
    steps, wanted = used.split("."), name.split(".")
    if steps[0] != wanted[0]:
        return None
    classes = [index for index, step in enumerate(wanted) if index and not step[0].islower()]
    is_class = bool(classes) and wanted[classes[0]][0] != "_"
    tail = wanted[classes[0] :] if is_class else wanted
    for start in range(1, len(steps)) if is_class else [0]:
        end = start + len(tail)
        if end <= len(steps) and all(map(fnmatchcase, steps[start:end], tail)):
            return len(steps) - end
    if len(wanted) == 2:
        return 0 if steps[1:] in (["serialization", wanted[1]], ["functional", wanted[1]]) else None
    return 0 if not is_class and steps[:2] == wanted[:2] and steps[-1] == wanted[-1] else None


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
