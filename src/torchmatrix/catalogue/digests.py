"""A key for each bundled case's code, which an edit to another case's file leaves as it is."""

from contextlib import suppress
from pathlib import Path

from torchmatrix.files import digest
from torchmatrix_probe.records import reading
from torchmatrix_probe.records.cases import Case


class Digests:
    def __init__(self, root: Path) -> None:
        files = sorted(f for f in root.rglob("*") if f.is_file() and "__pycache__" not in f.parts)
        self._contents = {file: file.read_bytes() for file in files}
        case_files = set(reading.case_files(root))
        self._helpers = [file for file in files if file not in case_files]

    def of_case(self, case: Case) -> str:
        """Return a digest of the case's file and of every helper and data file."""
        return digest(case.node, [self._contents.get(file) for file in (case.file, *self._helpers)])

    def is_unedited(self, case: Case) -> bool:
        """Whether those files are as they were read. If not, a verdict does not fit its key."""
        files = [file for file in (case.file, *self._helpers) if file in self._contents]
        with suppress(OSError):
            return all(file.read_bytes() == self._contents[file] for file in files)
        return False
