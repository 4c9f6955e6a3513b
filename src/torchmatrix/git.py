"""Run git: it never prompts, and works on the repository that the caller names."""

import os
import subprocess
from pathlib import Path

from torchmatrix.errors import Unfinished
from torchmatrix_probe.runner.processes import Ended, supervise

# In a git hook these name the user's own repository, whatever folder git is run in.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)


def run_git(
    *arguments: str,
    folder: Path | None = None,
    variables: dict[str, str] | None = None,
    limit: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run git and capture its two streams. Raises Unfinished if it cannot start or end."""
    try:
        return subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=_variables() | (variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        raise Unfinished(f"git gave no answer in {limit} s") from None
    except OSError as error:
        is_absent = isinstance(error, FileNotFoundError) and error.filename == "git"
        reason = "is not on PATH" if is_absent else f"cannot be run: {error}"
        raise Unfinished(f"git {reason}") from None


def supervise_git(*arguments: str) -> Ended:
    """Run a long git command, such as a clone, which Ctrl-C ends from any thread."""
    return supervise(["git", *arguments], _variables())


def _variables() -> dict[str, str]:
    kept = {name: text for name, text in os.environ.items() if name not in REPOSITORY_VARIABLES}
    return kept | {"GIT_TERMINAL_PROMPT": "0"}
