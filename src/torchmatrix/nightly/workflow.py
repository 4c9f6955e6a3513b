"""The GitHub workflow that `init` writes, and where it gets torchmatrix."""

import json
import re
from contextlib import suppress
from importlib import metadata
from urllib.parse import unquote

from torchmatrix.catalogue import bundled
from torchmatrix.errors import InputError, TorchmatrixError
from torchmatrix.git import run_git
from torchmatrix_probe.redaction import without_credentials

WORKFLOW = ".github/workflows/torchmatrix.yml"
# A copy of the reusable workflow, for a repository that cannot call the original.
JOBS = ".github/workflows/torchmatrix-jobs.yml"

# A hosted runner has no ssh key, and none of this machine's files.
_URL = re.compile(r"(git\+)?https://[\w.~:/@#=&%+?-]+", re.ASCII)
# `uses:` takes a branch, a tag or a whole commit: no short commit, and no `refs/...`.
_ON_GITHUB = re.compile(
    r"git\+https://github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?@(?!refs/|[0-9a-f]{7,39}$)([\w./-]+)"
)
_GPU_INPUTS = """
      gpu-runners: ${{ vars.TORCHMATRIX_RUNNER }}
      require-gpu: true"""
_CALLER = """\
# Pull requests test the oldest and the newest stack of matrix.yaml. The night tests them all.
name: torchmatrix
on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency:
  group: torchmatrix-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  pull-request:
    if: github.event_name == 'pull_request'
    uses: %(called)s
    with:
      source: %(source)s
  night:
    if: github.event_name != 'pull_request'
    uses: %(called)s
    permissions:
      contents: write # The branch torchmatrix-history.
      issues: write
      pages: write
      id-token: write # For Pages.
    with:
      source: %(source)s
      pages: ${{ vars.TORCHMATRIX_PAGES == 'true' }}%(gpu)s
"""


def workflow_files(source: str | None, wants_gpu: bool) -> dict[str, str]:
    """Return the caller by its path, and the reusable workflow too where it must be copied."""
    # Another owner's workflow is not given the caller's self-hosted runners.
    public = None if wants_gpu else _ON_GITHUB.fullmatch(source or "")
    original = public and f"{public[1]}/.github/workflows/{bundled.WORKFLOW.name}@{public[2]}"
    caller = _CALLER % {
        "called": original or f"./{JOBS}",
        "source": json.dumps(source or "${{ vars.TORCHMATRIX_SOURCE }}"),
        "gpu": _GPU_INPUTS if wants_gpu else "",
    }
    copy = {} if original else {JOBS: bundled.WORKFLOW.read_text(encoding="utf-8")}
    return {WORKFLOW: caller, **copy}


def source_for_runners(given: str | None) -> str | None:
    """The URL from which a runner installs torchmatrix: the given one, or else this copy's."""
    if given is not None and not _is_fit(given):
        raise InputError(
            "--source must be an https URL with no credentials, such as "
            "git+https://HOST/torchmatrix@COMMIT. GitHub's runners have no ssh key and none of "
            "this machine's files, and the name on PyPI is not this project's"
        )
    return given or own_source()


def _is_fit(source: str) -> bool:
    return bool(_URL.fullmatch(source)) and without_credentials(source) == source


def own_source() -> str | None:
    """The public URL that this copy was installed from, if it has one."""
    with suppress(metadata.PackageNotFoundError, ValueError, KeyError, TorchmatrixError):
        origin = json.loads(metadata.distribution("torchmatrix").read_text("direct_url.json") or "")
        url: str = origin["url"]
        if "vcs_info" in origin:
            url = f"git+{url}@{origin['vcs_info']['commit_id']}"
        elif "dir_info" in origin:
            url = _origin_of_clone(unquote(url.removeprefix("file://")))
        return url if _is_fit(url) else None
    return None


def _origin_of_clone(folder: str) -> str:
    """The clone's remote at the checked-out commit, if the remote has that commit."""

    def git(*arguments: str) -> str:
        # Without --git-dir, a copy inside another repository would give that one's remote.
        return run_git(f"--git-dir={folder}/.git", *arguments).stdout.decode().strip()

    if not git("branch", "--remotes", "--contains", "HEAD", "--list", "origin/*"):
        return ""
    return f"git+{git('config', 'remote.origin.url')}@{git('rev-parse', 'HEAD')}"
