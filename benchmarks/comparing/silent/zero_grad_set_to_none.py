import torch
from torch import nn


class TwoTasks(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleList([nn.Linear(8, 1), nn.Linear(8, 1)])

    def forward(self, x, task):
        return self.heads[task](x)


model = TwoTasks()
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
for step in range(6):
    optimizer.zero_grad()
    model(torch.randn(4, 8), step % 2).pow(2).mean().backward()
    optimizer.step()
