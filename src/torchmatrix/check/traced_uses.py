"""Finish the static check with the library names that the project's lines really used."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import msgspec

from torchmatrix.check.model import Check, counted
from torchmatrix.check.observers import Observer
from torchmatrix.check.uses.comparison import Comparison
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.findings import Finding, Location
from torchmatrix.project.code.handlers import caught_by, suppressed_by
from torchmatrix.project.code.model import Guard, Kind, Lookup, Scan, Use
from torchmatrix_probe.records.case_id import CaseId

Line = tuple[str | None, int | None]

# What equal numbers can speak for. The other kinds lie in files, ranks, builds or random numbers.
_CLEARED_KINDS = ("changed-default", "silent-wrong", "removed-api", "jit-export-compile")
_CLEARED_IDS = ("default-changed", "keyword-gone", "argument-moved")
# These show only with values that a short run may lack, or in random numbers, which are replayed.
NEVER_CLEARED = (
    "clamp-gradient-at-bound",
    "dataloader-numpy-seed",
    "floor-divide-negatives",
    "sdpa-masked-row-nan",
    "to-tensor-16-bit-png",
)
_ACTS_ELSEWHERE = re.compile(r"save|export|dump|push_to|\.(cuda|amp|backends|distributed|init)\.")
_READS_A_FILE = re.compile(r".*\.(load\w*|from_pretrained|from_file|pipeline)")
_IS_COMPARED_ITSELF = re.compile(r".*\.(forward|generate|backward|step|zero_grad|clip_grad\w+)")


class _Ran(msgspec.Struct, tag="ran"):
    """The first time that a process reached a line."""

    file: str
    line: int
    time: float
    test: str
    # False when a part of it runs only under a condition.
    is_whole: bool
    # Whether it ran outside any model or loader, after a model had run.
    follows_a_model: bool


class _Used(msgspec.Struct, tag="used", frozen=True):
    file: str
    line: int
    route: tuple[str, ...]
    modules: int
    positional: int | None = None
    keywords: tuple[str, ...] = ()
    is_complete: bool = True


class _Worked(msgspec.Struct, tag="worked"):
    """An object that this line made was put to work."""

    file: str
    line: int


class _Stopped(msgspec.Struct, tag="stopped"):
    pass


_RECORD = msgspec.json.Decoder(_Ran | _Used | _Worked | _Stopped)


@dataclass
class Trace:
    """What one run of the project's tests and command did, in all its processes."""

    ran: dict[Line, list[_Ran]] = field(default_factory=dict)
    used: dict[_Used, None] = field(default_factory=dict)
    worked: set[Line] = field(default_factory=set)
    has_stopped_early: bool = False

    @classmethod
    def read(cls, folder: Path, files: Collection[str]) -> "Trace":
        """Read what an observer wrote about these files."""
        trace = cls()
        for text in (it for file in folder.iterdir() for it in file.read_bytes().splitlines()):
            with suppress(msgspec.DecodeError):  # A process was killed as it wrote.
                match _RECORD.decode(text):
                    case _Ran() as ran if ran.file in files:
                        trace.ran.setdefault((ran.file, ran.line), []).append(ran)
                    case _Used() as used if used.file in files:
                        trace.used[used] = None
                    case _Worked(file, line):
                        trace.worked.add((file, line))
                    case _Stopped():
                        trace.has_stopped_early = True
        return trace


def tracer(folder: Path, to_review: Collection[Finding] = ()) -> Observer:
    """An observer for one run. It also follows the objects that the lines to review make."""
    watched = sorted({(each.file, each.line) for each in to_review if each.file and each.line})
    return Observer("torchmatrix_probe.scripts.trace_uses", folder, {"watched": watched})


def add_traced_uses(
    check: Check,
    scan: Scan,
    before: Trace,
    after: Trace,
    static: Comparison,
    compare: Callable[[Scan], Comparison],
) -> list[Use]:
    """Look up what ran on the current stack, add what the static check missed, and return it."""
    uses = _as_uses(before, scan, static)
    if before.has_stopped_early:
        check.not_checked.append("the names that were first used late in your run")
    if not uses:
        return []
    # Imports load submodules, and assignments may be the project's own patches.
    context = [use for use in scan.uses if use.kind in ("import", "assignment")]
    found = compare(replace(scan, uses=sorted([*context, *uses], key=lambda use: use.file)))
    places = {use.location for use in uses}
    failed = [each for each in (*check.breaks, *check.existing) if each.kind in ("test", "command")]
    passed = after.ran.keys() - {(each.file, each.line) for each in failed}
    known = {_subject(each): each for each in check.breaks}
    for each in (each for each in found.breaks if each.location in places):
        # The real thing outweighs a lookup: the value may be of another class on the candidate.
        is_disproved = each.certain and (not failed or (each.file, each.line) in passed)
        same = known.get(_subject(each))
        if is_disproved or (same and (same.certain or not each.certain)):
            continue
        check.breaks = [*(other for other in check.breaks if other is not same), each]
        known[_subject(each)] = each
    check.breaks.sort(key=lambda each: (each.file or "", each.line or 0))
    check.checked.append(counted(len({use.name for use in uses}), "name") + " that your run used")
    return uses


