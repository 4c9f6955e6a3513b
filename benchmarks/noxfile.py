"""The peers, as a team would write them. The benchmark copies this beside its sessions.json."""

import json
import time
from pathlib import Path
from typing import Any

import nox

# A process that hangs exits with 124, which fails its session: that is not the peer's time.
LIMIT = ("timeout", "120")
PYTEST = ("python", "-m", "pytest", "--rootdir=.", "--confcutdir=.", "-p", "no:cacheprovider")
# Passed, failed, or ended by a signal: the benchmark compares the outcomes afterwards.
ANY_OUTCOME = range(-64, 2)


def add_sessions(name: str, stack: dict[str, Any]) -> None:
    def install(session: nox.Session) -> None:
        session.install("--no-index", "-f", stack["wheelhouse"], "-r", stack["requirements"])

    def report(suite: str, **output: object) -> None:
        Path(stack["outputs"], f"{name}-{suite}.json").write_text(json.dumps(output))

    def pytest(session: nox.Session, *arguments: str) -> str:
        command = (*LIMIT, *PYTEST, *arguments)
        return str(session.run(*command, silent=True, external=True, success_codes=ANY_OUTCOME))

    # virtualenv, which is nox's default, no longer builds on a Python before 3.10.
    @nox.session(name=f"pip-{name}", python=stack["python"], venv_backend="venv")
    def one_process(session: nox.Session) -> None:
        install(session)
        for suite, folder in stack["suites"].items():
            session.chdir(folder)
            start = time.perf_counter()
            said = pytest(session, "-v")
            report(suite, said=said, seconds=time.perf_counter() - start)

    @nox.session(name=f"uv-{name}", python=stack["python"], venv_backend="uv", allow_parallel=True)
    def a_process_for_each_case(session: nox.Session) -> None:
        install(session)
        session.chdir(stack["suites"]["cases"])
        listed = pytest(session, "--collect-only", "-q").partition("\n\n")[0].splitlines()
        outputs = [pytest(session, "-v", case) for case in listed if "::" in case]
        report("cases", said="\n".join(outputs))


for name, stack in json.loads(Path(__file__).with_name("sessions.json").read_text()).items():
    add_sessions(name, stack)
