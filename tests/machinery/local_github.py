"""Stand-ins for GitHub: its API for issues, and as much of Actions as our workflows use."""

import fnmatch
import json
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import yaml

import in_process
from user import CHECKOUT

TOKEN = "stand-in-token"
_NO_PUSH = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "remote.origin.pushurl",
    "GIT_CONFIG_VALUE_0": "/the-token-is-read-only",
}


class Issues:
    def __init__(self):
        self.issues, self.comments = [], []
        self.are_off = False
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.variables = {
            "GITHUB_API_URL": f"http://127.0.0.1:{self._server.server_port}",
            "GITHUB_REPOSITORY": "team/project",
            "NO_PROXY": "127.0.0.1",
        }

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, **fields):
        number = len(self.issues) + 1
        own = {"number": number, "state": "open", "html_url": f"issue-{number}", "labels": []}
        self.issues.append(own | fields)
        return self.issues[-1]

    def _answer(self, method, url, fields):
        path = url.path.removeprefix("/repos/team/project/issues").split("/")[1:]
        if self.are_off:
            return 410, {"message": "Issues are disabled for this repo"}
        if len(fields.get("body", "")) > 65_536:
            return 422, {"message": "body is too long"}
        if method == "GET":
            query = {name: values[0] for name, values in parse_qs(url.query).items()}
            found = [i for i in reversed(self.issues) if query["labels"] in i["labels"]]
            found = [i for i in found if query.get("state", "open") in ("all", i["state"])]
            size = int(query["per_page"])
            return 200, found[(int(query["page"]) - 1) * size :][:size]
        if not path:
            return 201, self.add(**fields)
        if path[1:] == ["comments"]:
            self.comments.append(fields["body"])
            return 201, fields
        self.issues[int(path[0]) - 1] |= fields
        return 200, self.issues[int(path[0]) - 1]


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        fields = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, document = 403, {"message": "Resource not accessible by integration"}
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, document = self.server.answer(self.command, urlsplit(self.path), fields)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *arguments):
        pass


def git(folder, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@invalid", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *who, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def pushed(folder):
    """Commits the folder to a bare remote beside it, and returns that."""
    remote = folder.parent / "remote.git"
    if not remote.exists():
        git(folder, "init", "--quiet", "--bare", "--initial-branch=main", remote)
        git(folder, "init", "--quiet", "--initial-branch=main")
        git(folder, "remote", "add", "origin", remote)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=Work")
    git(folder, "push", "--quiet", "origin", "main")
    return remote


def evaluate(expression, context):
    def look_up(found):
        if found[0].startswith("'") or found[0] in ("cancelled", "fromJSON"):
            return found[0]
        value = context
        for key in found[0].split("."):
            value = value.get(key, "") if isinstance(value, dict) else ""
        return repr(value)

    source = re.sub(r"'[^']*'|[A-Za-z_][\w.-]*", look_up, expression)
    source = re.sub(r"!(?!=)", " not ", source).replace("&&", " and ").replace("||", " or ")
    return eval(source.strip(), {"cancelled": lambda: False, "fromJSON": json.loads})


def expand(value, context):
    if not isinstance(value, str):
        return value
    if whole := re.fullmatch(r"\$\{\{([^}]*)\}\}", value):
        return evaluate(whole[1], context)
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: _text(evaluate(found[1], context)), value)


