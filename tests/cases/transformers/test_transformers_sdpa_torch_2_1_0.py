from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-sdpa-torch-2-1-0",
    title="transformers 4.55 cannot build a model on torch 2.1.0",
    kind="install",
    signature=r"PyTorch SDPA requirements in Transformers are not met",
    cause=(
        "transformers uses scaled_dot_product_attention only from torch 2.1.1. Earlier releases "
        "fall back to eager attention, but 4.55 takes its own default for your request, and raises."
    ),
    sources=[
        "https://github.com/huggingface/transformers/blob/v4.55.4/src/transformers/modeling_utils.py"
    ],
    triggers=["transformers.AutoModel*", "transformers.PreTrainedModel"],
    move=["torch>=2.1.1", "transformers<4.55"],
    other_causes=[
        "The code asks for attn_implementation='sdpa' on a torch before 2.1.1. Leave that out."
    ],
)


@case(
    needs=["torch", "transformers>=4.53,<4.56"],
    fails_on=[{"transformers": ">=4.55,<4.56", "torch": ">=2.1,<2.1.1"}],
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
