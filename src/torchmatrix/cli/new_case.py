"""torchmatrix new-case."""

import argparse
import re
import shlex
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.errors import InputError
from torchmatrix_probe.runner.imports import module_of

_TEMPLATE = '''\
from torchmatrix_probe import case, known_failure

known_failure(
    id="{id}",
    title="What breaks, in one line",
    kind="removed-api",
    signature=r"a regular expression for the text of the error",
    cause="Why it breaks, in a sentence.",
    sources=[],  # The addresses of public reports.
    triggers=["{module}"],  # The names whose use leads to it, which `check` looks for.
    move=[],  # Pins that avoid it, such as "{package}<2.6".
)


# Once `torchmatrix bisect` has found the boundary, add fails_on=[{{"{package}": ">=2.6"}}].
@case(needs=["{package}"], bare=True)
def test_as_reported():
    """What the user's code does."""
    import {module}  # noqa: F401

    raise NotImplementedError("write the smallest reproduction, and assert that it really ran")


@case(
    "workaround",
    needs=["{package}"],
    bare=True,
    workaround="The change of code that avoids it.",
    cost="What that change gives up.",
)
def test_workaround():
    """The same, with the change."""
    import {module}  # noqa: F401

    raise NotImplementedError("write the workaround, or delete this case")
'''


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help="such as my-model-will-not-load")
    add("--package", default="torch", metavar="NAME", help="default: torch")
    add("--cases", type=Path, default=Path("cases"), metavar="DIR", help="default: cases")


def main(arguments: argparse.Namespace) -> int:
    case_id, package, folder = arguments.id, arguments.package.lower(), arguments.cases
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,99}", case_id):
        raise InputError(f"'{case_id}' is not an id; use lower-case letters, digits and dashes")
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", package):
        raise InputError(f"--package: '{package}' is not the name of a package")
    file = folder / f"test_{re.sub(r'[.-]', '_', case_id)}.py"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as opened:
            opened.write(_TEMPLATE.format(id=case_id, package=package, module=module_of(package)))
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    print(f"Wrote {file}. Fill it in, then:")
    print(f"  torchmatrix bisect {case_id} --package {package} --cases {shlex.quote(str(folder))}")
    if folder.resolve().is_relative_to(bundled.CASES):
        print("It counts as reported until 'torchmatrix update-map' has measured it.")
    else:
        print(f"To run it with the catalogue, list {folder} under 'project: cases:' in matrix.yaml")
    return 0
