"""A deep residual network that is trained in bfloat16."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(64, 128), nn.Linear(128, 64)

    def forward(self, x):
        normed = (x.float() * x.float().pow(2).mean(-1, keepdim=True).rsqrt()).to(x.dtype)
        return x + self.down(self.up(normed).relu())


torch.manual_seed(0)
model = nn.Sequential(*(Block() for _ in range(12))).bfloat16()
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
for _ in range(6):
    x = torch.randn(32, 64)
    optimizer.zero_grad()
    (model(x.bfloat16()).float() - x.roll(1, 1)).pow(2).mean().backward()
    optimizer.step()
