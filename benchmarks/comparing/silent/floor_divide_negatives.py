import torch
from torch import nn


class RelativeBias(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(9, 1)

    def forward(self, scores):
        positions = torch.arange(scores.shape[-1])
        buckets = (positions[:, None] - positions) // 3
        return scores + self.table(buckets + 4)[..., 0]


model = nn.Sequential(nn.Linear(10, 10), RelativeBias(), nn.Softmax(-1))
print(model(torch.randn(10, 10)).max())
