from torchmatrix_probe import case, known_failure

known_failure(
    id="tokenizers-trainers-removed",
    title="transformers 4.16 and 4.17 import a module that tokenizers 1 lacks",
    kind="install",
    signature=r"No module named 'tokenizers\.trainers'",
    cause=(
        "Every fast tokenizer imports tokenizers.trainers, which tokenizers 1.0 does not have. "
        "transformers 4.16 and 4.17 put no upper bound on tokenizers, so a fresh install of such a "
        "pin gets it."
    ),
    sources=["https://github.com/huggingface/transformers/pull/12361"],
    triggers=[
        "transformers.AutoTokenizer",
        "transformers.AutoModel*",
        "transformers.PreTrainedTokenizerFast",
        "transformers.pipeline",
    ],
    certain=True,
    move=["tokenizers<1", "transformers>=4.18"],
    blocks=["transformers"],
    confirmed_by=[r"transformers/tokenization_utils_fast\.py"],
    other_causes=[
        (
            "Another package, or your own code, uses the same name: see the last frame. "
            "tokenizers<1 avoids that too."
        )
    ],
)


@case(
    needs=["torch", "transformers>=4.15,<4.19", "tokenizers"],
    fails_on=[{"transformers": ">=4.16,<4.18", "tokenizers": ">=1"}],
    bare=True,
)
def test_import():
    """Import AutoTokenizer."""
    import torch  # noqa: F401
    from transformers import AutoTokenizer

    assert callable(AutoTokenizer.from_pretrained)
