"""Call one function of a case file in an interpreter that has never imported pytest.

python -m torchmatrix_probe.runner.bare FILE FUNCTION
"""

from __future__ import annotations

import os
import sys

from torchmatrix_probe.runner.events import Channel


def call(channel: Channel, file: str, function: str, **arguments: object) -> bool:
    """Import a file, call its function and report the outcome. Return whether it passed."""
    channel.node = f"{file}::{function}"
    try:
        returned = getattr(load(file), function)(**arguments)
        if hasattr(returned, "__next__") or hasattr(returned, "__await__"):
            raise TypeError(f"{function} is a generator or a coroutine, so its body never ran")
    except BaseException as error:
        if type(error).__name__ in ("Skipped", "SkipTest"):
            channel.send("skipped", message=str(error))
        else:
            channel.send_failure(error)
        return False
    channel.send("passed")
    return True


def load(file: str) -> object:
    """Import a file under the name that pytest gives it."""
    folder, name = os.path.split(os.path.splitext(file)[0])
    if folder == os.path.dirname(__file__):
        name = f"{__package__}.{name}"
    else:
        while os.path.exists(os.path.join(folder, "__init__.py")):
            folder, package = os.path.split(folder)
            name = f"{package}.{name}"
        sys.path[0] = folder
    __import__(name)
    return sys.modules[name]


if __name__ == "__main__":
    call(Channel(), sys.argv[1], sys.argv[2])
