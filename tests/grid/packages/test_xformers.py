"""The grid's checks of xformers."""

from torchmatrix_probe import case


@case(id="xformers-import", needs=["torch", "xformers"], bare=True)
def test_import():
    """It can be imported, and its compiled library loads if it has one."""
    from pathlib import Path

    import torch
    import xformers
    import xformers.ops

    # xformers only warns when the library does not load.
    for library in Path(xformers.__file__).parent.glob("_C.so"):
        torch.ops.load_library(str(library))
    parts = xformers.ops.unbind(torch.arange(4).reshape(2, 2), 0)
    assert [part.tolist() for part in parts] == [[0, 1], [2, 3]], parts


@case(id="xformers-attention", needs=["torch", "xformers"], gpus=1, bare=True)
def test_attention():
    """memory_efficient_attention agrees with attention that is written out."""
    import torch
    from xformers.ops import memory_efficient_attention

    torch.manual_seed(0)
    query, key, value = torch.randn(3, 1, 16, 32, device="cuda", dtype=torch.float16)
    expected = (query @ key.transpose(1, 2) / 32**0.5).softmax(-1) @ value
    found = memory_efficient_attention(query, key, value)
    assert torch.allclose(found, expected, atol=1e-2), "the output is wrong"
