"""Measure cells that share a torch and a Python.

torch is installed once. Every other package is a layer: a folder of its own, which is installed
once for the whole grid and is put on the path of each cell that needs it.
"""

import json
import re
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import Unfinished
from torchmatrix.grid.resolving import resolve_libraries, resolve_torch
from torchmatrix.grid.subjects import Task
from torchmatrix.install.environments.installation import Installation
from torchmatrix.install.environments.model import Environment
from torchmatrix.install.locks.model import Lock
from torchmatrix.install.threads import interruptible_threads
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools.uv import is_our_fault
from torchmatrix.matrix.model import Stack
from torchmatrix_probe import DEFAULT_TIMEOUT
from torchmatrix_probe.runner import events, variables
from torchmatrix_probe.runner.processes import describe_exit, supervise

# So that a check cannot download, and that threads of several cells do not spin on the same cores.
_SETTINGS = {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": "", "OMP_WAIT_POLICY": "PASSIVE"}
_OUR_FAULT = re.compile(r"failed to map segment|can't allocate memory|can't start new thread")
# No wheel brings these. A missing library of CUDA's toolkit, though, is the pair's own failure.
_HOST_LACKS = re.compile(
    r"(lib(GL|glib|gthread|xcb|X11|python3|av[a-z]+|sw[a-z]+)\b\S*): cannot open shared object"
    r"|version `(GLIBC\S+)' not found"
)

# The failures by case id, or why there is no answer.
Outcome = dict[str, str] | Unfinished
Report = Callable[[Task, Lock, Outcome], None]


@dataclass(frozen=True)
class _Job:
    task: Task
    lock: Lock
    layers: Sequence[Path]
    folder: Path

    def to_json(self) -> dict[str, object]:
        cases = [case for case in (*self.task.core, *self.task.other) if not case.gpus]
        checks = [
            {
                "id": it.id,
                "file": str(it.file),
                "function": it.name,
                "is_core": it in self.task.core,
            }
            for it in cases
        ]
        return {
            "folder": str(self.folder),
            "layers": list(map(str, self.layers)),
            "checks": checks,
            "fresh": self.task.is_fresh,
            "variables": {**variables.private_caches(self.folder), "TMPDIR": str(self.folder)},
        }

    @property
    def notes(self) -> Path:
        return self.folder / "outcomes"


def in_columns(cells: Sequence[tuple[Task, Lock]]) -> list[list[tuple[Task, Lock]]]:
    """The cells of one torch, in the groups that can be measured together."""
    columns: dict[object, list[tuple[Task, Lock]]] = {}
    for task, lock in cells:
        # A layer that does not build stops its column, so such a subject gets one of its own.
        is_built = any(package.from_sdist for package in lock.packages)
        apart = task.subject if is_built or lock.conda else None
        columns.setdefault((lock.python, task.libraries, apart), []).append((task, lock))
    return list(columns.values())


def measure_column(
    cells: Sequence[tuple[Task, Lock]],
    tools: Toolbox,
    jobs: int,
    report: Report,
) -> None:
    """Run each cell's checks, `jobs` at a time, and report each outcome from its own thread."""
    torch, python = cells[0][0].torch, cells[0][1].python
    # A cell from conda-forge has a whole environment, and so no layers.
    whole = cells[0][1] if cells[0][1].conda else resolve_torch(torch, python, tools)
    base, settings = Installation(whole, tools, {}), dict(_SETTINGS)
    # Later columns need these again, and not the last torch, so that is evicted first.
    for entry in (entry for entry in tools.cache.entries() if entry.kind in ("layers", "pythons")):
        with entry.held():
            pass
    with ExitStack() as held:
        if specs := cells[0][0].libraries:
            libraries = Installation(resolve_libraries(specs, python, tools), tools, {})
            settings["LD_LIBRARY_PATH"] = str(held.enter_context(libraries.shared()) / "lib")
        prefix = held.enter_context(base.shared())
        wanted = {p for _, lock in cells for p in lock.packages} - set(base.lock.packages)
        layers = held.enter_context(base.layers(wanted, prefix))
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="torchmatrix-")))
        layers = {
            package: _as_site_packages(layer, scratch / layer.name)
            for package, layer in layers.items()
        }
        todo = [
            _Job(task, lock, [layers[p] for p in lock.packages if p in layers], scratch / str(at))
            for at, (task, lock) in enumerate(cells)
        ]
        environment = Environment(Stack(f"torch{torch}", variables=settings), prefix / "bin/python")
        with interruptible_threads(jobs) as threads:
            shares = [todo[start::jobs] for start in range(jobs)]
            list(threads.map(lambda share: _run_all(share, environment, report), shares))


