import torch
from torch import nn


class Attention(nn.Module):
    def forward(self, x):
        mask = torch.ones(6, 6).tril().bool() & (torch.arange(6) > 0)
        return nn.functional.scaled_dot_product_attention(x, x, x, attn_mask=mask)


model = nn.Sequential(nn.Linear(8, 8), Attention(), nn.Linear(8, 2))
print(model(torch.randn(2, 1, 6, 8))[..., -1, :])
