"""torch's files, against the list that its installer left."""

import base64
import csv
import os
import re
import stat
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from torchmatrix.doctor.installs import Distribution, Installs
from torchmatrix.doctor.model import Result, some
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.files import sha256_of
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.versions import BUILD_TAG

# Hashing the gigabytes of libraries above this size would take longer than all the rest.
LARGEST_HASHED = 32_000_000
_CODE = re.compile(r"\.(py|so|dylib)$|\.so\.\d")
_VENDORS = {"torch/utils/smdebug.py": "SageMaker's debugger"}
_STOCK_BUILD = re.compile(rf"({BUILD_TAG}|rocm[\d.]+|xpu)(\.cxx11\.abi|\.with\.pypi\.cudnn)?|")

# For each file, its SHA-256 in hex and its size, where they are known.
Listed = Mapping[str, tuple[str | None, int | None]]


def examine_files(installs: Installs, seconds: float) -> list[Result]:
    """Compare the files of torch and its family with what their installer recorded."""
    deadline, results = time.monotonic() + seconds, list[Result]()
    for name in TORCH_FAMILY:
        if distribution := installs.active(name):
            try:
                results += _compare(distribution, installs, deadline)
            except (OSError, ValueError) as error:
                results.append(Unchecked(f"the files of {name}", str(error)))
        elif origin := installs.origins.get(name):
            results.append(Unchecked(f"the files of {name}", f"no installer has listed {origin}"))
    return [*results, *_vendors_marks(installs)]


def _compare(own: Distribution, installs: Installs, deadline: float) -> Iterator[Result]:
    listed = _listed(own, installs)
    if not any(digest for digest, _ in listed.values()):
        why = "it is an editable install" if own.is_editable else "its installer left no hashes"
        yield Unchecked(f"the files of {own.name}", why)
        return
    changes = {}
    for path, (digest, size) in listed.items():
        if time.monotonic() > deadline:
            raise TimeoutError("the disk was too slow; raise --timeout")
        if change := _change(os.path.join(own.site, path), digest, size):
            changes[path] = change
    reinstall = installs.reinstall(own.name)
    if changes:
        # Images are often slimmed by removing headers and tests.
        code = [path for path in changes if _CODE.search(path) and "/test/" not in path]
        yield Finding(
            "files-changed",
            f"Files of {own} differ from what was installed: {some(code or list(changes))}.",
            f"Unless you changed them on purpose, restore them: {reinstall}",
            "problem" if code else "note",
            "\n".join(f"{changes[path]}: {path}" for path in (code or list(changes))[:50]),
        )
    if added := [path for path in _code_in(own.site, own.name) if path not in listed]:
        yield Finding(
            "files-added",
            f"The folder of {own} holds code that was not installed with it: {some(added)}.",
            f"It is a vendor's, or left from another version. Delete {own.site / own.name}, "
            f"then run: {reinstall}",
            detail="\n".join(added[:50]),
        )


def _listed(own: Distribution, installs: Installs) -> Listed:
    """conda changes libraries after their RECORD is written, so its own list is the true one."""
    listed: dict[str, tuple[str | None, int | None]] = {}
    if installs.is_from_conda(own) and (package := installs.conda_package(own.name)):
        site = f"{own.site}{os.sep}"
        listed = {str(path).removeprefix(site): known for path, known in package.files.items()}
    else:
        listed = dict(_record(own))
    return {
        path: known
        for path, known in listed.items()
        if path.startswith(f"{own.name}/") and not path.endswith((".pyc", "/"))
    }


def _record(own: Distribution) -> Iterator[tuple[str, tuple[str | None, int | None]]]:
    rows = csv.reader(own.read("RECORD").splitlines())
    try:
        for path, digest, size in (row for row in rows if "".join(row).strip()):
            kind, _, text = digest.rstrip("=").partition("=")
            # The format asks for base64, and some tools write hex.
            in_hex = text if len(text) == 64 else base64.urlsafe_b64decode(text + "==").hex()
            yield path, (in_hex if kind == "sha256" else None, int(size) if size else None)
    except (ValueError, csv.Error):
        raise ValueError(f"{own.info / 'RECORD'}:{rows.line_num}: this line is damaged") from None


def _change(path: str, digest: str | None, size: int | None) -> str | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return "missing"
    if (digest or size) and not stat.S_ISREG(status.st_mode):
        return "changed"
    if size is not None and size != status.st_size:
        return "changed"
    if digest and status.st_size <= LARGEST_HASHED and _CODE.search(path):
        return "changed" if sha256_of(path).hex() != digest else None
    return None


def _code_in(site: Path, package: str) -> list[str]:
    return sorted(
        os.path.relpath(os.path.join(folder, name), site)
        for folder, _, names in os.walk(site / package)
        for name in names
        # What Jupyter and macOS leave behind cannot be imported.
        if _CODE.search(name) and not name.startswith(".") and ".ipynb_" not in folder
    )


def _vendors_marks(installs: Installs) -> Iterator[Finding]:
    """A vendor that builds its own wheel writes a RECORD that agrees with it."""
    if not (origin := installs.origins.get("torch")):
        return
    version = installs.versions.get("torch", "")
    for path, vendor in _VENDORS.items():
        if Path(origin).parent.parent.joinpath(path).exists():
            yield Finding(
                "vendor-torch",
                f"This torch calls itself {version}, but is not stock: it has {path}, from "
                f"{vendor}, which wraps functions that TorchScript then cannot compile.",
                "Pass debugger_hook_config=False to the estimator, or install stock torch: "
                + installs.reinstall("torch"),
            )
    if not _STOCK_BUILD.fullmatch(version.partition("+")[2]):
        yield Finding(
            "vendor-torch",
            f"torch {version} is a vendor's or a source build, so what is known of the stock "
            "release may not hold for it.",
            "Measure it as it is: torchmatrix run --python PATH",
            "note",
        )
