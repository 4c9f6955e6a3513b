"""The grid's checks of open-clip-torch."""

from torchmatrix_probe import case


@case(id="open-clip-torch-import", needs=["torch", "open-clip-torch"], bare=True)
def test_import():
    """Its main names can be imported."""
    from open_clip import create_model_and_transforms  # noqa: F401


@case(id="open-clip-torch-training-step", needs=["torch", "open-clip-torch"], bare=True)
def test_training_step():
    """A tiny CLIP takes a backward pass with its contrastive loss."""
    import torch
    from open_clip import CLIP, ClipLoss

    torch.manual_seed(0)
    vision = {"image_size": 8, "patch_size": 4, "width": 8, "head_width": 4, "layers": 1}
    text = {"context_length": 3, "vocab_size": 8, "width": 8, "heads": 2, "layers": 1}
    model = CLIP(8, vision, text)
    images, texts, scale = model(torch.rand(2, 3, 8, 8), torch.tensor([[1, 2, 7], [3, 7, 0]]))
    assert torch.allclose(images.norm(dim=1), torch.ones(2)), "the features are not normalised"
    ClipLoss()(images, texts, scale).backward()
    gradient = model.visual.conv1.weight.grad
    assert torch.isfinite(gradient).all(), "a gradient is not finite"
    assert gradient.any(), "the gradient is zero"
