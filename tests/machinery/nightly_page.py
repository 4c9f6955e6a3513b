"""The commands of docs/nightly.md, and a small project for them to run on."""

import re
import shlex

from user import CHECKOUT

PAGE = (CHECKOUT / "docs/nightly.md").read_text()
CASES = """
from torchmatrix_probe import case

@case(id="works", needs=["torch"], bare=True)
def test_works():
    import torch
    assert torch.__version__ != "2.6.0", "2.6.0 broke it"

@case(id="on-a-gpu", needs=["torch"], gpus=1, bare=True)
def test_on_a_gpu():
    import torch
    assert torch.cuda.is_available()
"""


def commands(section):
    block = re.search(rf"# {section}\n\n```sh\n(.*?)```", PAGE, re.S)[1]
    return [shlex.split(line.removeprefix("torchmatrix ")) for line in block.splitlines()]
