"""The torchmatrix command. commands.py lists the commands, and each has a file here."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from torchmatrix.cli.commands import parse_arguments
from torchmatrix.errors import COULD_NOT_TELL, TorchmatrixError
from torchmatrix_probe.redaction import without_secrets


def run_and_exit() -> NoReturn:
    """Run the command as the whole of this process."""
    gc.set_threshold(1_000_000)  # Nothing is garbage while modules load, or worth it at exit.
    code = main()
    gc.freeze()
    if "rattler" in sys.modules:
        # Its native threads outlive their work, and a crash in Python's shutdown would replace
        # our exit code.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(code)
    sys.exit(code)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. A failure becomes a message on stderr."""
    for stream in (sys.stdout, sys.stderr):  # A test's name may not fit the terminal's encoding.
        getattr(stream, "reconfigure", dict)(errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        return int(arguments.handler(arguments))
    except TorchmatrixError as error:
        _complain(error.message, error.detail)
        return error.exit_code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _complain(str(error))
    except KeyboardInterrupt:
        _complain("interrupted")
    return COULD_NOT_TELL


def _complain(message: str, detail: str = "") -> None:
    last_lines = without_secrets(detail).strip().splitlines()[-30:]
    print(*last_lines, f"torchmatrix: {without_secrets(message)}", sep="\n", file=sys.stderr)
