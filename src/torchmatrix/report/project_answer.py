"""A run's answer about its project, in words, for the terminal, summary, page and badge."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Literal

from msgspec import Struct

from torchmatrix.evidence.support import Gap, State, Support, Tested, support_of, versions_of
from torchmatrix.report.breakage import explanation_of
from torchmatrix.results.merged_columns import planned_name
from torchmatrix.results.model import SET_UP, Cell, Met, Run
from torchmatrix.results.outcome import first_few
from torchmatrix.versions import minor, within
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.case_id import CaseId

Tone = Literal["good", "bad", "unsure"]
# Our words and the user's text in turn. Theirs is always shown as code.
Sentence = list[str]

_LONGEST_BADGE, _LONGEST_MESSAGE = 56, 160
_PYTESTS_WORDS = {
    verdicts.PASS: "passed",
    verdicts.OTHER_FAILURE: "failed",
    verdicts.KNOWN_FAILURE: "xfailed",
    verdicts.NOT_RUN: "skipped",
    verdicts.HANG: "timed out",
    verdicts.CRASH: "crashed",
}


class Note(Struct):
    """A sentence, and the line to copy that it ends in."""

    said: Sentence
    line: str = ""


class StackLine(Struct):
    """One stack. `case` is the row that shows why it fails."""

    name: str
    version: str
    python: str
    state: State
    tests: str
    case: str = ""
    why: str = ""
    remark: str = ""


class FailureMet(Struct):
    """A known failure that was reproduced on a stack, with the code that fits it there."""

    id: str
    title: str
    versions: list[str]
    places: list[str]
    fix: str
    # Such code always fails, on a stack that the project allows, and the matrix does not accept it.
    is_a_break: bool = False


class Answer(Struct):
    """The headline starts with the project's name, which is left out of it."""

    name: str
    package: str
    headline: str
    scope: str
    badge: str
    tone: Tone
    stacks: list[StackLine]
    is_range_false: bool
    # What the project would declare, if its range is false or it has none.
    declare: str
    on_the_range: list[Note]
    on_the_tests: list[Note]
    failures: list[FailureMet]


def answer_of(runs: Sequence[Run]) -> Answer | None:
    """None unless this is one run, of a project with tests."""
    if runs[1:] or not (runs and (support := support_of(runs[0]))):
        return None
    failures = _failures_met(support, runs[0])
    badge, tone = _badge(support, sum(each.is_a_break for each in failures))
    return Answer(
        name=support.project.name,
        package=support.package,
        headline=_headline(support),
        scope=_scope(support, runs[0]),
        badge=badge,
        tone=tone,
        stacks=[_stack_line(each, support) for each in support.stacks],
        is_range_false=bool(support.declared and support.refuting),
        declare=_requirement(support),
        on_the_range=list(_on_the_range(support)),
        on_the_tests=list(_on_the_tests(support)),
        failures=failures,
    )


def _said(template: str, *theirs: str) -> Sentence:
    ours = template.split("{}")
    return [part for pair in zip(ours, (*theirs, ""), strict=True) for part in pair][:-1]


def _listed(words: Sequence[str]) -> str:
    words = list(dict.fromkeys(words))
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _short(version: str, support: Support) -> str:
    """The minor release, unless its patches differ."""
    states = {state for it, state in support.releases.items() if minor(it) == minor(version)}
    return minor(version) if len(states) == 1 else version


def _spans(support: Support) -> list[str]:
    ends = (dict.fromkeys(_short(end, support) for end in span) for span in support.spans)
    return list(map(" to ".join, ends))


def _failing(support: Support, *, allowed_only: bool = False) -> list[str]:
    failing = [each for each in support.counted if each.state == "fails"]
    failing = [each for each in failing if support.allows(each) or not allowed_only]
    return list(dict.fromkeys(_short(each.version, support) or "?" for each in failing))


