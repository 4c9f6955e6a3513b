"""The grid's checks of bitsandbytes."""

from torchmatrix_probe import case


@case(id="bitsandbytes-import", needs=["torch", "bitsandbytes"], bare=True)
def test_import():
    """Its main names can be imported."""
    from bitsandbytes.nn import Linear4bit, Linear8bitLt  # noqa: F401


@case(id="bitsandbytes-nf4", needs=["torch", "bitsandbytes"], bare=True)
def test_nf4():
    """On a CPU, a layer quantized to NF4 is near the original, and passes a gradient back."""
    import torch
    from bitsandbytes.nn import Linear4bit

    torch.manual_seed(0)
    plain, inputs = torch.nn.Linear(64, 64), torch.randn(2, 64, requires_grad=True)
    layer = Linear4bit(64, 64, quant_type="nf4", compute_dtype=torch.float32)
    layer.load_state_dict(plain.state_dict())
    found, expected = layer.to("cpu")(inputs), plain(inputs)
    assert layer.weight.dtype == torch.uint8, "the weights were not quantized"
    assert (found - expected).norm() < 0.2 * expected.norm(), "the output is far from the original"
    found.sum().backward()
    expected = plain.weight.sum(0)
    assert (inputs.grad[0] - expected).norm() < 0.2 * expected.norm(), "the gradient is wrong"
