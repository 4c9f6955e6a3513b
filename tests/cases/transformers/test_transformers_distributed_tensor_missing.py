from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-distributed-tensor-missing",
    title="transformers imports torch.distributed.tensor, which torch 1 lacks",
    kind="install",
    signature=r"No module named 'torch\.distributed\.tensor'",
    cause=(
        "From 4.50, modeling_utils always imports this package, which came in torch 2.0. "
        "transformers names torch 2.0 as its floor only in an extra, so an installer still pairs "
        "it with torch 1. On torch 2.0 these releases go on to fail on torch.compiler."
    ),
    sources=["https://github.com/BernhoferM/TMbed/issues/16"],
    triggers=[
        "transformers.AutoModel*",
        "transformers.PreTrainedModel",
        "transformers.modeling_utils",
    ],
    certain=True,
    move=["torch>=2.1", "transformers<4.50"],
    blocks=["transformers"],
    confirmed_by=[r"transformers/modeling_utils\.py"],
    other_causes=[
        (
            "Another package, or your own code, uses the same name: see the last frame. torch>=2.1 "
            "avoids that too."
        )
    ],
)


@case(
    needs=["torch", "transformers>=4.49,<4.52"],
    fails_on=[{"transformers": ">=4.50,<4.52", "torch": ">=1.8,<2.0"}],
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
