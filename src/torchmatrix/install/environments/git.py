"""Find and check out a commit of a source's repository."""

import re
import tempfile
from pathlib import Path

from torchmatrix.errors import Unfinished, Uninstallable
from torchmatrix.git import supervise_git
from torchmatrix.matrix.model import Source
from torchmatrix_probe.redaction import without_credentials


def commit_of(source: Source) -> str:
    """The commit that the source's branch, tag or short id names today."""
    ref = source.ref or "HEAD"
    if re.fullmatch(r"[0-9a-f]{40}", ref):
        return ref
    listed = _git(source, "ls-remote", "--", source.url, ref, ref + "^{}")
    commits = {name: commit for commit, name in re.findall(r"^([0-9a-f]{40,})\t(.+)", listed, re.M)}
    for name in (f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", ref):
        if name in commits:
            return str(commits[name])
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as folder:  # A short commit id?
        check_out(source, ref, Path(folder))
        return _git(source, "-C", folder, "rev-parse", "HEAD").strip()


def check_out(source: Source, commit: str, folder: Path) -> None:
    """Clone the source into `folder`, at this commit and with its submodules."""
    _git(source, "clone", "--quiet", "--no-checkout", "--", source.url, str(folder))
    if source.ref.startswith("refs/"):
        _git(source, "-C", str(folder), "fetch", "--quiet", "origin", source.ref)
    try:
        _git(source, "-C", str(folder), "rev-parse", "--verify", commit + "^{commit}")
    except Unfinished:
        raise Uninstallable(
            f"{without_credentials(source.url)} has no '{commit}'", package=source.name
        ) from None
    _git(source, "-C", str(folder), "checkout", "--quiet", "--detach", commit)
    _git(source, "-C", str(folder), "submodule", "--quiet", "update", "--init", "--recursive")


def _git(source: Source, *arguments: str) -> str:
    ended = supervise_git(*arguments)
    if not ended.succeeded:
        output = without_credentials(ended.output.strip())
        reason = output.partition("\n")[0]
        raise Unfinished(
            f"git could not fetch {source.name}: {reason}", output, package=source.name
        )
    return ended.output
