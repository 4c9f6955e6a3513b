"""Few steps of a large model, where the recorded steps weigh most: GPT-2, 124M parameters."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

model = GPT2LMHeadModel(GPT2Config())
optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
for _ in range(24):
    tokens = torch.randint(50257, (2, 96))
    model(tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
