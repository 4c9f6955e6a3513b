from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-generate-fsdp-missing",
    title="generate imports torch.distributed.fsdp, which torch 1.10 lacks",
    kind="distributed",
    signature=r"No module named 'torch\.distributed\.fsdp'",
    cause=(
        "From 4.46, generate asks whether the model is wrapped by FSDP, even in a single process. "
        "That package came in torch 1.11."
    ),
    sources=["https://github.com/huggingface/transformers/pull/33483"],
    triggers=["transformers.AutoModel*", "transformers.PreTrainedModel"],
    when=[r"at project: \.generate\(", "not project: synced_gpus"],
    move=["torch>=1.11", "transformers<4.46"],
    blocks=["transformers"],
    advice=["On torch 1.10, pass synced_gpus=False to generate, which skips the import."],
    confirmed_by=[r"transformers/integrations/fsdp\.py"],
    other_causes=[
        (
            "Another package, or your own code, uses the same name: see the last frame. "
            "torch>=1.11 avoids that too."
        )
    ],
)


@case(
    needs=["torch", "transformers>=4.45,<4.50"],
    fails_on=[{"transformers": ">=4.46,<4.50", "torch": ">=1.8,<1.11"}],
    bare=True,
)
def test_generate():
    """generate() on a tiny GPT-2."""
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=8, n_positions=8, n_embd=8, n_layer=1, n_head=2)
    ids = GPT2LMHeadModel(config).generate(torch.tensor([[1, 2]]), max_length=4)
    assert ids.shape == (1, 4), ids
