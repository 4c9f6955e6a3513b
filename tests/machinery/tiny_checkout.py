"""A checkout that knows one tiny torch and one tiny transformers, after its first night."""

import re
import shutil
import sys

from tiny_wheels import torch_wheel, wheel
from torchmatrix.catalogue.bundled import Folder
from torchmatrix.nightly.knowledge_archive import files_of
from torchmatrix.releases.builds.model import TorchBuild
from torchmatrix.releases.builds.store import Store
from torchmatrix.results.grid import read_grid
from torchmatrix.results.store import read_run

# When the Python of these tests was the newest.
DATE = f"{2012 + sys.version_info.minor}-01-01"
NEIGHBOURS = ("torchvision", "torchaudio", "numpy", "tokenizers")
CASE = """
from torchmatrix_probe import case
@case(id="imports", bare=True)
def test_it():
    import transformers
"""
RECORD = """
from torchmatrix_probe import case, known_failure
known_failure(id="imports", title="A", kind="name-gone", signature="is gone", cause="", sources=[])
@case(needs=["transformers"], fails_on=[{"transformers": "$RANGE"}], bare=True)
def test_it():
    import transformers
"""
SUBJECT = '[subjects.transformers]\nsince = "4.0"\ncore = ["imports"]\n'
MAP = """
stacks:
- {name: first, python: $PYTHON, torch: 2.5.1, torchvision: none, transformers: 4.0.0,
   as-of: today}
"""


def transformers(version, code=""):
    code = f"import tokenizers\n{code}\n"
    return wheel("transformers", version, requires=["tokenizers"], code=code)


class Checkout:
    def __init__(self, user, index, tmp_path_factory):
        self.user, self.knowledge = user, Folder(user.folder)
        index.wheels[:] = [
            torch_wheel("2.5.1", DATE),
            *(wheel(name, "1.0", DATE) for name in NEIGHBOURS),
            transformers("4.0.0"),
        ]
        kept = tmp_path_factory.getbasetemp() / "after-the-first-night"
        if kept.exists():
            shutil.copytree(kept, user.folder, dirs_exist_ok=True)
        else:
            self._begin()
            shutil.copytree(user.folder, kept)

    def _begin(self):
        user = self.user
        # The tiny torch has no libraries to read its build from.
        Store(self.knowledge.index / "builds").add_build(TorchBuild("2.5.1", "12.4", (), True), [])
        user.write("tests/grid/grid.toml", SUBJECT)
        user.write("tests/grid/test_it.py", CASE)
        user.write("cases/test_it.py", CASE)
        user.write("map.yaml", MAP)
        user.write("reports/published/boundaries.json", '{"format": 1, "boundaries": []}')
        assert user.run("--matrix", "map.yaml").code == user.type("publish").code == 0
        answer = self.night()
        assert answer.code == 0, answer

    def night(self, *arguments, **variables):
        chosen = ("torch", "transformers", "--cases", "cases")
        return self.user.type("night", *chosen, *arguments, **variables)

    def explain_the_failure(self, versions):
        self.user.write("cases/test_it.py", RECORD.replace("$RANGE", versions))

    def age_the_cells(self):
        for file in self.knowledge.grid.iterdir():
            file.write_text(re.sub(r'"date":"[^"]*"', '"date":"2020-01-01"', file.read_text()))

    def files(self):
        paths = [*files_of(self.knowledge), "reports/published/index.html"]
        return {path: (self.user.folder / path).read_bytes() for path in paths}

    def grid(self):
        return read_grid(self.knowledge.grid)

    def cells(self):
        return {cell.pins["transformers"]: cell.status for cell in self.grid().cells}

    def run(self):
        return read_run(self.knowledge.map)

    def stacks(self):
        return {stack.name: stack.packages["transformers"] for stack in self.run().stacks}
