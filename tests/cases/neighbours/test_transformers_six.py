from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-six",
    title="Old transformers: No module named 'six'",
    kind="install",
    signature=r"No module named 'six'",
    cause=(
        "FlauBERT's tokenizer imports six, and until 4.10 AutoTokenizer imports every tokenizer. "
        "transformers never asked for six, and got it through sacremoses, which dropped it in 0.1. "
        "Any other package that needs six hides the failure."
    ),
    sources=["https://github.com/hplt-project/sacremoses/pull/134"],
    triggers=["transformers.AutoTokenizer", "transformers.pipeline"],
    move=["sacremoses<0.1", "transformers>=4.13"],
    blocks=["transformers"],
    advice=["Install six."],
    context=[r"tokenization_(flaubert|deberta_v2)"],
)


@case(
    needs=["torch", "transformers<4.11", "sacremoses"],
    fails_on=[{"transformers": "<4.10", "sacremoses": ">=0.1", "without": "six"}],
    bare=True,
)
def test_import():
    """Import AutoTokenizer."""
    import torch  # noqa: F401
    from transformers import AutoTokenizer

    assert callable(AutoTokenizer.from_pretrained)
