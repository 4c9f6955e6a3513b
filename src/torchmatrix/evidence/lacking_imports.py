"""What `inferred_ranges` rules out for every indexed release, worked out once for the page."""

from functools import cache
from itertools import groupby
from pathlib import Path

import msgspec

from torchmatrix.evidence.inferred_ranges import InferredRange, infer_ranges
from torchmatrix.evidence.stack_health import NEIGHBOURS
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.releases.names import NameIndex
from torchmatrix.releases.names.packages import BUNDLED, PACKAGES
from torchmatrix_probe.run_files import write_whole


def lacking_imports_file(folder: Path = BUNDLED) -> Path:
    """Where they are kept, beside the folder of names."""
    return folder.parent / "strips" / "lacking-imports.json"


def write_lacking_imports(folder: Path = BUNDLED) -> None:
    """Write, by package and release, each run of another package's releases that lacks an import.

    A run is that package, its first release, the release after its last or null, and one name that
    its last release lacks.
    """
    names = NameIndex(bundled=folder)

    @cache
    def lacking(other: str, name: str) -> set[str]:
        alone = InferredRange("", other, "", [name], names)
        return {version for version in names.releases(other) if alone.excludes(version)}

    def runs_of(span: InferredRange) -> list[tuple[str, str, str | None, str]]:
        every = names.releases(span.package)
        lacked = {at: name for name in span.imported for at in lacking(span.package, name)}
        runs = [list(run) for is_out, run in groupby(every, lacked.__contains__) if is_out]
        following = dict(zip(every, [*every[1:], None], strict=False))
        return [(span.package, run[0], following[run[-1]], lacked[run[-1]]) for run in runs]

    found = {
        package: {
            version: runs
            for version in names.releases(package)
            for spans in [infer_ranges(package, version, names)]
            if (runs := [run for span in spans.values() for run in runs_of(span)])
        }
        for package in PACKAGES
        if package not in (*TORCH_FAMILY, *NEIGHBOURS)
    }
    write_whole(lacking_imports_file(folder), msgspec.json.encode(found) + b"\n")
