"""One model scripted, traced and compiled, as far as each torch can."""

import torch
from torch import nn


def make():
    return nn.Sequential(
        nn.Linear(12, 24), nn.LayerNorm(24), nn.Tanh(), nn.Dropout(0.2), nn.Linear(24, 3)
    )


x = torch.randn(10, 12)
has_torchscript = hasattr(torch.jit, "script")
scripted = torch.jit.script(make()) if has_torchscript else make()
optimizer = torch.optim.SGD(scripted.parameters(), 0.1)
for _ in range(4):
    optimizer.zero_grad()
    scripted(x).pow(2).mean().backward()
    optimizer.step()
if has_torchscript:
    print(torch.jit.trace(make().eval(), x)(x).shape)
model = make()
if hasattr(torch, "compile"):
    model = torch.compile(model, backend="aot_eager")
model(x).sum().backward()
