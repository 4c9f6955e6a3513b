"""Someone with a folder, a cache and an index of their own, who types commands."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PYTHON = f"3.{sys.version_info.minor}"
PASSING = "def test_fine():\n    assert 1 + 1 == 2\n"


class User:
    def __init__(self, folder, index):
        self.folder = folder / "work"
        self.folder.mkdir()
        self.cache = folder / "cache"
        self.channel = folder / "conda-forge"
        self.offer_on_conda_forge([])
        theirs = ("PIP_", "UV_", "TORCHMATRIX_", "PYTEST_", "PYTHONDONTWRITE")
        self.variables = {
            **{name: value for name, value in os.environ.items() if not name.startswith(theirs)},
            # uv would start each of pyenv's shims, which take a tenth of a second.
            "PATH": os.pathsep.join(p for p in os.get_exec_path() if not p.endswith("/shims")),
            "PIP_CONFIG_FILE": os.devnull,
            "UV_NO_CONFIG": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_HTTP_RETRIES": "0",
            "NO_PROXY": "127.0.0.1",
            "PIP_INDEX_URL": f"{index.url}/simple",
            "TORCHMATRIX_CACHE": str(self.cache),
            "TORCHMATRIX_PYTORCH_INDEX": f"{index.url}/whl",
            "TORCHMATRIX_CONDA_FORGE": str(self.channel),
        }

    def write(self, path, text):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).replace("$PYTHON", PYTHON))
        return file

    def stack(self, pins="torch: 1.9.0", cases=PASSING):
        """A matrix of one stack called `one`, on the Python that runs these tests."""
        self.write("matrix.yaml", f"stacks:\n- {{name: one, python: $PYTHON, {pins}}}\n")
        self.write("cases/test_it.py", cases)

    def bundle_the_cases(self):
        """From now on, use a copy of torchmatrix whose bundled catalogue is the folder `cases`."""
        copy = self.folder.parent / "installed" / "torchmatrix"
        shutil.copytree(CHECKOUT / "src/torchmatrix", copy)
        shutil.copytree(CHECKOUT / "src/torchmatrix_probe", copy.with_name("torchmatrix_probe"))
        (copy / "bundle/tests").mkdir(parents=True)
        (copy / "bundle/tests/cases").symlink_to(self.folder / "cases")
        (copy / "bundle/reports").symlink_to(CHECKOUT / "reports")
        self.variables["PYTHONPATH"] = str(copy.parent)
        return copy.parent

    def offer_on_conda_forge(self, records):
        for subdir, listed in (("linux-64", records), ("noarch", [])):
            packages = {
                f"{name}-{version}-{build}.conda": {
                    **{"name": name, "version": version, "build": build, "build_number": 0},
                    **{"depends": depends, "subdir": subdir, "sha256": "a" * 64, "size": 1000},
                    "timestamp": 1_731_000_000_000,
                }
                for name, version, build, depends in listed
            }
            (self.channel / subdir).mkdir(parents=True, exist_ok=True)
            document = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": packages}
            (self.channel / subdir / "repodata.json").write_text(json.dumps(document))

    def start(self, *arguments, module="torchmatrix", python=sys.executable, **variables):
        return subprocess.Popen(
            [python, "-m", module, *map(str, arguments)],
            cwd=self.folder,
            env={**self.variables, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def type(self, *arguments, typed="", **options):
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(typed, timeout=600)
            finally:
                process.kill()
        if options.get("module") != "pytest":
            assert not re.search("(src|installed)/torchmatrix/", stderr), f"a traceback:\n{stderr}"
        return Answer(process.returncode, stdout, stderr)

    def run(self, *arguments, **options):
        return self.type("run", "--cases", "cases", "--json", *arguments, **options)

    def lock(self, matrix=None, *arguments):
        if matrix:
            self.write("matrix.yaml", matrix)
        answer = self.type("lock", *arguments)
        assert answer.code == 0, answer
        stacks = json.loads((self.folder / "matrix.lock").read_text())["stacks"]
        return [stack["lock"] for stack in stacks]

    def latest_run(self):
        return json.loads((self.folder / "reports" / "run.json").read_text())

    def virtual_environment(self, *wheels):
        prefix = self.folder.parent / "existing"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
        for wheel in wheels:
            archive = self.folder.parent / wheel.filename
            archive.write_bytes(wheel.content)
            site = next(prefix.glob("lib/*/site-packages"))
            subprocess.run([sys.executable, "-m", "zipfile", "-e", archive, site], check=True)
        return prefix / "bin" / "python"


class Answer:
    def __init__(self, code, stdout, stderr):
        self.code, self.stdout, self.stderr = code, stdout, stderr

    def __repr__(self):
        return f"exit {self.code}\n{self.stderr}\n{self.stdout[:3000]}"

    @property
    def json(self):
        assert self.stdout, self
        return json.loads(self.stdout)

    @property
    def stack(self):
        [stack] = self.json["stacks"]
        return stack

    @property
    def cells(self):
        return cells_of(self.stack)

    @property
    def verdicts(self):
        return verdicts_of(self.stack)


def cells_of(stack):
    return {cell["id"].rpartition("::")[2]: cell for cell in stack["cases"]}


def verdicts_of(stack):
    return {name: cell["verdict"] for name, cell in cells_of(stack).items()}


def versions_in(lock):
    return {package["name"]: package["version"] for package in lock["packages"]}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()
