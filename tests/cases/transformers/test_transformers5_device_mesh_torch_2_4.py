from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers5-device-mesh-torch-2-4",
    title="transformers 5 imports from torch.distributed.tensor, which is empty in torch 2.4",
    kind="install",
    signature=(
        r"No module named 'torch\.distributed\.tensor\.device_mesh'"
        r"|cannot import name 'DTensor' from 'torch\.distributed\.tensor'"
    ),
    cause=(
        "DTensor became public in torch 2.5. Some releases of transformers that accept torch 2.4 "
        "import it, or its device_mesh module, whenever a model is imported."
    ),
    sources=[
        "https://github.com/EleutherAI/bergson/issues/287",
        "https://github.com/huggingface/transformers/issues/47479",
    ],
    triggers=[
        "transformers.AutoModel*",
        "transformers.PreTrainedModel",
        "transformers.modeling_utils",
    ],
    certain=True,
    move=["torch>=2.5", "transformers<5.8"],
    blocks=["transformers"],
    context=[r"tensor\.device_mesh'", r"transformers/distributed/sharding_utils\.py"],
)


@case(
    needs=["torch", "transformers"],
    fails_on=[
        {"transformers": ">=5.9,<5.10.1", "torch": ">=2.4,<2.5"},
        {"transformers": ">=5.14,<5.15", "torch": ">=2.4,<2.5"},
    ],
    bare=True,
)
def test_build_a_model():
    """Build a BertModel and run it."""
    import torch
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    hidden = BertModel(config)(torch.tensor([[1, 2, 3]]))[0]
    assert hidden.shape == (1, 3, 8), hidden.shape
