"""Two models and two optimizers that take turns, on fresh noise."""

import torch
from torch import nn

generator = nn.Sequential(
    nn.ConvTranspose2d(8, 16, 4),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.ConvTranspose2d(16, 1, 4, 2, 1),
    nn.Tanh(),
)
critic = nn.Sequential(
    nn.utils.spectral_norm(nn.Conv2d(1, 16, 4, 2, 1)),
    nn.LeakyReLU(0.2),
    nn.Conv2d(16, 1, 4),
    nn.Flatten(),
)
optimizers = [torch.optim.Adam(it.parameters(), 2e-3, (0.5, 0.999)) for it in (generator, critic)]
loss = nn.BCEWithLogitsLoss()
ones, zeros = torch.ones(16, 1), torch.zeros(16, 1)
for _ in range(30):
    real, fake = torch.rand(16, 1, 8, 8), generator(torch.randn(16, 8, 1, 1))
    optimizers[1].zero_grad()
    (loss(critic(real), ones) + loss(critic(fake.detach()), zeros)).backward()
    optimizers[1].step()
    optimizers[0].zero_grad()
    loss(critic(fake), ones).backward()
    optimizers[0].step()
