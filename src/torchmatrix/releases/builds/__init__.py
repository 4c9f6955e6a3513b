"""The index of builds: which torch, Python and CUDA each release needs. See docs/builds.md.

These functions answer from the bundled data, which is read only when it is asked for.
"""

from torchmatrix.releases.builds.index import BuildIndex
from torchmatrix.releases.builds.model import Conflict, Release, TorchBuild
from torchmatrix.releases.builds.reported import least_driver

__all__ = ["BuildIndex", "Conflict", "Release", "TorchBuild", "least_driver"]

bundled = BuildIndex()

releases_of = bundled.releases_of
release = bundled.release
conflicts = bundled.conflicts
unknown = bundled.unknown
fitting = bundled.fitting
first_with_wheel = bundled.first_with_wheel
torch_builds = bundled.torch_builds
pythons_of = bundled.pythons_of
pythons_for = bundled.pythons_for
cudas_of = bundled.cudas_of
builds_with_symbols = bundled.builds_with_symbols
torches_with_symbol = bundled.torches_with_symbol
