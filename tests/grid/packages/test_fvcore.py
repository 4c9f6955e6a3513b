"""The grid's checks of fvcore."""

from torchmatrix_probe import case


@case(id="fvcore-import", needs=["torch", "fvcore"], bare=True)
def test_import():
    """Its main names can be imported."""
    from fvcore.common.checkpoint import Checkpointer  # noqa: F401
    from fvcore.nn import FlopCountAnalysis  # noqa: F401


@case(id="fvcore-flop-count", needs=["torch", "fvcore"], bare=True)
def test_flop_count():
    """It counts the operations of a linear layer, and its focal loss has the right value."""
    import math

    import torch
    from fvcore.nn import FlopCountAnalysis, sigmoid_focal_loss

    count = FlopCountAnalysis(torch.nn.Linear(4, 3), torch.ones(2, 4)).total()
    assert count == 2 * 4 * 3, f"it counted {count}"
    loss = sigmoid_focal_loss(torch.zeros(1), torch.ones(1), gamma=2).item()
    assert abs(loss - math.log(2) / 4) < 1e-5, f"the loss is {loss}"
