"""A Python that is on the machine is used, and not downloaded."""

import os
import sys
from pathlib import Path

from torchmatrix.install.cache.entries import Cache
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools import pythons
from torchmatrix.releases.index_settings import Settings
from user import PYTHON


def test_a_python_on_the_path_that_is_not_the_drivers_is_found(tmp_path, monkeypatch):
    # No second Python can be counted on, so the driver's own stands in for one.
    real = Path(sys.executable).resolve()
    (tmp_path / f"python{PYTHON}").symlink_to(real)
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), os.defpath]))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr(pythons, "is_the_drivers", lambda version: False)
    tools = Toolbox(Settings(default_index=None, offline=True), Cache(tmp_path / "cache"), print)
    with pythons.python_at(PYTHON, tools) as python:
        assert python == real
