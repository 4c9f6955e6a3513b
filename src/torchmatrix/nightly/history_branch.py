"""Keep a published folder on a git branch.

The folder holds its own history, so the branch is one commit, which each push replaces.
"""

import os
import tempfile
from pathlib import Path

from msgspec import Struct

from torchmatrix.errors import InputError, Unfinished
from torchmatrix.files import read_json, read_text
from torchmatrix.git import REPOSITORY_VARIABLES, run_git
from torchmatrix_probe import run_files

# Holds the commit that the folder came from and its run's date, or nothing if there was no branch.
_FETCHED = ".fetched"
_SUBJECT = "Publish the matrix with torchmatrix"
_LONGEST_WAIT = 600
AUTHOR = {
    f"GIT_{role}_{field}": text
    for role in ("AUTHOR", "COMMITTER")
    for field, text in (("NAME", "torchmatrix"), ("EMAIL", "torchmatrix@invalid"))
}


class _Dated(Struct):
    started: str


def fetch(folder: Path, remote: str, branch: str) -> bool:
    """Copy the branch into a new folder, and return whether the branch exists.

    If the remote cannot be reached, no folder is made.
    """
    ref = _ref(branch)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; remove it, or name another")
    commit = ""
    if ref in git("ls-remote", "--", remote, ref).split():
        git("fetch", "--quiet", "--no-tags", "--", remote, ref)
        commit = git("rev-parse", "FETCH_HEAD")
        if git("log", "--max-count=2", "--format=%s", "--no-show-signature", commit) != _SUBJECT:
            raise InputError(
                f"the branch {branch} holds commits that are not torchmatrix's, which a push "
                "would replace; name another with --branch"
            )
    folder.mkdir(parents=True, exist_ok=True)
    if commit:
        in_the_folder(folder, ("read-tree", commit), ("checkout-index", "--all"))
    (folder / _FETCHED).write_text(commit and f"{commit} {started(folder)}")
    return bool(commit)


def push(folder: Path, remote: str, branch: str) -> str:
    """Replace the branch with the folder, and return the commit.

    It is refused if the branch has moved since the fetch, or holds a later run.
    """
    ref = _ref(branch)
    if not (folder / _FETCHED).is_file():
        raise InputError(f"{folder} was not made by 'torchmatrix history fetch'; start with that")
    if not (folder / run_files.LATEST).is_file():
        raise InputError(f"{folder} holds no run; 'torchmatrix publish --out {folder}' writes one")
    fetched, _, last = read_text(folder / _FETCHED).strip().partition(" ")
    if (date := started(folder)) < last:  # An old night's job was run again.
        raise Unfinished(f"{branch} holds a run of {last}, and this one is older: {date}")
    adding = ("add", "--all", "--force", "--", ".", f":(exclude){_FETCHED}")
    tree = in_the_folder(folder, adding, ("write-tree",))
    commit = git("commit-tree", "--no-gpg-sign", "-m", _SUBJECT, tree, **AUTHOR)
    git("push", "--quiet", f"--force-with-lease={ref}:{fetched}", "--", remote, f"{commit}:{ref}")
    (folder / _FETCHED).write_text(f"{commit} {date}")
    return commit


def started(folder: Path) -> str:
    """Return when the folder's run started, or nothing if it has none."""
    file = folder / run_files.LATEST
    return read_json(file, _Dated, "a run", run_files.FORMAT).started if file.exists() else ""


def _ref(branch: str) -> str:
    if run_git("check-ref-format", f"refs/heads/{branch}").returncode:
        raise InputError(f"'{branch}' cannot be the name of a branch")
    return f"refs/heads/{branch}"


def in_the_folder(folder: Path, *commands: tuple[str, ...]) -> str:
    """Run git's commands on a folder, with an index of their own, so the checkout is untouched."""
    place = {"GIT_DIR": git("rev-parse", "--absolute-git-dir"), "GIT_WORK_TREE": "."}
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
        place["GIT_INDEX_FILE"] = f"{scratch}/index"
        return [git("-C", str(folder), *command, **place) for command in commands][-1]


def git(*arguments: str, **variables: str) -> str:
    """Return only git's stdout, since a warning would be taken for part of the answer."""
    # The branch belongs to the user's own repository, so their way of naming it counts.
    theirs = {name: os.environ[name] for name in REPOSITORY_VARIABLES if name in os.environ}
    done = run_git(*arguments, variables=theirs | variables | {"LC_ALL": "C"}, limit=_LONGEST_WAIT)
    if done.returncode:
        output = done.stderr.decode(errors="replace").strip()
        moved = "the branch has moved since the fetch; fetch and publish again"
        reason = moved if "stale info" in output else output.partition("\n")[0]
        raise Unfinished(f"git failed: {reason}", output)
    return os.fsdecode(done.stdout).strip()
