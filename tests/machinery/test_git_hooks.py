"""Inside a git hook, whose variables name the user's repository, that repository is left alone."""

import subprocess

from torchmatrix.install.environments.git import check_out
from torchmatrix.matrix.model import Source


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@invalid", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def test_checking_a_source_out_does_not_move_the_users_head(tmp_path, monkeypatch):
    theirs = tmp_path / "theirs"
    git(tmp_path, "init", "--initial-branch=main", "theirs")
    for text in ("old", "new"):
        (theirs / "file").write_text(text)
        git(theirs, "add", "file")
        git(theirs, "commit", "-m", text)
    old = git(theirs, "rev-parse", "HEAD~")
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(theirs / ".git"))
        hook.setenv("GIT_INDEX_FILE", str(theirs / ".git/index"))
        check_out(Source("library", "", url=str(theirs), ref=old), old, tmp_path / "copy")
    assert git(theirs, "status", "--short", "--branch") == "## main"
    assert (tmp_path / "copy/file").read_text() == "old"
