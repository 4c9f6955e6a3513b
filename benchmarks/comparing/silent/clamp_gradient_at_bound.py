import torch
from torch import nn


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.opening = nn.Parameter(torch.ones(16))

    def forward(self, x):
        return x * torch.clamp(self.opening, 0, 1)


model = nn.Sequential(nn.Linear(8, 16), Gate(), nn.Dropout(0.1), nn.Linear(16, 1))
optimizer = torch.optim.Adam(model.parameters())
for _ in range(5):
    optimizer.zero_grad()
    model(torch.randn(4, 8)).pow(2).mean().backward()
    optimizer.step()