def _headline(support: Support) -> str:
    package, failing = support.package, _listed(_failing(support))
    tests = "the selected tests" if support.is_partial else "its tests"
    tests = f"all but {len(support.always_failing)} of {tests}" if support.always_failing else tests
    if support.spans:
        some = "some stacks with " if support.with_state("mixed") else ""
        fails = f", and fails on {some}{failing}" if failing else ""
        return f"passes {tests} on {package} {_listed(_spans(support))}{fails}"
    if support.with_state("mixed"):
        return f"fails on some stacks with {package} {failing}"
    if failing:
        return f"fails its tests on {package} {failing}"
    if support.always_failing:
        return "fails on every stack"
    return "has no stack on which its tests are known to pass"


def _scope(support: Support, run: Run) -> str:
    ran = support.with_state("passes", "fails", "mixed", "unclear")
    if not ran:
        return ""
    hosts = [part.host for part in run.parts] or [run.host]
    gpu = "" if any(host.gpus for host in hosts) else ", with no GPU"
    between = support.between(ran[0], ran[-1]) if ran[1:] else []
    rest = between is None or within(",".join(f"!={version}" for version in ran), between)
    others = " The releases between those were not run." if rest else ""
    return f"The tests ran on {support.package} {_listed(ran)}{gpu}.{others}"


def _badge(support: Support, breaks: int) -> tuple[str, Tone]:
    """Green says that every stack which the project allows was run, and passed every test."""
    allowed = [each for each in support.counted if support.allows(each)]
    failing = _failing(support, allowed_only=True) or ([] if support.spans else _failing(support))
    doubtful = [each for each in allowed if each.state in ("unclear", "not tested")]
    always = [cell for cell in support.always_failing if not cell.accepted]
    if not (support.spans or failing):
        if support.always_failing:
            is_set_up = support.always_failing[0].id == SET_UP
            return "set-up fails" if is_set_up else "tests fail", "bad"
        return "unclear" if support.with_state("unclear") else "not tested", "unsure"
    caveats = []
    if failing:
        failed = [each for each in support.counted if each.state == "fails"]
        what = "set-up fails" if all(it.failing[0].id == SET_UP for it in failed) else "fails"
        what = "some stacks fail" if support.with_state("mixed") else what
        caveats.append(f"{what} on {', '.join(failing)}")
    for state in ("unclear", "not tested"):
        names = [_short(each.version, support) for each in doubtful if each.state == state]
        is_plain = all(names) and not {*names} & {_short(v, support) for v in _passing(support)}
        which = ", ".join(dict.fromkeys(names)) if is_plain else _counted(len(names), "stack")
        caveats += [f"{which} {state}"] if names else []
    caveats += [f"{_counted(len(always), 'test')} failing"] if always else []
    caveats += [_counted(breaks, "known failure")] if breaks else []
    caveats += ["some tests only"] if support.is_partial else []
    passing = ", ".join(_spans(support))
    if not caveats:
        return f"tested on {passing} only" if len(support.releases) == 1 else passing, "good"
    text = "; ".join(filter(None, [passing, *caveats]))
    if text[_LONGEST_BADGE:]:
        text = f"{sum(each.state == 'passes' for each in allowed)} of {len(allowed)} stacks pass"
    return text, "bad" if failing else "unsure"


def _passing(support: Support) -> list[str]:
    return support.with_state("passes")


