from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-packaging-invalid-version",
    title="transformers 4.3 to 4.5 do not import beside packaging 22",
    kind="install",
    signature=r"Invalid version: '0\.10\.1,<0\.11'",
    cause=(
        "On import, transformers checks its version of tokenizers, and reads the range "
        ">=0.10.1,<0.11 as if it held one version. packaging accepted any text as a version until "
        "22. The installed tokenizers is not at fault."
    ),
    sources=["https://github.com/IDEA-Research/GroundingDINO/issues/7"],
    triggers=["transformers"],
    certain=True,
    move=["packaging<22", "transformers>=4.6"],
    blocks=["transformers"],
)


@case(
    needs=["torch", "transformers<4.7", "packaging"],
    fails_on=[{"transformers": ">=4.3,<4.6", "packaging": ">=22"}],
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
