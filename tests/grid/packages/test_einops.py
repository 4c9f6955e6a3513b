"""The grid's checks of einops."""

from torchmatrix_probe import case


@case(id="einops-import", needs=["torch", "einops"], bare=True)
def test_import():
    """Its main names can be imported."""
    from einops.layers.torch import EinMix, Rearrange  # noqa: F401


@case(id="einops-rearrange", needs=["torch", "einops"], bare=True)
def test_rearrange():
    """A layer and a reduction give the right values and the right gradient."""
    import torch
    from einops import reduce
    from einops.layers.torch import Rearrange

    values = torch.arange(6.0).requires_grad_()
    largest = reduce(Rearrange("(a b) -> b a", a=2)(values), "b a -> a", "max")
    assert largest.tolist() == [2, 5], largest
    largest.sum().backward()
    assert values.grad.tolist() == [0, 0, 1, 0, 0, 1], values.grad
