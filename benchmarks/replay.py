"""Replay the night after a release, from knowledge that stops before it and has no records.

python benchmarks/replay.py torch
python benchmarks/replay.py transformers

It runs the real `torchmatrix night` in a copy of this checkout, and exits with 1 unless the night
names each expected line. docs/releases.md says what it is limited to.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from torchmatrix.catalogue.bundled import SHIPPED, Folder
from torchmatrix.releases.index_settings import read_settings
from torchmatrix.releases.names.store import Writer
from torchmatrix.releases.package_index import Index
from torchmatrix.results.grid import read_grid, remove_cells

CHECKOUT = Path(__file__).parents[1]
CONFIRMATION = """
from torchmatrix_probe import case
@case(id="confirmation", needs=["transformers", "{subject}"], bare=True)
def test_it():
    import {module}
"""


class Replay(NamedTuple):
    package: str
    previous: str
    version: str
    day: str
    # Each with its release of that day, so that the night does not index its older ones.
    subjects: dict[str, str]
    expected: tuple[str, ...]
    # One that the notes say no longer imports, and that the grid's own checks do not reach.
    module: str = ""


REPLAYS = {
    "torch": Replay(
        *("torch", "2.15.0", "2.16.0", "2026-12-17"),
        subjects={"fvcore": "0.1.5.post20221221", "detectron2": "0.6"},
        expected=("fvcore/nn/focal_loss.py:52", "detectron2/layers/aspp.py:4", "through fvcore"),
    ),
    "transformers": Replay(
        *("transformers", "4.57.6", "5.0.0", "2026-01-26"),
        subjects={"diffusers": "0.36.0"},
        expected=("diffusers/pipelines/hunyuandit/pipeline_hunyuandit.py:20",),
        module="diffusers.pipelines.hunyuandit.pipeline_hunyuandit",
    ),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", choices=REPLAYS)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="make the copy here, and keep it")
    arguments = parser.parse_args()
    replay = REPLAYS[arguments.release]
    with tempfile.TemporaryDirectory() as scratch, index_on_the_day(replay) as url:
        copy = Folder((arguments.keep or Path(scratch)).resolve())
        copy_without_records(copy.root)
        forget_the_release(replay, copy)
        ranges = {"torch": "==2.16.0", replay.package: f">={replay.previous},<={replay.version}"}
        ranges |= {name: f"=={version}" for name, version in replay.subjects.items()}
        only = [f"--only={name}{versions}" for name, versions in ranges.items()]
        chosen = (replay.package, *replay.subjects)
        summary = torchmatrix(copy, url, "night", *chosen, *only, "--no-map", "--recheck=0")
        print(summary)
        missed = [it for it in replay.expected if it not in summary]
        if replay.module and not is_confirmed(replay, copy, url, only):
            missed.append(f"a real failure of importing {replay.module}")
    print(f"Missed: {', '.join(missed)}." if missed else "The night found every expected line.")
    return bool(missed)


def copy_without_records(root: Path) -> None:
    """The code, the index, the grid and its checks. The health checks are no records."""
    left_out = shutil.ignore_patterns("names", "strips")
    for part in ("src", "tests/grid", "tests/cases/health", "reports/grid"):
        shutil.copytree(
            CHECKOUT / part,
            root / part,
            ignore=lambda folder, names: left_out(folder, names) if folder.endswith("data") else (),
        )
    for file in (root / "tests/cases/health").glob("*.py"):
        file.write_text(re.sub(r"blocked_by=\[.*?\],?", "", file.read_text()))  # It names a record.


def forget_the_release(replay: Replay, copy: Folder) -> None:
    """Of the package's names, only the previous release's stay, which makes the night quicker."""

    def is_later(version: str) -> bool:
        return Version(version) > Version(replay.previous)

    for folder in ("names", "strips"):
        (copy.index / folder).mkdir()
    shutil.copy(SHIPPED.index / "names/torch.zip", copy.index / "names")
    names = copy.index / "names" / f"{replay.package}.zip"
    names.unlink(missing_ok=True)
    writer = Writer(names)
    writer.add(replay.previous, Writer(SHIPPED.index / "names" / names.name).before(replay.version))
    writer.save(level=1)

    builds = copy.index / "builds"
    files = [builds / "releases" / f"{replay.package}.jsonl"]
    if replay.package == "torch":
        files.append(builds / "torch-builds.jsonl")
        for symbols in (it for it in builds.glob("symbols/*") if is_later(it.name.split("+")[0])):
            symbols.unlink()
    for file in files:
        rows = file.read_text().splitlines(keepends=True)
        file.write_text("".join(it for it in rows if not is_later(json.loads(it)["version"])))

    held = {it.place: {**it.beside, **it.pins} for it in read_grid(copy.grid).cells}
    later = {place for place, pins in held.items() if is_later(pins.get(replay.package, "0"))}
    remove_cells(later, copy.grid)


@contextmanager
def index_on_the_day(replay: Replay) -> Iterator[str]:
    """Serve the user's index, without what the replay's packages published after its day."""
    settings = read_settings()
    index = Index(settings)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            name = self.path.strip("/")
            if name.startswith("whl/"):  # PyTorch's own index gives no dates, so it is left empty.
                self.send_error(404)
                return
            if name not in (replay.package, *replay.subjects):
                self.answer(302, "Location", f"{settings.default_index}/{name}/", b"")
                return
            files = [
                {
                    "filename": it.link.filename,
                    "url": it.link.url,
                    "hashes": {"sha256": it.link.sha256},
                    "requires-python": it.link.requires_python,
                    "core-metadata": it.link.has_metadata,
                    "upload-time": it.link.uploaded,
                    "yanked": it.yanked,
                }
                for it in index.files(name)
                if (it.link.uploaded or "")[:10] <= replay.day
            ]
            page = json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files})
            self.answer(200, "Content-Type", "application/vnd.pypi.simple.v1+json", page.encode())

        def answer(self, status: int, header: str, value: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header(header, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def is_confirmed(replay: Replay, copy: Folder, url: str, only: list[str]) -> bool:
    """After the night, import the module for real on both releases, as a check of the grid."""
    [subject], checks = replay.subjects, copy.root / "tests/grid"
    case = CONFIRMATION.format(subject=subject, module=replay.module)
    (checks / "test_confirmation.py").write_text(case)
    table = checks / "grid.toml"
    table.write_text(table.read_text().replace(f'"{subject}-import"', '"confirmation"'))
    torchmatrix(copy, url, "update-grid", subject, *only)
    cells = {it.pins.get(replay.package): it for it in read_grid(copy.grid).of(subject)}
    errors = [cells[it].failures.get("confirmation") for it in (replay.previous, replay.version)]
    for version, error in zip((replay.previous, replay.version), errors, strict=True):
        print(f"import {replay.module} on {replay.package} {version}: {error or 'works'}")
    return not errors[0] and bool(errors[1])


def torchmatrix(copy: Folder, index: str, *arguments: str) -> str:
    """Run the copy's own torchmatrix, so that it cannot reach this checkout's records."""
    variables = {
        **os.environ,
        "PYTHONPATH": str(copy.root / "src"),
        "TORCHMATRIX_KNOWLEDGE": str(copy.root),
        "TORCHMATRIX_PYTORCH_INDEX": f"{index}/whl",
        **dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), index),
    }
    command = [sys.executable, "-m", "torchmatrix", *arguments]
    ended = subprocess.run(command, cwd=copy.root, env=variables, stdout=subprocess.PIPE, text=True)
    if ended.returncode not in (0, 1):
        sys.exit(f"{ended.stdout}torchmatrix {arguments[0]} could not finish.")
    return ended.stdout


if __name__ == "__main__":
    sys.exit(main())
