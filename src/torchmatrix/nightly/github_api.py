"""Call GitHub's API for the repository that a workflow runs in."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Literal, TypeVar

import msgspec
import requests

from torchmatrix.errors import InputError, Unfinished

Answer = TypeVar("Answer")

# GitHub takes 65,536 characters.
_LONGEST_BODY = 60_000
_NEEDED = ("GITHUB_API_URL", "GITHUB_REPOSITORY", "GITHUB_TOKEN")
_NEEDS = {
    "issues": "'issues: write'",
    "pulls": "'pull-requests: write', and the repository's setting "
    "'Allow GitHub Actions to create and approve pull requests'",
}


class TurnedOff(Unfinished):
    """The repository has this feature turned off."""


class GitHub:
    """The issues, or the pull requests, of the repository that these variables name."""

    def __init__(self, variables: Mapping[str, str], what: Literal["issues", "pulls"]) -> None:
        if absent := [name for name in _NEEDED if not variables.get(name)]:
            raise InputError(f"set {', '.join(absent)}, as the nightly workflow does")
        api, self.repository, self._token = (variables[name].strip() for name in _NEEDED)
        if not re.fullmatch(r"[!-~]+", self._token):  # The error of requests would quote it.
            raise InputError("GITHUB_TOKEN holds a space or a character that no token has")
        self._url, self._what = f"{api.rstrip('/')}/repos/{self.repository}/{what}", what

    def ask(self, method: str, path: str, fields: object, kind: type[Answer]) -> Answer:
        """Send one request, and read its answer as `kind`."""
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Accept": "application/vnd.github+json",
        }
        try:
            answer = requests.request(
                method, self._url + path, json=fields, headers=headers, timeout=60
            )
            if answer.status_code == HTTPStatus.GONE and not path.startswith("/"):
                raise TurnedOff(f"this repository has its {self._what} turned off")
            if not answer.ok:
                is_refused = answer.status_code in (403, 404)
                advice = f"; the job needs {_NEEDS[self._what]}" if is_refused else ""
                raise Unfinished(f"GitHub answered {answer.status_code}{advice}", answer.text[:500])
            return msgspec.json.decode(answer.content, type=kind)
        except (requests.RequestException, msgspec.DecodeError) as error:
            raise Unfinished(f"GitHub gave no usable answer: {error}") from None


def shortened(text: str, rest: str) -> str:
    """The text, cut to fit a body. The sentence `rest` then says where the rest is."""
    if len(text) <= _LONGEST_BODY:
        return text
    return text[:_LONGEST_BODY].rpartition("\n")[0] + f"\n\n{rest}\n"


def link_to_the_run(variables: Mapping[str, str]) -> str:
    """A Markdown link to this run of the workflow, or nothing outside one."""
    server, run = variables.get("GITHUB_SERVER_URL"), variables.get("GITHUB_RUN_ID")
    url = f"{server}/{variables['GITHUB_REPOSITORY']}/actions/runs/{run}"
    return f"[The run and its logs]({url})" if server and run else ""
