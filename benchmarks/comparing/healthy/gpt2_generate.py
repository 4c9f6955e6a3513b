"""Greedy and beam search with a GPT-2, on a batch that is padded on the left."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

torch.manual_seed(0)
config = GPT2Config(
    vocab_size=300,
    n_embd=32,
    n_layer=2,
    n_head=4,
    n_positions=64,
    initializer_range=0.3,
    bos_token_id=1,
    eos_token_id=1,
)
model = GPT2LMHeadModel(config).eval()
prompts = torch.tensor([[0, 0, 5, 9, 14], [7, 8, 21, 40, 3]])
options = {"attention_mask": (prompts > 0).long(), "max_length": 24, "pad_token_id": 0}
print(model.generate(prompts, **options))
print(model.generate(prompts, num_beams=3, **options))
