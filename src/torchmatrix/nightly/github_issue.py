"""The one GitHub issue that says what the nightly run found."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from torchmatrix.errors import InputError, Unfinished
from torchmatrix.files import digest
from torchmatrix.nightly import history_branch
from torchmatrix.nightly.github_api import GitHub, TurnedOff, link_to_the_run, shortened
from torchmatrix.nightly.merge import with_its_history
from torchmatrix.report.digest import Digest
from torchmatrix.report.exports import markdown
from torchmatrix.results.outcome import only_errors
from torchmatrix.results.store import read_run
from torchmatrix_probe.redaction import without_secrets

# Only those who may triage can give a label, so a stranger's issue is never taken for ours.
LABEL = "torchmatrix"

_MARK = "<!-- torchmatrix: {} -->"
_MARKED = re.compile(r"\A<!-- torchmatrix: (\w+) -->")
_UNPUBLISHED = "**No stack gave a verdict and this run has errors, so it was not published.**\n\n"
_PAGE = 100


@dataclass(frozen=True)
class IssueText:
    title: str
    body: str
    # Changes when what there is to act on does. Empty when there is nothing.
    key: str


class _Issue(Struct):
    number: int
    state: str
    html_url: str
    body: str | None = None
    pull_request: object = None


class Outcome(NamedTuple):
    # A sentence that says what became of the issue.
    done: str
    found_a_run: bool


def notify(run: Path, published: Path | None, variables: Mapping[str, str]) -> Outcome:
    """Bring the issue up to date with a night's run, or report that the night left none."""
    folder = run if run.is_dir() else run.parent
    try:
        found = with_its_history(read_run(run), folder, published)
    except InputError as error:
        return Outcome(_update_the_issue(_text_for_no_run(error.message), variables), False)
    if published and found.started < history_branch.started(published):
        raise Unfinished("a later run has been published, so the issue is left as it is")
    return Outcome(_update_the_issue(_text_for_run(found), variables), True)


def _text_for_run(found: Digest) -> IssueText:
    concerns = found.all_concerns
    # Messages hold numbers that change every night.
    said = sorted((c.stack, c.case, c.exit_code, c.text.partition(":")[0]) for c in concerns)
    is_refused = any(map(only_errors, found.runs))
    unpublished = _UNPUBLISHED if is_refused else ""
    title = f"torchmatrix: {len(concerns)} to act on ({found.status})"
    title = title if concerns else "torchmatrix: nothing to act on"
    return IssueText(title, unpublished + markdown.summary(found), digest(said) if concerns else "")


def _text_for_no_run(reason: str) -> IssueText:
    said = markdown.code(without_secrets(reason))
    body = f"The nightly run left no result, so nothing is known: {said}\n"
    return IssueText("torchmatrix: the nightly run left no result", body, "none")


def _update_the_issue(news: IssueText, variables: Mapping[str, str]) -> str:
    """Open, edit or close the issue, and return a sentence that says which."""
    try:
        return _tell(_Issues(variables, "issues"), news, variables)
    except TurnedOff:
        return f"Issues are turned off in this repository, so none was written: {news.title}"


def _tell(github: "_Issues", news: IssueText, variables: Mapping[str, str]) -> str:
    issue = github.our_issue()
    fields = {"title": news.title, "body": _body(news, variables)}
    if not issue:
        return f"Opened {github.open(fields).html_url}" if news.key else "Nothing to act on."
    is_open = issue.state == "open"
    if not (news.key or is_open):
        return "Nothing to act on."
    # An edit notifies nobody, and a comment every night would soon be muted.
    if not (is_open and news.key and (issue.body or "").startswith(_MARK.format(news.key))):
        github.comment(issue, f"{news.title}. {link_to_the_run(variables)}".strip())
    github.edit(issue, fields | {"state": "open" if news.key else "closed"})
    return f"{'Updated' if news.key else 'Closed'} {issue.html_url}"


def _body(news: IssueText, variables: Mapping[str, str]) -> str:
    text = shortened(news.body, "The job summary has the rest.")
    return f"{_MARK.format(news.key or 'clear')}\n{link_to_the_run(variables)}\n\n{text}"


class _Issues(GitHub):
    def our_issue(self) -> _Issue | None:
        """The newest, even if it is closed."""
        page, listed = 0, None
        while listed is None or len(listed) == _PAGE:
            page += 1
            query = f"?labels={LABEL}&state=all&per_page={_PAGE}&page={page}"
            listed = self.ask("GET", query, None, list[_Issue])
            for issue in listed:
                if not issue.pull_request and _MARKED.match(issue.body or ""):
                    return issue
        return None

    def open(self, fields: dict[str, str]) -> _Issue:
        return self.ask("POST", "", {**fields, "labels": [LABEL]}, _Issue)

    def edit(self, issue: _Issue, fields: dict[str, str]) -> None:
        self.ask("PATCH", f"/{issue.number}", fields, _Issue)

    def comment(self, issue: _Issue, text: str) -> None:
        self.ask("POST", f"/{issue.number}/comments", {"body": text}, dict[str, object])
