"""The map's workflow and its pull request, on stand-ins for GitHub and a local remote."""

import sys

import pytest
import yaml

from local_github import TOKEN, Issues, WorkflowRun, git, pushed
from tiny_checkout import Checkout, transformers
from torchmatrix.nightly.pull_request import BRANCH, resume
from user import CHECKOUT

WORKFLOW = yaml.safe_load((CHECKOUT / ".github/workflows/map.yml").read_text())
GRID, MAP = "reports/grid/torch-2.5.json", "reports/published/run.json"


class PullRequests(Issues):
    def _answer(self, method, url, fields):
        if method == "GET":
            assert url.query == f"state=open&head=team:{BRANCH}"
            return 200, [each for each in self.issues if each["state"] == "open"]
        return super()._answer(
            method, url._replace(path=url.path.replace("pulls", "issues")), fields
        )


class MapRun(WorkflowRun):
    def _job(self, workflow, job, name, number, matrix):
        # The stand-in gives its one token to the jobs that may write issues.
        may = job["permissions"] | {"issues": job["permissions"].get("pull-requests")}
        return super()._job(workflow, job | {"permissions": may}, name, number, matrix)

    def _shell(self, command, workspace, variables, outputs):
        if command.startswith("torchmatrix night"):
            command += " --cases cases"
        command = command.replace("torchmatrix", f"'{sys.executable}' -m torchmatrix")
        return "pip install" in command or super()._shell(command, workspace, variables, outputs)

    def _checkout(self, workspace, given, outputs):
        depth = [] if given.get("fetch-depth") == 0 else ["--depth=1"]
        git(workspace, "clone", "--quiet", *depth, self._remote.as_uri(), ".")
        return True

    def _upload_pages_artifact(self, workspace, given, outputs):
        is_there = (workspace / given["path"]).is_dir()
        return is_there and super()._upload_pages_artifact(workspace, given, outputs)


@pytest.fixture
def github():
    served = PullRequests()
    yield served
    served.stop()


def test_nights_keep_one_pull_request_until_it_is_merged(user, index, github, tmp_path_factory):
    Checkout(user, index, tmp_path_factory)
    user.write(".gitignore", (CHECKOUT / ".gitignore").read_text())
    remote, runner = pushed(user.folder), user.variables | github.variables

    def night(*wheels):
        index.wheels += wheels
        run = MapRun(tmp_path_factory.mktemp("night"), remote, {"ubuntu-24.04": runner})
        run._called(WORKFLOW)
        assert set(run.results.values()) == {"success"}, run.log
        return run

    first = night(transformers("4.1.0"))
    [pull] = github.issues
    assert (pull["head"], pull["base"]) == (BRANCH, "main")
    assert pull["title"].startswith("Update the knowledge: transformers 4.1.0")
    assert "torch2.5-latest" in (first.deployed / "index.html").read_text()

    second = night(transformers("4.2.0"))
    assert "transformers 4.1.0`: 1 works" not in second.summary.read_text(), "it is not redone"
    assert len(github.issues) == 1
    assert all(f"`transformers {it}`: 1 works" in pull["body"] for it in ("4.1.0", "4.2.0"))
    assert git(remote, "rev-list", "--count", f"main..{BRANCH}") == "1"
    changed = git(remote, "diff", "--name-only", "main", BRANCH).split()
    assert all(it.startswith(("reports/", "src/torchmatrix/releases/data/")) for it in changed)

    def propose(run, **variables):
        git(user.folder, "fetch", "--quiet")
        site, archive = tmp_path_factory.mktemp("site"), run.deployed / "knowledge.zip"
        variables = {**github.variables, "GITHUB_TOKEN": TOKEN, **variables}
        return user.type("propose", archive, "--out", site, **variables)

    assert "was published, and this is of" in propose(first).stderr
    assert "create and approve pull requests" in propose(second, GITHUB_TOKEN="other").stderr

    git(user.folder, "merge", "--quiet", "--squash", f"origin/{BRANCH}")
    pushed(user.folder)
    pull["state"] = "closed"
    assert propose(second).stdout == "Nothing is new, so no pull request was opened.\n"

    by_hand = git(remote, "commit-tree", "main^{tree}", "-p", BRANCH, "-m", "By hand")
    git(remote, "update-ref", f"refs/heads/{BRANCH}", by_hand)
    assert "commits that are not a night's" in propose(second).stderr
    assert git(remote, "rev-parse", BRANCH) == by_hand


def test_a_part_that_the_default_branch_has_changed_is_not_taken_from_the_night(tmp_path):
    folder = tmp_path / "clone"

    def write(**texts):
        for name, text in texts.items():
            file = folder / {"grid": GRID, "map": MAP, "code": "reports/grid/hook.py"}[name]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

    write(grid="old", map="old")
    pushed(folder)
    git(folder, "switch", "--quiet", "--create", BRANCH)
    write(grid="night", map="night", code="night")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=Update the knowledge")
    git(folder, "push", "--quiet", "origin", BRANCH)
    git(folder, "switch", "--quiet", "main")
    write(map="by hand")
    pushed(folder)
    assert resume(folder) == ["reports/grid"]
    assert [(folder / it).read_text() for it in (GRID, MAP)] == ["night", "by hand"]
    assert not (folder / "reports/grid/hook.py").exists()


def test_the_job_that_runs_new_releases_can_write_nothing_and_only_the_map_deploys():
    [job] = [it for it in WORKFLOW["jobs"].values() if "torchmatrix night" in str(it["steps"])]
    assert job["permissions"] == {"contents": "read"}
    assert job["steps"][0]["with"]["persist-credentials"] is False
    assert "pages" not in (CHECKOUT / ".github/workflows/nightly.yml").read_text()
