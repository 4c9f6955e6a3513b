"""Sample from a GPT-2 with no seed, and score what it wrote."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

config = GPT2Config(
    vocab_size=300,
    n_embd=32,
    n_layer=2,
    n_head=4,
    n_positions=64,
    initializer_range=0.2,
    bos_token_id=1,
    eos_token_id=1,
)
model = GPT2LMHeadModel(config).eval()
for _ in range(3):
    tokens = model.generate(
        torch.tensor([[5, 9, 14]]),
        do_sample=True,
        top_k=20,
        temperature=0.8,
        max_length=20,
        pad_token_id=0,
    )
    print(model(tokens, labels=tokens).loss)
