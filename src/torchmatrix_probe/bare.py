"""Call one function of a case file in an interpreter that has never imported pytest.

python -m torchmatrix_probe.bare FILE FUNCTION
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import SourceFileLoader

from torchmatrix_probe.events import Channel


def call(channel: Channel, file: str, function: str, **arguments: object) -> bool:
    channel.node = f"{file}::{function}"
    sys.path[0] = os.path.dirname(file)
    name = os.path.splitext(os.path.basename(file))[0]
    module = sys.modules[name] = type(sys)(name)
    module.__file__ = file
    try:
        SourceFileLoader(name, file).exec_module(module)
        returned = getattr(module, function)(**arguments)
        if hasattr(returned, "__next__"):
            raise TypeError(f"{function} is a generator, so its body never ran")
    except BaseException as error:
        if type(error).__name__ in ("Skipped", "SkipTest"):
            channel.send("skipped", message=str(error))
        else:
            channel.send_failure(error)
        return False
    channel.send("passed")
    return True


if __name__ == "__main__":
    call(Channel(), sys.argv[1], sys.argv[2])
