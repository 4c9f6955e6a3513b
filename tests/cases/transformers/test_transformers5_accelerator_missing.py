from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers5-accelerator-missing",
    title="transformers 5.19 uses torch.accelerator, which torch 2.5 lacks",
    kind="install",
    signature=r"module 'torch' has no attribute 'accelerator'",
    cause=(
        "Whenever a model is imported, 5.19 asks torch.accelerator whether the host has a TPU. "
        "That package came in torch 2.6, although 5.19 accepts torch 2.5."
    ),
    sources=["https://github.com/pytorch/tutorials/issues/3263"],
    triggers=[
        "transformers.AutoModel*",
        "transformers.PreTrainedModel",
        "transformers.modeling_utils",
    ],
    certain=True,
    move=["transformers<5.19", "torch>=2.7"],
    blocks=["transformers"],
    confirmed_by=[r"in get_device_type"],
    other_causes=[
        (
            "Another package, or your own code, uses the same name: see the last frame. "
            "torch>=2.6 avoids that."
        )
    ],
)


@case(
    needs=["torch", "transformers>=5.18,<5.20"],
    fails_on=[{"transformers": ">=5.19,<5.20", "torch": ">=2.5,<2.6"}],
    bare=True,
)
def test_build_a_model():
    """Import transformers, build a BertModel and run it."""
    import torch
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    hidden = BertModel(config)(torch.tensor([[1, 2, 3]]))[0]
    assert hidden.shape == (1, 3, 8), hidden.shape
