"""nn.TransformerEncoder with a causal mask, checkpointing and gradient accumulation."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(60, 32)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64), 3)
        self.head = nn.Linear(32, 60)

    def forward(self, tokens):
        mask = torch.full((len(tokens), len(tokens)), float("-inf")).triu(1)
        return self.head(checkpoint(self.encoder, self.embed(tokens), mask))


torch.manual_seed(3)
model = Model()
optimizer = torch.optim.AdamW(model.parameters(), 3e-3, weight_decay=0.1)
for step in range(20):
    tokens = torch.randint(60, (13, 4))
    loss = nn.functional.cross_entropy(model(tokens[:-1]).flatten(0, 1), tokens[1:].flatten())
    (loss / 4).backward()
    if step % 4 == 3:
        optimizer.step()
        optimizer.zero_grad()
