"""The cases, default matrix and published run that ship with torchmatrix."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds copies; an editable install uses the checkout's own.
_ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent.parent

CASES = (_ROOT / "tests" / "cases").resolve()  # As the files of cases are.
MATRIX = _ROOT / "matrix.yaml"
WORKFLOW = _ROOT / ".github" / "workflows" / "matrix.yml"
PUBLISHED_RUN = _ROOT / "reports" / "published" / "run.json"
BOUNDARIES = PUBLISHED_RUN.with_name("boundaries.json")
GRID = _ROOT / "reports" / "grid"
