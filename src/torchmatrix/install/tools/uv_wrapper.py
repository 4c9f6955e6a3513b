"""A `uv` for a workspace, which lets a command's own indexes count for more than ours.

uv ranks a variable above `--index-url`, on its command line or in a requirements file, and a
workspace gives it the user's indexes in variables. pip ranks them the other way round.
"""

import os
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchmatrix.matrix.model import ProjectIndex
from torchmatrix.matrix.requirements import expanded
from torchmatrix.project.pins.install_indexes import can_be_asked, read_script
from torchmatrix.releases.index_settings import as_url, with_login

_HEADER = "#!/bin/sh\n# Written by torchmatrix.\n"


def wrap_uv(prefix: Path, search_path: str) -> None:
    """Make the wrapper the `uv` of a private environment, if there is a uv on `search_path`."""
    wrapper, uv = prefix / "bin" / "uv", shutil.which("uv", path=search_path)
    if not uv or (wrapper.exists() and _is_a_wrapper(wrapper)):
        return
    if wrapper.exists():
        uv = str(wrapper.replace(wrapper.with_name("uv-unwrapped")))
    # Isolated, as the project's PYTHONPATH and folder may hold namesakes of what it imports.
    imports = [os.path.abspath(path) for path in sys.path]
    code = f"import sys; sys.path[:] = {imports!a}; from {__name__} import main; main()"
    start = shlex.join([sys.executable, "-I", "-c", code, os.path.abspath(uv)])
    wrapper.write_text(f'{_HEADER}exec {start} "$@"\n')
    wrapper.chmod(0o755)


def main() -> None:
    """Become the real uv, whose path is the first argument."""
    uv, *arguments = sys.argv[1:]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and uv would inherit that.
    os.execve(uv, [uv, *arguments], {**os.environ, **_index_variables(arguments)})


def _is_a_wrapper(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(len(_HEADER)) == _HEADER.encode()


def _index_variables(arguments: Sequence[str]) -> dict[str, str]:
    """The variables that put the command's indexes first, and its default in place of ours."""
    script = shlex.join(["pip", "install", *_as_an_install(arguments)])
    scope = read_script(script, Path.cwd(), Path("/")).scopes[1]  # The first is the script's.
    extras, default = _urls(scope.extras), _urls([scope.default] if scope.default else [])
    if default:
        every = " ".join([*extras, *default])
        return {"UV_INDEX": every, "UV_EXTRA_INDEX_URL": every, "UV_DEFAULT_INDEX": default[0]}
    ours = os.environ.get("UV_INDEX", "").split()
    return {"UV_INDEX": " ".join([*extras, *ours])} if extras else {}


def _urls(indexes: Sequence[ProjectIndex]) -> list[str]:
    filled = [replace(index, location=expanded(index.location)) for index in indexes]
    return [
        with_login(as_url(index.location), index.name)
        for index in filled
        if can_be_asked(index) and not index.is_flat
    ]


def _as_an_install(arguments: Sequence[str]) -> list[str]:
    """uv's own arguments, as `pip install` would take them."""
    command = [word for word in arguments if not word.startswith("-")][:2]
    words: list[str] = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        is_a_value = before.startswith("-") and "=" not in before
        if command[:1] == ["run"] and not (is_a_value or word == "run" or word.startswith("-")):
            break  # The rest is for the program that it runs.
        if os.path.isfile(word):
            takes_files = command in (["pip", "sync"], ["pip", "compile"])
            takes_files &= before not in ("-o", "--output-file", "-c", "--constraints")
            words += [*(["-r"] if takes_files else []), os.path.abspath(word)]
        else:
            words.append(word)
    return words
