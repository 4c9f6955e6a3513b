"""The grid's checks of kornia."""

from torchmatrix_probe import case


@case(id="kornia-import", needs=["torch", "kornia"], bare=True)
def test_import():
    """Its main names can be imported."""
    from kornia import augmentation, filters, geometry  # noqa: F401


@case(id="kornia-transform", needs=["torch", "kornia"], bare=True)
def test_transform():
    """A rotation and a flip give the right pixels, and a blur passes a gradient back."""
    import torch
    import kornia

    image = torch.arange(25.0).reshape(1, 1, 5, 5).requires_grad_()
    turned = kornia.geometry.rotate(image, torch.tensor([90.0]))
    assert torch.allclose(turned, image.rot90(1, (2, 3)), atol=1e-3), "the rotation is wrong"
    flipped = kornia.augmentation.RandomHorizontalFlip(p=1.0)(image)
    assert torch.allclose(flipped, image.flip(3)), "the flip is wrong"
    kornia.filters.gaussian_blur2d(image, (3, 3), (1.0, 1.0)).sum().backward()
    assert abs(image.grad.sum().item() - 25) < 1e-3, "the gradient is wrong"
