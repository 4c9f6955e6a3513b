from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-pipeline-torch-fx",
    title="pipeline imports GPT-J, which needs the torch.fx that torch 1.7 lacks",
    kind="install",
    signature=r"No module named 'torch\.fx'",
    cause=(
        "Until 4.32, a pipeline imports every model of its task, only to list their names. From "
        "4.28, GPT-J imports torch.fx, which came in torch 1.8. So any task that GPT-J can do "
        "fails, whichever model you give it."
    ),
    sources=["https://github.com/huggingface/transformers/pull/22325"],
    triggers=["transformers.pipeline", "transformers.GPTJ*"],
    move=["torch>=1.8", "transformers<4.28"],
    context=[r"modeling_gptj"],
)


@case(
    needs=["torch", "transformers>=4.27,<4.33"],
    fails_on=[{"transformers": ">=4.28,<4.32", "torch": "<1.8"}],
    bare=True,
)
def test_pipeline():
    """Make a pipeline that classifies text with a tiny BERT."""
    import torch  # noqa: F401
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer, pipeline

    with open("vocab.txt", "w") as file:
        file.write("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n")
    config = BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    model, tokenizer = BertForSequenceClassification(config), BertTokenizer("vocab.txt")
    assert pipeline("text-classification", model=model, tokenizer=tokenizer).model is model
