from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers5-autocast-device-type",
    title="Llama and its relatives cannot run on transformers 5.0 with torch 2.2 or 2.3",
    kind="removed-api",
    signature=r"is_autocast_enabled\(\) takes no arguments \(1 given\)",
    cause=(
        "Rotary position embeddings turn autocast off, and in transformers 5 they first ask "
        "whether it is on for the device. torch.is_autocast_enabled takes a device only from "
        "torch 2.4, although 5.0 accepts torch 2.2."
    ),
    sources=["https://github.com/huggingface/transformers/pull/43509"],
    triggers=[
        "transformers.AutoModel*",
        "transformers.Gemma*",
        "transformers.Llama*",
        "transformers.Mistral*",
        "transformers.Qwen*",
        "transformers.pipeline",
    ],
    move=["torch>=2.4", "transformers<5"],
    confirmed_by=[r"transformers/utils/generic\.py"],
    other_causes=[
        (
            "Another package, or your own code, makes the same call: see the last frame. "
            "torch>=2.4 avoids that too."
        )
    ],
)


@case(
    needs=["torch", "transformers>=4.57,<5.1"],
    fails_on=[{"transformers": ">=5.0,<5.1", "torch": ">=2.2,<2.4"}],
    bare=True,
)
def test_run_llama():
    """Build a LlamaModel and run it."""
    import torch
    from transformers import LlamaConfig, LlamaModel

    config = LlamaConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    hidden = LlamaModel(config)(torch.tensor([[1, 2, 3]]))[0]
    assert hidden.shape == (1, 3, 8), hidden.shape
