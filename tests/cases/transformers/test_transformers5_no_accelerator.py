from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers5-no-accelerator",
    title="On a host with no GPU, transformers 5.19 cannot import a model on torch 2.6",
    kind="install",
    signature=r"Cannot access accelerator device when none is available",
    cause=(
        "Whenever a model is imported, 5.19 asks torch for the current accelerator. Where no GPU "
        "is visible, torch 2.6 raises, and later releases do not. 5.20 catches the error. A host "
        "with a GPU is not affected."
    ),
    sources=["https://github.com/pytorch/pytorch/pull/146443"],
    triggers=[
        "transformers.AutoModel*",
        "transformers.PreTrainedModel",
        "transformers.modeling_utils",
    ],
    move=["transformers>=5.20", "transformers<5.19", "torch>=2.7"],
    context=[r"in get_device_type"],
)


# A case that asks for no GPU sees none, so this fails on any host.
@case(
    needs=["torch", "transformers>=5.18,<5.21"],
    fails_on=[{"transformers": ">=5.19,<5.20", "torch": ">=2.6,<2.7"}],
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
