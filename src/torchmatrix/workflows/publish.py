"""Copy a run and its page to where they are committed or served."""

from pathlib import Path

from torchmatrix.documents import to_json
from torchmatrix.errors import Unfinished
from torchmatrix.reports.html import write_page
from torchmatrix.runs.model import Run
from torchmatrix_probe import run_files, verdicts


def publish(run: Run, out: Path) -> Path:
    for stack in run.stacks:
        for cell in stack.cases:
            if cell.verdict == verdicts.ERROR:
                raise Unfinished(
                    f"an error is not a result, so this run cannot be published: "
                    f"{stack.name}: {cell.message}"
                )
    run_files.write_whole(out / run_files.LATEST, to_json(run))
    return write_page([run], out)
