"""Measures which versions of torch and its neighbours work together."""

from torchmatrix_probe import __version__

__all__ = ["__version__"]
