"""The table, as one self-contained page."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from torchmatrix.reports.table import LOOKS, arrange, remark
from torchmatrix.runs.model import Run
from torchmatrix.runs.outcome import concerns
from torchmatrix_probe import run_files, stand_ins

PAGE = "index.html"

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(runs: Sequence[Run], out: Path) -> Path:
    page = _TEMPLATES.get_template("page.html.jinja").render(
        runs=runs,
        table=arrange(runs),
        concerns=[concern for run in runs for concern in concerns(run)],
        looks=LOOKS,
        remark=remark,
        stand_ins=stand_ins.LABELS,
    )
    run_files.write_whole(out / PAGE, page.encode("utf-8", "replace"))
    return out / PAGE