def _text(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def _is_due(item, context, all_is_well):
    condition = item.get("if", "'always'").removeprefix("${{").removesuffix("}}")
    return (all_is_well or "cancelled()" in condition) and evaluate(condition, context)


class WorkflowRun:
    """`runners` has each label's variables. A job whose label has none is never picked up."""

    def __init__(
        self, folder, remote, runners, variables=None, before_job=lambda name: None, **github
    ):
        self._folder, self._remote, self._runners = folder, remote, runners
        self._before_job = before_job
        github = {"event_name": "schedule", "token": TOKEN, "run_attempt": 2} | github
        self._context = {"vars": variables or {}, "github": github, "needs": {}}
        self.artifacts, self.results, self.log = {}, {}, ""
        self.summary = folder / "summary.md"
        self.deployed, self.permissions = None, {}

    def run(self, file):
        """Runs the reusable workflows that this one calls. Another repository's is ours."""
        caller = yaml.safe_load(file.read_text())
        for job in caller["jobs"].values():
            root, path = file.parents[2], job["uses"]
            if not path.startswith("./"):
                root, path = CHECKOUT, path.split("/", 2)[2].partition("@")[0]
            called = yaml.safe_load((root / path).read_text())
            granted = job.get("permissions", caller["permissions"])
            for each in (called, *called["jobs"].values()):  # Checked even if it is skipped.
                for scope, level in each.get("permissions", {}).items():
                    assert granted.get(scope) in (level, "write"), f"{scope}: {level} is not given"
            if _is_due(job, self._context, True):
                declared = called[True]["workflow_call"]["inputs"]
                inputs = {key: each.get("default") for key, each in declared.items()}
                inputs |= {key: expand(text, self._context) for key, text in job["with"].items()}
                assert inputs.keys() == declared.keys()
                self._context["inputs"] = inputs
                self._called({"permissions": granted} | called)
        return self

    def _called(self, workflow):
        for name, job in workflow["jobs"].items():
            needs = job.get("needs", [])
            needed = [self.results[each] for each in ([needs] if isinstance(needs, str) else needs)]
            legs = []
            if _is_due(job, self._context, all(result == "success" for result in needed)):
                for number, matrix in enumerate(self._matrix(job)):
                    self._before_job(f"{name} {number}")
                    legs.append(self._job(workflow, job, name, number, matrix))
            failed = any(not leg.succeeded for leg in legs)
            self.results[name] = "failure" if failed else "success" if legs else "skipped"
            outputs = legs[-1].outputs if legs else {}
            self._context["needs"][name] = {"result": self.results[name], "outputs": outputs}

    def _matrix(self, job):
        for key, values in job.get("strategy", {}).get("matrix", {}).items():
            listed = expand(values, self._context)
            assert 0 < len(listed) <= 256
            return listed if key == "include" else [{key: value} for value in listed]
        return [{}]

    def _job(self, workflow, job, name, number, matrix):
        context = self._context | {"matrix": matrix, "strategy": {"job-index": number}}
        runner = self._runners.get(expand(job["runs-on"], context))
        if runner is None:
            return SimpleNamespace(succeeded=False, outputs={})
        may = self.permissions[name] = job.get("permissions", workflow["permissions"])
        if may.get("issues") != "write":
            context["github"] = context["github"] | {"token": "read-only"}
        if may.get("contents") != "write":
            runner = runner | _NO_PUSH
        context["env"] = {k: _text(expand(text, context)) for k, text in workflow["env"].items()}
        variables = runner | context["env"]
        succeeded = self.steps(job["steps"], self._folder / f"{name}-{number}", context, variables)
        outputs = {key: expand(text, context) for key, text in job.get("outputs", {}).items()}
        return SimpleNamespace(succeeded=succeeded, outputs=outputs)

    def steps(self, steps, workspace, context, variables):
        workspace.mkdir(parents=True, exist_ok=True)
        context["steps"], all_is_well = {}, True
        for step in steps:
            outcome, outputs = "skipped", {}
            if _is_due(step, context, all_is_well):
                given = {key: expand(text, context) for key, text in step.get("with", {}).items()}
                own = {key: expand(text, context) for key, text in step.get("env", {}).items()}
                if "run" in step:
                    done = self._shell(step["run"], workspace, variables | own, outputs)
                else:
                    action = step["uses"].partition("@")[0].removeprefix("actions/")
                    done = getattr(self, "_" + action.replace("-", "_"))(workspace, given, outputs)
                outcome = "success" if done else "failure"
                all_is_well &= bool(done or step.get("continue-on-error"))
            context["steps"][step.get("id")] = {"outcome": outcome, "outputs": outputs}
        return all_is_well

    def _shell(self, command, workspace, variables, outputs):
        if re.fullmatch(r"torchmatrix [\w /-]+", command):  # A shell would only split it.
            answer = in_process.call(command.split()[1:], workspace, variables)
            self.log += f"$ {command}\n{answer.stdout}{answer.stderr}exit {answer.code}\n"
            return answer.code == 0
        file = self._folder / "output"
        file.write_text("")
        files = {"GITHUB_OUTPUT": str(file), "GITHUB_STEP_SUMMARY": str(self.summary)}
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", command],
            cwd=workspace,
            env=variables | files,
            capture_output=True,
            text=True,
            timeout=600,
        )
        self.log += f"$ {command}\n{done.stdout}{done.stderr}exit {done.returncode}\n"
        assert "src/torchmatrix/" not in done.stderr, f"a traceback:\n{done.stderr}"
        outputs.update(line.split("=", 1) for line in file.read_text().splitlines())
        return done.returncode == 0

    def _checkout(self, workspace, given, outputs):
        git(workspace, "clone", "--quiet", "--depth=1", self._remote.as_uri(), ".")
        return True

    def _setup_python(self, workspace, given, outputs):
        outputs["python-path"] = shutil.which("python", path=self._runners["ubuntu-24.04"]["PATH"])
        return True

    def _upload_artifact(self, workspace, given, outputs):
        assert given["name"] not in self.artifacts
        files = [workspace / line for line in given["path"].split()]
        if found := [file for file in files if file.exists()]:
            self.artifacts[given["name"]] = found
        return found or given.get("if-no-files-found") != "error"

    def _download_artifact(self, workspace, given, outputs):
        names = fnmatch.filter(self.artifacts, given.get("name") or given["pattern"])
        for name in names:
            # As the real one does, it makes no folder for a lone match.
            folder = workspace / given["path"] / (name if names[1:] else "")
            folder.mkdir(parents=True, exist_ok=True)
            for file in self.artifacts[name]:
                shutil.copy(file, folder)
        return names or "pattern" in given

    def _upload_pages_artifact(self, workspace, given, outputs):
        self.artifacts[given["name"]] = workspace / given["path"]
        return True

    def _deploy_pages(self, workspace, given, outputs):
        self.deployed = self.artifacts[given["artifact_name"]]
        return True
