"""The Pythons and CUDA builds of each torch, for answers that may not ask an index.

The Pythons are those that PyPI has Linux wheels of both torch and torchvision for. The builds are
from PyTorch's page of previous versions, cog's torch_compatibility.json and pytorch/test-infra.
"""

from torchmatrix.versions import release

# From each release on: its oldest and newest Python 3, and its CUDA builds where they are known.
_BUILDS = (
    ("1.7.0", 6, 8, "9.2 10.1 10.2 11.0"),
    ("1.7.1", 6, 9, "9.2 10.1 10.2 11.0"),
    ("1.8", 6, 9, "10.1 10.2 11.1"),
    ("1.9", 6, 9, "10.2 11.1"),
    ("1.10", 6, 9, "10.2 11.1 11.3"),
    ("1.11", 7, 10, "10.2 11.3 11.5"),
    ("1.12", 7, 10, "10.2 11.3 11.6"),
    ("1.13", 7, 10, "11.6 11.7"),
    ("2.0", 8, 11, "11.7 11.8"),
    ("2.1", 8, 11, "11.8 12.1"),
    ("2.2", 8, 12, "11.8 12.1"),
    ("2.4", 8, 12, "11.8 12.1 12.4"),
    ("2.5", 9, 12, "11.8 12.1 12.4"),
    ("2.6", 9, 13, "11.8 12.4 12.6"),
    ("2.7", 9, 13, "11.8 12.6 12.8"),
    ("2.8", 9, 13, "12.6 12.8 12.9"),
    ("2.9", 10, 14, "12.6 12.8 12.9 13.0"),
    ("2.12", 10, 14, "12.6 13.0 13.2"),
    ("2.12.1", 10, 14, "12.6 12.9 13.0 13.2"),
    ("2.14", 10, 14, "12.6 13.0 13.2"),
    ("2.15", 11, 15, ""),
    ("2.17", 0, -1, ""),
)
# For each Python, the first numpy that PyPI has a Linux wheel of.
FIRST_NUMPY = {
    "3.8": "1.17.3", "3.9": "1.19.3", "3.10": "1.21.2", "3.11": "1.23.2",
    "3.12": "1.26.0", "3.13": "2.1.0", "3.14": "2.3.2", "3.15": "2.5.2",
}  # fmt: skip


def pythons_of(torch: str) -> list[str]:
    """The Pythons that a torch has wheels for, oldest first. Empty when not known."""
    _, oldest, newest, _ = _row(torch)
    return [f"3.{minor}" for minor in range(oldest, newest + 1)]


def cudas_of(torch: str) -> list[str]:
    """The CUDA versions that a torch was built for. Empty when not known."""
    return _row(torch)[3].split()


def _row(torch: str) -> tuple[str, int, int, str]:
    earlier = [row for row in _BUILDS if release("torch", row[0]) <= release("torch", torch)]
    return earlier[-1] if earlier else _BUILDS[-1]
