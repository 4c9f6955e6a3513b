"""torchmatrix init."""

import argparse

from torchmatrix.nightly import init as setting_up
from torchmatrix_probe.redaction import printable


def init(arguments: argparse.Namespace) -> int:
    def say(text: str) -> None:
        print(printable(text))

    setting_up.init(arguments.path, arguments.source, not arguments.no_gpu, say)
    return 0
