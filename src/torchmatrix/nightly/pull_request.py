"""The one pull request that brings the nights' results into the default branch.

Its branch is one commit on top of the default branch, which each night replaces. That commit also
carries the results from one night to the next until it is merged.
"""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from torchmatrix.catalogue.bundled import STAMP_PATH, Folder
from torchmatrix.errors import InputError, Unfinished
from torchmatrix.nightly import knowledge_archive as archives
from torchmatrix.nightly.github_api import GitHub, link_to_the_run, shortened
from torchmatrix.nightly.history_branch import AUTHOR, git, in_the_folder
from torchmatrix.nightly.knowledge_changes import Changes, State

BRANCH = "torchmatrix-knowledge"
_TRACKED = f"refs/remotes/origin/{BRANCH}"
_SUBJECT = "Update the knowledge"
_ADVICE = (
    "Each night replaces this branch, so commit nothing to it. "
    "CI starts when you select **Approve workflows to run**."
)


class _Pull(Struct):
    number: int
    html_url: str


def resume(checkout: Path) -> list[str]:
    """Take what is not yet merged from the branch into a checkout, and return those parts.

    A part that the checkout's own branch has changed since is left as it is. Whatever it then
    lacks is measured again.
    """
    _check_is_clean(checkout)
    ours = [commit for commit, subject in _unmerged(checkout) if subject == _SUBJECT]
    if not ours:
        return []

    def changed(commit: str, part: str) -> list[str]:
        options = ("--name-only", "--no-renames", f"{ours[0]}^", commit, "--", part)
        return list(filter(archives.is_knowledge, _git(checkout, "diff", *options).splitlines()))

    taken = []
    for part in archives.PARTS:
        if (files := changed(ours[0], part)) and not changed("HEAD", part):
            _git(checkout, "restore", f"--source={ours[0]}", "--worktree", "--", *files)
            taken.append(part)
    return taken


def propose(archive: Path, site: Path, variables: Mapping[str, str]) -> str:
    """Check a night's archive, write the site from it, and offer it to the checkout's branch.

    The archive comes from a job that ran other people's code, so only its data is used. Returns a
    sentence that says what became of the pull request.
    """
    checkout, github = Path.cwd(), GitHub(variables, "pulls")
    _check_is_clean(checkout)
    if not (base := _git(checkout, "branch", "--show-current")):
        raise InputError("no branch is checked out, so the pull request would have no base")
    if site.exists() and (not site.is_dir() or any(site.iterdir())):
        raise InputError(f"{site} is not an empty folder; remove it, or name another")
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
        new = archives.unpack(archives.read_file(archive), Path(scratch), str(archive))
        _check_is_the_latest(new, checkout)
        archives.draw_the_page(new)
        shutil.copytree(new.map, site, dirs_exist_ok=True)
        archives.pack(new, site / archives.NAME)
        changes = Changes(State.of(Folder(checkout)), State.of(new))
        _push(new, checkout)
    text = changes.as_markdown()
    owner = github.repository.partition("/")[0]
    found = github.ask("GET", f"?state=open&head={owner}:{BRANCH}", None, list[_Pull])
    if not (found or text):
        return "Nothing is new, so no pull request was opened."
    named = ", ".join(changes.releases[:3]) + (" and more" if changes.releases[3:] else "")
    text = shortened(text or "Nothing is new.\n", "The page has the rest.")
    fields = {
        "title": f"{_SUBJECT}: {named}" if named else _SUBJECT,
        "body": f"{_ADVICE} {link_to_the_run(variables)}\n\n{text}",
    }
    if found:
        return f"Updated {github.ask('PATCH', f'/{found[0].number}', fields, _Pull).html_url}"
    opened = github.ask("POST", "", fields | {"head": BRANCH, "base": base}, _Pull)
    return f"Opened {opened.html_url}"


def _push(new: Folder, checkout: Path) -> None:
    if any(subject != _SUBJECT for _, subject in _unmerged(checkout)):
        raise Unfinished(
            f"the branch {BRANCH} holds commits that are not a night's, which a push would "
            "replace; merge its pull request, and delete the branch"
        )
    tracked = _git(checkout, "ls-files", "--", *archives.PARTS).splitlines()
    gone = [it for it in tracked if archives.is_knowledge(it) or "/badges/" in it]
    tree = in_the_folder(
        new.root,
        ("read-tree", "HEAD"),
        ("update-index", "--force-remove", "--", *gone),
        ("add", "--ignore-removal", "--force", "--", "."),
        ("write-tree",),
    )
    commit = git("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", _SUBJECT, tree, **AUTHOR)
    ref = f"refs/heads/{BRANCH}"
    git(
        "push", "--quiet", f"--force-with-lease={ref}:{_tip(checkout)}", "origin", f"{commit}:{ref}"
    )


def _check_is_the_latest(new: Folder, checkout: Path) -> None:
    """An old night's job may be run again."""
    dates = [Folder(checkout).updated]
    if _unmerged(checkout):
        dates.append(json.loads(_git(checkout, "show", f"{_TRACKED}:{STAMP_PATH}"))["updated"])
    if new.updated < max(dates):
        raise Unfinished(f"a night of {max(dates)} was published, and this is of {new.updated}")


def _check_is_clean(checkout: Path) -> None:
    if _git(checkout, "rev-parse", "--is-shallow-repository") == "true":
        raise InputError(f"this clone is shallow, and may lack {BRANCH}; use 'fetch-depth: 0'")
    if changed := _git(checkout, "status", "--porcelain", "--", *archives.PARTS):
        file = changed.splitlines()[0].split()[-1]
        raise InputError(f"{file} has changes that are not committed; commit or undo them first")


def _tip(checkout: Path) -> str:
    return _git(checkout, "for-each-ref", "--format=%(objectname)", _TRACKED)


def _unmerged(checkout: Path) -> list[tuple[str, str]]:
    """The branch's own commits and their subjects, newest first."""
    if not (tip := _tip(checkout)):
        return []
    listed = _git(checkout, "log", "--format=%H %s", "--no-show-signature", f"HEAD..{tip}")
    return [line.partition(" ")[::2] for line in listed.splitlines()]


def _git(checkout: Path, *arguments: str) -> str:
    return git("-C", str(checkout), *arguments)
