"""A run as others may see it."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from torchmatrix.install.locks.model import CondaPackage, Lock
from torchmatrix.report.privacy import Scrubber, without_a_host
from torchmatrix.results.model import (
    Cell,
    DeclaredRange,
    Host,
    KnownFailure,
    Part,
    Problem,
    ProjectFacts,
    Run,
    StackResult,
)
from torchmatrix_probe.redaction import Redactor, as_of_a_stack, shown_value, without_secrets

_Change = Callable[[str], str]

# Ids that other fields refer to, fixed words and versions.
_KEPT: dict[type, tuple[str, ...]] = {
    Run: ("id",),
    Part: ("id",),
    Problem: ("verdict",),
    StackResult: ("packages", "python", "part", "fingerprint"),
    ProjectFacts: ("releases",),
    DeclaredRange: ("package", "specifier"),
    Lock: ("packages", "python"),
}


def secret_free(run: Run) -> Run:
    """The run as it may be stored or printed. It is the same object if it held no secret."""
    return _secret_free(run, _texts_of(run))


def _secret_free(run: Run, texts: list[str]) -> Run:
    # A run from the first release may hold the secrets of a stack's `env`.
    recorded = {pair for stack in run.stacks for pair in stack.variables.items()}
    redactor = Redactor(as_of_a_stack(recorded), "\n".join(texts))
    names = {*(stack.name for stack in run.stacks), *(failure.id for failure in run.failures)}
    cleaned = {text: text if text in names else redactor.text(text) for text in texts}
    values = {pair: shown_value(*pair) for pair in recorded}
    if list(cleaned.values()) == texts and all(pair[1] == values[pair] for pair in recorded):
        return run
    return _changed(_with_variables(run, lambda name, value: values[name, value]), cleaned)


def public(run: Run) -> Run:
    """A copy of the run without secrets, home directories or host names."""
    texts = _texts_of(run)
    if (cleaned := _secret_free(run, texts)) is not run:
        run, texts = cleaned, _texts_of(cleaned)
    run = _with_variables(run, without_a_host)
    host_ids = {run.host.id, *(part.host.id for part in run.parts)}
    packages = {name for stack in run.stacks for name in (*stack.packages, *stack.pins)}
    scrubber = Scrubber(texts, host_ids, packages)
    return _changed(run, {text: scrubber.scrub(text) for text in texts})


def public_verdicts(run: Run) -> Run:
    """As `public`, but only with what a comparison reads, which is far quicker."""

    def bare(stack: StackResult) -> StackResult:
        cells = [replace(cell, detail="", repeat="", others=()) for cell in stack.cases]
        return replace(stack, cases=cells)

    return public(replace(run, stacks=list(map(bare, run.stacks))))


def _texts_of(run: Run) -> list[str]:
    texts: dict[str, str] = {}
    _copy(run, lambda text: texts.setdefault(text, text))
    return list(texts)


def _changed(run: Run, texts: dict[str, str]) -> Run:
    ids = {cell.id for stack in run.stacks for cell in stack.cases}
    _keep_apart(ids | {stack.name for stack in run.stacks}, texts)
    changed: Run = _copy(run, lambda text: texts.get(text, text))
    return changed


def _with_variables(run: Run, change: Callable[[str, str], str]) -> Run:
    stacks = [
        replace(stack, variables={name: change(name, v) for name, v in stack.variables.items()})
        for stack in run.stacks
    ]
    return replace(run, stacks=stacks)


def _keep_apart(names: set[str], scrubbed: dict[str, str]) -> None:
    """Two names must not become one, or a pass would hide a failure."""
    taken = {name for name in names if scrubbed[name] == name}
    for name in sorted(names - taken):
        first, number = scrubbed[name], 1
        while scrubbed[name] in taken:
            number += 1
            scrubbed[name] = f"{first} ({number})"
        taken.add(scrubbed[name])


def _copy(value: Any, change: _Change) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Cell):
        return _cell(value, change)
    if isinstance(value, Struct):
        return _struct(value, change)
    if isinstance(value, list | tuple):
        return type(value)([_copy(each, change) for each in value])
    if isinstance(value, dict):
        return {key: _copy(each, change) for key, each in value.items()}
    return value


def _struct(value: Struct, change: _Change) -> Struct:
    if isinstance(value, Host | CondaPackage):
        return value
    if isinstance(value, KnownFailure):  # It was written to be read, and its links with it.
        links = [without_secrets(s) if "@" in s or "=" in s else s for s in value.sources]
        return replace(value, sources=links)
    kept = _KEPT.get(type(value), ())
    fields = msgspec.structs.asdict(value).items()
    changed = {field: _copy(held, change) for field, held in fields if field not in kept}
    if isinstance(value, Lock):
        packages = (replace(p, url=change(p.url)) if p.url else p for p in value.packages)
        changed["packages"] = tuple(packages)
    return replace(value, **changed)


def _cell(cell: Cell, change: _Change) -> Cell:
    """Spelled out, since a run may have 100,000."""
    return replace(
        cell,
        id=change(cell.id),
        message=cell.message and change(cell.message),
        detail=cell.detail and change(cell.detail),
        repeat=cell.repeat and change(cell.repeat),
        blocked_by=cell.blocked_by and change(cell.blocked_by),
        accepted=cell.accepted and change(cell.accepted),
        others=cell.others and _copy(cell.others, change),
    )
