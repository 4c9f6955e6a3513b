"""Hide the GPUs from a case that asks for none. Trainer, for one, takes any that it sees."""

import os

VARIABLES = {"CUDA_VISIBLE_DEVICES": ""}
# For a fork server, before any other import: a library may count the GPUs once, as it loads.
STATEMENT = f"from {__name__} import hide; hide()"


def hide() -> None:
    """Hide the GPUs from this process and its children."""
    os.environ.update(VARIABLES)
