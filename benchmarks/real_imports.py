"""Hold the lookup of uses against what really importing a project's modules shows.

    python benchmarks/real_imports.py PROJECT CURRENT_PYTHON CANDIDATE_PYTHON

Unlike `check`, this RUNS the project's code, in a copy of the project. Each module is imported
one statement at a time, so that its first error does not hide its second.
"""

import ast
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path


def import_everything(project, out):
    """Runs in the environment. Each error is placed at its innermost line in the project."""
    errors = {}
    usual = SourceFileLoader.exec_module

    def exec_module(loader, module):
        if not loader.path.startswith(project + os.sep):
            return usual(loader, module)
        for statement in ast.parse(Path(loader.path).read_bytes()).body:
            try:
                exec(compile(ast.Module([statement], []), loader.path, "exec"), vars(module))
            except BaseException as error:
                frames = traceback.extract_tb(error.__traceback__)
                last = [frame for frame in frames if frame.filename.startswith(project)][-1]
                span = [last.lineno, last.lineno]
                if isinstance(statement, ast.ImportFrom):
                    span = [statement.lineno, statement.end_lineno]
                file = os.path.relpath(last.filename, project)
                text = f"{type(error).__name__}: {error}"
                # What only follows from an earlier error in the project is not counted again.
                if not isinstance(error, NameError) and project not in text:
                    errors[f"{file}:{last.lineno}"] = [file, *span, text]
        return None

    SourceFileLoader.exec_module = exec_module
    sys.path[0], sys.argv[1:] = project, []
    for file in sorted(Path(project).rglob("*.py")):
        if file.name != "setup.py":
            sys.path.append(str(file.parent))
            import_file(file, file.relative_to(project).with_suffix("").parts)
            sys.path.remove(str(file.parent))
    Path(out).write_text(json.dumps(errors))
    os._exit(0)


def import_file(file, parts):
    """By its name, or as a script when that name leads somewhere else."""
    with suppress(ImportError):
        module = importlib.import_module(".".join(it for it in parts if it != "__init__"))
        if module.__file__ == str(file):
            return
    spec = importlib.util.spec_from_file_location("script", file)
    spec.loader.exec_module(importlib.util.module_from_spec(spec))


def errors_on(python, project):
    with tempfile.TemporaryDirectory() as folder:
        copy, out = Path(folder, "project").resolve(), Path(folder, "errors")
        shutil.copytree(project, copy, ignore=shutil.ignore_patterns(".git"))
        subprocess.run(
            [python, os.path.abspath(__file__), "--child", copy, out],
            cwd=copy,
            env={**os.environ, "HF_HUB_OFFLINE": "1", "TRANSFORMERS_OFFLINE": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return json.loads(out.read_text())


def main(project, current, candidate):
    from torchmatrix.check.uses.comparison import compare
    from torchmatrix.evidence.knowledge import bundled_knowledge
    from torchmatrix.project.code.scanning import scan
    from torchmatrix.uses.lookups import Python

    before, after = errors_on(current, project), errors_on(candidate, project)
    shown = [error for place, error in after.items() if place not in before]
    sides = [Python(Path(python).absolute()) for python in (current, candidate)]
    breaks = compare(scan(Path(project)), *sides, bundled_knowledge()).breaks
    confirmed, found = set(), 0
    for file, first, last, text in shown:
        there = {it for it in breaks if it.file == file and first <= it.line <= last}
        confirmed |= there
        found += bool(there)
        if not there:
            print(f"missed    {file}:{first} {text[:200]}")
    for it in breaks:
        if it not in confirmed:
            print(f"reported  {it.file}:{it.line} {it.id}: {it.message} {it.fix}")
    print(f"importing shows {len(shown)} breaks, of which {found} were found")
    print(f"{len(breaks)} were reported; importing does not reach {len(set(breaks) - confirmed)}")


if __name__ == "__main__":
    if sys.argv[1] == "--child":
        import_everything(*sys.argv[2:])
    main(*sys.argv[1:])
