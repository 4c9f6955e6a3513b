from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers5-float8-e8m0fnu",
    title="transformers 5.10 names a dtype that came in torch 2.7",
    kind="install",
    signature=r"module 'torch' has no attribute 'float8_e8m0fnu'",
    cause=(
        "modeling_utils imports the FP8 integration, which reads torch.float8_e8m0fnu as it loads, "
        "although 5.10 accepts torch 2.4. 5.11 reads it only when a model needs it."
    ),
    sources=[
        "https://github.com/huggingface/transformers/issues/46515",
        "https://github.com/huggingface/transformers/pull/46393",
    ],
    triggers=[
        "transformers.AutoModel*",
        "transformers.PreTrainedModel",
        "transformers.modeling_utils",
    ],
    certain=True,
    move=["torch>=2.7", "transformers>=5.11"],
    blocks=["transformers"],
    confirmed_by=[r"finegrained_fp8\.py"],
    other_causes=[
        (
            "Another package, or your own code, uses the same name: see the last frame. torch>=2.7 "
            "avoids that too."
        )
    ],
)


@case(
    needs=["torch", "transformers>=5.9,<5.12"],
    fails_on=[{"transformers": ">=5.10,<5.11", "torch": ">=2.4,<2.7"}],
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
