from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers5-infer-schema-torch-2-4",
    title="transformers 5.8 registers an operator whose annotations torch 2.4 cannot read",
    kind="install",
    signature=r"infer_schema\(func\): Parameter input has unsupported type torch\.Tensor\.",
    cause=(
        "Whenever a model is imported, transformers registers a custom operator for mixtures of "
        "experts. In 5.8 that module's annotations are strings, which torch.library.custom_op "
        "reads only from torch 2.5."
    ),
    sources=["https://github.com/huggingface/transformers/issues/45800"],
    triggers=[
        "transformers.AutoModel*",
        "transformers.PreTrainedModel",
        "transformers.modeling_utils",
    ],
    certain=True,
    move=["torch>=2.5", "transformers<5.8"],
    blocks=["transformers"],
    confirmed_by=[r"transformers/integrations/moe\.py"],
    other_causes=[
        (
            "Another package, or your own code, defines a custom operator under `from __future__ "
            "import annotations`: see the last frame outside torch. torch>=2.5 avoids that too."
        )
    ],
)


@case(
    needs=["torch", "transformers>=5.7,<5.10"],
    fails_on=[{"transformers": ">=5.8,<5.9", "torch": ">=2.4,<2.5"}],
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
