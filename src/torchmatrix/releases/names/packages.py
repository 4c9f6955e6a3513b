"""The packages whose names ship with torchmatrix, and how each is indexed."""

from typing import NamedTuple

from torchmatrix.catalogue import bundled

BUNDLED = bundled.INDEX / "names"


class Indexed(NamedTuple):
    """One package of the index."""

    name: str
    top_level: str
    since: str
    # It is installed and imported, since its source does not show every name.
    is_compiled: bool = False
    # From this release on it answers to some old names at run time, so it is asked about those.
    keeps_old_names_since: str | None = None
    # Otherwise only the last patch of each minor release is indexed.
    has_every_patch: bool = True


PACKAGES = {
    each.name: each
    for each in (
        Indexed("torch", "torch", "1.7", is_compiled=True),
        Indexed("torchvision", "torchvision", "0.8", is_compiled=True),
        Indexed("torchaudio", "torchaudio", "0.7", is_compiled=True),
        Indexed("transformers", "transformers", "3.0", keeps_old_names_since="5"),
        Indexed("numpy", "numpy", "1.17", is_compiled=True, has_every_patch=False),
        Indexed("pillow", "PIL", "7.0", is_compiled=True, has_every_patch=False),
        Indexed("tokenizers", "tokenizers", "0.9", is_compiled=True, has_every_patch=False),
        Indexed("huggingface-hub", "huggingface_hub", "0"),
        Indexed("accelerate", "accelerate", "0"),
        Indexed("timm", "timm", "0"),
        Indexed("peft", "peft", "0"),
        Indexed("diffusers", "diffusers", "0"),
        Indexed("lightning", "lightning", "1.8"),
        Indexed("pytorch-lightning", "pytorch_lightning", "0.6"),
        Indexed("torchmetrics", "torchmetrics", "0.2", has_every_patch=False),
        Indexed("datasets", "datasets", "1.1", has_every_patch=False),
        Indexed("trl", "trl", "0.2", has_every_patch=False),
        Indexed("triton", "triton", "2.0", has_every_patch=False),
        Indexed("scipy", "scipy", "1.4", is_compiled=True, has_every_patch=False),
        Indexed("librosa", "librosa", "0.8.1", has_every_patch=False),
        Indexed("setuptools", "pkg_resources", "50", has_every_patch=False),
    )
}
