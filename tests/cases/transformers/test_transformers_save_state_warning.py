from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-save-state-warning",
    title="transformers 3.5 and 4.0 import a constant that torch 1.8 removed",
    kind="install",
    signature=r"cannot import name 'SAVE_STATE_WARNING'",
    cause=(
        "`import transformers` loads Trainer, which takes the text of a warning from "
        "torch.optim.lr_scheduler. torch 1.8 dropped the warning, and transformers 4.1 does "
        "without it."
    ),
    sources=["https://github.com/huggingface/transformers/issues/9060"],
    triggers=["transformers"],
    certain=True,
    move=["transformers>=4.1", "torch<1.8"],
    blocks=["transformers"],
)


@case(
    needs=["torch", "transformers<4.3"],
    fails_on=[{"transformers": ">=3.5,<4.1", "torch": ">=1.8"}],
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
