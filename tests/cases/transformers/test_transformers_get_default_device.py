from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-get-default-device",
    title="from_pretrained calls torch.get_default_device, which came in torch 2.3",
    kind="checkpoint",
    signature=r"module 'torch' has no attribute 'get_default_device'",
    cause=(
        "Unless it is given a device_map, from_pretrained of transformers 4.52 asks for torch's "
        "default device, although 4.52 accepts torch 2.1. 4.52.4 checks the version first."
    ),
    sources=["https://github.com/huggingface/transformers/issues/38329"],
    triggers=[
        "transformers.AutoModel*.from_pretrained",
        "transformers.PreTrainedModel.from_pretrained",
    ],
    when=[r"not keyword: device_map"],
    certain=True,
    move=["transformers>=4.52.4", "transformers<4.52", "torch>=2.3"],
    blocks=["transformers"],
    confirmed_by=[r"transformers/modeling_utils\.py"],
    other_causes=[
        (
            "Another package, or your own code, uses the same name: see the last frame. torch>=2.3 "
            "avoids that too."
        )
    ],
)


@case(
    needs=["torch>=2.1", "transformers>=4.51,<4.54"],
    fails_on=[{"transformers": ">=4.52,<4.52.4", "torch": ">=2.1,<2.3"}],
    bare=True,
)
def test_from_pretrained():
    """from_pretrained on a tiny BERT's safetensors file."""
    import torch
    from safetensors.torch import save_file
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    config.save_pretrained("model")
    saved = BertModel(config).state_dict()
    save_file(saved, "model/model.safetensors", {"format": "pt"})
    model = BertModel.from_pretrained("model")
    assert torch.equal(model.pooler.dense.weight, saved["pooler.dense.weight"])
