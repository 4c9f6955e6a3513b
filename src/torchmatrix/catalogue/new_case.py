"""The starting file of a new known failure."""

import re
from pathlib import Path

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


def write_new_case(case_id: str, package: str, folder: Path) -> Path:
    """Write the template for a failure of `package`, and return its file. Nothing is replaced."""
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
    return file
