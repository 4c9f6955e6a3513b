"""The grid's checks of segmentation-models-pytorch."""

from torchmatrix_probe import case


@case(
    id="segmentation-models-pytorch-import",
    needs=["torch", "segmentation-models-pytorch"],
    bare=True,
)
def test_import():
    """Its main names can be imported."""
    from segmentation_models_pytorch import Unet, losses  # noqa: F401


@case(
    id="segmentation-models-pytorch-training-step",
    needs=["torch", "segmentation-models-pytorch"],
    bare=True,
)
def test_training_step():
    """A shallow U-Net gives a mask of the image's size, and takes a backward pass."""
    import torch
    from segmentation_models_pytorch import Unet, losses

    torch.manual_seed(0)
    model = Unet("resnet18", encoder_weights=None, encoder_depth=3, decoder_channels=(8, 8, 8))
    masks = model(torch.rand(2, 3, 16, 16))
    assert masks.shape == (2, 1, 16, 16), "the mask has another size"
    losses.DiceLoss("binary")(masks, torch.ones_like(masks)).backward()
    gradient = model.encoder.conv1.weight.grad
    assert torch.isfinite(gradient).all(), "a gradient is not finite"
    assert gradient.any(), "the gradient is zero"
