"""The grid's checks of safetensors."""

from torchmatrix_probe import case


@case(id="safetensors-import", needs=["torch", "safetensors"], bare=True)
def test_import():
    """Its main names can be imported."""
    from safetensors.torch import load_file, save_file  # noqa: F401


@case(id="safetensors-save-load", needs=["torch", "safetensors"], bare=True)
def test_save_load():
    """Tensors of four types come back from a file as they were."""
    import torch
    from safetensors.torch import load_file, save_file

    types = (torch.float32, torch.bfloat16, torch.int64, torch.bool)
    saved = {str(dtype): torch.arange(6).reshape(2, 3).to(dtype) for dtype in types}
    save_file(saved, "weights.safetensors")
    loaded = load_file("weights.safetensors")
    for name, tensor in saved.items():
        assert loaded[name].dtype == tensor.dtype, f"{name} has another type"
        assert torch.equal(loaded[name], tensor), f"{name} changed"
