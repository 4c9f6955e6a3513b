from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-weights-only-old-torch",
    title="from_pretrained passes weights_only to a torch.load that lacks it",
    kind="checkpoint",
    signature=(r"'weights_only' is an invalid keyword argument for Unpickler\(\)"),
    cause=(
        "torch.load gained weights_only in 1.13, and before that hands unknown keywords to "
        "pickle. transformers hides the TypeError behind an OSError that suggests a TensorFlow "
        "checkpoint."
    ),
    sources=["https://github.com/huggingface/transformers/issues/28720"],
    triggers=[
        "transformers.AutoModel*.from_pretrained",
        "transformers.PreTrainedModel.from_pretrained",
    ],
    when=[r"project: pytorch_model\.bin|(use_safetensors|safe_serialization)\s*=\s*False"],
    move=["torch>=1.13", "transformers<4.37"],
    wordings=[
        r"'weights_only' is an invalid keyword argument for load\(\)",
        "Unable to load weights from pytorch checkpoint file",
    ],
    context=["'weights_only' is an invalid keyword"],
    fragments=["'weights_only' is an invalid keyword"],
)


@case(
    needs=["torch", "transformers"],
    fails_on=[
        {"transformers": ">=4.37,<4.37.2", "torch": ">=1.8,<1.13"},
        {"transformers": ">=4.48,<4.50", "torch": ">=1.8,<1.13"},
    ],
    bare=True,
)
def test_bin_weights():
    """from_pretrained on a folder with pytorch_model.bin."""
    import torch
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    config.save_pretrained("model")
    saved = BertModel(config).state_dict()
    torch.save(saved, "model/pytorch_model.bin")
    try:
        model = BertModel.from_pretrained("model")
    except OSError as error:
        # The OSError reads the same for a damaged file. The reason is the traceback's first error.
        first = error
        while first.__context__ is not None:
            first = first.__context__
        if first is error:
            raise
        raise error from first
    assert torch.equal(model.pooler.dense.weight, saved["pooler.dense.weight"])


@case(
    "load-state-dict",
    needs=["torch", "transformers"],
    bare=True,
    workaround="Build the model from its config, and load the file with torch.load.",
    cost="Sharded files and renamed keys are yours to handle.",
)
def test_load_state_dict():
    """Read the .bin file without from_pretrained."""
    import torch
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    config.save_pretrained("model")
    saved = BertModel(config).state_dict()
    torch.save(saved, "model/pytorch_model.bin")
    model = BertModel(BertConfig.from_pretrained("model")).eval()
    model.load_state_dict(torch.load("model/pytorch_model.bin"))
    assert torch.equal(model.pooler.dense.weight, saved["pooler.dense.weight"])
