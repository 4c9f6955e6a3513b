import sys
from pathlib import Path

# The environment being measured need not have torchmatrix installed.
sys.path.append(str(Path(__file__).parent / "src"))

pytest_plugins = ["torchmatrix_probe.plugin"]
