"""Run the GPU cases in this Python, which need not have torchmatrix. See docs/gpu.md."""

import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path[0] = str(CHECKOUT / "src")

if __name__ == "__main__":
    from torchmatrix_probe.scripts.gpu_run import main

    sys.exit(main(CHECKOUT / "tests" / "cases"))
