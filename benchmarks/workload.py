"""The stacks and cases that every contender is given, and the folder that they work in."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from torchmatrix.install.locks.files import read_lock_file
from torchmatrix.install.locks.model import Lock

TIMED_VARIANTS = 2
FUNCTIONS, PARAMETRIZED = "cases", "parametrized"
# These would help or hobble one contender. Indexes, proxies and certificates are kept.
_CLEARED = (
    *("PYTHON", "PYTEST_", "NOX", "PIP_FIND_LINKS", "PIP_CONSTRAINT", "PIP_NO_COMPILE"),
    *("UV_FIND_LINKS", "UV_CONSTRAINT", "UV_COMPILE_BYTECODE", "UV_NO_CACHE", "UV_LINK_MODE"),
)


class Spoiled(Exception):
    """The figures would not mean what the table says."""


class Hung(Spoiled):
    """A process of a peer's was ended at its time limit."""


@dataclass(frozen=True)
class Family:
    """One torch, with the releases of transformers that make its stacks."""

    torch: str
    python: str
    transformers: Sequence[str]

    @classmethod
    def parse(cls, text: str) -> "Family":
        torch, python, transformers = text.split(":")
        return cls(torch, python, transformers.split(","))

    def stacks(self) -> list[dict[str, str]]:
        shared = {"torch": self.torch, "python": self.python}
        return [
            {"name": f"torch{self.torch}-transformers{version}", "transformers": version, **shared}
            for version in self.transformers
        ]


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float


@dataclass(frozen=True)
class Workload:
    families: Sequence[Family]
    # The folders of cases to be timed, by name.
    suites: Mapping[str, Path]
    folder: Path

    @property
    def every_stack(self) -> list[str]:
        return [stack["name"] for family in self.families for stack in family.stacks()]

    @property
    def timed_stacks(self) -> list[str]:
        return [s["name"] for family in self.families for s in family.stacks()[:TIMED_VARIANTS]]

    @cached_property
    def locked_matrix(self) -> Path:
        file = self.folder / "matrix.yaml"
        file.write_text(json.dumps({"stacks": [s for f in self.families for s in f.stacks()]}))
        self.python("-m", "torchmatrix", "lock", "--matrix", file)
        return file

    @cached_property
    def locks(self) -> dict[str, Lock]:
        stored = read_lock_file(self.locked_matrix.with_suffix(".lock"))
        return {stack.name: stack.lock for stack in stored.stacks}

    def copy_of_suites(self, contender: str) -> dict[str, Path]:
        copies = {name: self.emptied(f"{name}-for-{contender}") for name in self.suites}
        for name, copy in copies.items():
            shutil.copytree(self.suites[name], copy, ignore=shutil.ignore_patterns("__pycache__"))
        return copies

    def emptied(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return self.folder / name

    def python(self, *arguments: str | Path, codes: Collection[int] = (0,)) -> Finished:
        return self.execute(sys.executable, *arguments, codes=codes)

    def execute(self, *command: str | Path, codes: Collection[int] = (0,)) -> Finished:
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_CLEARED)}
        variables |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        variables |= {"UV_NO_CONFIG": "1", "UV_CACHE_DIR": str(self.folder / "uv-cache")}
        os.sync()  # Else each pays for the files that we have just deleted.
        start = time.perf_counter()
        ended = subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True
        )
        seconds = time.perf_counter() - start
        if ended.returncode not in codes:
            said = ended.stdout[-1500:] + ended.stderr[-3000:]
            kind = Hung if "failed with exit code 124" in ended.stdout + ended.stderr else Spoiled
            raise kind(f"{said}\n{' '.join(map(str, command))} exited with {ended.returncode}")
        return Finished(ended.stdout, seconds)


def bytes_on_disk(folders: Iterable[Path]) -> int:
    """A file with several hard links counts once."""
    statuses = (
        os.lstat(os.path.join(parent, name))
        for folder in folders
        for parent, children, files in os.walk(folder)
        for name in (*children, *files)
    )
    return sum({(s.st_dev, s.st_ino): s.st_blocks * 512 for s in statuses}.values())


def tell(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {text}", file=sys.stderr, flush=True)
