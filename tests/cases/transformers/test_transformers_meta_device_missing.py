from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-meta-device-missing",
    title="Saving or loading a model names the meta device, which torch 1.8 lacks",
    kind="checkpoint",
    signature=r"device type at start of device string: meta",
    cause=(
        "torch.device('meta') came in torch 1.9. In transformers 4.31, from_pretrained compares "
        "each weight's device with it. From 4.35 save_pretrained writes safetensors by default, "
        "and that package does the same."
    ),
    sources=["https://github.com/shailja-thakur/VGen/issues/4"],
    triggers=[
        "transformers.AutoModel*.from_pretrained",
        "transformers.PreTrainedModel.from_pretrained",
        "transformers.PreTrainedModel.save_pretrained",
        "transformers.Trainer",
        "transformers.Seq2SeqTrainer",
    ],
    move=["torch>=1.10", "transformers<4.31"],
    blocks=["transformers"],
    confirmed_by=[r"transformers/modeling_utils\.py"],
    other_causes=[
        (
            "Another package, or your own code, asks for the meta device: see the last frame. "
            "torch>=1.9 avoids that too."
        )
    ],
)


@case(
    needs=["torch", "transformers>=4.30,<4.50"],
    fails_on=[
        {"transformers": ">=4.31,<4.32", "torch": "<1.9"},
        {"transformers": ">=4.35,<4.50", "torch": ">=1.8,<1.9"},
    ],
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
