"""Markdown for a job summary or an issue. Users' text is always code, so it mentions nobody."""

import re
from collections.abc import Iterable, Iterator, Sequence

from torchmatrix.evidence.stack_health import pins_of
from torchmatrix.report.changes import headline, version_move
from torchmatrix.report.digest import Digest
from torchmatrix.report.facts import describe_host, disputes, labelled, to_the_minute
from torchmatrix.report.project_answer import Answer
from torchmatrix.report.table import count_verdicts
from torchmatrix.results.differences import CHANGE_KINDS, Difference
from torchmatrix.results.origins import Origins
from torchmatrix.results.outcome import first_few
from torchmatrix_probe.redaction import printable

# Bytes for one list. GitHub takes 1 MiB for a job summary, and 65,536 characters for an issue.
_LONG_LIST, _STACKS_LIST, _SHORT_LIST = 400_000, 30_000, 7_000
_LONGEST_TEXT = 240
_MARKS = {"healthy": "✓ {}", "broken": "✗ **{}**", "unknown": "? {}"}
_STATE_MARKS = {"passes": "✓ {}", "fails": "✗ **{}**", "unclear": "? {}", "not tested": "○ {}"}


def summary(digest: Digest) -> str:
    """The content of summary.md."""
    return "\n".join(_summary(digest)) + "\n"


def difference(found: Difference) -> str:
    """A difference between two runs, as `diff --markdown` prints it."""
    return "\n".join(_difference(found)) + "\n"


def code(text: str) -> str:
    """Any text as one line of inline code, cut if it is long."""
    text = " ".join(printable(text[: _LONGEST_TEXT + 1]).split())
    text = f"{text[:_LONGEST_TEXT]}…" if text[_LONGEST_TEXT:] else text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def _summary(digest: Digest) -> Iterator[str]:
    yield f"# torchmatrix: {digest.status}\n"
    hosts = {describe_host(host): None for run in digest.runs for host in Origins(run).hosts}
    yield f"Measured {code(to_the_minute(digest.started))} on:\n"
    yield from _within([f"- {code(host)}" for host in hosts])
    if digest.answer:
        yield from _project(digest.answer)
    yield f"{digest.table.totals or 'No results'}. {digest.table.from_cache}".strip()
    yield "A case that was not run is not a pass.\n"
    if missing := [each for run in digest.runs for each in run.missing]:
        yield f"## Missing shards: {len(missing)}\n"
        yield from _within([_item(m.name, m.reason, first_few(m.stacks)) for m in missing])
    if disputed := [_item(*each) for each in disputes(digest.table)]:
        yield f"## Hosts disagree: {len(disputed)}\n"
        yield from _within(disputed)
    if concerns := digest.all_concerns:
        yield f"## To act on: {len(concerns)}\n"
        yield from _within([_item(c.stack, c.case, c.text) for c in concerns], _LONG_LIST)
    if digest.history:
        yield from _difference(digest.history[0])
    if digest.answer:
        return
    if digest.to_pin is not None:
        stack = digest.table.columns[digest.to_pin].stack
        pins = [f"python {stack.python}", *map("==".join, pins_of(stack).items())]
        yield f"## Newest healthy stack: {code(stack.name)}\n"
        yield " ".join(map(code, pins[:50])) + "\n"
        if not digest.health[digest.to_pin].ran_on_gpu:
            yield "No GPU case ran on it.\n"
    yield "## Stacks\n\n| stack | health | versions | verdicts |\n|---|---|---|---|"
    yield from _within(list(_stack_rows(digest)), _LONG_LIST)


def _project(answer: Answer) -> Iterator[str]:
    yield f"## {code(answer.name)} {answer.headline}\n\n{answer.scope}\n"
    yield f"| {answer.package} | Python | stack | tests | |\n|---|---|---|---|---|"
    rows = [
        _row(
            code(line.version),
            code(line.python),
            " ".join([code(line.name), *([f"({line.remark})"] if line.remark else [])]),
            ": ".join(filter(None, [_STATE_MARKS[line.state].format(line.state), line.tests])),
            ": ".join(filter(None, map(code, [line.case, line.why]))),
        )
        for line in answer.stacks
    ]
    yield from _within(rows, _STACKS_LIST)
    for note in (*answer.on_the_tests, *answer.on_the_range):
        yield "".join(code(it) if at % 2 else it for at, it in enumerate(note.said)) + "\n"
        if note.line:  # Indented, since no text can end that kind of block.
            yield f"    {' '.join(printable(note.line).splitlines())}\n"
    if answer.failures:
        yield f"## Known failures that its code can meet: {len(answer.failures)}\n"
        yield from _within(
            [
                _item(first_few(it.places), it.title)
                + (". It always fails" if it.is_a_break else ". It may fail")
                + f" on {answer.package} {', '.join(it.versions)}."
                for it in answer.failures
            ]
        )


def _row(*cells: str) -> str:
    # Renderers disagree on a bar that follows a backslash, so none is left.
    return "| " + " | ".join(cell.replace("|", "¦") for cell in cells) + " |"


def _item(*texts: str) -> str:
    return "- " + ": ".join(filter(None, map(code, texts)))


def _stack_rows(digest: Digest) -> Iterator[str]:
    for column, health in zip(digest.table.columns, digest.health, strict=True):
        stack = column.stack
        mark = _MARKS[health.state].format(health.in_words)
        cells = (
            labelled(code(stack.name), stack),
            " ".join([mark, *map(code, health.because[:1])]),
            code(", ".join(column.versions)),
            count_verdicts(stack.cases) or (stack.problem.verdict if stack.problem else "no case"),
        )
        yield _row(*cells)


def _difference(found: Difference) -> Iterator[str]:
    yield f"## Since {code(to_the_minute(found.before.started))}: {headline(found)}\n"
    for turn in filter(found.counts.get, CHANGE_KINDS):
        yield f"### {turn.capitalize()}: {found.counts[turn]}\n"
        lines = [
            f"- {code(c.stack)} {code(c.case)}: {code(c.before or 'absent')} → "
            f"{code(c.after or 'absent')}{' **surprise**' if c.surprise else ''} "
            f"{code(c.message)}".rstrip()
            for c in found.changes
            if c.turn == turn
        ]
        yield from _within(lines, total=found.counts[turn])
    for title, names in (("New", found.added_stacks), ("Removed", found.removed_stacks)):
        if names:
            yield f"### {title} stacks: {len(names)}\n"
            yield from _within([f"- {code(name)}" for name in names])
    if found.moves:
        yield "### Package changes\n"
        yield from _within(
            [f"- {code(version_move(m))} in {code(first_few(m.stacks))}" for m in found.moves]
        )


def _within(lines: Sequence[str], room: int = _SHORT_LIST, total: int = 0) -> Iterable[str]:
    kept = []
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            break
        kept.append(line)
    left_out = (total or len(lines)) - len(kept)
    return [*kept, f"\nAnd {left_out} more.\n" if left_out else ""]
