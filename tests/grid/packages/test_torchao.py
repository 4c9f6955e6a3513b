"""The grid's checks of torchao."""

from torchmatrix_probe import case


@case(id="torchao-import", needs=["torch", "torchao"], bare=True)
def test_import():
    """Its main names can be imported."""
    from torchao.quantization import Int8WeightOnlyConfig, quantize_  # noqa: F401


@case(id="torchao-int8", needs=["torch", "torchao"], bare=True)
def test_int8():
    """On a CPU, a layer with int8 weights is near the original."""
    import torch
    from torchao.quantization import Int8WeightOnlyConfig, quantize_

    torch.manual_seed(0)
    model, inputs = torch.nn.Sequential(torch.nn.Linear(32, 32)), torch.randn(2, 32)
    expected = model(inputs)
    quantize_(model, Int8WeightOnlyConfig())
    error = (model(inputs) - expected).norm() / expected.norm()
    assert error > 0, "the weights were not quantized"
    assert error < 0.02, "the output is far from the original"
