"""The stacks that the scripts are compared on, and how a script is run and compared there."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.check.building import build
from torchmatrix.check.compare.comparer import Comparer
from torchmatrix.check.compare.model import Numbers
from torchmatrix.check.observers import Observer, observer_variables
from torchmatrix.install.cache.entries import Cache
from torchmatrix.install.environments.model import Environment
from torchmatrix.install.planning import Planner
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Stack
from torchmatrix.matrix.repinning import with_exact
from torchmatrix.releases.index_settings import read_settings
from torchmatrix_probe.runner.variables import STARTUP

STACKS = {
    "1.7": "3.8 torch=1.7.1 numpy=1.19.5",
    "1.9": "3.9 torch=1.9.1 torchvision=0.10.1 transformers=4.10.3",
    "1.12": "3.10 torch=1.12.1 torchvision=0.13.1 transformers=4.21.2",
    "2.1": "3.11 torch=2.1.2 torchvision=0.16.2 transformers=4.36.2 accelerate=0.26.1",
    "2.4": "3.11 torch=2.4.1 torchvision=0.19.1 transformers=4.46.3 accelerate=1.1.1",
    "2.4+5.3": "3.11 torch=2.4.1 transformers=5.3.0 accelerate=1.12.0",
    "2.16": "3.12 torch=2.16.0 torchvision=0.29.2 transformers=5.27.1 accelerate=1.12.0",
}
_NEEDS_A_FRESH_START = re.compile(r"save_pretrained|torch\.compile|spawn")
_held = ExitStack()


class ScriptFailed(Exception):
    pass


@cache
def environment(name: str) -> Environment:
    """One of STACKS, installed in the usual cache."""
    python, *pins = STACKS[name].split()
    stack = Stack("stack", python)
    for pin in pins:
        stack = with_exact(stack, *pin.split("="))
    tell = partial(print, file=sys.stderr)
    tools = Toolbox(read_settings(offline=False), Cache.of_this_user(), tell)
    built = build(stack, Planner(bundled.MATRIX, tools).plan, stack.pins_as_text, tools, _held)
    if not built.environment:
        sys.exit(f"{name}: {built.plan.problem}")
    return built.environment


def _variables(stack: str) -> dict[str, str]:
    own = {"PYTHONPATH": STARTUP, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    return environment(stack).variables | own


@cache
def _server(stack: str) -> subprocess.Popen:
    command = [environment(stack).python, Path(__file__).with_name("fork_server.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    variables = _variables(stack) | {"PYTHONHASHSEED": "0"}
    return subprocess.Popen(command, env=variables, text=True, **pipes)


def run(script: Path, stack: str, *observers: Observer, must_pass: bool = False) -> None:
    """Run a script in a new folder, as `check --command` does but in no private environment.

    To save the imports it is forked, unless what it does depends on their order.
    """
    with tempfile.TemporaryDirectory() as folder:
        copy, log = shutil.copy(script, folder), Path(folder, "output")
        if script.parent.name != "long" and not _NEEDS_A_FRESH_START.search(script.read_text()):
            [observer], server = observers, _server(stack)
            request = json.dumps([copy, str(observer.folder), observer.settings])
            print(request, file=server.stdin, flush=True)
            status = int(server.stdout.readline())
        else:
            variables = _variables(stack) | observer_variables(observers, Path(folder))
            with log.open("w") as output:
                command = [environment(stack).python, script.name]
                status = subprocess.call(
                    command, cwd=folder, env=variables, stdout=output, stderr=output
                )
        if status and must_pass:
            raise ScriptFailed(f"on {stack}: {log.read_text()[-1500:]}")


def compare(script: Path, current: str, candidate: str) -> Numbers:
    """Compare what a script computes on two stacks, with no word from the catalogue."""
    with tempfile.TemporaryDirectory() as folder:
        comparer = Comparer(Path(folder), partial(run, script, current))
        run(script, current, comparer.current, must_pass=True)
        run(script, candidate, first := comparer.new_candidate(), must_pass=True)
        return comparer.compare(first, partial(run, script, candidate))