def _stack_line(tested: Tested, support: Support) -> StackLine:
    stack, cells = tested.stack, tested.cells
    tests = [cell for cell in cells if SET_UP not in (cell.id, cell.blocked_by)]
    line = StackLine(
        stack.name,
        versions_of(stack).get(support.package) or stack.pins.get(support.package, ""),
        versions_of(stack).get("python") or stack.pins.get("python", ""),
        tested.state,
        "" if stack.problem else _count_tests(tests),
        remark=tested.apart or ("" if support.allows(tested) else "outside the declared range"),
    )
    if tested.state == "passes" and support.always_failing and not line.remark:
        line.remark = "apart from what fails on every stack"
    unsettled = [c for c in cells if c.lost or c.verdict in (verdicts.FLAKY, verdicts.ERROR)]
    if stack.problem:
        line.why = f"{stack.problem.verdict}: {stack.problem.message}"
    elif tested.state != "passes" and (shown := [*tested.failing, *unsettled, *cells]):
        cell = next((it for it in shown if it.verdict != verdicts.PASS), None)
        line.case, line.why = (cell.id, cell.message or cell.verdict) if cell else ("", "")
    elif tested.state != "passes":
        line.why = "no test was selected" if stack.python else "it was not in this run"
    line.why = _cut(line.why)
    return line


def _count_tests(cells: Sequence[Cell]) -> str:
    """In pytest's words where it has them, such as `2 failed, 30 passed`."""

    def word(cell: Cell) -> str:
        return "no longer run" if cell.lost else _PYTESTS_WORDS.get(cell.verdict, cell.verdict)

    return ", ".join(f"{count} {it}" for it, count in sorted(Counter(map(word, cells)).items()))


def _cut(message: str) -> str:
    first = message.strip().partition("\n")[0]
    return f"{first[:_LONGEST_MESSAGE]}..." if first[_LONGEST_MESSAGE:] else first


def _requirement(support: Support) -> str:
    if not support.refuting:
        return ""
    stack = support.refuting[0].stack
    marker = next((each.marker for each in support.ranges_on(stack) if each.marker), "")
    return support.package + support.true_range + (f"; {marker}" if marker else "")


def _on_the_range(support: Support) -> Iterator[Note]:
    package, declared = support.package, support.declared
    where = first_few(each.place for each in declared)
    what = first_few(
        package + each.specifier + (f"; {each.marker}" if each.marker else "") for each in declared
    )
    allowed = [each for each in support.counted if support.allows(each)]
    if support.refuting:
        failing = _listed([each.version for each in support.refuting])
        declare = f"the tests fail on {package} {failing}. As far as this run measured, declare:"
        said = _said(f"The metadata has no range of {package}, and {declare}")
        if declared:
            is_bounded = any(each.specifier for each in declared)
            fault = ", which is false: " if is_bounded else " with no bound, but "
            said = _said("{} declares {}" + fault + declare, where, what)
        yield Note(said, _requirement(support))
        first = support.refuting[0]
        if (match := explanation_of(first.failing[0], first.stack)) and match.certain:
            yield Note(_said("The first error's cause: {}", match.title))
        elif suspects := support.other_suspects:
            names = _listed([name.replace("python", "Python") for name in suspects])
            also = f"No stack passed with the same {names} either"
            yield Note([f"{also}, so {package} may not be the cause."])
        yield from (_on_a_gap(gap, support) for gap in support.gaps)
    elif declared and any(each.state == "fails" for each in allowed):
        doubt = f"The tests fail inside it, but this run cannot tell that {package} is the cause."
        yield Note(_said("{} declares {}. " + doubt, where, what))
    elif declared and any(each.state == "passes" for each in allowed):
        yield Note(_said("{} declares {}, and no stack inside that range fails.", where, what))
    elif declared:
        yield Note(_said("{} declares {}, and no stack inside that range passed.", where, what))
    for version in support.with_state("mixed"):
        yield Note([f"{package} {version} passes in one stack and fails in another."])
    if declared:
        yield from _beyond_the_range(support)


