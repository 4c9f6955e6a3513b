"""Stacks as nox sessions. This module is public: see docs/nox.md."""

import argparse
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nox

from torchmatrix.cli.flags import add_run_options
from torchmatrix.cli.shared import tell, toolbox
from torchmatrix.errors import Conflict, TorchmatrixError
from torchmatrix.install.planning import Planner
from torchmatrix.matrix.model import Kind, Stack
from torchmatrix.versions import cuda_tag
from torchmatrix_probe import run_files

__all__ = ["each_stack", "register_stacks"]

SessionFunction = Callable[[nox.Session], object]
MatrixPath = str | os.PathLike[str] | None

# Sessions that one nox command starts, in its own process or in others, add to one run.
_RUN_ID = "TORCHMATRIX_RUN_ID"


def register_stacks(matrix: MatrixPath = None) -> None:
    """Add a session for each stack, which runs the cases there as `torchmatrix run` does."""
    os.environ.setdefault(_RUN_ID, run_files.new_run_id())
    for stack in _stacks(matrix):
        register = nox.session(name=stack.name, python=False, tags=_tags(stack))
        register(_cases_session(stack, matrix))


def each_stack(function: SessionFunction | None = None, *, matrix: MatrixPath = None) -> Any:
    """Make `function` a session for each stack, in which `session.run` and `install` act there."""
    if function is None:
        return lambda decorated: each_stack(decorated, matrix=matrix)

    def in_a_stack(session: nox.Session, stack: Stack) -> None:
        with _inside(session, stack, matrix):
            function(session)

    in_a_stack.__doc__ = function.__doc__
    stacks = [nox.param(stack, id=stack.name, tags=_tags(stack)) for stack in _stacks(matrix)]
    register = nox.session(name=function.__name__, venv_backend="uv", reuse_venv=False)
    return register(nox.parametrize("stack", stacks)(in_a_stack))


def _planner(matrix: MatrixPath) -> Planner:
    tools = toolbox(argparse.Namespace(offline=False, disk_budget=None))
    return Planner(Path(matrix) if matrix else None, tools)


def _stacks(matrix: MatrixPath) -> list[Stack]:
    try:
        return _planner(matrix).stacks()
    except TorchmatrixError as error:
        tell(f"torchmatrix: {error.message}")
        raise SystemExit(error.exit_code) from None


def _tags(stack: Stack) -> list[str]:
    tags = ["stack", *stack.tags]
    for pin in stack.pins:
        if pin.kind in (Kind.EXACT, Kind.SERIES):
            version = pin.specifier.lstrip("=").removesuffix(".*")
            tags += [pin.name + version, pin.name + ".".join(version.split(".")[:2])]
        elif pin.kind in (Kind.LATEST, Kind.NIGHTLY, Kind.PRE):
            tags.append(pin.kind.value)
    tags += filter(
        None, [stack.python and f"py{stack.python}", stack.cuda and cuda_tag(stack.cuda)]
    )
    tags += filter(None, ["required" if stack.required else None, stack.stand_in and "stand-in"])
    return list(dict.fromkeys(tags))


def _cases_session(stack: Stack, matrix: MatrixPath) -> SessionFunction:
    def run_the_cases(session: nox.Session) -> None:
        from torchmatrix.cli.run import run_and_print
        from torchmatrix.results.outcome import exit_code

        arguments = _parse(session)
        vars(arguments).update(matrix=Path(matrix) if matrix else None, stack=[stack.name])
        with _errors_reported(session, stack):
            # Under --install-only, nox skips every command and returns None.
            if session.run("true", external=True, log=False) is None:
                _install_only(session, stack, matrix)
                return
            run = run_and_print(arguments, os.environ[_RUN_ID])
        if run.dropped:
            session.skip(run.dropped[0].reason)
        if code := exit_code(run):
            session.error(f"torchmatrix exit code {code}")

    run_the_cases.__doc__ = stack.summary
    return run_the_cases


def _parse(session: nox.Session) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"nox -s {session.name} --", allow_abbrev=False)
    parser.set_defaults(python=None, json=False)
    add_run_options(parser)
    return parser.parse_args(session.posargs)


def _install_only(session: nox.Session, stack: Stack, matrix: MatrixPath) -> None:
    from torchmatrix.install.preparation import installation_of

    planner = _planner(matrix)
    with installation_of(planner.plan(stack), planner.tools) as installation:
        if installation:
            with installation.shared() as prefix:
                session.log(f"Installed in {prefix}")


@contextmanager
def _inside(session: nox.Session, stack: Stack, matrix: MatrixPath) -> Iterator[None]:
    from torchmatrix.install.enter import entered

    if session.venv_backend == "none":
        session.error("this session needs the stack's environment; run it without --no-venv")
    with _errors_reported(session, stack), entered(stack, _planner(matrix)) as inside:
        # nox made an empty environment for the session. From here on it works in the stack's.
        session.virtualenv.location = str(inside.prefix)
        session.env.update(dict.fromkeys([*os.environ, "VIRTUAL_ENV"]), **inside.variables)
        session.env.update(UV_PROJECT_ENVIRONMENT=str(inside.prefix), TORCHMATRIX_STACK=stack.name)
        if stack.stand_in:
            session.warn(f"{stack.name} runs with the stand-in {stack.stand_in}")
        with session.chdir(inside.project_copy or Path.cwd()):
            yield


@contextmanager
def _errors_reported(session: nox.Session, stack: Stack) -> Iterator[None]:
    try:
        yield
    except TorchmatrixError as error:
        if stack.from_axes and isinstance(error, Conflict):  # A combination that is dropped.
            session.skip(error.message)
        session.error(error.message)