def _subject(finding: Finding) -> tuple[object, ...]:
    """The static check may know the same method under another class."""
    kind, _, name = finding.id.partition("[")
    return finding.file, finding.line, kind, name.rpartition(".")[2]


def _as_uses(trace: Trace, scan: Scan, static: Comparison) -> list[Use]:
    """The traced uses, less those that the static check has found to fail, or looked up alike."""
    judged = zip(static.candidate.uses, static.candidate.outcomes, strict=True)
    settled: set[tuple[object, ...]] = set()
    guards: dict[Line, Guard] = {}
    for use, outcome in judged:
        guards[use.file, use.line] = use.guard
        if outcome.state == "fails" and use.kind != "import":
            settled.add((use.file, use.line, use.lookup.route[-1]))
        settled.add((use.file, use.line, use.name, frozenset(use.keywords)))
    handlers_in = cache(lambda file: _handlers(scan.texts[file]))
    uses = []
    for it in trace.used:
        lookup = Lookup(
            it.route, it.modules, it.modules, it.positional, it.keywords, it.is_complete
        )
        line, name = (it.file, it.line), it.route[-1]
        if it.route[0] in (*scan.own, "pytest", "_pytest"):
            continue
        if {(*line, name), (*line, lookup.name, frozenset(it.keywords))} & settled:
            continue
        if re.search(rf"""(has|get)attr\(.*["']{re.escape(name)}["']""", scan.texts[it.file]):
            continue
        place = Location(*line)
        guard = guards.get(line) or scan.guard_at(place)
        catches = [names for lines, names in handlers_in(it.file) if it.line in lines]
        guard = Guard(guard.tests, guard.catches.union(*catches))
        # The line itself holds only the last step, and a call holds only its arguments.
        is_called = it.positional is not None
        written_from = len(it.route) if is_called else len(it.route) - 1
        kind: Kind = "call" if is_called else "attribute"
        uses.append(Use(lookup, place, kind, guard, in_function=True, followed=written_from))
    return sorted(uses, key=lambda use: use.location)


def _handlers(text: str) -> list[tuple[range, frozenset[str]]]:
    """The lines of each `try` and `with`, and the exceptions that it swallows."""
    found = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Try | ast.With):
                lines = range(node.lineno, (node.body[-1].end_lineno or 0) + 1)
                if isinstance(node, ast.Try):
                    found.append((lines, caught_by(node.handlers)))
                else:
                    found += [(lines, suppressed_by(item)) for item in node.items]
    return found


def clear_what_ran(
    check: Check,
    uses: Collection[Use],
    before: Trace,
    after: Trace,
    equal_until: Mapping[str, float],
    knowledge: Knowledge,
) -> None:
    """Clear each item to review whose line ran on both stacks, and led to equal numbers.

    `equal_until` is, for each test, when the current stack computed the last of those numbers.
    """

    def is_cleared(finding: Finding) -> bool:
        line = finding.file, finding.line
        calls = [use for use in uses if use.location == finding.location and use.kind == "call"]
        return (
            bool(calls and line in after.ran)
            and _would_show_in_numbers(finding, knowledge)
            and any(
                ran.is_whole
                and ran.time < equal_until.get(ran.test, 0)
                and all(_is_settled_by(ran, use, line in after.worked) for use in calls)
                for ran in before.ran.get(line, ())
            )
        )

    check.cleared = list(filter(is_cleared, check.to_review))
    check.breaks = [each for each in check.breaks if each not in check.cleared]
    if check.cleared:
        lines = counted(len({(each.file, each.line) for each in check.cleared}), "line")
        check.notes.append(
            f"Cleared {lines} to review, which ran with equal numbers on both stacks."
        )


def _would_show_in_numbers(finding: Finding, knowledge: Knowledge) -> bool:
    name = CaseId.parse(finding.id).failure
    if name not in knowledge.failures:
        return name in _CLEARED_IDS
    cases = [case for case in knowledge.cases if case.failure and case.failure.id == name]
    is_about_gpus = any(case.gpus for case in cases)
    is_of_a_kind = knowledge.failures[name].kind in _CLEARED_KINDS
    return is_of_a_kind and not is_about_gpus and name not in NEVER_CLEARED


def _is_settled_by(ran: _Ran, use: Use, has_worked: bool) -> bool:
    if use.guard.catches or _ACTS_ELSEWHERE.search(use.name):
        return False
    if _READS_A_FILE.fullmatch(use.name):  # Given a variable, it may read other files too.
        return bool(use.call and use.call.args and isinstance(use.call.args[0], ast.Constant))
    if use.lookup.route[-1][0].isupper():  # A transform or a layer shows nothing until it is used.
        return has_worked
    # What is made of a model's output, such as a resized mask, may reach nothing that is compared.
    return not ran.follows_a_model or bool(_IS_COMPARED_ITSELF.fullmatch(use.name))
