from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-save-dtensor",
    title="save_pretrained imports DTensor from where an older torch lacks it",
    kind="checkpoint",
    signature=r"cannot import name 'DTensor' from 'torch\.distributed\.tensor'",
    cause=(
        "While it looks for shared weights, save_pretrained imports DTensor from a module that "
        "holds it only from torch 2.5, so a model trains and then cannot be saved."
    ),
    sources=["https://github.com/huggingface/transformers/issues/38639"],
    triggers=["transformers.PreTrainedModel.save_pretrained", "transformers.Trainer"],
    certain=True,
    move=["torch>=2.5", "transformers>=4.53", "transformers<4.52"],
    blocks=["transformers"],
    unless=[r"transformers/distributed/sharding_utils\.py"],
    confirmed_by=[r"transformers/modeling_utils\.py"],
    other_causes=[
        (
            "Another package, or your own code, uses the same name: see the last frame. "
            "torch>=2.5 avoids that too."
        )
    ],
)


def save_a_tiny_bert():
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    BertModel(config).save_pretrained("model")
    assert BertModel.from_pretrained("model").config.hidden_size == 8


# On other releases, health-bert-save-load does the same.
@case(
    needs=["torch>=2.2", "transformers>=4.51,<4.54"],
    fails_on=[{"transformers": ">=4.52,<4.53", "torch": "<2.5"}],
    bare=True,
)
def test_save():
    """save_pretrained on a tiny BERT."""
    import torch  # noqa: F401
    from transformers import BertConfig, BertModel  # noqa: F401

    save_a_tiny_bert()
