"""A two-layer LSTM with dropout on packed sequences, which Python's generator draws."""

import random

import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(50, 16)
        self.lstm = nn.LSTM(16, 24, 2, dropout=0.3, batch_first=True, bidirectional=True)
        self.head = nn.Linear(24, 4)

    def forward(self, words, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(self.embed(words), lengths, True, False)
        _, (hidden, _) = self.lstm(packed)
        return {"scores": self.head(hidden[-1])}


model = Tagger()
optimizer = torch.optim.Adagrad(model.parameters(), 0.05)
for _ in range(10):
    rows = [torch.tensor(random.choices(range(50), k=random.randint(3, 9))) for _ in range(6)]
    words = nn.utils.rnn.pad_sequence(rows, batch_first=True)
    scores = model(words, [len(row) for row in rows])["scores"]
    optimizer.zero_grad()
    nn.functional.cross_entropy(scores, words[:, 0] % 4).backward()
    optimizer.step()
