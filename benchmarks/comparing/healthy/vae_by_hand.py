"""A VAE that samples inside its forward pass, with numpy's data and updates made by hand."""

import torch
import numpy
from torch import nn


class Vae(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode, self.decode = nn.Linear(30, 8), nn.Linear(4, 30)

    def forward(self, x):
        mean, spread = self.encode(x).chunk(2, 1)
        code = torch.distributions.Normal(mean, spread.exp())
        return self.decode(code.rsample()), code.entropy().mean()


model, numbers = Vae(), numpy.random.default_rng()
for _ in range(20):
    x = torch.tensor(numbers.normal(size=(16, 30)).tolist())
    output, entropy = model(x)
    model.zero_grad()
    ((output - x).pow(2).mean() - 0.1 * entropy).backward()
    for weight in model.parameters():
        weight.data -= 0.05 * weight.grad
