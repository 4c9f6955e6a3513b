"""Read and edit a project's pins. Nothing here runs its code or uses the network."""

from torchmatrix.project.pins.loading import read_project, read_text
from torchmatrix.project.pins.model import Edit, PinFile, Unread, Wanted
from torchmatrix.project.pins.project_pins import ProjectPins
from torchmatrix.project.pins.rewriting import rewrite

__all__ = [
    "Edit",
    "PinFile",
    "ProjectPins",
    "Unread",
    "Wanted",
    "read_project",
    "read_text",
    "rewrite",
]
