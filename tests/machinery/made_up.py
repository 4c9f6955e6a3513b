"""Runs and columns that nothing measured."""

import shlex
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace

from msgspec.structs import replace

from torchmatrix.results.model import Cell, Gpu, Host, MissingShard, Part, Problem, Run, StackResult
from torchmatrix_probe.records.cases import Case

HOST = Host("host", "Linux", "x86_64", "2.36", "a CPU", 2, 1 << 30, None, [])


def passing(count):
    return [Cell(f"case-{number}", "pass", "") for number in range(count)]


def stack(name, *cells, **more):
    for cell in cells:
        cell.repeat = cell.repeat or f"torchmatrix run -s {name} --case {shlex.quote(cell.id)}"
    return StackResult(name, {"torch": "2.1"}, list(cells), **more)


def run(*stacks, rows=(), failures=()):
    return Run(1, "id", "2026-01-02T03:04:05Z", "0", HOST, list(failures), list(rows), list(stacks))


def night(day, numpy, verdict="pass"):
    """One stack, whose case `b` has this verdict."""
    cells = Cell("a", "pass", ""), Cell("b", verdict, "", surprise=verdict in ("hang", "crash"))
    made = run(stack("today", *cells, python="3.12.1", packages={"torch": "2.1.0", "numpy": numpy}))
    started = f"{date(2025, 12, 31) + timedelta(day)}T03:00:00Z"
    return replace(made, id=f"night-{day:03}", started=started)


def merged():
    """Two hosts that disagree on one cell, and a shard that never arrived."""
    with_gpu = replace(HOST, id="gpu", driver="570", gpus=[Gpu("H100", "9.0")])
    others = (Cell("b", "pass", "", part="cpu"),)
    disputed = Cell("b", "crash", "SIGSEGV", surprise=True, part="gpu", others=others)
    made = run(stack("both", disputed, part="cpu"), stack("half", *passing(1), part="cpu"))
    parts = [Part("cpu", made.started, HOST), Part("gpu", made.started, with_gpu)]
    return replace(
        made, parts=parts, missing=[MissingShard("2/2", ["half"], "no run of it was given")]
    )


def column(name, *cells, **more):
    cases = {cell.id: Case(cell.id, Path(), "") for cell in cells}
    job = SimpleNamespace(is_the_projects=lambda case: False)
    return SimpleNamespace(result=stack(name, *cells, **more), cases=cases, suites={}, job=job)


def unfinished(name, count=1):
    cells = [Cell(cell.id, "error", "not ended") for cell in passing(count)]
    return column(name, *cells, problem=Problem("error", "not ended"))
