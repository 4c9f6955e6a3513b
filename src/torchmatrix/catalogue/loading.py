"""The one way to load a catalogue: the bundled one, or a user's folder of cases."""

from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix_probe.records import reading
from torchmatrix_probe.records.cases import Case


def load_cases(folder: Path, *, to_run: bool = True) -> list[Case]:
    """Read and check a folder's cases without running them.

    Without `to_run`, what only running needs is left out, which halves the time.
    """
    if not folder.is_dir():
        advice = f"did you mean '{folder.parent}'?" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a folder of cases; {advice}")
    try:
        return reading.read_directory(folder.resolve(), to_run=to_run)
    except reading.RecordError as error:
        raise InputError(str(error)) from None
