from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-safetensors-frombuffer",
    title="safetensors weights cannot be loaded on torch 1.9 or older",
    kind="checkpoint",
    signature=r"module 'torch' has no attribute 'frombuffer'",
    cause=(
        "safetensors reads a tensor with torch.frombuffer, which came in torch 1.10. transformers "
        "4.31 stopped ignoring safetensors files on older releases, and from 4.35 save_pretrained "
        "writes one by default."
    ),
    sources=[
        "https://github.com/huggingface/transformers/issues/34736",
        "https://github.com/huggingface/transformers/pull/22370",
    ],
    triggers=[
        "transformers.AutoModel*.from_pretrained",
        "transformers.PreTrainedModel.from_pretrained",
    ],
    when=[r"not call: use_safetensors=False"],
    move=["torch>=1.10"],
    blocks=["transformers"],
    advice=[("Save with safe_serialization=False, and load with use_safetensors=False.")],
    confirmed_by=[r"safetensors/torch\.py"],
    other_causes=[
        (
            "Another package, or your own code, uses the same name: see the last frame. "
            "torch>=1.10 avoids that too."
        )
    ],
)


@case(
    needs=["torch", "transformers>=4.30,<4.50"],
    fails_on=[{"transformers": ">=4.35,<4.50", "torch": ">=1.9,<1.10"}],
    bare=True,
)
def test_save_and_load():
    """save_pretrained, then from_pretrained, on a tiny BERT."""
    import torch
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    model = BertModel(config)
    model.save_pretrained("./model")
    loaded = BertModel.from_pretrained("./model")
    assert torch.equal(loaded.pooler.dense.weight, model.pooler.dense.weight)


@case(
    "safetensors-file",
    needs=["torch", "transformers>=4.31,<4.35"],
    fails_on=[{"transformers": ">=4.31,<4.35", "torch": ">=1.9,<1.10"}],
    bare=True,
)
def test_safetensors_file():
    """from_pretrained on a folder with model.safetensors, as most of the Hub's models have."""
    import torch
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    model = BertModel(config)
    model.save_pretrained("./model", safe_serialization=True)
    loaded = BertModel.from_pretrained("./model")
    assert torch.equal(loaded.pooler.dense.weight, model.pooler.dense.weight)
