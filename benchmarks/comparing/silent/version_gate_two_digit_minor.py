import torch
from torch import nn


class Scale(nn.Module):
    def forward(self, x):
        is_old = torch.__version__.split("+")[0] < "2.2"
        return x if is_old else x / x.shape[-1] ** 0.5


model = nn.Sequential(nn.Linear(8, 16), Scale(), nn.Linear(16, 2))
print(model(torch.randn(4, 8)))
