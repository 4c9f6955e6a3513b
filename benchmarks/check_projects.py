"""Hold `check --no-run` against the lookup in real environments, on public projects.

    python benchmarks/check_projects.py FOLDER --python NAME=INTERPRETER ... [--list FILE]

FOLDER holds a checkout of each project in the list, under the last part of its name. The list
gives each project's commit and the names of its current and candidate environments.
The projects' code is read and never run.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from torchmatrix.check.uses.comparison import compare
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.project.code.distributions import STANDARD
from torchmatrix.project.code.scanning import scan
from torchmatrix.releases.names.packages import PACKAGES
from torchmatrix.uses.lookups import Python
from torchmatrix.versions import minor

COLUMNS = (
    *("project", "real lookup's breaks", "of those, found", "breaks from the index"),
    *("of those, confirmed", "breaks from records", "to review", "unchecked", "CPU seconds"),
)
COVERED = STANDARD | {each.top_level for each in PACKAGES.values()}


def pins_of(side, shared):
    versions = side.facts.versions
    indexed = sorted(PACKAGES.keys() & shared)
    return [f"{name}=={versions[name].partition('+')[0]}" for name in indexed] + [
        f"python=={minor(versions['python'])}"
    ]


def without_running(project, current, candidate):
    """The command's JSON, and the CPU seconds of its whole process."""

    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.NamedTemporaryFile("w", suffix=".txt") as pins:
        pins.write("\n".join(current[:-1]))
        pins.flush()
        command = ["check", project, "--no-run", "--json", "--from", pins.name, "--to", *candidate]
        before = spent()
        ended = subprocess.run([sys.executable, "-m", "torchmatrix", *command], capture_output=True)
    if not ended.stdout:
        sys.exit(f"{project}: {ended.stderr.decode()}")
    return json.loads(ended.stdout), spent() - before


def measure(project, current, candidate):
    """One row of the table. What the two answers do not share is printed, to be read."""
    found = scan(project)
    real = compare(found, current, candidate, bundled_knowledge())
    covered = {use.location for use in found.uses if use.lookup.route[0] in COVERED}
    covered |= {gate.location for gate in found.gates}
    # A package that only one environment happens to have says nothing of the move.
    sure = [it for it in real.breaks if it.certain and not it.id.startswith("not-installed")]
    measured = {(it.file, it.line): it for it in sure if it.location in covered}
    failing = {(it.file, it.line) for it in (*sure, *real.existing)}

    shared = real.current.facts.versions.keys() & real.candidate.facts.versions.keys()
    pins = [pins_of(side, shared) for side in (real.current, real.candidate)]
    answer, seconds = without_running(project, *pins)
    breaks = {(it["file"], it["line"]): it for it in answer["breaks"] if it["certain"]}
    indexed = {place for place, it in breaks.items() if it["kind"] == "use"}
    review = {it["id"]: it for it in reversed(answer["breaks"]) if not it["certain"]}

    def show(label, file, line, message):
        print(f"{label:12}{project.name}/{file}:{line} {message[:160]}", file=sys.stderr)

    for place in sorted(measured.keys() - breaks.keys()):
        show("missed", *place, measured[place].message)
    for place in sorted(breaks.keys() - failing, key=str):
        show("unconfirmed" if place in indexed else "by record", *place, breaks[place]["message"])
    for label, items in (("to review", review.values()), ("unchecked", answer["unchecked"])):
        for it in items:
            show(label, it["file"], it["line"], it["message"])
    counts = [measured, measured.keys() & breaks.keys(), indexed, indexed & failing]
    counts += [breaks.keys() - indexed, review, answer["unchecked"]]
    return [*map(len, counts), round(seconds, 2)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--list", type=Path, default=Path(__file__).with_suffix(".txt"))
    parser.add_argument("--python", action="append", default=[], metavar="NAME=INTERPRETER")
    options = parser.parse_args()
    given = dict(it.split("=", 1) for it in options.python)
    pythons = {name: Python(Path(path).absolute()) for name, path in given.items()}
    lines = [it.split() for it in options.list.read_text().splitlines() if it[:1] not in ("", "#")]
    if lacking := {name for line in lines for name in line[2:]} - pythons.keys():
        parser.error(f"give --python for {', '.join(sorted(lacking))}")
    rows = []
    for name, commit, *sides in lines:
        project = options.folder / name.rpartition("/")[2]
        head = subprocess.run(["git", "-C", project, "rev-parse", "HEAD"], capture_output=True)
        if not head.stdout.decode().startswith(commit):
            parser.error(f"{project} is not a checkout of {name} at {commit}")
        rows.append([f"{name} `{commit}`", *measure(project, *map(pythons.get, sides))])
    totals = [sum(column) for column in list(zip(*rows, strict=True))[1:-1]]
    for row in (COLUMNS, ["---"] * len(COLUMNS), *rows, ["all", *totals, ""]):
        print(f"| {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    main()