def _beyond_the_range(support: Support) -> Iterator[Note]:
    package, passing = support.package, _passing(support)
    excluded = [each for each in support.counted if not support.allows(each)]
    if wider := _listed([each.version for each in excluded if each.state == "passes"]):
        yield Note([f"The tests also pass on {package} {wider}, which the range excludes."])
    ran = support.with_state("passes", "fails", "mixed")
    known = support.project.releases.get(package, [])
    for end, beyond, words in ((0, "<", "older"), (-1, ">", "newer")):
        if not (passing and passing[end] == ran[end] and len(support.declared) == 1):
            continue
        allowed = within(support.declared[0].specifier, within(beyond + passing[end], known))
        if untested := [it for it in allowed if minor(it) != minor(passing[end])]:
            far = f"as far as {package} {untested[end]}"
            yield Note([f"The range also allows {words} releases, {far}, which were not tested."])


def _on_a_gap(gap: Gap, support: Support) -> Note:
    ends = f"{support.package} {gap.ends[0]} and {gap.ends[1]}"
    if gap.between == []:
        return Note([f"No release lies between {ends}, so that bound is exact."])
    count = "Any releases" if gap.between is None else _counted(len(gap.between), "release")
    verb = "was" if gap.between and not gap.between[1:] else "were"
    said = f"{count} between {ends} {verb} not tested. To find the exact bound:"
    return Note([said], _bisect_command(gap, support))


def _bisect_command(gap: Gap, support: Support) -> str:
    """It names one test that fails, since the whole suite may never pass."""
    project, cell, stack = support.project, gap.failing.failing[0], gap.failing.stack
    words = ["--package", support.package, "--range", f">={gap.ends[0]},<={gap.ends[1]}"]
    ends = [each.stack for each in support.counted if each.version in gap.ends]
    pythons = {versions_of(each).get("python") for each in ends}
    held = ["--with", f"python=={pythons.pop()}"] if len(pythons) == 1 and all(pythons) else []
    is_a_test = any(map(PurePath(cell.id.partition("::")[0]).is_relative_to, project.tests))
    if is_a_test or (project.tests and cell.id.startswith("project-")):
        tests = [cell.id] if is_a_test else project.tests
        words += [word for each in tests for word in ("--tests", each)]
        words += ["--no-compare", *held, *project.bisect_options]
    else:
        blocked = (it.id for it in gap.failing.cells if it.blocked_by == cell.id == SET_UP)
        words = [next(blocked, cell.id), *words, "-s", planned_name(stack)]
    return shlex.join(["torchmatrix", "bisect", *words])


def _on_the_tests(support: Support) -> Iterator[Note]:
    if always := support.always_failing:
        fail, them, first = ("fail", "them", "The first") if always[1:] else ("fails", "it", "It")
        said = (
            f"{{}} {fail} on every stack that runs {them}. That says nothing of versions, "
            f"so the range leaves {them} out. {first} says: {{}}"
        )
        yield Note(_said(said, first_few(cell.id for cell in always), _cut(always[0].message)))


def _failures_met(support: Support, run: Run) -> list[FailureMet]:
    records = {failure.id: failure for failure in run.failures}
    rows = {row.id: row for row in run.cases}
    workarounds = {row.failure: row.workaround for row in reversed(run.cases) if row.workaround}
    found: dict[str, FailureMet] = {}
    for tested in support.stacks:
        for cell in tested.stack.cases:
            code = (tested.stack.meets or {}).get(CaseId.parse(cell.id).case, Met())
            if cell.verdict != verdicts.KNOWN_FAILURE or not code.places or cell.id not in rows:
                continue
            if rows[cell.id].workaround or not (record := records.get(rows[cell.id].failure or "")):
                continue
            fix = workarounds.get(record.id) or next(iter(record.advice), "")
            met = found.setdefault(record.id, FailureMet(record.id, record.title, [], [], fix))
            met.versions = list(dict.fromkeys([*met.versions, tested.version or "?"]))
            met.places = list(dict.fromkeys([*met.places, *code.places]))
            # As in `check`, a variant is only one of the ways in which code may meet the failure.
            is_sure = code.is_certain and cell.id == record.id and not cell.accepted
            met.is_a_break |= is_sure and not tested.apart and support.allows(tested)
    return sorted(found.values(), key=lambda each: not each.is_a_break)
