"""One session for each stack of matrix.yaml. See docs/nox.md."""

from torchmatrix.sessions import register_stacks

register_stacks()
