"""How long `check` takes to find the uses in a project, on generated code.

    python benchmarks/scanning.py [LINES]

The goal is 200,000 lines in under 10 s; a slower scan exits with status 1.
"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

from torchmatrix.check.uses.comparison import compare
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.project.code.scanning import scan
from torchmatrix.uses.indexed import Releases

SECONDS_A_LINE = 10 / 200_000
CLASSES_IN_A_FILE = 12
HEAD = """\
import math
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import *

from .part{previous} import Block0 as Earlier

try:
    from timm.layers import DropPath
except ImportError:
    from timm.models.layers import DropPath

IS_OLD = torch.__version__.split("+")[0] < "2.7"
"""
CLASS = '''

class Block{number}(nn.Module):
    """One layer, with as many calls to a line as a model's code has."""

    def __init__(self, width: int, heads: int = 8, rate: float = 0.{number}):
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, dropout=rate)
        self.layers = nn.ModuleList([nn.Linear(width, width) for _ in range(heads)])
        self.drop = DropPath(rate) if rate > 0 else nn.Identity()
        self.earlier = Earlier(width // 2)

    def forward(self, x: Tensor, boxes, mask=None) -> Tensor:
        batch, length, width = x.shape
        if mask is not None:
            x = x.masked_fill(mask[:, :, None], float("-inf"))
        for layer in self.layers:
            x = x + self.drop(F.relu(layer(x), inplace=False)) / math.sqrt(width)
        if IS_OLD:
            x = torch.cholesky(x)
        keep = nms(boxes, x.mean(dim=-1).flatten(), iou_threshold=0.5)
        return {{"out": x[keep], "size": np.prod([batch, length])}}
'''


def generate(folder, lines):
    body = "".join(CLASS.format(number=number) for number in range(CLASSES_IN_A_FILE))
    each = (HEAD + body).count("\n")
    files = -(-lines // each)
    for number in range(files):
        file = folder / f"package{number // 20}" / f"part{number % 20}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(HEAD.format(previous=(number - 1) % 20) + body)
    return files, files * each


def measure_scanning(lines=200_000):
    with tempfile.TemporaryDirectory() as folder:
        files, lines = generate(Path(folder), lines)
        started, cpu = time.monotonic(), time.process_time()
        found = scan(Path(folder))
        sides = Releases({"torch": "2.4.1"}), Releases({"torch": "2.10.0"})
        breaks = compare(found, *sides, bundled_knowledge()).breaks
        seconds, cpu = time.monotonic() - started, time.process_time() - cpu
    findings = [it for it in breaks if "version" in it.id]
    assert len(findings) == len(found.files) == files, "each file has one faulty version test"
    return {
        "lines": lines,
        "uses": len(found.uses),
        "seconds": round(seconds, 2),
        "cpu_seconds": round(cpu, 2),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


if __name__ == "__main__":
    result = measure_scanning(*map(int, sys.argv[1:]))
    print(json.dumps(result))
    sys.exit(result["cpu_seconds"] > max(1, result["lines"] * SECONDS_A_LINE))