def _as_site_packages(layer: Path, folder: Path) -> Path:
    """A link to the layer. dill, and so datasets, tells an installed module by that name."""
    folder.mkdir()
    (folder / "site-packages").symlink_to(layer)
    return folder / "site-packages"


def _run_all(jobs: Sequence[_Job], environment: Environment, report: Report) -> None:
    """One process runs the jobs that can share its import of torch, and the next one the rest."""
    waiting = {job.folder: job for job in jobs}
    for folder in waiting:
        folder.mkdir()

    def finish(job: _Job, outcome: Outcome) -> None:
        if waiting.pop(job.folder, None):
            report(job.task, job.lock, outcome)

    while rest := list(waiting.values()):
        batch = rest[:1] if rest[0].task.is_fresh else [j for j in rest if not j.task.is_fresh]
        _run_batch(batch, environment, finish)


def _run_batch(
    batch: Sequence[_Job], environment: Environment, finish: Callable[[_Job, Outcome], None]
) -> None:
    folder = batch[0].folder
    listing = folder / "jobs.json"
    listing.write_text(json.dumps([job.to_json() for job in batch]))
    sizes: dict[Path, int] = {}

    def has_advanced() -> bool:
        started = [job for job in batch if job.notes.exists()]
        grown = [job for job in started if job.notes.stat().st_size != sizes.get(job.folder)]
        for job in grown:
            sizes[job.folder] = job.notes.stat().st_size
            if any("exit" in note for note in events.read(job.notes)):
                finish(job, _outcome(job, None))
        return bool(grown)

    command = [str(environment.python), "-m", "torchmatrix_probe.scripts.grid_cells", str(listing)]
    given = variables.with_probe(environment.variables, None) | variables.private_caches(folder)
    limit = 2 * DEFAULT_TIMEOUT
    ended = supervise(command, given, cwd=folder, limit=limit, has_advanced=has_advanced)
    for job in (job for job in batch if job.notes.exists()):
        finish(job, _outcome(job, None if ended.timed_out else ended.status))
    finish(batch[0], Unfinished("its checks did not start", ended.output))


def _outcome(job: _Job, status: int | None) -> Outcome:
    written = events.read(job.notes)
    notes = {key: value for note in written for key, value in note.items()}
    failures = {note["ended"]: note["error"] for note in written if note.get("error")}
    for layer in job.layers:  # An error from loading a library has its real path.
        failures = {id: error.replace(f"{layer.resolve()}/", "") for id, error in failures.items()}
    if any(is_our_fault(error) or _OUR_FAULT.search(error) for error in failures.values()):
        return Unfinished("the host ran out of disk or memory", "\n".join(failures.values()))
    if lacked := _HOST_LACKS.search("\n".join(failures.values())):
        return Unfinished(f"this host lacks {lacked[1] or lacked[3]}")
    if "done" in notes:
        return failures
    # A hang or a kill on a busy host cannot be told from our own fault.
    status = notes.get("exit", status)
    if status in (None, -signal.SIGKILL) or "started" not in notes:
        return Unfinished(f"{notes.get('started', 'it')} was killed or did not end in time")
    return {**failures, notes["started"]: f"the process {describe_exit(status)}"}
